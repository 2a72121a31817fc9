//! A Word document, as it reads with its changes accepted.

mod equations;
mod numbering;
mod runs;
mod styles;

use std::mem::take;

use roxmltree::Node;

use self::{numbering::Numbering, styles::Styles};
use super::{
    Block, Cause, Document, Result, Row, Table,
    blocks::{push_struck, words},
    package::{Element, Package, Relations, parse},
};

/// Word's own limit.
const MOST_COLUMNS: usize = 63;
/// Formatting, text that was taken out, a second copy for older readers, and hints at a reading.
const NEVER_SHOWN: [&str; 8] = ["pPr", "rPr", "sdtPr", "tcPr", "del", "moveFrom", "Fallback", "rt"];

pub fn read(package: &Package, main: &str, root: Node) -> Result<Document> {
    let xml = ["styles", "numbering", "footnotes", "endnotes", "settings"]
        .map(|kind| package.companion(main, kind));
    let xml: Vec<_> = xml.into_iter().collect::<Result<_>>()?;
    let trees: Vec<_> = xml.iter().map(|xml| parse(xml)).collect::<Result<_>>()?;
    let [styles, numbering, footnotes, endnotes, settings] =
        [0, 1, 2, 3, 4].map(|at| trees[at].root_element());
    let margins = margins_in_use(root, settings, &package.relations(main));
    let margin_xml: Vec<_> =
        margins.iter().map(|part| package.text(part)).collect::<Result<_>>()?;
    let margin_trees: Vec<_> = margin_xml.iter().map(|xml| parse(xml)).collect::<Result<_>>()?;
    let mut reader = Reader {
        styles: Styles::new(styles),
        numbering: Numbering::new(numbering),
        notes: [footnotes, endnotes].map(|all| Notes { all, count: 0 }),
        links: Relations::default(),
        field_codes: Vec::new(),
        document: Document::default(),
    };
    let mut blocks = Vec::new();
    for (part, tree) in margins.iter().zip(&margin_trees) {
        reader.links = package.relations(part);
        let new = reader
            .blocks_of(tree.root_element())
            .into_iter()
            .filter(|block| !blocks.contains(block));
        blocks.extend(Vec::from_iter(new));
    }
    reader.links = package.relations(main);
    blocks.extend(reader.blocks_of(root));
    Ok(Document { blocks, ..reader.document })
}

/// The headers and footers that some page shows. Word keeps those that were switched off.
fn margins_in_use(root: Node, settings: Node, relations: &Relations) -> Vec<String> {
    let is_shown = |reference: &Node| match reference.get("type") {
        Some("first") => {
            reference.parent().and_then(|section| section.switch("titlePg")) == Some(true)
        }
        Some("even") => settings.switch("evenAndOddHeaders") == Some(true),
        _ => true,
    };
    let references =
        ["headerReference", "footerReference"].into_iter().flat_map(|name| root.each_within(name));
    references
        .filter(is_shown)
        .filter_map(|it| Some(relations.named_by(it)?.target.clone()))
        .collect()
}

struct Reader<'a> {
    styles: Styles<'a>,
    numbering: Numbering<'a>,
    /// Footnotes, then endnotes.
    notes: [Notes<'a>; 2],
    links: Relations,
    /// For each field that is open, whether its code is being read, and not yet its result.
    field_codes: Vec<bool>,
    /// It takes the omissions.
    document: Document,
}

struct Notes<'a> {
    all: Node<'a, 'a>,
    count: u32,
}

#[derive(Default)]
struct Paragraph {
    text: String,
    is_raised: bool,
    /// Its notes, text boxes and pictures, which follow it so that a passage holds them together.
    after: Vec<Block>,
}

impl<'a> Reader<'a> {
    fn blocks_of(&mut self, parent: Node<'a, 'a>) -> Vec<Block> {
        let mut blocks = Vec::new();
        for node in parent.children().filter(|node| !NEVER_SHOWN.contains(&node.name())) {
            match node.name() {
                "p" => blocks.extend(self.paragraph(node)),
                "tbl" => blocks.extend(self.table(node)),
                "altChunk" => self.document.omit(Cause::Embedded, "an inserted file"),
                _ => blocks.extend(self.blocks_of(node)),
            }
        }
        with_tabs_as_tables(blocks)
    }

