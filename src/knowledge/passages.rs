//! Cuts prose into passages that can each be understood alone.

use sha2::{Digest, Sha256};
use unicode_segmentation::UnicodeSegmentation;

use super::{links::Links, rows};
use crate::{
    document::{Block, Table},
    ids::PassageKey,
    text::tokens,
};

/// A new paragraph or question begins a new passage only after so many tokens.
const FEWEST_TOKENS: i64 = 60;
pub const MOST_TOKENS: i64 = 350;
/// A passage that ends only because it is full has its end repeated in the next.
const OVERLAP_TOKENS: i64 = 50;
const HEADING_TOKENS: i64 = 60;
const CAPTION_TOKENS: i64 = 20;
/// Stands between a file and its headings.
const STEP: &str = " › ";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Passage {
    /// Its file and headings.
    pub source: String,
    /// Where it is on the owner's site, if it is there.
    pub address: String,
    /// Empty, unless it is a table's row.
    pub header: String,
    pub text: String,
    /// Tells its table from all others. Zero if it is in none.
    pub table: i64,
}

impl Passage {
    /// What is embedded. The file's name is left out, so that a rename costs nothing.
    pub fn meaning(&self) -> String {
        let headings = self.source.split_once(STEP).unwrap_or_default().1;
        Vec::from_iter(
            [headings, &self.header, &self.text].into_iter().filter(|part| !part.is_empty()),
        )
        .join("\n")
    }

    pub fn key(&self) -> PassageKey {
        PassageKey(hash(&self.meaning()))
    }
}

fn hash(text: &str) -> i64 {
    i64::from_le_bytes(Sha256::digest(text).first_chunk().copied().unwrap_or_default())
}

pub type Sink<'a> = &'a mut dyn FnMut(Passage);

/// `link` is the owner's `knowledge.link`.
pub fn split(file: &str, link: Option<&str>, blocks: &[Block], sink: Sink) {
    let links = Links::new(link, file);
    let address = links.as_ref().and_then(Links::page).unwrap_or_default();
    let mut cutter = Cutter {
        file,
        links,
        address,
        sink,
        headings: Vec::new(),
        text: String::new(),
        has_body: true,
    };
    for (number, block) in blocks.iter().enumerate() {
        match block {
            Block::Heading { level, text } if tokens::estimate(text) <= HEADING_TOKENS => {
                cutter.enter(*level, text);
            }
            Block::Heading { text, .. } | Block::Paragraph(text) => {
                let lines = text.lines().filter(|line| !line.trim().is_empty());
                let is_code = text.starts_with("```") || text.starts_with("~~~");
                for (at, line) in lines.enumerate() {
                    cutter.add(
                        &if is_code { line.into() } else { cutter.with_links_resolved(line) },
                        at == 0,
                    );
                }
            }
            Block::Table(table) => cutter.add_table(table, hash(&format!("{file} {number}"))),
            Block::Picture => cutter.add(&block.to_string(), false),
        }
    }
    cutter.enter(0, "");
}

struct Cutter<'a> {
    file: &'a str,
    links: Option<Links<'a>>,
    /// That of the last heading.
    address: String,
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
        if let Some(address) =
            self.links.as_mut().filter(|_| level > 0).and_then(|links| links.heading(title))
        {
            self.address = address;
        }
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

    /// A short line right above a table is its caption, and stands over each row's header. A long
    /// row takes several passages.
    fn add_table(&mut self, table: &Table, id: i64) {
        let caption =
            self.text.lines().last().filter(|line| tokens::estimate(line) <= CAPTION_TOKENS);
        let caption = caption.map(|line| format!("{line}\n")).unwrap_or_default();
        self.end_passage();
        let source = self.source();
        rows::each(table, MOST_TOKENS, &mut |row| {
            let source =
                row.section.map_or(source.clone(), |section| format!("{source}{STEP}{section}"));
            for piece in pieces(&self.with_links_resolved(&row.text), MOST_TOKENS) {
                (self.sink)(Passage {
                    source: source.clone(),
                    header: if row.header.is_empty() {
                        String::new()
                    } else {
                        format!("{caption}{}", row.header)
                    },
                    text: piece.trim().into(),
                    address: self.address.clone(),
                    table: id,
                });
            }
        });
        self.has_body = true;
    }

    fn end_passage(&mut self) {
        let text = std::mem::take(&mut self.text).trim().to_owned();
        if !text.is_empty() {
            let source = self.source();
            (self.sink)(Passage {
                source,
                address: self.address.clone(),
                text,
                ..Passage::default()
            });
        }
    }

    fn with_links_resolved(&self, line: &str) -> String {
        self.links.as_ref().map_or_else(|| line.into(), |links| links.resolved(line))
    }

    fn source(&self) -> String {
        let titles = self.headings.iter().map(|(_, title)| *title);
        Vec::from_iter([self.file].into_iter().chain(titles)).join(STEP)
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
                .or_else(|| last(&mut head.match_indices(' ')))
                .or_else(|| last(&mut head.split_word_bound_indices())),
        };
        let piece;
        (piece, text) = text.split_at(end.unwrap_or(head.len()));
        (!piece.is_empty()).then_some(piece)
    })
}
