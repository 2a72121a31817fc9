//! A file of separated values, as spreadsheets save them.

use csv::{Reader, ReaderBuilder};

use super::{
    Document, Result, Row, damaged,
    tables::{self, Line},
};
use crate::support::commonest;

/// So many rows show what separates the cells.
const SAMPLE: usize = 50;
/// A cell of so many lines, each with a separator, has swallowed the rows below it.
const SWALLOWED_ROWS: usize = 20;

pub fn read(text: &str) -> Result<Document> {
    let lines = rows(text)?.into_iter().map(|row| Line { row, is_bold: false });
    Ok(Document { blocks: tables::part(lines.collect()), ..Document::default() })
}

pub fn rows(text: &str) -> Result<Vec<Row>> {
    let (separator, text) = match text.strip_prefix("sep=").and_then(|rest| rest.split_once('\n')) {
        Some((named, rows)) => {
            (named.bytes().next().ok_or_else(|| damaged("`sep=` names no separator"))?, rows)
        }
        None => (likeliest_separator(text), text),
    };
    let has_swallowed_rows = |cell: &str| {
        let mut lines = cell.lines().filter(|line| !line.is_empty());
        lines.clone().count() > SWALLOWED_ROWS
            && lines.all(|line| line.contains(char::from(separator)))
    };
    let row = |record: csv::StringRecord| match record.iter().any(has_swallowed_rows) {
        false => Ok(Row::new(&record)),
        true => Err(damaged(format!(
            "line {} opens a quote (\") that it does not close; close it, or take it out",
            record.position().map_or(1, csv::Position::line)
        ))),
    };
    reader(text, separator).into_records().flatten().map(row).collect()
}

/// Whether a text file is what Excel saves as "Text (Tab delimited)".
pub fn is_tab_delimited(text: &str) -> bool {
    let mut tabs =
        text.lines().filter(|line| !line.is_empty()).map(|line| line.matches('\t').count());
    tabs.next().is_some_and(|first| first > 0 && tabs.take(SAMPLE).all(|other| other == first))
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
        let records = reader(text, *separator).into_records().flatten().take(SAMPLE);
        let widths = Vec::from_iter(records.map(|row| row.len()).filter(|width| *width > 1));
        let usual = commonest(widths.iter());
        widths.iter().filter(|width| Some(*width) == usual).count()
    };
    let likely = [b',', b'|', b';', b'\t'].into_iter().filter(|one| agreement(one) > 0);
    likely.max_by_key(agreement).unwrap_or(b',')
}
