//! Excel's XML format.

use std::collections::BTreeMap;

use roxmltree::Node;

use super::{
    Area, Cell, NOT_CALCULATED, Place, Sheet,
    numbers::{self, Style},
};
use crate::document::{
    Block, Cause, Document, Result,
    blocks::{Colour, WHITE, colour, is_same_shade, push_struck},
    package::{Element, Package, parse},
};

struct Workbook<'a, 'file> {
    package: &'a Package<'file>,
    strings: Vec<Node<'a, 'a>>,
    styles: Vec<Style>,
    /// Whether each conditional format strikes or whitens its text, or changes its number's format.
    alters_text: Vec<bool>,
    is_from_1904: bool,
    /// Programs that cannot calculate store 0 for each formula, and set this.
    asks_to_be_calculated: bool,
}

pub fn read(package: &Package, main: &str, root: Node) -> Result<Document> {
    let (strings, styles) =
        (package.companion(main, "sharedStrings")?, package.companion(main, "styles")?);
    let (strings, styles) = (parse(&strings)?, parse(&styles)?);
    let is_set = |element, attribute| root.child(element).is_some_and(|it| it.is_set(attribute));
    let alters_text = |format: Node| {
        format.each("font").any(|font| font.switch("strike") == Some(true))
            || format.child("numFmt").is_some()
            || (format.child("fill").is_none()
                && format.each_within("color").any(|ink| known_colour(ink) == Some(WHITE)))
    };
    let workbook = Workbook {
        package,
        strings: strings.root_element().each("si").collect(),
        styles: styles_of(styles.root_element()),
        alters_text: styles.root_element().each_within("dxf").map(alters_text).collect(),
        is_from_1904: is_set("workbookPr", "date1904"),
        asks_to_be_calculated: is_set("calcPr", "fullCalcOnLoad"),
    };
    let (relations, mut document) = (package.relations(main), Document::default());
    for entry in root.each_within("sheet") {
        let mut sheet = Sheet {
            name: entry.get("name").unwrap_or_default().into(),
            is_hidden: entry.get("state").is_some_and(|state| state != "visible"),
            ..Sheet::default()
        };
        if let Some(part) = relations.named_by(entry).filter(|_| !sheet.is_hidden) {
            workbook.fill(&mut sheet, &part.target, &mut document)?;
        }
        sheet.add_to(&mut document);
    }
    Ok(document)
}

impl Workbook<'_, '_> {
    fn fill(&self, sheet: &mut Sheet, part: &str, document: &mut Document) -> Result<()> {
        let xml = self.package.text(part)?;
        let tree = parse(&xml)?;
        let (root, painted) = (tree.root_element(), self.painted_areas(part, tree.root_element())?);
        let is_hidden = |node: Node, size| {
            node.is_set("hidden") || node.number(size).is_some_and(|size: f32| size < 0.5)
        };
        for columns in
            root.each("cols").flat_map(|all| all.each("col")).filter(|it| is_hidden(*it, "width"))
        {
            let [first, last] =
                ["min", "max"].map(|end| columns.number(end).unwrap_or(1_u32).saturating_sub(1));
            sheet.hidden_columns.push(first..=last);
        }
        let mut row = 0_u32;
        for line in root.each("sheetData").flat_map(|data| data.each("row")) {
            let mut column = 0_u32;
            row = line.number("r").map_or(row, |number: u32| number.saturating_sub(1));
            sheet.hidden_rows.extend(is_hidden(line, "ht").then_some(row));
            for cell in line.each("c") {
                column = cell.get("r").and_then(place).map_or(column, |place| place.1);
                if cell.has_children() {
                    let is_painted = || painted.iter().any(|area| area.contains((row, column)));
                    sheet.cells.insert((row, column), self.cell(cell, is_painted));
                }
                column = column.saturating_add(1);
            }
            row = row.saturating_add(1);
        }
        let merged = root.each("mergeCells").flat_map(|all| all.each("mergeCell"));
        sheet.merged = merged.filter_map(|cell| area(cell.get("ref")?)).collect();
        let mut rules = root.each("conditionalFormatting").flat_map(|all| all.each("cfRule"));
        if rules.any(|rule| {
            rule.number("dxfId").and_then(|id: usize| self.alters_text.get(id)) == Some(&true)
        }) {
            document.omit(
                Cause::UnknownFormatting,
                format!("the conditional formats of {}", sheet.name),
            );
        }
        for drawing in self.package.relations(part).of_kind("drawing") {
            read_drawing(parse(&self.package.text(drawing)?)?.root_element(), sheet, document);
        }
        Ok(())
    }

    /// Where a cell may have a background that its style does not name: under a conditional
    /// format, and in a styled table's header.
    fn painted_areas(&self, part: &str, root: Node) -> Result<Vec<Area>> {
        let conditional =
            root.each("conditionalFormatting").filter_map(|format| format.get("sqref"));
        let mut areas =
            Vec::from_iter(conditional.flat_map(str::split_whitespace).filter_map(area));
        for table in self.package.relations(part).of_kind("table") {
            let whole = parse(&self.package.text(table)?)?.root_element().get("ref").and_then(area);
            areas.extend(whole.map(|Area { first, last }| Area { first, last: (first.0, last.1) }));
        }
        Ok(areas)
    }

