//! A web page, as a browser shows it without running its scripts.

mod style;

use scraper::{ElementRef, Html, Node};

use self::style::Styles;
use super::{
    Block, Cause, Document, Row, Table,
    blocks::{push_struck, single_spaced, words},
};

const NEVER_SHOWN: &str = "head script style template noscript svg rp rt datalist";
const INLINE: &str = "a abbr b bdi bdo big cite code data del dfn em font i ins kbd label mark nobr q ruby s samp small \
    span strike strong sub sup time tt u var wbr";
/// A cell spans no more rows or columns than this.
const MOST_SPAN: usize = 200;

pub fn read(text: &str) -> Document {
    let page = Html::parse_document(text);
    let (styles, mut document) = (Styles::of(&page), Document::default());
    let blocks = Reader::new(&styles, &mut document).blocks_of(page.root_element());
    Document { blocks, ..document }
}

struct Reader<'a> {
    styles: &'a Styles,
    /// It takes the omissions.
    document: &'a mut Document,
    blocks: Vec<Block>,
    /// The paragraph so far.
    text: String,
    is_struck: bool,
    /// How many lists the reader is in. A whole list is one paragraph.
    lists: usize,
}

impl<'a> Reader<'a> {
    fn new(styles: &'a Styles, document: &'a mut Document) -> Self {
        Self {
            styles,
            document,
            blocks: Vec::new(),
            text: String::new(),
            is_struck: false,
            lists: 0,
        }
    }

    fn blocks_of(mut self, element: ElementRef) -> Vec<Block> {
        self.children(element);
        self.end_paragraph();
        self.blocks
    }

    /// Reads an element by itself, as a heading or a cell is.
    fn apart(&mut self, element: ElementRef) -> Vec<Block> {
        let is_struck = self.is_struck || self.styles.is_struck(element);
        Reader { is_struck, ..Reader::new(self.styles, self.document) }.blocks_of(element)
    }

    fn children(&mut self, element: ElementRef) {
        for child in element.children() {
            match (child.value(), ElementRef::wrap(child)) {
                (Node::Text(text), _) => self.write(text),
                (_, Some(inner)) if self.is_shown(inner) => {
                    let was_struck = self.is_struck;
                    self.is_struck |= self.styles.is_struck(inner);
                    self.element(inner);
                    self.is_struck = was_struck;
                }
                _ => {}
            }
        }
    }

    fn is_shown(&mut self, element: ElementRef) -> bool {
        if is_one_of(NEVER_SHOWN, element) {
            return false;
        }
        let is_hidden = self.styles.is_hidden(element);
        if is_hidden && element.text().any(|text| !text.trim().is_empty()) {
            self.document.omit(Cause::Hidden, format!("text in <{}>", element.value().name()));
        }
        !is_hidden
    }

    fn element(&mut self, element: ElementRef) {
        match element.value().name() {
            "br" => self.end_line(),
            "img" => self.picture(element),
            "input" => match element.attr("type") {
                Some("checkbox" | "radio") => {
                    self.write(if element.attr("checked").is_some() { "☒ " } else { "☐ " })
                }
                Some("hidden" | "password") => {}
                _ => self.write(element.attr("value").unwrap_or_default()),
            },
            "iframe" | "object" | "embed" => self.document.omit(Cause::Embedded, "a frame"),
            "sup" => self.between("^", element, ""),
            "code" => self.between("`", element, "`"),
            "a" if let Some(address) =
                element.attr("href").filter(|address| is_worth_keeping(address)) =>
            {
                match String::from_iter(element.text()).trim() {
                    "" => self.children(element),
                    words if words == address => self.children(element),
                    _ => self.between("[", element, &format!("]({address})")),
                }
            }
            _ if is_one_of(INLINE, element) && self.styles.stands_apart(element) => {
                self.between(" ", element, " ")
            }
            _ if is_one_of(INLINE, element) => self.children(element),
            name @ ("h1" | "h2" | "h3" | "h4" | "h5" | "h6") => {
                let text = words(&self.apart(element));
                self.add(Block::heading(name.trim_start_matches('h').parse().unwrap_or(1), &text));
            }
            "pre" => self.add(Block::paragraph(&String::from_iter(element.text()))),
            "table" => self.table(element),
            "ul" | "ol" => self.list(element),
            _ => {
                self.end_part();
                // A site builder's own elements, such as tabs, show these.
                if let Some(label) = element
                    .attr("label")
                    .or(element.attr("title"))
                    .filter(|_| element.value().name() != "div")
                {
                    self.write(&format!("{label}:"));
                    self.end_line();
                }
                self.children(element);
                self.end_part();
            }
        }
    }

    fn between(&mut self, before: &str, element: ElementRef, after: &str) {
        self.write(before);
        self.children(element);
        self.write(after);
    }

    fn picture(&mut self, element: ElementRef) {
        let caption = element.attr("alt").unwrap_or_default();
        match element.attr("src").filter(|address| is_worth_keeping(address)) {
            Some(address) => self.write(&format!("![{caption}]({address})")),
            None => {
                self.document.omit(Cause::Picture, "an embedded picture");
                self.write(&if caption.is_empty() {
                    Block::Picture.to_string()
                } else {
                    format!("[a picture: {caption}]")
                });
            }
        }
    }

