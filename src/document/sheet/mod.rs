//! Workbooks. Each format's reader gives sheets of cells as they are displayed.

mod numbers;
mod ods;
mod xls;
mod xlsx;

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::RangeInclusive,
};

pub use self::{ods::read as read_ods, xls::read as read_xls, xlsx::read as read_xlsx};
use super::{
    Block, Cause, Document, Row,
    tables::{self, Line},
};

const NOT_CALCULATED: &str = "[not calculated]";

/// A row and a column, from 0.
type Place = (u32, u32);

#[derive(Default)]
struct Sheet {
    name: String,
    is_hidden: bool,
    cells: BTreeMap<Place, Cell>,
    merged: Vec<Area>,
    hidden_rows: BTreeSet<u32>,
    hidden_columns: Vec<RangeInclusive<u32>>,
    /// What floats over the cells.
    text_boxes: Vec<Block>,
}

#[derive(Clone, Default)]
struct Cell {
    text: String,
    is_bold: bool,
    /// Why its value is not in `text`, or is no result.
    lack: Option<Cause>,
}

struct Area {
    first: Place,
    last: Place,
}

impl Sheet {
    fn add_to(mut self, document: &mut Document) {
        if self.is_hidden {
            return document.omit(Cause::Hidden, format!("sheet {}", self.name));
        }
        self.spread_merged_cells();
        self.leave_out_hidden(document);
        self.cells.retain(|_, cell| !cell.text.trim().is_empty());
        let blocks = Vec::from_iter(tables::part(self.lines()).into_iter().chain(self.text_boxes));
        document.blocks.extend(Block::heading(1, &self.name).filter(|_| !blocks.is_empty()));
        document.blocks.extend(blocks);
    }

    /// A merged cell's value holds for each of its rows and columns. One that has its row to itself
    /// is a title, and is not repeated along it.
    fn spread_merged_cells(&mut self) {
        let last_row = self.cells.keys().next_back().map_or(0, |place| place.0);
        let last_column = self.cells.keys().map(|place| place.1).max().unwrap_or(0);
        for Area { first, last } in &self.merged {
            let cell = self.cells.get(first).cloned().unwrap_or_default();
            let beside = self.cells.range((first.0, 0)..=(first.0, u32::MAX));
            let is_title = beside
                .filter(|(_, other)| !other.text.is_empty())
                .all(|(place, _)| (first.1..=last.1).contains(&place.1));
            for row in first.0..=last.0.min(last_row) {
                for column in first.1..=last.1.min(last_column) {
                    let is_repeated = !is_title || column == first.1;
                    self.cells.insert(
                        (row, column),
                        if is_repeated { cell.clone() } else { Cell::default() },
                    );
                }
            }
        }
    }

    fn leave_out_hidden(&mut self, document: &mut Document) {
        let (name, mut columns) = (&self.name, BTreeSet::new());
        self.cells.retain(|&(row, column), cell| {
            if cell.text.is_empty() && cell.lack.is_none() {
                return false;
            } else if self.hidden_columns.iter().any(|hidden| hidden.contains(&column)) {
                columns.insert(column);
                return false;
            } else if self.hidden_rows.contains(&row) {
                document.omit(Cause::Hidden, format!("row {} of {name}", row + 1));
                return false;
            } else if let Some(cause) = cell.lack {
                document.omit(cause, format!("cell {}{} of {name}", column_name(column), row + 1));
            }
            true
        });
        for column in columns {
            document.omit(Cause::Hidden, format!("column {} of {name}", column_name(column)));
        }
    }

    /// Empty rows and columns shrink to one each, and hidden ones leave no gap.
    fn lines(&self) -> Vec<Line> {
        let used = BTreeSet::from_iter(self.cells.keys().map(|place| place.1));
        let is_shown =
            |column: u32| !self.hidden_columns.iter().any(|hidden| hidden.contains(&column));
        let (mut positions, mut last) = (BTreeMap::new(), None::<(u32, usize)>);
        for column in used {
            let position = last
                .map_or(0, |(before, at)| at + 1 + usize::from((before + 1..column).any(is_shown)));
            positions.insert(column, position);
            last = Some((column, position));
        }
        let (mut lines, mut next_row) = (Vec::new(), 0);
        for cells in Vec::from_iter(&self.cells).chunk_by(|a, b| a.0.0 == b.0.0) {
            let row = cells[0].0.0;
            if (next_row..row).any(|between| !self.hidden_rows.contains(&between)) {
                lines.push(Line { row: Row::default(), is_bold: false });
            }
            next_row = row.saturating_add(1);
            let mut texts = Vec::new();
            for ((_, column), cell) in cells {
                texts.resize(positions[column], "");
                texts.push(&*cell.text);
            }
            lines.push(Line {
                row: Row::new(texts),
                is_bold: cells.iter().all(|(_, cell)| cell.is_bold),
            });
        }
        lines
    }
}

impl Area {
    fn contains(&self, (row, column): Place) -> bool {
        (self.first.0..=self.last.0).contains(&row)
            && (self.first.1..=self.last.1).contains(&column)
    }
}

fn column_name(column: u32) -> String {
    let before = (column >= 26).then(|| column_name(column / 26 - 1));
    format!("{}{}", before.unwrap_or_default(), char::from(b'A' + (column % 26) as u8))
}