    fn cell(&self, cell: Node, is_painted: impl Fn() -> bool) -> Cell {
        let mut style =
            self.styles.get(cell.number("s").unwrap_or(0_usize)).cloned().unwrap_or_default();
        style.is_invisible = style.is_invisible && !is_painted();
        let value = cell.child("v").and_then(|value| value.text()).unwrap_or_default();
        let is_uncalculated = cell.child("f").is_some()
            && (cell.child("v").is_none()
                || (value.is_empty() && cell.get("t") != Some("str"))
                || (value == "0" && self.asks_to_be_calculated));
        let rich = |string: Option<Node>| {
            let text = string.map(|string| rich_text(string, &style)).unwrap_or_default();
            Style { is_struck: false, ..style.clone() }.text(&text)
        };
        match cell.get("t") {
            _ if is_uncalculated => {
                Cell { lack: Some(Cause::Uncalculated), ..style.text(NOT_CALCULATED) }
            }
            Some("e") => Cell { lack: Some(Cause::Uncalculated), ..style.text(value) },
            Some("s") => {
                rich(value.parse().ok().and_then(|at: usize| self.strings.get(at).copied()))
            }
            Some("inlineStr") => rich(cell.child("is")),
            Some("b") => style.text(if value == "1" { "TRUE" } else { "FALSE" }),
            None | Some("n") if let Ok(number) = value.trim().parse() => {
                style.number(number, self.is_from_1904)
            }
            _ => style.text(value.trim_end_matches("T00:00:00")),
        }
    }
}

/// A run with a font of its own does not take the cell's.
fn rich_text(string: Node, style: &Style) -> String {
    let mut text = String::new();
    for run in [string].into_iter().chain(string.each("r")) {
        let words = run
            .child("t")
            .and_then(|words| words.text())
            .unwrap_or_default()
            .replace("_x000D_", "");
        let font = run.child("rPr");
        match font.map_or(style.is_struck, |font| font.switch("strike") == Some(true)) {
            true => push_struck(&mut text, &words),
            false if font.and_then(|font| font.value("vertAlign")) == Some("superscript") => {
                text.extend(["^", &words])
            }
            false => text += &words,
        }
    }
    text
}

fn read_drawing(drawing: Node, sheet: &mut Sheet, document: &mut Document) {
    let is_shown =
        |shape: &Node| !shape.each_within("cNvPr").any(|properties| properties.is_set("hidden"));
    for paragraph in
        drawing.each_within("sp").filter(is_shown).flat_map(|shape| shape.each_within("p"))
    {
        let mut text = String::new();
        for run in paragraph.each("r") {
            let words = run.child("t").and_then(|words| words.text()).unwrap_or_default();
            match run.child("rPr").and_then(|font| font.get("strike")) {
                None | Some("noStrike") => text += words,
                Some(_) => push_struck(&mut text, words),
            }
        }
        sheet.text_boxes.extend(Block::paragraph(&text));
    }
    if ["pic", "graphicFrame"].iter().any(|kind| drawing.each_within(kind).next().is_some()) {
        document.omit(Cause::Picture, format!("pictures or charts in {}", sheet.name));
    }
}

fn styles_of(root: Node) -> Vec<Style> {
    let list = |all, each| Vec::from_iter(root.each(all).flat_map(|all| all.each(each)));
    let (fonts, fills) = (list("fonts", "font"), list("fills", "fill"));
    let code = |format: Node<'_, '_>| {
        Some((format.number::<u32>("numFmtId")?, format.get("formatCode")?.to_owned()))
    };
    let codes = BTreeMap::from_iter(list("numFmts", "numFmt").into_iter().filter_map(code));
    let style = |format: Node| {
        let id = format.number("numFmtId").unwrap_or(0);
        let font = fonts.get(format.number("fontId").unwrap_or(0_usize));
        let is_on = |name| font.and_then(|font| font.switch(name)) == Some(true);
        let ink = font.and_then(|font| font.child("color")).map_or(Some([0; 3]), known_colour);
        let fill = fills
            .get(format.number("fillId").unwrap_or(0_usize))
            .and_then(|fill| fill.first_element_child());
        let paper = match fill.map(|fill| (fill.name(), fill.get("patternType"))) {
            None | Some(("patternFill", None | Some("none"))) => Some(WHITE),
            Some((_, Some("solid"))) => fill.and_then(|fill| known_colour(fill.child("fgColor")?)),
            _ => None,
        };
        Style {
            format: numbers::format(id, codes.get(&id).map(String::as_str)),
            is_bold: is_on("b"),
            is_struck: is_on("strike"),
            is_invisible: ink.zip(paper).is_some_and(|(ink, paper)| is_same_shade(ink, paper)),
        }
    };
    list("cellXfs", "xf").into_iter().map(style).collect()
}

/// Of a theme's or a palette's colours, only white and black are the same in every file.
fn known_colour(node: Node) -> Option<Colour> {
    match (node.get("theme"), node.get("indexed")) {
        _ if node.number("tint").is_some_and(|tint: f32| tint != 0.0) => None,
        (Some("0"), _) | (_, Some("1" | "9")) => Some(WHITE),
        (Some("1"), _) | (_, Some("0" | "8")) => Some([0; 3]),
        _ => colour(node.get("rgb")?),
    }
}

/// From a name such as `B7`.
fn place(name: &str) -> Option<Place> {
    let (letters, digits) = name.split_at(name.find(|c: char| c.is_ascii_digit())?);
    let column = letters.bytes().try_fold(0_u32, |sum, letter| {
        sum.checked_mul(26)?.checked_add(u32::from(letter & 0x1f))
    })?;
    Some((digits.parse::<u32>().ok()?.checked_sub(1)?, column.checked_sub(1)?))
}

fn area(name: &str) -> Option<Area> {
    let (first, last) = name.split_once(':').unwrap_or((name, name));
    Some(Area { first: place(first)?, last: place(last)? })
}