    fn list(&mut self, list: ElementRef) {
        self.end_part();
        self.lists += 1;
        let attribute = |element: ElementRef, name| element.attr(name)?.parse::<i32>().ok();
        let (mut next, was_struck) = (attribute(list, "start").unwrap_or(1), self.is_struck);
        for item in list.child_elements() {
            if !self.is_shown(item) {
                continue;
            }
            let number = attribute(item, "value").unwrap_or(next);
            next = number.saturating_add(1);
            let marker =
                if list.value().name() == "ol" { format!("{number}. ") } else { "- ".into() };
            self.end_line();
            self.text += &format!("{}{marker}", "  ".repeat(self.lists - 1));
            self.is_struck = was_struck || self.styles.is_struck(item);
            self.children(item);
        }
        (self.lists, self.is_struck) = (self.lists - 1, was_struck);
        self.end_part();
    }

    /// A cell that spans is repeated in each of its rows and columns, unless it has its row to itself.
    fn table(&mut self, table: ElementRef) {
        let (mut rows, mut spanning, mut head) = (Vec::new(), Vec::<(String, usize)>::new(), 0);
        let (mut inner, was_struck) = (Vec::new(), self.is_struck);
        let columns = table
            .child_elements()
            .flat_map(|group| group.child_elements())
            .filter(|column| column.value().name() == "col");
        let hidden_columns = Vec::from_iter(
            columns.flat_map(|column| vec![self.styles.is_hidden(column); span(column, "span")]),
        );
        if hidden_columns.contains(&true) {
            self.document.omit(Cause::Hidden, "a table's column");
        }
        for part in table.child_elements() {
            if !self.is_shown(part) {
                continue;
            } else if part.value().name() == "caption" {
                rows.push(Row::new([words(&self.apart(part))]));
            }
            for row in part.child_elements().filter(|row| row.value().name() == "tr") {
                if !self.is_shown(row) {
                    continue;
                }
                self.is_struck = was_struck || self.styles.is_struck(row);
                let (cells, mut column) = (
                    Vec::from_iter(
                        row.child_elements()
                            .filter(|cell| self.is_shown(*cell) || self.styles.takes_room(*cell)),
                    ),
                    0,
                );
                for cell in &cells {
                    let mut blocks =
                        if self.styles.is_hidden(*cell) { Vec::new() } else { self.apart(*cell) };
                    inner.extend(blocks.extract_if(.., |block| matches!(block, Block::Table(_))));
                    column += spanning
                        .iter()
                        .skip(column)
                        .take_while(|(_, rows_left)| *rows_left > 0)
                        .count();
                    let end = column
                        + if cells.len() == 1 && column == 0 { 1 } else { span(*cell, "colspan") };
                    spanning.resize(spanning.len().max(end), Default::default());
                    spanning[column..end].fill((words(&blocks), span(*cell, "rowspan")));
                    column = end;
                }
                let shown = spanning
                    .iter()
                    .enumerate()
                    .filter(|(column, _)| hidden_columns.get(*column) != Some(&true));
                rows.push(Row::new(
                    shown
                        .map(|(_, cell)| cell)
                        .map(|(text, rows_left)| if *rows_left > 0 { &**text } else { "" }),
                ));
                spanning
                    .iter_mut()
                    .for_each(|(_, rows_left)| *rows_left = rows_left.saturating_sub(1));
                head = if part.value().name() == "thead" { rows.len() } else { head };
            }
        }
        self.is_struck = was_struck;
        let head = (head > 0).then_some(head);
        self.add(
            rows.iter().any(|row| row.filled() > 0).then_some(Block::Table(Table { rows, head })),
        );
        self.blocks.extend(inner);
    }

    /// Runs of white space show as one space.
    fn write(&mut self, text: &str) {
        let space = |is_there: bool| if is_there { " " } else { "" };
        let (words, is_after_space) =
            (single_spaced(text), self.text.is_empty() || self.text.ends_with([' ', '\n']));
        self.text += space(text.starts_with(char::is_whitespace) && !is_after_space);
        // Digits in two elements are two numbers, whatever a style sheet elsewhere puts between them.
        self.text +=
            space(self.text.ends_with(char::is_numeric) && words.starts_with(char::is_numeric));
        match self.is_struck {
            true => push_struck(&mut self.text, &words),
            false => self.text += &words,
        }
        self.text += space(text.ends_with(char::is_whitespace) && !words.is_empty());
    }

    fn end_line(&mut self) {
        self.text.truncate(self.text.trim_end().len());
        self.text.extend((!self.text.is_empty()).then_some('\n'));
    }

    /// Within a list, an item's text stays on the line of its marker.
    fn end_part(&mut self) {
        if self.lists == 0 { self.end_paragraph() } else { self.write(" ") }
    }

    fn end_paragraph(&mut self) {
        self.blocks.extend(Block::paragraph(&std::mem::take(&mut self.text)));
    }

    fn add(&mut self, block: Option<Block>) {
        self.end_paragraph();
        self.blocks.extend(block);
    }
}

fn span(element: ElementRef, attribute: &str) -> usize {
    element.attr(attribute).and_then(|span| span.parse().ok()).unwrap_or(1).clamp(1, MOST_SPAN)
}

fn is_one_of(names: &str, element: ElementRef) -> bool {
    names.split_whitespace().any(|name| name == element.value().name())
}

fn is_worth_keeping(address: &str) -> bool {
    !["data:", "javascript:"].iter().any(|scheme| address.trim_start().starts_with(scheme))
}
