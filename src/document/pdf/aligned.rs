//! Tables that are told only by gaps that line up.

use super::lines::{self, Piece};
use crate::document::blocks::is_number;

/// Rows are no further apart than so many ems.
const WIDEST_PITCH: f64 = 4.5;

#[derive(Clone, Copy)]
struct Column {
    left: f64,
    right: f64,
}

/// How many of these lines, from the first, make a table.
pub fn extent(lines: &[Vec<Piece>]) -> Option<usize> {
    let (mut last_row, mut rows) = (0, 1);
    if lines.first()?.len() < 2 {
        return None;
    }
    for (at, two) in lines.windows(2).enumerate() {
        let (line, row, size) = (&two[1], &lines[last_row], lines[last_row][0].size);
        let crosses = |piece: &Piece| {
            row.iter().filter(|cell| piece.left < cell.right && cell.left < piece.right).count() > 1
        };
        let is_other_text = line.len() == 1
            && (crosses(&line[0]) || line[0].size > size * 1.15 || at > last_row + 4);
        if is_other_text || pitch(&two[0], line) > WIDEST_PITCH {
            break;
        } else if line.len() > 1 {
            (last_row, rows) = (at + 1, rows + 1);
        }
    }
    // The last row's cells may wrap.
    let wraps = lines[last_row..].windows(2).take_while(|two| {
        two[1].len() == 1
            && pitch(&two[0], &two[1]) < 1.5
            && !two[1][0].text.starts_with(char::is_uppercase)
    });
    let count = last_row + 1 + wraps.count();
    let widest = lines[..count].iter().map(Vec::len).max()?;
    let columns = columns(&lines[..count]);
    let is_clean = |line: &&Vec<Piece>| {
        line.len() > 1 && line.iter().all(|piece| overlapped(&columns, piece).len() <= 1)
    };
    (rows > 1
        && columns.len() <= widest * 2
        && lines[..count].iter().filter(is_clean).count() * 2 > rows)
        .then_some(count)
}

/// An empty row stands for each gap that is wider than usual.
pub fn rows(lines: &[Vec<Piece>]) -> Vec<Vec<String>> {
    let columns = columns(lines);
    let has_figures = |cells: &[String]| cells.iter().skip(1).any(|cell| is_number(cell));
    let cells = Vec::from_iter(lines.iter().map(|line| cells(&columns, line)));
    let pitches = Vec::from_iter(lines.windows(2).map(|two| pitch(&two[0], &two[1])));
    // A row's figures stand on its first line or its last, so the pitch on one side of those parts rows.
    let usual_beside = |lines: &[Vec<Piece>]| {
        let mut beside = Vec::from_iter(
            pitches.iter().zip(lines).filter(|(_, line)| line.len() > 1).map(|(pitch, _)| *pitch),
        );
        beside.sort_by(f64::total_cmp);
        beside.get(beside.len() * 2 / 3).copied().unwrap_or(1.2)
    };
    let usual = usual_beside(&lines[1..]).max(usual_beside(lines));
    let mut rows = Vec::<Vec<String>>::new();
    for ((line, cells), pitch) in lines.iter().zip(cells).zip([usual].into_iter().chain(pitches)) {
        let is_close = pitch < 1.6 && pitch < usual * 0.85;
        let reads_on = pitch < 1.6
            && !has_figures(&cells)
            && line.len() < columns.len()
            && (cells[0].is_empty()
                || line.iter().all(|piece| piece.text.starts_with(char::is_lowercase)));
        match rows.last_mut() {
            Some(row) if (is_close || reads_on) && !(has_figures(row) && has_figures(&cells)) => {
                row.iter_mut().zip(&cells).for_each(|(cell, more)| lines::wrap_onto(cell, more));
            }
            _ => rows.extend((pitch > usual * 1.5).then(Vec::new).into_iter().chain([cells])),
        }
    }
    rows
}

/// The lines with the most pieces set the columns, and the others only widen them or add to them.
fn columns(lines: &[Vec<Piece>]) -> Vec<Column> {
    let (mut fullest, mut columns) =
        (Vec::from_iter(lines.iter().filter(|line| line.len() > 1)), Vec::<Column>::new());
    fullest.reverse();
    fullest.sort_by_key(|line| std::cmp::Reverse(line.len()));
    for piece in fullest.into_iter().flatten() {
        match overlapped(&columns, piece)[..] {
            [] => columns.push(Column { left: piece.left, right: piece.right }),
            [only] => {
                columns[only] = columns[only].with(Column { left: piece.left, right: piece.right })
            }
            _ => {}
        }
    }
    columns.sort_by(|a, b| a.left.total_cmp(&b.left));
    // A header at its cell's left may not reach the figures at the cell's right.
    let mut at = 0;
    while at + 1 < columns.len() {
        let users = |column| {
            Vec::from_iter((0..lines.len()).filter(|line| {
                lines[*line].iter().any(|piece| overlapped(&columns, piece).contains(&column))
            }))
        };
        let (this, next) = (users(at), users(at + 1));
        if (this == [0] && !next.contains(&0)) || (next == [0] && !this.contains(&0)) {
            columns[at] = columns[at].with(columns.remove(at + 1));
        }
        at += 1;
    }
    columns
}

/// A piece over several columns, as a header may be, counts for each.
fn cells(columns: &[Column], line: &[Piece]) -> Vec<String> {
    let mut cells = vec![String::new(); columns.len()];
    for piece in line {
        let mut places = overlapped(columns, piece);
        if places.is_empty() {
            places
                .push(columns.partition_point(|column| column.left < piece.left).saturating_sub(1));
        }
        let count = if line.len() == 1 || is_number(&piece.text) { 1 } else { places.len() };
        places.into_iter().take(count).for_each(|at| lines::wrap_onto(&mut cells[at], &piece.text));
    }
    cells
}

fn overlapped(columns: &[Column], piece: &Piece) -> Vec<usize> {
    (0..columns.len())
        .filter(|at| piece.left < columns[*at].right && columns[*at].left < piece.right)
        .collect()
}

/// From one baseline to the next, in ems.
pub fn pitch(above: &[Piece], below: &[Piece]) -> f64 {
    (below[0].baseline - above[0].baseline) / above[0].size.max(below[0].size)
}

impl Column {
    fn with(self, other: Self) -> Self {
        Self { left: self.left.min(other.left), right: self.right.max(other.right) }
    }
}
