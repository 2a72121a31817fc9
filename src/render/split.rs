//! Cuts runs into messages: at a paragraph if it can, else a line, a word or a grapheme.

use std::ops::Range;

use unicode_segmentation::UnicodeSegmentation;

use super::{Dialect, Piece, Run, unformatted, utf16_len};

/// Gives up past `most` pieces.
pub fn split(dialect: &dyn Dialect, runs: &[Run], most: usize) -> Option<Vec<Piece>> {
    let document =
        Document { dialect, runs, text: runs.iter().map(|run| run.text.as_str()).collect() };
    let (mut pieces, mut start) = (Vec::new(), 0);
    while pieces.len() <= most {
        // Leading spaces are indentation, and stay, unless they are all there is.
        let rest = document.slice(start..document.text.len());
        let (blank, _) = rest.split_at(rest.len() - rest.trim_start().len());
        start += blank.rfind('\n').map_or(0, |newline| newline + 1);
        if blank.len() == rest.len() {
            return Some(pieces);
        }
        let end = document.cut(start);
        let shown = start..start + document.slice(start..end).trim_end().len();
        if !shown.is_empty() {
            pieces.push(document.piece(shown).0);
        }
        start = end;
    }
    None
}

struct Document<'a> {
    dialect: &'a dyn Dialect,
    runs: &'a [Run],
    text: String,
}

impl Document<'_> {
    fn slice(&self, range: Range<usize>) -> &str {
        self.text.get(range).unwrap_or_default()
    }

    /// Where the piece that begins at `start` ends. It holds at least one character.
    fn cut(&self, start: usize) -> usize {
        let text = &self.text;
        let least = text.ceil_char_boundary(start + 1);
        let mut most =
            text.floor_char_boundary(start.saturating_add(self.dialect.limit().saturating_mul(3)));
        if most == text.len() && self.fits(start..most) {
            return most;
        }
        loop {
            let ends: Vec<_> = (least..=most).filter(|end| text.is_char_boundary(*end)).collect();
            let fitting = ends.partition_point(|end| self.fits(start..*end));
            let end = start
                + best_break(
                    self.slice(start..text.len()),
                    ends[fitting.saturating_sub(1)] - start,
                );
            // Markup does not always grow with its text, so the search may have been misled.
            if end == least || self.fits(start..end) {
                return end;
            }
            most = text.floor_char_boundary(end - 1);
        }
    }

    fn fits(&self, range: Range<usize>) -> bool {
        self.piece(range.start..range.start + self.slice(range).trim_end().len()).1
    }

    /// The piece for a stretch of the text, and whether the platform would take it.
    fn piece(&self, range: Range<usize>) -> (Piece, bool) {
        let (mut runs, mut at) = (Vec::new(), 0);
        for run in self.runs {
            let overlap = range.start.max(at)..range.end.min(at + run.text.len());
            if !overlap.is_empty() {
                runs.push(Run { text: self.slice(overlap).into(), style: run.style.clone() });
            }
            at += run.text.len();
        }
        let (markup, plain) = (self.dialect.markup(&runs), unformatted(&runs));
        let fits = utf16_len(&plain) <= self.dialect.limit() && self.dialect.accepts(&markup);
        (Piece { markup: Some(markup), plain }, fits)
    }
}

/// The best place to cut `text` at or before `most`. One in the first quarter would waste a message.
fn best_break(text: &str, most: usize) -> usize {
    let (head, _) = text.split_at(most);
    let after = |separator: &str| {
        Some(head.rfind(separator)? + separator.len()).filter(|at| *at > most / 4)
    };
    let grapheme = || {
        text.grapheme_indices(true)
            .map(|(at, _)| at)
            .take_while(|at| *at <= most)
            .last()
            .filter(|at| *at > 0)
    };
    let is_whole = |at: &usize| {
        text.split_at(at - 1).1.graphemes(true).next().is_some_and(|last| last.len() == 1)
    };
    let word = || after(" ").filter(is_whole);
    after("\n\n").or_else(|| after("\n")).or_else(word).or_else(grapheme).unwrap_or(most)
}
