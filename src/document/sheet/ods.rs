//! OpenDocument's spreadsheets, which store each cell's text as it is displayed.

use std::collections::HashMap;

use roxmltree::Node;

use super::{Area, Cell, NOT_CALCULATED, Sheet};
use crate::document::{
    Block, Cause, Document, Result, Unreadable,
    blocks::{WHITE, colour, is_same_shade, push_struck},
    package::{Element, Package, parse},
};

/// By their names.
struct Styles<'a>(HashMap<&'a str, Node<'a, 'a>>);

pub fn read(package: &Package) -> Result<Document> {
    if package
        .text("META-INF/manifest.xml")
        .is_ok_and(|manifest| manifest.contains("encryption-data"))
    {
        return Err(Unreadable::Locked);
    }
    let content = package.text("content.xml")?;
    let named = package.text("styles.xml").unwrap_or_else(|_| "<none/>".into());
    let (content, named) = (parse(&content)?, parse(&named)?);
    let all =
        [&named, &content].into_iter().flat_map(|tree| tree.root_element().each_within("style"));
    let styles = Styles(all.filter_map(|style| Some((style.get("name")?, style))).collect());
    let mut document = Document::default();
    for table in
        content.root_element().each_within("spreadsheet").flat_map(|body| body.each("table"))
    {
        let sheet = styles.sheet(table);
        if !sheet.is_hidden && table.each_within("image").next().is_some() {
            document.omit(Cause::Picture, format!("pictures or charts in {}", sheet.name));
        }
        sheet.add_to(&mut document);
    }
    Ok(document)
}

impl<'a> Styles<'a> {
    fn sheet(&self, table: Node<'a, 'a>) -> Sheet {
        let mut sheet = Sheet {
            name: table.get("name").unwrap_or_default().into(),
            is_hidden: self.property(table.get("style-name"), "display") == Some("false"),
            ..Sheet::default()
        };
        let mut column_styles = Vec::new();
        for (columns, first, count) in
            repeated(table.each_within("table-column"), "number-columns-repeated")
        {
            column_styles.push((first, columns.get("default-cell-style-name")));
            sheet
                .hidden_columns
                .extend(is_hidden(columns).then(|| first..=first.saturating_add(count - 1)));
        }
        for (line, top, rows) in repeated(table.each_within("table-row"), "number-rows-repeated") {
            let cells = line.children().filter(|cell| cell.name().ends_with("table-cell"));
            let cells = repeated(cells, "number-columns-repeated");
            // A sheet ends with one empty row that is repeated a million times.
            sheet
                .hidden_rows
                .extend((top..top.saturating_add(rows)).take_while(|_| is_hidden(line)));
            for (node, left, columns) in cells.filter(|(node, ..)| node.name() == "table-cell") {
                let of_column = column_styles
                    .iter()
                    .rfind(|(first, _)| *first <= left)
                    .and_then(|(_, style)| *style);
                let Some(cell) = self.cell(node, node.get("style-name").or(of_column)) else {
                    continue;
                };
                let span = |name| node.number(name).unwrap_or(1_u32).saturating_sub(1);
                let last = (
                    top.saturating_add(span("number-rows-spanned")),
                    left.saturating_add(span("number-columns-spanned")),
                );
                sheet
                    .merged
                    .extend((last != (top, left)).then_some(Area { first: (top, left), last }));
                for row in top..top.saturating_add(rows) {
                    sheet.cells.extend(
                        (left..left.saturating_add(columns))
                            .map(|column| ((row, column), cell.clone())),
                    );
                }
            }
        }
        let boxes =
            ["text-box", "custom-shape"].into_iter().flat_map(|kind| table.each_within(kind));
        let boxes = boxes.filter_map(|shape| Block::paragraph(&self.paragraphs(shape, false)));
        sheet.text_boxes = boxes.collect();
        sheet
    }

    fn cell(&self, cell: Node<'a, 'a>, style: Option<&str>) -> Option<Cell> {
        let text = self.paragraphs(cell, self.is_struck(style).unwrap_or(false));
        let paper = self.property(style, "background-color").and_then(colour).unwrap_or(WHITE);
        let is_invisible = self
            .property(style, "color")
            .and_then(colour)
            .is_some_and(|ink| is_same_shade(ink, paper));
        let is_bold = self.property(style, "font-weight") == Some("bold");
        let (text, lack) = match (cell.child("p"), cell.get("formula")) {
            (None, Some(_)) if cell.get("value-type") != Some("string") => {
                (NOT_CALCULATED.into(), Some(Cause::Uncalculated))
            }
            (None, _) => (cell.get("value")?.into(), None),
            _ if is_invisible => (String::new(), Some(Cause::Hidden)),
            _ => (text, None),
        };
        Some(Cell { text, is_bold, lack })
    }

    fn paragraphs(&self, parent: Node<'a, 'a>, is_struck: bool) -> String {
        let mut text = String::new();
        for paragraph in parent.each("p") {
            self.write(paragraph, is_struck, &mut text);
            text.push('\n');
        }
        text
    }

    fn write(&self, node: Node<'a, 'a>, is_struck: bool, text: &mut String) {
        let style = node.get("style-name");
        match (node.name(), node.text().filter(|_| node.is_text())) {
            (_, Some(words)) if is_struck => push_struck(text, words),
            (_, Some(words)) => *text += words,
            ("s" | "tab" | "line-break", _) => text.push(' '),
            _ => {
                let is_raised = self
                    .property(style, "text-position")
                    .is_some_and(|up| !up.starts_with(['0', '-']) && !up.starts_with("sub"));
                text.extend(is_raised.then_some('^'));
                node.children().for_each(|child| {
                    self.write(child, self.is_struck(style).unwrap_or(is_struck), text)
                });
            }
        }
    }

    fn is_struck(&self, style: Option<&str>) -> Option<bool> {
        self.property(style, "text-line-through-style").map(|line| line != "none")
    }

    fn property(&self, style: Option<&str>, name: &str) -> Option<&'a str> {
        let parent = |style: &&Node<'a, 'a>| self.0.get(style.get("parent-style-name")?);
        let lineage = std::iter::successors(self.0.get(style?), parent).take(20);
        lineage.flat_map(|style| style.children()).find_map(|properties| properties.get(name))
    }
}

/// Each row, column or cell with its first position and how many it stands for.
fn repeated<'a>(
    nodes: impl Iterator<Item = Node<'a, 'a>>,
    count: &str,
) -> impl Iterator<Item = (Node<'a, 'a>, u32, u32)> {
    nodes.scan(0_u32, move |next, node| {
        let (first, count) = (*next, node.number(count).unwrap_or(1_u32).max(1));
        *next = first.saturating_add(count);
        Some((node, first, count))
    })
}

fn is_hidden(line: Node) -> bool {
    line.get("visibility").is_some_and(|visibility| visibility != "visible")
        || line
            .ancestors()
            .any(|group| group.name().ends_with("-group") && group.get("display") == Some("false"))
}
