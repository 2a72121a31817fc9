//! Gives each row of a table the header and section that its layout puts it under.

use crate::{
    document::{Row, Table},
    support::commonest,
    text::tokens,
};

/// So many rows show which is the header.
const SAMPLE: usize = 50;
/// A longer row of one cell is no section's name.
const LABEL_TOKENS: i64 = 45;

pub struct PlacedRow<'a> {
    pub section: Option<&'a Row>,
    /// Empty for the header itself.
    pub header: &'a str,
    pub text: String,
}

/// No header takes more than `most_tokens`.
pub fn each(table: &Table, most_tokens: i64, visit: &mut dyn FnMut(PlacedRow)) {
    let (head, body) = table
        .rows
        .split_at(table.head.unwrap_or_else(|| head_length(&table.rows)).min(table.rows.len()));
    // Searches pass over headers, so one that was guessed is also a passage. It may be a row like any other.
    if table.head.is_none() || body.is_empty() {
        visit(PlacedRow { section: None, header: "", text: lines(head) });
    }
    let (titles, columns) = head.split_at(head.iter().take_while(|row| row.filled() <= 1).count());
    let header = format!("{}\n{}", tokens::ends(&lines(titles), most_tokens / 4), lines(columns));
    let header = tokens::ends(header.trim(), most_tokens);
    let (mut rows, mut section) = (body.iter().filter(|row| row.filled() > 0).peekable(), None);
    // Elsewhere a row of one cell is just an item with no price.
    let has_sections = rows.peek().is_some_and(|row| is_label(row));
    while let Some(row) = rows.next() {
        if is_label(row) && has_sections && rows.peek().is_some_and(|next| !is_label(next)) {
            section = Some(row);
        } else {
            visit(PlacedRow {
                section: section.filter(|_| !is_label(row)),
                header: &header,
                text: row.to_string(),
            });
        }
    }
}

/// How many rows are titles or the header. A title fills fewer columns than the rest. The header
/// has a second row if numbers begin only below that.
fn head_length(rows: &[Row]) -> usize {
    let usual = commonest(rows.iter().take(SAMPLE).map(Row::width)).unwrap_or(0);
    let titles = rows.iter().position(|row| row.width() * 4 >= usual * 3).unwrap_or(0);
    match &rows[titles..] {
        [_, second, third, ..]
            if !is_label(second) && !second.has_number() && third.has_number() =>
        {
            titles + 2
        }
        _ => titles + 1,
    }
}

fn is_label(row: &Row) -> bool {
    row.width() == 1 && tokens::estimate(&row.to_string()) <= LABEL_TOKENS
}

fn lines(rows: &[Row]) -> String {
    Vec::from_iter(rows.iter().filter(|row| row.filled() > 0).map(Row::to_string)).join("\n")
}
