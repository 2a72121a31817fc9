//! Turns the model's Markdown into messages that fit a platform.
//!
//! A text is parsed into flat runs, each with its whole style. Any stretch of runs is therefore
//! well formed, and a split closes and reopens formatting by itself.

mod latex;
mod markdown;
pub mod pictures;
mod shield;
mod split;
mod table;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub trait Dialect: Send + Sync {
    /// The longest message, in UTF-16 units.
    fn limit(&self) -> usize;

    fn markup(&self, runs: &[Run]) -> String;

    /// Whether the platform takes this markup. Its plain text is known to be within the limit.
    fn accepts(&self, markup: &str) -> bool;
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Run {
    pub text: String,
    pub style: Style,
}

impl Run {
    pub fn plain(text: impl Into<String>) -> Self {
        Self { text: text.into(), style: Style::default() }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Style {
    pub bold: bool,
    pub italic: bool,
    pub strike: bool,
    pub quote: bool,
    pub code: bool,
    /// A code block's language, which may be empty.
    pub block: Option<Arc<str>>,
    /// Always an HTTP address.
    pub link: Option<Arc<str>>,
}

/// One message.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Piece {
    pub markup: Option<String>,
    /// For when the markup is refused.
    pub plain: String,
}

/// A model's answer, with the bot's own remarks below it.
///
/// Formatting can multiply a text: a platform takes only so many styles in a message, and a link's
/// address is repeated at each use. An answer that would take far more messages than its length
/// calls for is sent as it was written.
pub fn answer(dialect: &dyn Dialect, markdown: &str, remarks: &[String]) -> Vec<Piece> {
    let with_remarks = |mut runs: Vec<Run>| {
        if !remarks.is_empty() {
            let style = Style { italic: true, ..Style::default() };
            runs.extend([Run::plain("\n\n"), Run { text: remarks.join("\n"), style }]);
        }
        runs
    };
    let most = 3 + 2 * utf16_len(markdown) / dialect.limit();
    Some(markdown::parse(markdown))
        .filter(|runs| runs.iter().any(|run| !run.text.trim().is_empty()))
        .and_then(|runs| split::split(dialect, &with_remarks(runs), most))
        .or_else(|| split::split(dialect, &with_remarks(vec![Run::plain(markdown)]), usize::MAX))
        .unwrap_or_default()
}

/// Text that is shown as it is.
pub fn plain(dialect: &dyn Dialect, text: &str) -> Vec<Piece> {
    split::split(dialect, &[Run::plain(text)], usize::MAX).unwrap_or_default()
}

/// Plain text whose first line is repeated at the top of each of its messages.
pub fn headed(dialect: &dyn Dialect, text: &str) -> Vec<Piece> {
    let (heading, body) = text.split_once('\n').unwrap_or((text, ""));
    let heading = Headed { dialect, line: format!("{heading}\n") };
    let head = |piece: Piece| Piece { plain: heading.line.clone() + &piece.plain, ..piece };
    plain(&heading, body).into_iter().map(head).collect()
}

struct Headed<'a> {
    dialect: &'a dyn Dialect,
    line: String,
}

impl Dialect for Headed<'_> {
    fn limit(&self) -> usize {
        self.dialect.limit().saturating_sub(utf16_len(&self.line)).max(1)
    }

    fn markup(&self, runs: &[Run]) -> String {
        self.dialect.markup(&[&[Run::plain(&self.line)], runs].concat())
    }

    fn accepts(&self, markup: &str) -> bool {
        self.dialect.accepts(markup)
    }
}

/// What a reader sees without formatting. Links keep their addresses.
pub fn unformatted(runs: &[Run]) -> String {
    let mut text = String::new();
    for linked in runs.chunk_by(|a, b| a.style.link == b.style.link) {
        let words: String = linked.iter().map(|run| run.text.as_str()).collect();
        text.push_str(&words);
        if let Some(url) = linked[0].style.link.as_ref().filter(|url| ***url != words) {
            text.push_str(&format!(" ({url})"));
        }
    }
    text
}

pub fn utf16_len(text: &str) -> usize {
    text.encode_utf16().count()
}
