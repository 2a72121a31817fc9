use std::io::{Cursor, Write};

use super::{seen, zipped};
use crate::document::{Format, Unreadable, parse};

/// The styles are plain, percent, struck and white.
fn xlsx(sheet: &str) -> String {
    let file = zipped(&[
        (
            "xl/workbook.xml",
            "<workbook><calcPr fullCalcOnLoad='1'/><sheet name='Hats' id='a'/><sheet name='Costs' state='veryHidden' id='a'/></workbook>",
        ),
        ("xl/_rels/workbook.xml.rels", "<R><R Id='a' Type='x/worksheet' Target='sheet.xml'/></R>"),
        (
            "xl/sharedStrings.xml",
            "<sst><si><r><rPr><strike/></rPr><t>49</t></r><r><t> 39</t></r><rPh><t>x</t></rPh></si></sst>",
        ),
        (
            "xl/styles.xml",
            "<s><fonts><font/><font><strike/></font><font><color theme='0'/></font></fonts>\
            <cellXfs><xf/><xf numFmtId='9'/><xf fontId='1'/><xf fontId='2'/></cellXfs></s>",
        ),
        (
            "xl/sheet.xml",
            &format!(
                "<worksheet>{}</worksheet>",
                sheet.replace('{', "<c t='str'><v>").replace('}', "</v></c>")
            ),
        ),
    ]);
    seen(&file, Format::Office)
}

#[test]
fn cells_read_as_they_are_displayed() {
    let row = "<c s='1'><v>0.15</v></c><c s='2'><v>35</v></c><c t='s'><v>0</v></c><c><f>A1*2</f><v>0</v></c><c r='XFD1'><v>1</v></c>";
    assert_eq!(
        xlsx(&format!("<sheetData><row>{row}</row></sheetData>")),
        "# Hats\n\n15% | ~~35~~ | ~~49~~ 39 | [not calculated] | 1\nUncalculated: cell D1 of Hats\nHidden: sheet Costs"
    );
}

#[test]
fn what_is_hidden_is_left_out_and_named() {
    let sheet = "<cols><col min='2' max='2' hidden='1'/></cols><sheetData><row>{hat}{cost}{price}</row>\
        <row>{panama}{7}{49}<c s='3'><v>7</v></c></row><row hidden='1'>{beret}{7}{7}</row><row><c/>{7}{45}</row></sheetData>\
        <mergeCells><mergeCell ref='A2:A4'/></mergeCells>";
    assert_eq!(
        xlsx(sheet),
        "# Hats\n\nhat | price\npanama | 49\npanama | 45\nHidden: cell D2 of Hats, row 3 of Hats, column B of Hats, sheet Costs"
    );
}

#[test]
fn an_ods_file_is_read_alike() {
    let content = "<d><style name='was'><p text-line-through-style='solid'/></style><spreadsheet><table name='Hats'>\
        <table-column number-columns-repeated='2'/><table-column visibility='collapse'/>\
        <table-row><table-cell><p>panama</p></table-cell><table-cell value='39'><p><span style-name='was'>49</span> ฿39.00</p></table-cell>\
        <table-cell><p>7</p></table-cell><table-cell number-columns-repeated='16000'/></table-row>\
        <table-row number-rows-repeated='1048000'><table-cell number-columns-repeated='16000'/></table-row></table></spreadsheet></d>";
    let file = zipped(&[
        ("mimetype", "application/vnd.oasis.opendocument.spreadsheet"),
        ("content.xml", content),
    ]);
    assert_eq!(
        seen(&file, Format::Office),
        "# Hats\n\npanama | ~~49~~ ฿39.00\nHidden: column C of Hats"
    );
}

fn container(stream: &str, content: &[u8]) -> Vec<u8> {
    let mut container = cfb::CompoundFile::create(Cursor::new(Vec::new())).unwrap();
    container.create_stream(stream).unwrap().write_all(content).unwrap();
    container.into_inner().into_inner()
}

#[test]
fn an_xls_file_is_read_alike() {
    let record = |kind: u16, words: &[u16], rest: &[u8]| {
        let head = [kind, (words.len() * 2 + rest.len()) as u16];
        [Vec::from_iter(head.iter().chain(words).flat_map(|word| word.to_le_bytes())), rest.into()]
            .concat()
    };
    let begin = |kind| record(0x809, &[0x600, kind, 0, 0, 0, 0, 0, 0], &[]);
    let style = |format| record(0xe0, &[0, format, 0, 0, 0, 0, 0, 0, 0, 0], &[]);
    let book = |sheet_at| {
        [
            begin(5),
            record(0x41e, &[164, 5], b"\x0000000"),
            style(164),
            style(9),
            record(0x85, &[sheet_at, 0, 0], b"\x04\0Hats"),
            record(0x0a, &[], &[]),
        ]
        .concat()
    };
    let number =
        |column, style, value: f64| record(0x203, &[0, column, style], &value.to_le_bytes());
    let hidden = record(0x7d, &[2, 2, 2000, 0, 1, 0], &[]);
    let stream = [
        book(book(0).len() as u16),
        begin(0x10),
        hidden,
        number(0, 0, 123.0),
        number(1, 1, 0.15),
        number(2, 0, 7.0),
        record(0x0a, &[], &[]),
    ];
    assert_eq!(
        seen(&container("Workbook", &stream.concat()), Format::Office),
        "# Hats\n\n00123 | 15%\nHidden: column C of Hats"
    );
    assert_eq!(
        parse(&container("EncryptedPackage", b"x"), Format::Office).unwrap_err(),
        Unreadable::Locked
    );
}
