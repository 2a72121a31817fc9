//! Makes a passage of each row of a table, as spreadsheets save them and people lay them out.

use std::collections::BTreeMap;

use anyhow::{Context, bail};
use csv::{Reader, ReaderBuilder};

use super::passages::{MOST_TOKENS, Sink, add_row};
use crate::text::tokens;

/// So many rows show what separates the cells, and which row is the header.
const SAMPLE: usize = 50;
/// A cell of so many lines, each with a separator, has swallowed the rows below it.
const SWALLOWED_ROWS: usize = 20;

/// Its cells, up to the last that is filled.
#[derive(PartialEq)]
pub struct Row(Vec<String>);

/// A file of separated values, whatever separates them.
pub fn from_file(source: &str, text: &str, sink: Sink) -> anyhow::Result<()> {
    let (separator, text) = match text.strip_prefix("sep=").and_then(|rest| rest.split_once('\n')) {
        Some((named, rows)) => (named.bytes().next().context("`sep=` names no separator")?, rows),
        None => (likeliest_separator(text), text),
    };
    let has_swallowed_rows = |cell: &str| {
        let mut lines = cell.lines().filter(|line| !line.is_empty());
        lines.clone().count() > SWALLOWED_ROWS
            && lines.all(|line| line.contains(char::from(separator)))
    };
    let mut records = reader(text, separator).into_records().flatten();
    if let Some(record) = records.find(|record| record.iter().any(has_swallowed_rows)) {
        let line = record.position().map_or(1, csv::Position::line);
        bail!("line {line} opens a quote (\") that it does not close; close it, or take it out");
    }
    from_csv(source, text, separator, sink);
    Ok(())
}

pub fn from_csv(source: &str, text: &str, separator: u8, sink: Sink) {
    let records = reader(text, separator).into_records().flatten();
    from_rows(source, records.map(|record| Row::new(&record)), sink);
}

/// Whether a text file is what Excel saves as "Text (Tab delimited)".
pub fn is_tab_delimited(text: &str) -> bool {
    let mut tabs =
        text.lines().filter(|line| !line.is_empty()).map(|line| line.matches('\t').count());
    tabs.next().is_some_and(|first| first > 0 && tabs.take(SAMPLE).all(|other| other == first))
}

pub fn from_rows(source: &str, rows: impl Iterator<Item = Row>, sink: Sink) {
    let mut rows = rows.filter(|row| !row.0.is_empty());
    let mut head: Vec<_> = rows.by_ref().take(SAMPLE).collect();
    let (titles, end_of_head) = measure_head(&head);
    let mut rows = head.split_off(end_of_head).into_iter().chain(rows).peekable();
    let columns = head.split_off(titles);

    // Searches pass over headers, so this one is also a passage itself. It may be a row like any other.
    add_row(source, "", format!("{}\n{}", lines(&head), lines(&columns)).trim(), sink);
    let under = |title: &str| {
        let header = format!("{}\n{}", tokens::ends(title, MOST_TOKENS / 4), lines(&columns));
        tokens::ends(header.trim(), MOST_TOKENS).into_owned()
    };
    let (mut header, mut section) = (under(&lines(&head)), source.to_owned());
    // Elsewhere a row of one cell is just an item with no price.
    let has_sections = rows.peek().is_some_and(Row::is_label);
    while let Some(row) = rows.next() {
        if row.is_label() && rows.next_if(|next| Some(next) == columns.first()).is_some() {
            (header, section) = (under(""), format!("{source} › {}", row.shown()));
        } else if row.is_label() && has_sections && rows.peek().is_some_and(|next| !next.is_label())
        {
            section = format!("{source} › {}", row.shown());
        } else {
            add_row(if row.is_label() { source } else { &section }, &header, &row.shown(), sink);
        }
    }
}

/// How many rows are titles, and how many are titles or the header. A title fills fewer columns
/// than the rest. The header has a second row if numbers begin only below that.
fn measure_head(rows: &[Row]) -> (usize, usize) {
    let usual = commonest(rows.iter().map(|row| row.0.len())).0;
    let titles = rows.iter().position(|row| row.0.len() * 4 >= usual * 3).unwrap_or(0);
    match &rows[titles..] {
        [] => (0, 0),
        [_, second, third, ..]
            if !second.is_label() && !second.has_number() && third.has_number() =>
        {
            (titles, titles + 2)
        }
        _ => (titles, titles + 1),
    }
}

fn reader(text: &str, separator: u8) -> Reader<&[u8]> {
    ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes())
}

/// The one that gives the most rows one width. A comma loses a tie, since it is also found in numbers.
fn likeliest_separator(text: &str) -> u8 {
    let agreement = |separator: &u8| {
        let widths =
            reader(text, *separator).into_records().flatten().take(SAMPLE).map(|row| row.len());
        commonest(widths.filter(|width| *width > 1)).1
    };
    [b',', b'|', b';', b'\t']
        .into_iter()
        .filter(|one| agreement(one) > 0)
        .max_by_key(agreement)
        .unwrap_or(b',')
}

/// With how often it occurs.
fn commonest(numbers: impl Iterator<Item = usize>) -> (usize, usize) {
    let mut counts = BTreeMap::new();
    numbers.for_each(|number| *counts.entry(number).or_insert(0) += 1);
    counts.into_iter().max_by_key(|(_, count)| *count).unwrap_or_default()
}

fn lines(rows: &[Row]) -> String {
    Vec::from_iter(rows.iter().map(Row::shown)).join("\n")
}

impl Row {
    pub fn new<'a>(cells: impl IntoIterator<Item = &'a str>) -> Self {
        let tidy = |cell: &str| Vec::from_iter(cell.split_whitespace()).join(" ");
        let mut cells: Vec<_> = cells.into_iter().map(tidy).collect();
        while cells.pop_if(|last| last.is_empty()).is_some() {}
        Self(cells)
    }

    fn is_label(&self) -> bool {
        self.0.len() == 1 && tokens::estimate(&self.0[0]) <= MOST_TOKENS / 8
    }

    /// With a currency or a unit, at most.
    fn has_number(&self) -> bool {
        let is_number = |cell: &String| {
            cell.contains(char::is_numeric) && cell.matches(char::is_alphabetic).count() <= 4
        };
        self.0.iter().any(is_number)
    }

    fn shown(&self) -> String {
        self.0.join(" | ")
    }
}
