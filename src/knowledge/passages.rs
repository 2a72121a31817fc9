//! Cuts prose into passages that can each be understood alone.

use unicode_segmentation::UnicodeSegmentation;

use super::table::{self, Row};
use crate::text::tokens;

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

/// Reads Markdown's headings and tables, which the readers of Word and PDF write too.
pub fn split(file: &str, text: &str, sink: Sink) {
    let mut cutter =
        Cutter { file, sink, headings: Vec::new(), text: String::new(), has_body: true };
    let mut lines = text.lines().flat_map(|line| line.split('\r')).map(str::trim_end).peekable();
    let (mut is_code, mut follows_blank) = (false, true);
    while let Some(line) = lines.next() {
        let next = lines.peek().map_or("", |next| next.trim());
        let is_underlined = follows_blank
            && next.len() >= 3
            && ["=", "-"].iter().any(|rule| next.replace(rule, "").is_empty());
        is_code ^= ["```", "~~~"].iter().any(|fence| line.trim_start().starts_with(fence));
        match heading_of(line) {
            _ if line.is_empty() => {}
            _ if is_code => cutter.add(line, false),
            Some((level, title)) => cutter.enter(level, title),
            None if is_underlined && tokens::estimate(line) <= HEADING_TOKENS => {
                cutter.enter(if next.starts_with('=') { 1 } else { 2 }, line);
                lines.next();
            }
            None if line.contains('|') && next.contains('|') && is_rule(next) => {
                let rows = std::iter::from_fn(|| lines.next_if(|row| row.contains('|')));
                cutter.add_table(line, rows.skip(1));
            }
            // With no rule under it, the first row may be a title.
            None if line.starts_with('|') && next.starts_with('|') => {
                let rest = std::iter::from_fn(|| lines.next_if(|row| row.starts_with('|')));
                let rows =
                    [line].into_iter().chain(rest).map(|row| Row::new(row.split('|').skip(1)));
                cutter.end_passage();
                table::from_rows(&cutter.source(), rows, cutter.sink);
                cutter.has_body = true;
            }
            None => cutter.add(line, follows_blank),
        }
        follows_blank = line.is_empty();
    }
    cutter.enter(0, "");
}

/// A row, in several passages if it is long.
pub fn add_row(source: &str, header: &str, row: &str, sink: Sink) {
    for piece in pieces(row, MOST_TOKENS) {
        sink(Passage { source: source.into(), header: header.into(), text: piece.trim().into() });
    }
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

    fn add_table<'b>(&mut self, header: &str, rows: impl Iterator<Item = &'b str>) {
        self.end_passage();
        let (source, mut rows) = (self.source(), rows.peekable());
        if rows.peek().is_none() {
            self.add(header, false);
        }
        let header = tokens::ends(header, MOST_TOKENS);
        rows.for_each(|row| add_row(&source, &header, row, self.sink));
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

fn heading_of(line: &str) -> Option<(usize, &str)> {
    let (marks, title) = line.split_once(' ')?;
    let is_heading = (1..=6).contains(&marks.len()) && marks.chars().all(|c| c == '#');
    (is_heading && tokens::estimate(title) <= HEADING_TOKENS).then(|| (marks.len(), title.trim()))
}

/// The line between a table's header and its rows.
fn is_rule(line: &str) -> bool {
    line.contains('-') && line.chars().all(|c| "|-: ".contains(c))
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
