//! A document's address on the owner's site, and the addresses of its links and headings.

use std::collections::HashMap;

use percent_encoding::percent_decode_str;
use url::Url;

use crate::document::Format;

pub struct Links<'a> {
    /// The owner's `knowledge.link`.
    template: Option<&'a str>,
    /// The file's place in the folder, as an address that relative links can be joined to.
    file: Url,
    has_anchors: bool,
    /// How often each anchor has been used.
    anchors: HashMap<String, usize>,
}

impl<'a> Links<'a> {
    pub fn new(template: Option<&'a str>, name: &str) -> Option<Self> {
        let has_anchors = matches!(Format::of_name(name), Some(Format::Markdown | Format::Mdx));
        Some(Self {
            template,
            file: Url::from_file_path(format!("/{name}")).ok()?,
            has_anchors,
            anchors: HashMap::new(),
        })
    }

    pub fn page(&self) -> Option<String> {
        self.page_of(&self.file)
    }

    /// The address of the file's next heading, with its anchor as GitHub makes them.
    pub fn heading(&mut self, title: &str) -> Option<String> {
        let page = self.page()?;
        let words = title.split("](").enumerate().map(|(at, part)| {
            part.split_once(')').filter(|_| at > 0).map_or(part, |(_, after)| after)
        });
        let is_kept = |c: &char| {
            c.is_alphanumeric()
                || unicode_normalization::char::is_combining_mark(*c)
                || "-_ ".contains(*c)
        };
        let anchor =
            String::from_iter(String::from_iter(words).to_lowercase().chars().filter(is_kept))
                .replace(' ', "-");
        let earlier =
            *self.anchors.entry(anchor.clone()).and_modify(|count| *count += 1).or_insert(0);
        Some(match earlier {
            _ if !self.has_anchors || anchor.is_empty() => page,
            0 => format!("{page}#{anchor}"),
            _ => format!("{page}#{anchor}-{earlier}"),
        })
    }

    /// Makes the relative links in a line absolute, and gives pictures by their path in the folder.
    pub fn resolved(&self, line: &str) -> String {
        let mut parts = line.split("](");
        let mut text = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            let is_in_code = text.matches('`').count() % 2 == 1;
            let is_picture = text.rsplit_once('[').is_some_and(|(before, _)| before.ends_with('!'));
            let link = part.split_once(')').filter(|_| !is_in_code);
            match link.and_then(|(target, rest)| Some((self.target(target, is_picture)?, rest))) {
                Some((address, rest)) => text.extend(["](", &address, ")", rest]),
                None => text.extend(["](", part]),
            }
        }
        text
    }

    fn target(&self, written: &str, is_picture: bool) -> Option<String> {
        let target = self.file.join(written).ok().filter(|_| Url::parse(written).is_err())?;
        let (path, anchor) = (
            target.path().trim_start_matches('/'),
            target.fragment().map(|anchor| format!("#{anchor}")),
        );
        match Format::of_name(path) {
            _ if is_picture && !written.starts_with('/') => {
                Some(percent_decode_str(path).decode_utf8_lossy().into())
            }
            Some(Format::Markdown | Format::Mdx) => {
                Some(self.page_of(&target)? + &anchor.unwrap_or_default())
            }
            _ if written.starts_with('/') => {
                Some(Url::parse(&self.page()?).ok()?.join(written).ok()?.into())
            }
            Some(_) => Some(self.page_of(&target)? + &anchor.unwrap_or_default()),
            None => Some(format!("{}{path}", self.template?.split_once("{path}")?.0)),
        }
    }

    fn page_of(&self, file: &Url) -> Option<String> {
        let path = file.path().trim_start_matches('/');
        let bare = path
            .rsplit_once('.')
            .filter(|(_, extension)| !extension.contains('/'))
            .map_or(path, |(bare, _)| bare);
        Some(self.template?.replace("{path}", bare.trim_end_matches('/')))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn links_and_headings_get_addresses_that_open() {
        let mut links =
            Links::new(Some("https://x.example/docs/{path}/"), "guide/set up.md").unwrap();
        for (written, resolved) in [
            ("[a](../keys.md#time-outs)", "[a](https://x.example/docs/keys/#time-outs)"),
            (
                "[a](#top) [b](next)",
                "[a](https://x.example/docs/guide/set%20up/#top) [b](https://x.example/docs/guide/next/)",
            ),
            (
                "[a](/blog) [b](a.zip)",
                "[a](https://x.example/blog) [b](https://x.example/docs/guide/a.zip)",
            ),
            ("![a](img/a%20b.png)", "![a](guide/img/a b.png)"),
            ("[a](mailto:a@x.example) `f[0](x)`", "[a](mailto:a@x.example) `f[0](x)`"),
        ] {
            assert_eq!(links.resolved(written), resolved);
        }
        let anchors = ["Behind a `Proxy`?", "Behind a proxy", "ที่จอดรถ & [more](x)"]
            .map(|title| links.heading(title).unwrap());
        assert_eq!(
            anchors.each_ref().map(|address| address.split_once('#').unwrap().1),
            ["behind-a-proxy", "behind-a-proxy-1", "ที่จอดรถ--more"]
        );
    }
}
