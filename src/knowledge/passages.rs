//! Cuts prose into passages that can each be understood alone.

use unicode_segmentation::UnicodeSegmentation;

use super::rows;
use crate::{
    document::{Block, Table},
    text::tokens,
};

/// A new paragraph or question begins a new passage only after so many tokens.
const FEWEST_TOKENS: i64 = 60;
pub const MOST_TOKENS: i64 = 350;
/// A passage that ends only because it is full has its end repeated in the next.
const OVERLAP_TOKENS: i64 = 50;
const HEADING_TOKENS: i64 = 60;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Passage {
    /// Its file and headings.
    pub source: String,
    /// Empty, unless it is a table's row.
    pub header: String,
    pub text: String,
}

pub type Sink<'a> = &'a mut dyn FnMut(Passage);

pub fn split(file: &str, blocks: &[Block], sink: Sink) {
    let mut cutter =
        Cutter { file, sink, headings: Vec::new(), text: String::new(), has_body: true };
    for block in blocks {
        match block {
            Block::Heading { level, text } if tokens::estimate(text) <= HEADING_TOKENS => {
                cutter.enter(*level, text);
            }
            Block::Heading { text, .. } | Block::Paragraph(text) => {
                let lines = text.lines().filter(|line| !line.trim().is_empty());
                lines.enumerate().for_each(|(at, line)| cutter.add(line, at == 0));
            }
            Block::Table(table) => cutter.add_table(table),
            Block::Picture => cutter.add(&block.to_string(), false),
        }
    }
    cutter.enter(0, "");
}

struct Cutter<'a> {
    file: &'a str,
    sink: Sink<'a>,
    /// Each with its level, the outermost first.
    headings: Vec<(usize, &'a str)>,
    /// Of the passage being made.
    text: String,
    /// Whether anything has followed the last heading.
    has_body: bool,
}

impl<'a> Cutter<'a> {
    fn enter(&mut self, level: usize, title: &'a str) {
        // A heading with nothing under it may be the whole fact, as in "# Closed on Sundays".
        if !self.has_body && self.headings.last().is_some_and(|(last, _)| *last >= level) {
            self.text = self.headings.pop().unwrap_or_default().1.into();
        }
        self.end_passage();
        self.headings.retain(|(outer, _)| *outer < level);
        self.headings.push((level, title));
        self.has_body = false;
    }

    fn add(&mut self, line: &str, begins_paragraph: bool) {
        let (size, so_far) = (tokens::estimate(&self.text), self.text.trim_end());
        // A question stays with its answer, and a lead-in with its list.
        let is_open = is_question(so_far) || so_far.ends_with([':', '：']);
        let begins_topic = match is_question(line) {
            true => size >= FEWEST_TOKENS / 3,
            false => size >= FEWEST_TOKENS && begins_paragraph,
        };
        if begins_topic && !is_open {
            self.end_passage();
        }
        for piece in pieces(line, OVERLAP_TOKENS * 2) {
            if tokens::estimate(&self.text) + tokens::estimate(piece) > MOST_TOKENS {
                let end = tokens::tail(&self.text, OVERLAP_TOKENS);
                let overlap =
                    end.split_once(char::is_whitespace).map_or(end, |(_, whole)| whole).to_owned();
                self.end_passage();
                self.text = overlap;
            }
            self.text += piece;
        }
        self.text.push('\n');
        self.has_body = true;
    }

    /// A long row takes several passages.
    fn add_table(&mut self, table: &Table) {
        self.end_passage();
        let source = self.source();
        rows::each(table, MOST_TOKENS, &mut |row| {
            let source =
                row.section.map_or(source.clone(), |section| format!("{source} › {section}"));
            for piece in pieces(&row.text, MOST_TOKENS) {
                (self.sink)(Passage {
                    source: source.clone(),
                    header: row.header.into(),
                    text: piece.trim().into(),
                });
            }
        });
        self.has_body = true;
    }

    fn end_passage(&mut self) {
        let text = std::mem::take(&mut self.text).trim().to_owned();
        if !text.is_empty() {
            let source = self.source();
            (self.sink)(Passage { source, header: String::new(), text });
        }
    }

    fn source(&self) -> String {
        let titles = self.headings.iter().map(|(_, title)| *title);
        Vec::from_iter([self.file].into_iter().chain(titles)).join(" › ")
    }
}

fn is_question(line: &str) -> bool {
    line.trim_end_matches(['*', '_']).ends_with(['?', '？', '؟'])
}

/// Pieces of at most so many tokens, which end with a sentence where they can, or else with a word.
fn pieces(mut text: &str, most: i64) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let head = tokens::head(text, most);
        let last = |starts: &mut dyn Iterator<Item = (usize, &str)>| {
            starts.last().map(|(at, _)| at).filter(|at| *at > 0)
        };
        let end = match head.len() == text.len() {
            true => None,
            false => last(&mut head.split_sentence_bound_indices())
                .or_else(|| last(&mut head.split_word_bound_indices())),
        };
        let piece;
        (piece, text) = text.split_at(end.unwrap_or(head.len()));
        (!piece.is_empty()).then_some(piece)
    })
}
