//! A workbook's sheets, each as CSV under its name.

use std::io::Cursor;

use calamine::{Data, Reader, SheetType, SheetVisible};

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
        for row in workbook.worksheet_range(&sheet.name)?.rows() {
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
