//! Discord's Markdown.

use crate::render::{Dialect, Run, Style, utf16_len};

/// Parts markers that would otherwise run together, and shows nothing.
const SEPARATOR: char = '\u{200b}';

pub struct Markdown;

impl Dialect for Markdown {
    fn limit(&self) -> usize {
        2000
    }

    fn markup(&self, runs: &[Run]) -> String {
        let mut markup = String::new();
        for Run { text, style } in runs {
            if let Some(language) = &style.block {
                markup += &format!("```{language}\n{}\n```", apart(text, "```"));
                continue;
            }
            for line in text.split_inclusive('\n') {
                if style.quote && (markup.is_empty() || markup.ends_with('\n')) {
                    markup += "> ";
                }
                write_line(&mut markup, line, style);
            }
        }
        markup
    }

    fn accepts(&self, markup: &str) -> bool {
        utf16_len(markup) <= self.limit()
    }
}

/// Markers must touch their text, so the spaces around it stay outside them.
fn write_line(markup: &mut String, line: &str, style: &Style) {
    let words = line.trim();
    let (before, after) = line.split_at(line.len() - line.trim_start().len());
    *markup += before;
    if words.is_empty() {
        return;
    }
    let is_at_line_start =
        markup.rsplit('\n').next().is_some_and(|start| start.trim_matches(['>', ' ']).is_empty());
    let mut marked = match style.code {
        true if words.contains('`') => format!("`` {} ``", apart(words, "``")),
        true => format!("`{words}`"),
        false => escape(words, is_at_line_start),
    };
    match style.link.as_deref() {
        // Discord shows no link whose words look like an address.
        Some(url) if url == words => marked = format!("<{}>", encode(url)),
        Some(url) if !can_be_label(words) => marked = format!("{marked} (<{}>)", encode(url)),
        Some(url) if style.code => marked = format!("[{marked}]({})", encode(url)),
        Some(url) => marked = format!("[{words}]({})", encode(url)),
        None => {}
    }
    for (marker, applies) in [("*", style.italic), ("**", style.bold), ("~~", style.strike)] {
        if applies {
            marked = format!("{marker}{marked}{marker}");
        }
    }
    if markup.ends_with(['*', '~', '`']) && marked.starts_with(['*', '~', '`']) {
        markup.push(SEPARATOR);
    }
    *markup += &marked;
    *markup += after.split_at(words.len()).1;
}

/// A backslash would show in a label, so one that needs any cannot be a label.
fn can_be_label(words: &str) -> bool {
    let inner = words.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(words);
    !inner.contains(['[', ']', '*', '`', '\\'])
        && !["://", "__", "~~", "||"].iter().any(|marks| inner.contains(marks))
        && !inner
            .split(|c: char| !c.is_alphanumeric() && c != '_')
            .any(|word| word.starts_with('_'))
}

fn escape(text: &str, is_at_line_start: bool) -> String {
    let (number, mut rest) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(0));
    let mut escaped = number.to_owned();
    // Discord would renumber a list, and turn a minus into a bullet.
    let begins_block = match number {
        "" => {
            rest.starts_with(['#', '>'])
                || rest.starts_with("-#")
                || rest.split(' ').next() == Some("-")
        }
        _ => rest.split(' ').next() == Some("."),
    };
    if is_at_line_start && begins_block {
        escaped.push('\\');
    }
    while let Some(c) = rest.chars().next() {
        // A backslash would become part of an address, in which Discord reads no marks anyway.
        let length = match ["https://", "http://"].iter().any(|scheme| rest.starts_with(scheme)) {
            true => {
                rest.find(|c: char| c.is_whitespace() || "<`".contains(c)).unwrap_or(rest.len())
            }
            false => custom_emoji(rest).map_or(c.len_utf8(), str::len),
        };
        if "\\*_~|`[]".contains(c) {
            escaped.push('\\');
        }
        let (taken, left) = rest.split_at(length);
        escaped += taken;
        rest = left;
    }
    escaped
}

/// The `<:name:id>` or `<a:name:id>` that the text begins with. A backslash in it would show as code.
fn custom_emoji(text: &str) -> Option<&str> {
    let inside = text.strip_prefix("<:").or(text.strip_prefix("<a:"))?;
    let (name, id) = inside.split_once('>')?.0.split_once(':')?;
    let is_emoji =
        name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') && id.parse::<u64>().is_ok();
    text.split_inclusive('>').next().filter(|_| is_emoji)
}

/// Keeps backticks in code from forming the fence that would end it.
fn apart(code: &str, fence: &str) -> String {
    if code.contains(fence) { code.replace('`', &format!("`{SEPARATOR}")) } else { code.into() }
}

fn encode(url: &str) -> String {
    url.chars()
        .map(|c| if "()<>`*\\".contains(c) { format!("%{:02X}", c as u32) } else { c.into() })
        .collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_custom_emoji_keeps_its_underscores() {
        assert_eq!(
            super::escape("a_b <:happy_walrus:17> <:a_b>", false),
            r"a\_b <:happy_walrus:17> <:a\_b>"
        );
    }
}
