//! Passages as the model is shown them, and as the transcript lists them.

use std::{collections::BTreeSet, fmt};

use super::passages::Passage;
use crate::text::tokens;

#[derive(Clone, Default)]
pub struct Excerpts {
    /// The best first, or in the order of their files if they are the whole folder.
    pub(super) passages: Vec<(Passage, FoundBy)>,
    /// The tables of which some rows are missing.
    pub(super) cut_tables: BTreeSet<i64>,
    pub is_whole: bool,
    pub is_still_reading: bool,
    /// Why the search by meaning played no part, though it is on.
    pub lack_of_meaning: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum FoundBy {
    #[strum(to_string = "found by spelling")]
    Spelling,
    #[strum(to_string = "found by meaning")]
    Meaning,
    #[strum(to_string = "came with its table")]
    Table,
    #[strum(to_string = "came with all the rest")]
    Folder,
}

impl Excerpts {
    /// Those that fit, each whole.
    pub fn within(&self, mut tokens: i64) -> Self {
        let mut kept = Self { passages: Vec::new(), ..self.clone() };
        for (passage, found_by) in &self.passages {
            if !kept.add(std::slice::from_ref(passage), *found_by, &mut tokens) {
                kept.is_whole = false;
                kept.cut_tables.insert(passage.table);
            }
        }
        kept
    }

    /// Adds all of those that it lacks, or none if they take more than is left.
    pub(super) fn add(&mut self, passages: &[Passage], found_by: FoundBy, left: &mut i64) -> bool {
        let (count, mut size) = (self.passages.len(), 0);
        for passage in passages {
            // The text first, since a table's rows are alike in all else.
            let is_same =
                |(other, _): &(Passage, _)| other.text == passage.text && other == passage;
            if found_by != FoundBy::Folder && self.passages[..count].iter().any(is_same) {
                continue;
            }
            size += tokens::estimate(&passage.text) + 1;
            if !self.passages.iter().rev().any(|(other, _)| is_beside(other, passage)) {
                size += [&passage.source, &passage.address, &passage.header]
                    .map(|text| tokens::estimate(text) + 1)
                    .iter()
                    .sum::<i64>();
            }
            self.passages.push((passage.clone(), found_by));
        }
        let fits = size <= *left;
        if fits {
            *left -= size
        } else {
            self.passages.truncate(count)
        }
        fits
    }

    pub fn count(&self) -> usize {
        self.passages.len()
    }

    /// Each file and heading, once.
    pub fn sources(&self) -> Vec<&str> {
        let mut seen = BTreeSet::new();
        self.passages
            .iter()
            .map(|(passage, _)| &*passage.source)
            .filter(|source| seen.insert(*source))
            .collect()
    }

    /// A line for each, with its source and its first words.
    pub fn list(&self) -> String {
        let line = |(Passage { source, text, .. }, found_by): &(Passage, FoundBy)| {
            let start = tokens::head(text, 20);
            let more = if start.len() < text.len() { "…" } else { "" };
            format!("{source}: {}{more} ({found_by})", start.replace('\n', " "))
        };
        Vec::from_iter(self.passages.iter().map(line)).join("\n")
    }
}

/// A source and a header are written once, above all their passages. `{:#}` adds what found them.
impl fmt::Display for Excerpts {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let is_a_header = |passage: &Passage| {
            let is_under =
                |row: &Passage| row.table == passage.table && row.header.ends_with(&passage.text);
            passage.header.is_empty()
                && passage.table != 0
                && self.passages.iter().any(|(row, _)| is_under(row))
        };
        let mut left =
            Vec::from_iter(self.passages.iter().filter(|(passage, _)| !is_a_header(passage)));
        let names_finder = f.alternate() && !self.is_whole;
        while let Some(&(first, found_by)) = left.first() {
            // Whole documents keep their order, since a paragraph may be about the table below it.
            let reach = left
                .iter()
                .take_while(|(passage, _)| !self.is_whole || is_beside(first, passage))
                .count();
            let texts = left.extract_if(..reach, |(passage, by)| {
                is_beside(first, passage) && (!names_finder || by == found_by)
            });
            let texts = Vec::from_iter(texts.map(|(passage, _)| &*passage.text));
            let finder = if names_finder { format!(" ({found_by})") } else { String::new() };
            writeln!(f, "{}{finder}", format!("[{}] {}", first.source, first.address).trim_end())?;
            match &*first.header {
                "" => writeln!(f, "{}", texts.join("\n\n"))?,
                header => writeln!(f, "{header}\n{}", texts.join("\n"))?,
            }
            if !first.header.is_empty() && self.cut_tables.contains(&first.table) {
                writeln!(f, "[This table has more rows]")?;
            }
        }
        Ok(())
    }
}

fn is_beside(a: &Passage, b: &Passage) -> bool {
    a.table == b.table && a.source == b.source && a.header == b.header
}
