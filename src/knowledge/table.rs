//! Makes a passage of each row of a table, as spreadsheets save them.

use std::collections::BTreeMap;

use anyhow::Context;
use csv::{Reader, ReaderBuilder, StringRecord};

use super::passages::{MOST_TOKENS, Sink, add_row, split};
use crate::tokens;

/// So many rows show what separates the cells, and which row is the header.
const SAMPLE: usize = 50;

pub fn rows(source: &str, text: &str, sink: Sink) -> anyhow::Result<()> {
    let (separator, text) = match text.strip_prefix("sep=").and_then(|rest| rest.split_once('\n')) {
        Some((named, rows)) => (named.bytes().next().context("`sep=` names no separator")?, rows),
        None => (likeliest_separator(text), text),
    };
    let mut records =
        reader(text, separator).into_records().flatten().filter(|row| filled(row) > 0);
    let sample: Vec<_> = records.by_ref().take(SAMPLE).collect();
    // A title may stand above the header, and fills fewer cells.
    let usual = commonest(sample.iter().map(filled)).0;
    let above = sample.iter().position(|row| filled(row) * 4 >= usual * 3).unwrap_or(0);
    let mut rows = sample.into_iter().chain(records);
    let title = Vec::from_iter(rows.by_ref().take(above).map(|row| shown(&row))).join("\n");
    let Some(header) = rows.next().map(|header| shown(&header)) else { return Ok(()) };

    // Searches pass over headers, so this one is also a passage itself. It may be a row like any other.
    split(source, &format!("{title}\n{header}"), sink);
    let header = tokens::ends(
        format!("{}\n{header}", tokens::ends(&title, MOST_TOKENS / 4)).trim(),
        MOST_TOKENS,
    )
    .into_owned();
    rows.for_each(|row| add_row(source, &header, &shown(&row), sink));
    Ok(())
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

fn filled(row: &StringRecord) -> usize {
    row.iter().filter(|cell| !cell.trim().is_empty()).count()
}

fn shown(row: &StringRecord) -> String {
    let cells: Vec<_> =
        row.iter().map(|cell| Vec::from_iter(cell.split_whitespace()).join(" ")).collect();
    let width = cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1);
    cells[..width].join(" | ")
}
