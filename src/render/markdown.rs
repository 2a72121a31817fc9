//! Markdown to runs. Whatever is not Markdown, HTML included, stays as text.

use std::{collections::BTreeSet, ops::Range};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use super::{
    Run, Style,
    shield::{reveal, shield},
    table, unformatted,
};

/// A longer address is shown as text, so that a link always fits in a message.
const LONGEST_LINK: usize = 500;
const DEEPEST_INDENT: usize = 6;

pub fn parse(source: &str) -> Vec<Run> {
    let source = &shield(source);
    let options =
        Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    let parser = Parser::new_ext(source, options);
    let mut definitions: Vec<_> = parser
        .reference_definitions()
        .iter()
        .map(|(_, link)| (link.span.clone(), reveal(&link.dest)))
        .collect();
    let mut writer = Writer { source, ..Writer::default() };
    for (event, span) in parser.into_offset_iter() {
        writer.take(event, span);
    }
    // A line such as "[note]: careful" parses as a link's definition, and would vanish.
    definitions.sort_by_key(|(span, _)| span.start);
    for (span, address) in definitions {
        if !writer.addresses.contains(&address) {
            writer.gap(1);
            writer.write(source.get(span).unwrap_or_default());
        }
    }
    writer.runs
}

#[derive(Default)]
struct Writer<'a> {
    source: &'a str,
    runs: Vec<Run>,
    style: Style,
    /// For each open tag, the style before it, and words to add after it.
    open: Vec<(Style, String)>,
    /// Line breaks owed before the next text.
    owed: usize,
    /// Whether a list item's marker is the last thing written.
    is_after_marker: bool,
    open_lists: usize,
    table: Option<Table>,
    addresses: BTreeSet<String>,
}

#[derive(Default)]
struct Table {
    rows: Vec<Vec<String>>,
    /// What came before the table, while `runs` collects a cell.
    before: Vec<Run>,
    owed_before: usize,
    last_cell_end: usize,
}

