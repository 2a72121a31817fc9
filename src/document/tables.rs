//! Parts a grid of cells into the tables and notes that a person sees in it.

use std::ops::Range;

use super::{Block, Row, Table, blocks::is_number};

/// What stands in place of a price, and so is no column's name.
const NO_PRICE: &str = "-,–,—,?,free,poa,tba,tbc,tbd,n/a,ask,call,on request,sold out,included,market price,varies,ฟรี,หมด,สอบถาม,חינם,אזל";

/// A row of the grid, which may be empty.
pub struct Line {
    pub row: Row,
    pub is_bold: bool,
}

pub fn part(lines: Vec<Line>) -> Vec<Block> {
    let beside = |lines| side_by_side(lines).into_iter();
    let pieces = beside(lines).flat_map(stacked).flat_map(beside).flat_map(stacked);
    pieces.flat_map(blocks_of).collect()
}

/// Cuts at each empty column that has a whole table on either side. A column that only makes room
/// within one table has no names after it, or no numbers before.
fn side_by_side(mut lines: Vec<Line>) -> Vec<Vec<Line>> {
    let mut pieces = Vec::new();
    while let Some(gap) = gap_between_tables(&lines) {
        pieces.push(only(&lines, |column| column < gap));
        lines = only(&lines, |column| column > gap);
    }
    pieces.push(lines);
    pieces
}

fn gap_between_tables(lines: &[Line]) -> Option<usize> {
    let used = used_columns(lines);
    let count = |columns: Range<usize>, test: fn(&str) -> bool| {
        let has = |line: &&Line| line.row.cells().take(columns.end).skip(columns.start).any(test);
        lines.iter().filter(has).count()
    };
    let is_name = |cell: &str| !cell.is_empty() && !is_number(cell);
    (2..used.len().saturating_sub(2)).find(|&gap| {
        !used[gap]
            && used[gap + 1]
            && used[gap + 2]
            && used[..gap].iter().filter(|is_used| **is_used).count() >= 2
            && count(gap + 1..gap + 2, is_name) > count(gap + 1..gap + 2, is_number).max(1)
            && count(0..gap, is_number) > 0
            && count(gap + 1..used.len(), is_number) > 0
    })
}

/// Cuts above each header but the first, and above the titles that stand over it.
fn stacked(mut lines: Vec<Line>) -> Vec<Vec<Line>> {
    let (mut cuts, mut header, mut last) = (Vec::new(), None::<usize>, 0);
    for at in (0..lines.len()).filter(|at| lines[*at].row.filled() > 1) {
        match header {
            None => header = Some(at),
            Some(above) if is_header(&lines, at, above, last) => {
                // What stands right under the last table is its own.
                let gap = (last + 1..at).find(|between| lines[*between].row.filled() == 0);
                cuts.push(gap.unwrap_or(last + 1));
                header = Some(at);
            }
            Some(_) => {}
        }
        last = at;
    }
    let mut pieces = Vec::from_iter(cuts.into_iter().rev().map(|cut| lines.split_off(cut)));
    pieces.push(lines);
    pieces.reverse();
    pieces
}

/// Whether the line `at` begins a new table. `header` began the one above, and `last` ended it.
fn is_header(lines: &[Line], at: usize, header: usize, last: usize) -> bool {
    let (line, old) = (&lines[at], &lines[header]);
    let Some(next) = lines[at + 1..].iter().take(3).find(|next| next.row.filled() > 1) else {
        return false;
    };
    let is_apart = at > last + 1;
    let follows_gap = lines[last..at].iter().any(|between| between.row.filled() == 0);
    let extent = |row: &Row| (row.cells().take_while(|cell| cell.is_empty()).count(), row.width());
    if old.is_bold && last > header {
        // A bold row of sums is no header.
        let looks_like_one =
            !line.row.has_number() || (is_apart && line.row.filled() == next.row.filled());
        return line.is_bold && !lines[last].is_bold && !next.is_bold && looks_like_one;
    }
    let has_other_shape =
        extent(&line.row) != extent(&old.row) && extent(&line.row) == extent(&next.row);
    let is_an_item = line.row.cells().skip(1).any(|cell| {
        NO_PRICE.split(',').any(|words| cell.eq_ignore_ascii_case(words))
            || line.row.cells().filter(|other| *other == cell && !cell.is_empty()).count() > 1
    });
    let stands_over_numbers =
        next.row.has_number() && line.row.filled() >= next.row.filled() && !is_an_item;
    is_apart
        && !line.row.has_number()
        && (line.row == old.row || stands_over_numbers || (follows_gap && has_other_shape))
}

/// Rows of one cell at a table's end, after a gap, are notes. So is a piece with only such rows.
fn blocks_of(mut lines: Vec<Line>) -> Vec<Block> {
    let last = lines.iter().rposition(|line| line.row.filled() > 1);
    let gap = |last| (last..lines.len()).find(|at| lines[*at].row.filled() == 0);
    let notes = lines.split_off(last.map_or(0, |last| gap(last).unwrap_or(lines.len())));
    let notes = notes.split(|line| line.row.filled() == 0).filter_map(|lines| {
        let texts = lines.iter().map(|line| String::from_iter(line.row.cells()));
        Block::paragraph(&Vec::from_iter(texts).join("\n"))
    });
    // A title may stand in any column, and moves to the first.
    let first = lines.iter().position(|line| line.row.filled() > 1).unwrap_or(0);
    let titles = Vec::from_iter(
        lines.drain(..first).map(|line| Row::new([String::from_iter(line.row.cells())])),
    );
    let used = used_columns(&lines);
    if used.contains(&false) {
        lines = only(&lines, |column| used[column]);
    }
    let rows = titles.into_iter().chain(lines.into_iter().map(|line| line.row));
    let rows = Vec::from_iter(rows.filter(|row| row.filled() > 0));
    let table = (!rows.is_empty()).then_some(Block::Table(Table { rows, head: None }));
    table.into_iter().chain(notes).collect()
}

fn used_columns(lines: &[Line]) -> Vec<bool> {
    let mut used = Vec::new();
    for (column, cell) in lines.iter().flat_map(|line| line.row.cells().enumerate()) {
        used.resize(used.len().max(column + 1), false);
        used[column] |= !cell.is_empty();
    }
    used
}

fn only(lines: &[Line], is_kept: impl Fn(usize) -> bool) -> Vec<Line> {
    let cut = |line: &Line| {
        let kept = line.row.cells().enumerate().filter(|(column, _)| is_kept(*column));
        Line { row: Row::new(kept.map(|(_, cell)| cell)), is_bold: line.is_bold }
    };
    lines.iter().map(cut).collect()
}
