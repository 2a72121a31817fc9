//! Chats have no tables, and a phone shows about 36 monospaced characters.

use unicode_width::UnicodeWidthStr;

use super::{Run, Style};

const PHONE_WIDTH: usize = 36;
/// What repeated headings may add to a table, beyond three times its own length.
const SPARE_BYTES: usize = 2000;

/// The first row is the header.
pub fn lay_out(rows: &[Vec<String>]) -> Vec<Run> {
    let columns = rows.iter().map(Vec::len).max().unwrap_or(0);
    let width_of = |column: usize| {
        rows.iter().filter_map(|row| Some(row.get(column)?.width())).max().unwrap_or(0)
    };
    let widths: Vec<_> = (0..columns).map(width_of).collect();
    // Right-to-left and Thai cells do not line up, even in a monospaced font.
    let lines_up = !rows
        .iter()
        .flatten()
        .any(|cell| cell.contains(|c| ('\u{590}'..='\u{eff}').contains(&c) || c == '\n'));
    let is_narrow = widths.iter().map(|width| width + 2).sum::<usize>() <= PHONE_WIDTH + 2;
    let length = |row: &Vec<String>| row.iter().map(|cell| cell.len() + 2).sum::<usize>();
    let filled: usize = rows.iter().flatten().map(String::len).sum();
    match rows {
        [header, _, ..] if !(lines_up && is_narrow) => {
            let is_inflated = length(header) * rows.len() > filled * 3 + SPARE_BYTES;
            if is_inflated { lines(rows) } else { cards(rows) }
        }
        _ => grid(rows, &widths),
    }
}

/// The header once, and a line for each row.
fn lines(rows: &[Vec<String>]) -> Vec<Run> {
    let line = |(at, row): (usize, &Vec<String>)| {
        let used = row.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1);
        let style = Style { bold: at == 0, ..Style::default() };
        [Run::plain(if at == 0 { "" } else { "\n" }), Run { text: row[..used].join(" | "), style }]
    };
    rows.iter().enumerate().flat_map(line).collect()
}

fn grid(rows: &[Vec<String>], widths: &[usize]) -> Vec<Run> {
    let line = |row: &Vec<String>| {
        let padded = row
            .iter()
            .zip(widths)
            .map(|(cell, width)| format!("{cell}{}", " ".repeat(width + 2 - cell.width())));
        padded.collect::<String>().trim_end().to_owned()
    };
    let mut lines: Vec<_> = rows.iter().map(line).collect();
    lines
        .insert(lines.len().min(1), line(&widths.iter().map(|width| "-".repeat(*width)).collect()));
    vec![Run {
        text: lines.join("\n"),
        style: Style { block: Some("".into()), ..Style::default() },
    }]
}

/// Each row under its first cell, a line for each column.
fn cards(rows: &[Vec<String>]) -> Vec<Run> {
    let mut runs = Vec::new();
    for row in &rows[1..] {
        for (column, (heading, cell)) in rows[0].iter().zip(row).enumerate() {
            let gap = if column > 0 {
                "\n"
            } else if runs.is_empty() {
                ""
            } else {
                "\n\n"
            };
            let text = if heading.is_empty() { cell.clone() } else { format!("{heading}: {cell}") };
            runs.push(Run::plain(gap));
            runs.push(Run { text, style: Style { bold: column == 0, ..Style::default() } });
        }
    }
    runs
}