impl Writer<'_> {
    fn take(&mut self, event: Event, span: Range<usize>) {
        match event {
            Event::Start(tag) => {
                self.open.push((self.style.clone(), String::new()));
                self.start(tag, &span);
            }
            Event::End(tag) => {
                let (style, after) = self.open.pop().unwrap_or_default();
                let inner = std::mem::replace(&mut self.style, style);
                self.write_as(&after, if after == "]" { inner } else { self.style.clone() });
                self.end(tag, span);
            }
            Event::Code(text) => self.write_as(&text, Style { code: true, ..self.style.clone() }),
            Event::InlineHtml(tag)
                if self.table.is_some() && tag.starts_with("<br") && tag.len() <= 6 =>
            {
                self.write(" ")
            }
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => self.write(&text),
            Event::SoftBreak | Event::HardBreak => self.write("\n"),
            Event::TaskListMarker(is_done) => self.write(if is_done { "☑ " } else { "☐ " }),
            Event::Rule => {
                self.gap(2);
                self.write("———");
                self.gap(2);
            }
            _ => self.write(self.source.get(span).unwrap_or_default()),
        }
    }

    fn start(&mut self, tag: Tag, span: &Range<usize>) {
        match tag {
            Tag::Emphasis => self.style.italic = true,
            Tag::Strong => self.style.bold = true,
            Tag::Strikethrough => self.style.strike = true,
            Tag::Link { dest_url, title, .. } | Tag::Image { dest_url, title, .. } => {
                self.link(&reveal(&dest_url), &title, span)
            }
            Tag::Paragraph | Tag::HtmlBlock => self.block_gap(),
            Tag::Heading { .. } => {
                self.block_gap();
                self.style.bold = true;
            }
            Tag::BlockQuote(_) => {
                self.block_gap();
                self.style.quote = true;
            }
            Tag::CodeBlock(CodeBlockKind::Fenced(info)) => self.code_block(&info),
            Tag::CodeBlock(CodeBlockKind::Indented) => self.code_block(""),
            Tag::List(_) => {
                self.block_gap();
                self.open_lists += 1;
            }
            Tag::Item => self.item(span),
            Tag::Table(_) => {
                self.gap(2);
                let (before, owed_before) =
                    (std::mem::take(&mut self.runs), std::mem::take(&mut self.owed));
                self.table = Some(Table { before, owed_before, ..Table::default() });
            }
            Tag::TableHead | Tag::TableRow => {
                self.table.iter_mut().for_each(|table| table.rows.push(Vec::new()))
            }
            _ => {}
        }
    }

    fn end(&mut self, tag: TagEnd, span: Range<usize>) {
        match (tag, &mut self.table) {
            (TagEnd::TableCell, Some(table)) => {
                let cell = unformatted(&std::mem::take(&mut self.runs));
                table.rows.last_mut().into_iter().for_each(|row| row.push(cell.trim().into()));
                table.last_cell_end = span.end;
            }
            // The parser drops the cells of a row that has more than the header.
            (TagEnd::TableRow, Some(table)) => {
                let surplus = self
                    .source
                    .get(table.last_cell_end..span.end)
                    .unwrap_or_default()
                    .trim_matches(['|', ' ', '\n', '\r']);
                if let Some(cell) = table
                    .rows
                    .last_mut()
                    .and_then(|row| row.last_mut())
                    .filter(|_| !surplus.is_empty())
                {
                    *cell = format!("{cell} | {}", reveal(surplus));
                }
            }
            (TagEnd::Table, _) => {
                let Table { rows, before, owed_before, .. } = self.table.take().unwrap_or_default();
                (self.runs, self.owed) = (before, owed_before);
                table::lay_out(&rows)
                    .into_iter()
                    .for_each(|run| self.write_as(&run.text, run.style));
                self.gap(2);
            }
            (TagEnd::List(_), _) => {
                self.open_lists -= 1;
                self.block_gap();
            }
            (TagEnd::CodeBlock | TagEnd::HtmlBlock, _) => {
                self.runs
                    .last_mut()
                    .into_iter()
                    .for_each(|run| run.text.truncate(run.text.trim_end_matches('\n').len()));
                self.gap(1);
                self.block_gap();
            }
            (TagEnd::Paragraph | TagEnd::Heading(_) | TagEnd::BlockQuote(_), _) => self.block_gap(),
            _ => {}
        }
    }

    fn link(&mut self, address: &str, title: &str, span: &Range<usize>) {
        self.addresses.insert(address.into());
        let source = self.source.get(span.clone()).unwrap_or_default();
        let is_web = (address.starts_with("https://") || address.starts_with("http://"))
            && address.len() <= LONGEST_LINK
            && !address.contains(|c: char| c.is_whitespace() || c.is_control());
        let has_words = !source.trim_start_matches('!').starts_with("[]");
        let label = source.strip_prefix('[').and_then(|rest| rest.split_once(']'));
        let mut after = String::new();
        if is_web && has_words && self.style.link.is_none() {
            self.style.link = Some(address.into());
            // Without their brackets, citations 1 and 2 would read as 12.
            if label.is_some_and(|(label, _)| label.parse::<u32>().is_ok()) {
                self.write("[");
                after = "]".into();
            }
        } else if !address.contains(':') && source.ends_with(')') {
            // It only looks like a link, as `rows[1](2)` does.
            self.write(if source.starts_with('!') { "![" } else { "[" });
            after = format!("]({address})");
        } else if !address.is_empty() && !source.starts_with('<') {
            after = format!(" ({address})");
        }
        if !title.is_empty() {
            after = format!("{after} ({title})");
        }
        self.open.last_mut().into_iter().for_each(|(_, words)| words.clone_from(&after));
    }

    fn code_block(&mut self, info: &str) {
        self.gap(1);
        self.block_gap();
        let is_language = info.len() <= 24
            && info.chars().all(|c| c.is_ascii_alphanumeric() || "+-#_.".contains(c));
        let language = if is_language { info } else { "" };
        self.style = Style { block: Some(language.into()), ..Style::default() };
        if !is_language {
            self.write(&format!("{info}\n"));
        }
    }

    /// An item keeps the number that it was written with.
    fn item(&mut self, span: &Range<usize>) {
        self.gap(1);
        let indent = "   ".repeat(self.open_lists.saturating_sub(1).min(DEEPEST_INDENT));
        let mut words = self.source.get(span.clone()).unwrap_or_default().split_whitespace();
        let number = words.next().filter(|word| word.starts_with(|c: char| c.is_ascii_digit()));
        self.write(&format!("{indent}{} ", number.unwrap_or("•")));
        self.is_after_marker = true;
    }

    fn block_gap(&mut self) {
        if !self.is_after_marker {
            self.gap(if self.open_lists == 0 { 2 } else { 1 });
        }
    }

    fn gap(&mut self, line_breaks: usize) {
        self.owed = self.owed.max(line_breaks);
    }

    fn write(&mut self, text: &str) {
        self.write_as(text, self.style.clone());
    }

    fn write_as(&mut self, text: &str, style: Style) {
        let text = reveal(text);
        if text.is_empty() {
            return;
        }
        let owed = std::mem::take(&mut self.owed);
        if let Some(last) = self.runs.last().filter(|_| owed > 0) {
            let between = Style { quote: last.style.quote && style.quote, ..Style::default() };
            self.write_as(&"\n".repeat(owed), between);
        }
        self.is_after_marker = false;
        match self.runs.last_mut() {
            Some(last) if last.style == style => last.text.push_str(&text),
            _ => self.runs.push(Run { text, style }),
        }
    }
}
