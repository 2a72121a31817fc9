//! Passages as the model is shown them, and as the transcript lists them.

use std::fmt;

use super::passages::Passage;
use crate::text::tokens;

#[derive(Clone, Default)]
pub struct Excerpts {
    /// The best first, or in the order of their files if they are the whole folder.
    pub(super) passages: Vec<Passage>,
    pub is_whole: bool,
    pub is_still_reading: bool,
}

impl Excerpts {
    /// Those that fit, each whole.
    pub fn within(&self, mut tokens: i64) -> Self {
        let mut passages = Vec::<Passage>::new();
        for passage in &self.passages {
            let mut size = tokens::estimate(&passage.text) + 1;
            if !passages.iter().any(|other| is_beside(other, passage)) {
                size += tokens::estimate(&passage.source) + tokens::estimate(&passage.header) + 3;
            }
            if size <= tokens {
                tokens -= size;
                passages.push(passage.clone());
            }
        }
        Self { is_whole: self.is_whole && passages.len() == self.passages.len(), passages, ..*self }
    }

    pub fn count(&self) -> usize {
        self.passages.len()
    }

    /// A line for each, with its source and its first words.
    pub fn list(&self) -> String {
        let line = |Passage { source, text, .. }: &Passage| {
            let start = tokens::head(text, 20);
            format!(
                "{source}: {}{}",
                start.replace('\n', " "),
                if start.len() < text.len() { "…" } else { "" }
            )
        };
        Vec::from_iter(self.passages.iter().map(line)).join("\n")
    }
}

/// A source and a header are written once, above all their passages.
impl fmt::Display for Excerpts {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let is_a_header = |passage: &&Passage| {
            self.passages
                .iter()
                .any(|row| row.source == passage.source && row.header == passage.text)
                && passage.header.is_empty()
        };
        let mut left: Vec<_> =
            self.passages.iter().filter(|passage| !is_a_header(passage)).collect();
        while let Some(&first) = left.first() {
            let texts = left
                .extract_if(.., |passage| is_beside(first, passage))
                .map(|passage| &*passage.text);
            match &*first.header {
                "" => writeln!(f, "[{}]\n{}", first.source, Vec::from_iter(texts).join("\n\n"))?,
                header => writeln!(
                    f,
                    "[{}]\n{header}\n{}",
                    first.source,
                    Vec::from_iter(texts).join("\n")
                )?,
            }
        }
        Ok(())
    }
}

fn is_beside(a: &Passage, b: &Passage) -> bool {
    a.source == b.source && a.header == b.header
}
