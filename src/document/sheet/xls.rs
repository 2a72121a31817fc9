//! Excel's binary format. calamine gives the values, and a pass over the file's records adds how
//! they look. The records' numbers and offsets are those of Microsoft's [MS-XLS].

use std::{
    collections::BTreeMap,
    io::{Cursor, Read},
};

use calamine::{Data, Reader, SheetVisible, Xls, XlsError};

use super::{
    Area, Cell, Place, Sheet,
    numbers::{self, Style},
};
use crate::document::{Cause, Document, Result, Unreadable, damaged};

const END: u16 = 0x0a;
const FONT: u16 = 0x31;
const COLUMNS: u16 = 0x7d;
const SHEET: u16 = 0x85;
const NUMBERS: u16 = 0xbd;
const STYLE: u16 = 0xe0;
const ROW: u16 = 0x208;
const FORMAT: u16 = 0x41e;
/// A formula, a shared string, a number, a string, a truth value or error, and a short number.
const CELLS: [u16; 6] = [0x06, 0xfd, 0x203, 0x204, 0x205, 0x27e];

struct Record<'a> {
    kind: u16,
    body: &'a [u8],
}

pub fn read(file: &[u8]) -> Result<Document> {
    let mut container = cfb::CompoundFile::open(Cursor::new(file)).map_err(damaged)?;
    // Newer files are put in this container when they get a password.
    if container.exists("EncryptedPackage") {
        return Err(Unreadable::Locked);
    }
    let mut stream = Vec::new();
    container
        .open_stream("Workbook")
        .map_err(|_| Unreadable::Unsupported)?
        .read_to_end(&mut stream)
        .map_err(damaged)?;
    let mut workbook = Xls::new(Cursor::new(file)).map_err(|error| match error {
        XlsError::Password => Unreadable::Locked,
        other => damaged(other),
    })?;
    let (styles, mut document) = (styles_of(&stream), Document::default());
    if records(&stream).any(|font| font.kind == FONT && font.is_struck()) {
        document.omit(Cause::UnknownFormatting, "cells that are struck only in part");
    }
    let starts = records(&stream).filter(|record| record.kind == SHEET);
    for (entry, start) in workbook.sheets_metadata().to_vec().into_iter().zip(starts) {
        let mut sheet = Sheet {
            is_hidden: entry.visible != SheetVisible::Visible,
            name: entry.name,
            ..Sheet::default()
        };
        let start = start.word(0) as usize + ((start.word(2) as usize) << 16);
        let style_at = read_layout(stream.get(start..).unwrap_or_default(), &mut sheet);
        let values = workbook.worksheet_range(&sheet.name).map_err(damaged)?;
        let (top, left) = values.start().unwrap_or_default();
        for (row, column, value) in values.used_cells() {
            let place = (top + row as u32, left + column as u32);
            let style = style_at
                .get(&place)
                .and_then(|at| styles.get(*at as usize))
                .cloned()
                .unwrap_or_default();
            sheet.cells.insert(place, cell(value, &style, workbook.has_1904_epoch()));
        }
        let merged = workbook.merge_cells_by_sheet_name(&sheet.name).unwrap_or_default();
        sheet.merged =
            merged.iter().map(|area| Area { first: area.start, last: area.end }).collect();
        sheet.add_to(&mut document);
    }
    Ok(document)
}

fn cell(value: &Data, style: &Style, is_from_1904: bool) -> Cell {
    match value {
        Data::Int(number) => style.number(*number as f64, is_from_1904),
        Data::Float(number) => style.number(*number, is_from_1904),
        Data::DateTime(time) => style.number(time.as_f64(), is_from_1904),
        Data::Error(error) => {
            Cell { lack: Some(Cause::Uncalculated), ..style.text(&error.to_string()) }
        }
        other => style.text(&other.to_string()),
    }
}

/// Notes the hidden rows and columns, and returns the number of each cell's style.
fn read_layout(stream: &[u8], sheet: &mut Sheet) -> BTreeMap<Place, u32> {
    let mut styles = BTreeMap::new();
    for record in records(stream) {
        let (first, second) = (record.word(0), record.word(2));
        match record.kind {
            ROW if record.word(12) & 0x20 != 0 => drop(sheet.hidden_rows.insert(first)),
            COLUMNS if record.word(8) & 1 != 0 || record.word(4) == 0 => {
                sheet.hidden_columns.push(first..=second)
            }
            NUMBERS => {
                let offsets = (4..record.body.len().saturating_sub(2)).step_by(6);
                styles.extend(
                    (second..).zip(offsets).map(|(column, at)| ((first, column), record.word(at))),
                );
            }
            kind if CELLS.contains(&kind) => drop(styles.insert((first, second), record.word(4))),
            _ => {}
        }
    }
    styles
}

fn styles_of(stream: &[u8]) -> Vec<Style> {
    let all = |kind| records(stream).filter(move |record| record.kind == kind);
    let codes = BTreeMap::from_iter(all(FORMAT).map(|format| (format.word(0), format.string(2))));
    let fonts = Vec::from_iter(all(FONT));
    let style = |style: Record| {
        // There is no font number 4.
        let font = fonts.get((style.word(0) - u32::from(style.word(0) > 4)) as usize);
        let is_white = font.is_some_and(|font| matches!(font.word(4), 1 | 9));
        let is_on_white = style.word(16) >> 10 == 0 || matches!(style.word(18) & 0x7f, 1 | 9);
        Style {
            format: numbers::format(style.word(2), codes.get(&style.word(2)).map(String::as_str)),
            is_bold: font.is_some_and(|font| font.word(6) >= 700),
            is_struck: font.is_some_and(Record::is_struck),
            is_invisible: is_white && is_on_white,
        }
    };
    all(STYLE).map(style).collect()
}

/// Those of the workbook itself or of one sheet, by where `stream` starts.
fn records(mut stream: &[u8]) -> impl Iterator<Item = Record<'_>> {
    std::iter::from_fn(move || {
        let ([a, b, c, d], rest) = stream.split_first_chunk()?;
        let body;
        (body, stream) = rest.split_at_checked(u16::from_le_bytes([*c, *d]).into())?;
        Some(Record { kind: u16::from_le_bytes([*a, *b]), body })
            .filter(|record| record.kind != END)
    })
}

impl Record<'_> {
    fn word(&self, at: usize) -> u32 {
        self.body
            .get(at..)
            .and_then(<[u8]>::first_chunk)
            .map_or(0, |bytes| u16::from_le_bytes(*bytes).into())
    }

    /// After its length, a byte says whether its characters take one byte or two.
    fn string(&self, at: usize) -> String {
        match self.body.get(at + 2..) {
            Some([0, narrow @ ..]) => encoding_rs::mem::decode_latin1(narrow).into(),
            Some([_, wide @ ..]) => encoding_rs::UTF_16LE.decode(wide).0.into(),
            _ => String::new(),
        }
    }

    fn is_struck(&self) -> bool {
        self.word(2) & 8 != 0
    }
}
