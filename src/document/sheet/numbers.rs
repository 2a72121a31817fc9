//! How Excel displays a value in a cell's style.

use ssfmt::{DateSystem, FormatOptions, NumberFormat};

use super::Cell;
use crate::document::{Cause, blocks::push_struck};

#[derive(Clone, Default)]
pub struct Style {
    /// Nothing for "General".
    pub format: Option<NumberFormat>,
    pub is_bold: bool,
    pub is_struck: bool,
    /// Its text has the colour of its background.
    pub is_invisible: bool,
}

/// `code` is the workbook's own for this id, if it has one.
pub fn format(id: u32, code: Option<&str>) -> Option<NumberFormat> {
    let code = match (id, code) {
        // These follow the viewer's locale, so they are given in a form that none mistakes.
        (14, _) | (27..=31 | 34..=36 | 50..=58 | 71..=74 | 81, None) => "yyyy-mm-dd",
        (22, _) | (77, None) => "yyyy-mm-dd hh:mm",
        (32 | 33 | 75 | 76, None) => "h:mm:ss",
        (5 | 6 | 41 | 42, None) => "#,##0",
        (7 | 8 | 43 | 44, None) => "#,##0.00",
        (_, Some("")) => return None,
        (_, Some(code)) => code,
        (_, None) => ssfmt::format_code_from_id(id)?,
    };
    // An empty section shows nothing, but ssfmt would pass over it.
    let sections = code
        .split(';')
        .map(|section| if matches!(section, "" | "\"\"") { "\" \"" } else { section });
    let code = Vec::from_iter(sections).join(";");
    NumberFormat::parse(&code).ok().filter(|_| !code.eq_ignore_ascii_case("general"))
}

impl Style {
    pub fn number(&self, number: f64, is_from_1904: bool) -> Cell {
        let date_system = if is_from_1904 { DateSystem::Date1904 } else { DateSystem::Date1900 };
        let options = FormatOptions { date_system, ..FormatOptions::default() };
        let shown = match self.format.as_ref().filter(|format| !format.is_text_format()) {
            // Excel rounds the decimal that was typed, so 1.005 goes up though its float is lower.
            Some(format) => format.format(number * (1.0 + 4.0 * f64::EPSILON), &options),
            None => general(number),
        };
        self.cell(&shown, number != 0.0)
    }

    pub fn text(&self, text: &str) -> Cell {
        match &self.format {
            Some(format) if format.sections().len() == 4 || format.is_text_format() => self.cell(
                &format.format_text(text, &FormatOptions::default()),
                !text.trim().is_empty(),
            ),
            _ => self.cell(text, false),
        }
    }

    /// A format such as `;;;` shows nothing of a value.
    fn cell(&self, shown: &str, has_value: bool) -> Cell {
        let (shown, mut text) = (shown.trim(), String::new());
        if (self.is_invisible && !shown.is_empty()) || (has_value && shown.is_empty()) {
            return Cell { lack: Some(Cause::Hidden), ..Cell::default() };
        }
        if self.is_struck {
            push_struck(&mut text, shown)
        } else {
            text += shown
        }
        Cell { text, is_bold: self.is_bold, lack: None }
    }
}

/// A fraction is shown to ten digits, and a whole number in full.
fn general(number: f64) -> String {
    let decimals = if number.abs() < 1e8 { 9 } else { 14 };
    format!("{number:.decimals$e}").parse().unwrap_or(number).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_read_as_excel_shows_them() {
        for (id, code, number, shown) in [
            (0, None, 0.1 + 0.2, "0.3"),
            (0, None, 8_850_123_456_789.0, "8850123456789"),
            (9, None, 0.15, "15%"),
            (2, None, 1.005, "1.01"),
            (1, None, 2.5, "3"),
            (14, None, 46_023.0, "2026-01-01"),
            (20, None, 0.6875, "16:30"),
            (46, None, 10.632_060_185_185_2, "255:10:10"),
            (164, Some("00000"), 123.0, "00123"),
            (164, Some("0000000000000"), 885_012_345_678.0, "0885012345678"),
            (164, Some("000-000-0000"), 812_345_678.0, "081-234-5678"),
            (164, Some("[$฿-41E]#,##0.00"), 1250.5, "฿1,250.50"),
            (164, Some("#,##0.00\\ [$€-407]"), 1250.5, "1,250.50 €"),
            (164, Some("0.0\" kg\""), 12.0, "12.0 kg"),
            (164, Some("General\" kg\""), 12.5, "12.5 kg"),
            (164, Some("#,##0;[Red](#,##0)"), -1200.0, "(1,200)"),
            (164, Some("\"$\"#,##0.00"), -5.0, "-$5.00"),
            (164, Some("0;-0;\"free\""), 0.0, "free"),
            (
                44,
                Some("_(\"$\"* #,##0.00_);_(\"$\"* \\(#,##0.00\\);_(\"$\"* \"-\"??_);_(@_)"),
                7.5,
                "$7.50",
            ),
            (164, Some("d mmm yyyy"), 46_023.0, "1 Jan 2026"),
            (164, Some(";;;"), 17.25, ""),
            (164, Some("0;-0;;@"), 0.0, ""),
        ] {
            let style = Style { format: format(id, code), ..Style::default() };
            assert_eq!(style.number(number, false).text, shown, "{code:?}");
        }
    }
}
