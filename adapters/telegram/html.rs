//! Telegram's HTML.

use crate::{
    platform::Pinged,
    render::{Dialect, Run},
};

/// Telegram ignores formatting past this many entities in a message.
const MOST_ENTITIES: usize = 100;

pub struct Html;

impl Dialect for Html {
    fn limit(&self) -> usize {
        4096
    }

    fn markup(&self, runs: &[Run]) -> String {
        let mut html = String::new();
        for passage in runs.chunk_by(|a, b| a.style.quote == b.style.quote) {
            let inner: String = passage.iter().map(tagged).collect();
            html += &if passage[0].style.quote { wrap("blockquote", "", &inner) } else { inner };
        }
        html
    }

    fn accepts(&self, markup: &str) -> bool {
        markup.matches("</").count() <= MOST_ENTITIES
    }
}

/// Whether a refusal's description blames the markup.
pub fn is_to_blame(description: &str) -> bool {
    let description = description.to_lowercase();
    ["entit", "url", "too long", "text is empty", "non-empty"]
        .iter()
        .any(|word| description.contains(word))
}

/// Only a link to a person notifies them without their username.
pub fn ping(text: &str, whom: &[Pinged]) -> String {
    let link = |Pinged { id, name }: &Pinged| {
        wrap(
            "a",
            &format!(" href=\"tg://user?id={id}\""),
            &escape(if name.is_empty() { id } else { name }),
        )
    };
    format!("{} {}", Vec::from_iter(whom.iter().map(link)).join(", "), escape(text))
}

/// Code may hold no other entity, and be held by none but a quote.
fn tagged(Run { text, style }: &Run) -> String {
    let mut html = escape(text);
    match style.block.as_deref() {
        Some("") => return wrap("pre", "", &html),
        Some(language) => {
            return wrap(
                "pre",
                "",
                &wrap("code", &format!(" class=\"language-{language}\""), &html),
            );
        }
        None if style.code && style.link.is_none() => return wrap("code", "", &html),
        None => {}
    }
    for (tag, applies) in [("s", style.strike), ("i", style.italic), ("b", style.bold)] {
        if applies {
            html = wrap(tag, "", &html);
        }
    }
    match &style.link {
        Some(url) => wrap("a", &format!(" href=\"{}\"", escape(url).replace('"', "&quot;")), &html),
        None => html,
    }
}

fn wrap(tag: &str, attributes: &str, inner: &str) -> String {
    format!("<{tag}{attributes}>{inner}</{tag}>")
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