    fn paragraph(&mut self, node: Node<'a, 'a>) -> Vec<Block> {
        let mut paragraph = Paragraph::default();
        self.write(node, &mut paragraph);
        let Paragraph { text, after, .. } = paragraph;
        let mark = self.styles.run_properties(node.child("pPr").unwrap_or(node));
        let is_gone = mark.is_on("vanish") || mark.is_on("del") || mark.is_on("moveFrom");
        if is_gone && text.trim().is_empty() {
            return after;
        }
        let label = self.numbering.label(node, &self.styles).filter(|_| !text.trim().is_empty());
        let text = label.unwrap_or_default() + &text;
        if text.contains(runs::UNKNOWN) {
            self.document.omit(Cause::UnknownLetters, "symbols");
        }
        let block = match self.styles.heading_level(node) {
            Some(level) => Block::heading(level, &text),
            None => Block::paragraph(&text),
        };
        block.into_iter().chain(after).collect()
    }

    fn write(&mut self, parent: Node<'a, 'a>, paragraph: &mut Paragraph) {
        for node in parent.children().filter(|node| !NEVER_SHOWN.contains(&node.name())) {
            match node.name() {
                "r" => self.run(node, paragraph),
                "oMath" => paragraph.text += &equations::written(node),
                "hyperlink"
                    if let Some(address) =
                        self.links.named_by(node).map(|link| link.target.clone()) =>
                {
                    let start = paragraph.text.len();
                    self.write(node, paragraph);
                    if paragraph
                        .text
                        .get(start..)
                        .is_some_and(|words| !words.is_empty() && !address.contains(words))
                    {
                        paragraph.text += &format!(" ({address})");
                    }
                }
                _ => self.write(node, paragraph),
            }
        }
    }

    fn run(&mut self, run: Node<'a, 'a>, paragraph: &mut Paragraph) {
        let format = self.styles.run_properties(run);
        let is_hidden = runs::is_hidden(run, &format, &self.styles);
        for part in run.children() {
            let text = runs::text(part, &format);
            let is_code = self.field_codes.contains(&true);
            self.follow_fields(part);
            match part.name() {
                _ if is_code => {}
                "t" if is_hidden && !text.trim().is_empty() => {
                    self.document.omit(Cause::Hidden, "some text")
                }
                _ if is_hidden && (format.is_on("vanish") || !part.has_children()) => {}
                "footnoteReference" | "endnoteReference" => self.note(part, paragraph),
                "drawing" | "pict" | "object" | "AlternateContent" => self.drawing(part, paragraph),
                "ruby" => self.write(part, paragraph),
                _ if text.is_empty() => {}
                _ => {
                    let is_raised =
                        format.value("vertAlign") == Some("superscript") && !text.trim().is_empty();
                    match (take(&mut paragraph.is_raised), is_raised) {
                        (false, true) => paragraph.text.push('^'),
                        (true, false) if text.starts_with(char::is_numeric) => {
                            paragraph.text.push(' ')
                        }
                        _ => {}
                    }
                    paragraph.is_raised = is_raised;
                    match format.is_on("strike") || format.is_on("dstrike") {
                        true => push_struck(&mut paragraph.text, &text),
                        false => paragraph.text += &text,
                    }
                }
            }
        }
    }

    fn follow_fields(&mut self, part: Node) {
        match part.get("fldCharType") {
            Some("begin") => self.field_codes.push(true),
            Some("separate") => {
                self.field_codes.iter_mut().rev().take(1).for_each(|is_code| *is_code = false)
            }
            Some("end") => drop(self.field_codes.pop()),
            _ => {}
        }
    }

    fn note(&mut self, reference: Node<'a, 'a>, paragraph: &mut Paragraph) {
        let is_endnote = reference.name() == "endnoteReference";
        let notes = &mut self.notes[usize::from(is_endnote)];
        let note = notes
            .all
            .children()
            .find(|note| note.is_element() && note.get("id") == reference.get("id"));
        // A note cannot have notes, so none can refer to itself.
        let Some(note) =
            note.filter(|_| !reference.ancestors().any(|outer| outer.name().ends_with("notes")))
        else {
            return;
        };
        notes.count += 1;
        let mark =
            format!("[^{}]", numbering::written(notes.count, is_endnote.then_some("lowerRoman")));
        paragraph.text += &mark;
        let text = words(&self.blocks_of(note));
        paragraph.after.push(Block::Paragraph(format!("{mark}: {}", text.trim())));
    }

