//! A workbook's sheets, each as CSV under its name.

use std::io::Cursor;

use calamine::{Data, Dimensions, Range, Reader, SheetType, SheetVisible, Sheets};

const HIDDEN: &str = " (hidden)";

pub struct Sheet<'a> {
    pub name: &'a str,
    pub is_hidden: bool,
    pub csv: &'a str,
}

/// Takes apart what [`text`] has written. Its cells have no empty lines, so those part the sheets.
pub fn sheets(text: &str) -> impl Iterator<Item = Sheet<'_>> {
    text.split("\n\n").filter_map(|sheet| {
        let (name, csv) = sheet.trim_start().strip_prefix("Sheet ")?.split_once(":\n")?;
        Some(Sheet { name: name.trim_end_matches(HIDDEN), is_hidden: name.ends_with(HIDDEN), csv })
    })
}

pub fn text(file: &[u8]) -> anyhow::Result<String> {
    let mut workbook = calamine::open_workbook_auto_from_rs(Cursor::new(file))?;
    let (mut text, mut sheets) = (String::new(), workbook.sheets_metadata().to_vec());
    sheets.retain(|sheet| sheet.typ == SheetType::WorkSheet);
    for sheet in sheets {
        let mut rows = csv::Writer::from_writer(Vec::new());
        let mut cells = workbook.worksheet_range(&sheet.name)?;
        show_uncalculated(&mut cells, &workbook.worksheet_formula(&sheet.name).unwrap_or_default());
        let merged = match &mut workbook {
            Sheets::Xlsx(workbook) => workbook.merge_cells_by_sheet_name(&sheet.name)?,
            Sheets::Xls(workbook) => workbook.merge_cells_by_sheet_name(&sheet.name)?,
            _ => Vec::new(),
        };
        merged.iter().for_each(|area| spread(&mut cells, area));
        for row in cells.rows() {
            if row.iter().any(|cell| *cell != Data::Empty) {
                rows.write_record(row.iter().map(shown))?;
            }
        }
        let hidden = if sheet.visible == SheetVisible::Visible { "" } else { HIDDEN };
        let rows = String::from_utf8(rows.into_inner()?)?;
        text += &format!("Sheet {}{hidden}:\n{rows}\n", sheet.name);
    }
    Ok(text)
}

/// A program that writes a formula often leaves its value for a spreadsheet to work out.
fn show_uncalculated(cells: &mut Range<Data>, formulas: &Range<String>) {
    let (top, left) = formulas.start().unwrap_or_default();
    for (row, column, formula) in formulas.used_cells() {
        let at = (top + row as u32, left + column as u32);
        if cells.get_value(at) == Some(&Data::Empty) {
            cells.set_value(at, Data::String(format!("={formula} (not calculated)")));
        }
    }
}

/// A merged cell's value holds for each of its rows and columns. One that has its row to itself is
/// a title, and is not repeated along it.
fn spread(cells: &mut Range<Data>, &Dimensions { start, end }: &Dimensions) {
    let Some((value, last)) = cells.get_value(start).cloned().zip(cells.end()) else { return };
    let is_filled =
        |column| cells.get_value((start.0, column)).is_some_and(|cell| *cell != Data::Empty);
    let is_title = (0..=last.1).all(|column| column == start.1 || !is_filled(column));
    let right = if is_title { start.1 } else { end.1.min(last.1) };
    for row in start.0..=end.0.min(last.0) {
        (start.1..=right).for_each(|column| cells.set_value((row, column), value.clone()));
    }
}

fn shown(cell: &Data) -> String {
    match cell {
        // A spreadsheet shows 15 digits, and so 0.3 for 0.1 + 0.2.
        Data::Float(number) => format!("{number:.14e}").parse().unwrap_or(*number).to_string(),
        Data::DateTime(time) if time.is_duration() || time.as_f64() < 1.0 => {
            let seconds = (time.as_f64() * 86_400.0).round() as i64;
            format!("{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)
        }
        Data::DateTime(time) => match time.to_ymd_hms_milli() {
            (year, month, day, 0, 0, 0, _) => format!("{year}-{month:02}-{day:02}"),
            (year, month, day, hour, minute, second, _) => {
                format!("{year}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}")
            }
        },
        other => {
            let text = other.to_string();
            Vec::from_iter(text.lines().filter(|line| !line.is_empty())).join("\n")
        }
    }
}

#[cfg(test)]
mod tests {
    use calamine::{ExcelDateTime, ExcelDateTimeType};

    use super::*;

    #[test]
    fn merged_cells_hold_for_each_row_and_a_formula_with_no_value_shows() {
        let mut cells = Range::new((0, 0), (2, 2));
        for (at, text) in [((0, 0), "Hats"), ((1, 0), "Panama"), ((1, 1), "41"), ((2, 1), "47")] {
            cells.set_value(at, Data::String(text.into()));
        }
        show_uncalculated(
            &mut cells,
            &Range::from_sparse(vec![calamine::Cell::new((2, 2), "B3*2".into())]).unwrap(),
        );
        for (start, end) in [((0, 0), (0, 2)), ((1, 0), (9, 0)), ((1, 1), (1, 2))] {
            spread(&mut cells, &Dimensions { start, end });
        }
        let rows = cells.rows().map(|row| Vec::from_iter(row.iter().map(shown)).join(","));
        assert_eq!(
            Vec::from_iter(rows),
            ["Hats,,", "Panama,41,41", "Panama,47,=B3*2 (not calculated)"]
        );
    }

    #[test]
    fn cells_read_as_their_owner_sees_them() {
        let time =
            |days| Data::DateTime(ExcelDateTime::new(days, ExcelDateTimeType::DateTime, false));
        let cells =
            [Data::Float(0.1 + 0.2), Data::Float(8_850_123_456_789.0), time(46_023.0), time(0.375)];
        assert_eq!(
            cells.map(|cell| shown(&cell)),
            ["0.3", "8850123456789", "2026-01-01", "9:00:00"]
        );
    }
}
