use super::seen;
use crate::document::{Format, Unreadable, parse};

const PICTURE: &str = "q 600 0 0 800 0 0 cm BI /W 1 /H 1 /CS /G /BPC 8 ID x EI Q ";

/// Its type is Courier, 6 points wide.
fn pdf(pages: &[&str], turn: u32) -> Vec<u8> {
    let kids = String::from_iter((0..pages.len()).map(|at| format!("{} 0 R ", 4 + at * 2)));
    let mut objects = vec![
        "<</Type/Catalog/Pages 2 0 R>>".to_owned(),
        format!("<</Type/Pages/Kids[{kids}]/Count {}>>", pages.len()),
        "<</Type/Font/Subtype/Type1/BaseFont/Courier>>".into(),
    ];
    for content in pages {
        objects.push(format!(
            "<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]/Rotate {turn}/Contents {} 0 R/Resources<</Font<</F 3 0 R>>>>>>",
            objects.len() + 2
        ));
        objects.push(format!("<</Length {}>>\nstream\n{content}\nendstream", content.len()));
    }
    let size = objects.len() + 1;
    let (mut file, mut index) =
        ("%PDF-1.4\n".to_owned(), format!("xref\n0 {size}\n0000000000 65535 f \n"));
    for (at, object) in objects.iter().enumerate() {
        index += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{} 0 obj\n{object}\nendobj\n", at + 1);
    }
    format!("{file}{index}trailer\n<</Size {size}/Root 1 0 R>>\nstartxref\n{}\n%%EOF", file.len())
        .into()
}

fn at(x: u32, y: u32, text: &str) -> String {
    format!("BT /F 10 Tf {x} {y} Td ({text}) Tj ET ")
}

/// One glyph for each character, from the left, which `/ActualText` names.
fn spelled(y: u32, text: &str) -> String {
    let glyph = |(column, letter): (u32, char)| {
        format!(
            "/Span <</ActualText <FEFF{:04X}>>> BDC {} EMC ",
            u32::from(letter),
            at(50 + column * 6, y, "x")
        )
    };
    (0..).zip(text.chars()).map(glyph).collect()
}

/// Cells are 100 points apart.
fn rows(top: u32, rows: &[&[&str]]) -> String {
    let row = |(line, cells): (u32, &&[&str])| {
        String::from_iter(
            (0..).zip(*cells).map(|(column, cell)| at(50 + column * 100, top - line * 20, cell)),
        )
    };
    (0..).zip(rows).map(row).collect()
}

fn read(page: &str) -> String {
    seen(&pdf(&[page], 0), Format::Pdf)
}

#[test]
fn words_and_numbers_stay_whole_and_apart() {
    for (page, expected) in [
        (format!("3 Tc {}", at(50, 700, "Sea bass 180")), "Sea bass 180"),
        (
            "BT /F 10 Tf 50 700 Td [(two) -300 (words) -300 (1) -300 (2)] TJ 12 TL (next) ' ET"
                .into(),
            "two words 1 2 next",
        ),
        (at(50, 700, "$45") + "BT /F 6 Tf 68 704 Td (2) Tj ET", "$45^2"),
        (at(50, 700, "hat 4939") + "74 703 m 86 703 l S 50 698 m 68 698 l S", "hat ~~49~~39"),
        (at(50, 700, "$4") + "BT /F 6 Tf 62 700 Td (50) Tj ET", "$4^50"),
        (at(50, 700, "bold") + &at(50, 700, "bold"), "bold"),
        (spelled(700, "120.5 :ריחמ"), "מחיר: 120.5"),
        (spelled(700, "(שדח) USB לבכ"), "כבל USB (חדש)"),
        (spelled(700, "น\u{e4d}\u{f70b}าปลา"), "น้ำปลา"),
    ] {
        assert_eq!(read(&page).replace('\n', " "), expected);
    }
}

#[test]
fn what_cannot_be_seen_is_not_read() {
    let cost = at(50, 600, "cost");
    for hidden in [
        format!("1 g {cost}"),
        format!("3 Tr {cost}"),
        format!("{cost} 40 590 100 30 re f"),
        format!("40 590 100 30 re f {cost}"),
        format!("0 0 9 9 re W n {cost}"),
        at(700, 600, "cost"),
        "BT /F 0.5 Tf 50 600 Td (cost) Tj ET".into(),
    ] {
        assert_eq!(
            read(&(at(50, 700, "hat") + &hidden)),
            "hat\nHidden: text on page 1",
            "{hidden}"
        );
    }
    assert_eq!(read(&format!("40 590 100 30 re f 1 g {cost}")), "cost");
}

#[test]
fn a_scans_text_layer_is_read_and_a_bare_scan_is_named() {
    let words = "A clay pot costs 85 euros, and a glazed one 95.";
    assert_eq!(read(&format!("{PICTURE} 3 Tr {}", at(50, 700, words))), words);
    assert_eq!(read(&format!("{} {PICTURE}", at(50, 700, words))), words);
    assert_eq!(seen(&pdf(&[&at(50, 700, "hat"), PICTURE], 0), Format::Pdf), "hat\nPicture: page 2");
    assert!(matches!(parse(&pdf(&[PICTURE], 0), Format::Pdf), Err(Unreadable::Textless(_))));
}

#[test]
fn a_value_stays_with_its_row_and_header() {
    let table = rows(
        700,
        &[&["Bike", "Day", "Week"], &["Tandem", "", "140"], &["Cargo bike", "48", "200"]],
    ) + &at(50, 649, "with cover");
    let expected = "Bike | Day | Week\nTandem |  | 140\nCargo bike with cover | 48 | 200";
    let level = [715, 695, 675, 640].map(|y| format!("45 {y} m 345 {y} l S ")).concat();
    let upright = [45, 145, 245, 345].map(|x| format!("{x} 640 m {x} 715 l S ")).concat();
    for turn in [0, 90, 180] {
        for page in [table.clone(), format!("{level}{upright}{table}")] {
            assert_eq!(seen(&pdf(&[&page], turn), Format::Pdf), expected);
        }
    }
}

#[test]
fn a_table_goes_on_over_pages_whose_footer_is_read_once() {
    let footer = |number| at(50, 20, "Hat shop") + &at(500, 20, &format!("Page {number}"));
    let first = rows(700, &[&["hat", "price"], &["cap", "5"]]) + &footer(1);
    let second = rows(700, &[&["fez", "6"], &["beret", "7"]]) + &footer(2);
    assert_eq!(
        seen(&pdf(&[&first, &second], 0), Format::Pdf),
        "Hat shop\n\nhat | price\ncap | 5\nfez | 6\nberet | 7"
    );
}

#[test]
fn columns_are_read_one_after_the_other() {
    let left = [
        "You may send back any hat that",
        "is unworn within 30 days of its",
        "arrival, and we will pay for the",
        "post.",
    ];
    let right = [
        "Parcels within the country cost",
        "5 euros, and those to all other",
        "countries cost 18 euros, unless",
        "heavy.",
    ];
    let page = String::from_iter((0..4).map(|line| {
        at(50, 700 - line * 12, left[line as usize])
            + &at(260, 700 - line * 12, right[line as usize])
    }));
    assert_eq!(read(&page), format!("{}\n\n{}", left.join(" "), right.join(" ")));
}