    fn drawing(&mut self, node: Node<'a, 'a>, paragraph: &mut Paragraph) {
        let is_hidden = node.each("docPr").any(|properties| properties.is_set("hidden"))
            || node.get("style").is_some_and(|style| style.contains("visibility:hidden"));
        match node.name() {
            _ if is_hidden => self.document.omit(Cause::Hidden, "a shape"),
            "Fallback" => {}
            "txbxContent" => paragraph.after.extend(self.blocks_of(node)),
            "OLEObject" | "chart" | "relIds" => {
                self.document.omit(Cause::Embedded, "a chart, diagram or object")
            }
            "blip" | "imagedata" => {
                self.document.omit(Cause::Picture, "its pictures");
                paragraph.after.push(Block::Picture);
            }
            _ => node.children().for_each(|child| self.drawing(child, paragraph)),
        }
    }

    /// A merged cell is repeated in each of its rows and columns, unless it has its row to itself.
    /// A table within a cell follows the one that holds it.
    fn table(&mut self, table: Node<'a, 'a>) -> Vec<Block> {
        let lines = parts_of(table, "tr");
        if lines.iter().all(|line| parts_of(*line, "tc").len() == 1) {
            return lines.into_iter().flat_map(|line| self.blocks_of(line)).collect();
        }
        let (mut rows, mut inner, mut above, mut head) =
            (Vec::new(), Vec::new(), Vec::<String>::new(), None);
        let count = |format: Node, name| {
            format
                .value(name)
                .and_then(|count| count.parse().ok())
                .map(|count: usize| count.min(MOST_COLUMNS))
        };
        for line in lines {
            let (format, cells) = (line.child("trPr").unwrap_or(line), parts_of(line, "tc"));
            if format.child("del").is_some() || format.switch("hidden") == Some(true) {
                continue;
            }
            let mut texts = vec![String::new(); count(format, "gridBefore").unwrap_or(0)];
            for cell in &cells {
                let (format, mut blocks) =
                    (cell.child("tcPr").unwrap_or(*cell), self.blocks_of(*cell));
                inner.extend(blocks.extract_if(.., |block| {
                    matches!(block, Block::Table(_)) || block.words().starts_with("[^")
                }));
                let goes_on =
                    |name| format.child(name).is_some() && format.value(name) != Some("restart");
                let merged = above
                    .get(texts.len())
                    .filter(|_| goes_on("vMerge"))
                    .or(texts.last().filter(|_| goes_on("hMerge")));
                let span =
                    count(format, "gridSpan").filter(|_| cells.len() > 1).unwrap_or(1).max(1);
                texts.extend(vec![merged.cloned().unwrap_or_else(|| words(&blocks)); span]);
            }
            rows.push(Row::new(&texts));
            above = texts;
            if format.switch("tblHeader") == Some(true) && head.unwrap_or(0) + 1 == rows.len() {
                head = Some(rows.len());
            }
        }
        let head = head.filter(|head| *head < rows.len());
        let table =
            rows.iter().any(|row| row.filled() > 0).then_some(Block::Table(Table { rows, head }));
        table.into_iter().chain(inner).collect()
    }
}

/// People set price lists out with tabs. If they type more of them than there are columns, the
/// tabs only make room, and stand for no empty cells.
fn with_tabs_as_tables(blocks: Vec<Block>) -> Vec<Block> {
    let is_row =
        |block: &Block| matches!(block, Block::Paragraph(text) if text.trim().contains('\t'));
    let as_table = |run: &[Block]| {
        let text = words(run);
        let mut rows = Vec::from_iter(text.lines().map(|line| Row::new(line.split('\t'))));
        if rows.iter().map(Row::width).max() > rows.iter().map(Row::filled).max() {
            rows.iter_mut()
                .for_each(|row| *row = Row::new(row.cells().filter(|cell| !cell.is_empty())));
        }
        Block::Table(Table { rows, head: None })
    };
    let runs = blocks.chunk_by(|a, b| is_row(a) && is_row(b));
    runs.map(|run| if run.len() > 1 { as_table(run) } else { run[0].clone() }).collect()
}

/// A table's rows or a row's cells, however they are wrapped.
fn parts_of<'a>(whole: Node<'a, 'a>, name: &str) -> Vec<Node<'a, 'a>> {
    let shown = whole.children().filter(|child| !NEVER_SHOWN.contains(&child.name()));
    shown
        .flat_map(|child| if child.name() == name { vec![child] } else { parts_of(child, name) })
        .collect()
}
