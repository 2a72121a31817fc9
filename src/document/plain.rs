//! A text file. Every character stays, but headings and tables are told by how people type them.

use super::{Block, Document, Result, Row, Table, separated};
use crate::text::tokens;

/// A longer line is no heading, however it is marked.
const HEADING_TOKENS: i64 = 60;

pub fn read(text: &str) -> Result<Document> {
    if separated::is_tab_delimited(text) {
        return separated::read(text);
    }
    let (mut blocks, mut paragraph) = (Vec::new(), String::new());
    let mut lines = text.lines().flat_map(|line| line.split('\r')).map(str::trim_end).peekable();
    while let Some(line) = lines.next() {
        let next = lines.peek().map_or("", |next| next.trim());
        let is_underlined = paragraph.is_empty()
            && next.len() >= 3
            && ["=", "-"].iter().any(|rule| next.replace(rule, "").is_empty());
        let is_short = tokens::estimate(line) <= HEADING_TOKENS;
        let block = match marked_heading(line) {
            _ if line.is_empty() => None,
            Some(heading) if is_short => Some(heading),
            None if is_underlined && is_short => {
                lines.next();
                Block::heading(if next.starts_with('=') { 1 } else { 2 }, line)
            }
            _ if line.contains('|') && next.contains('|') => {
                let rest = std::iter::from_fn(|| lines.next_if(|row| row.contains('|')));
                let rows = [line].into_iter().chain(rest).filter(|row| !is_rule(row)).map(cells);
                Some(Block::Table(Table { rows: rows.collect(), head: None }))
            }
            _ => {
                paragraph.extend([line, "\n"]);
                continue;
            }
        };
        blocks.extend(Block::paragraph(&std::mem::take(&mut paragraph)).into_iter().chain(block));
    }
    blocks.extend(Block::paragraph(&paragraph));
    Ok(Document { blocks, ..Document::default() })
}

fn marked_heading(line: &str) -> Option<Block> {
    let (marks, title) = line.split_once(' ')?;
    let is_heading = (1..=6).contains(&marks.len()) && marks.chars().all(|c| c == '#');
    Block::heading(marks.len(), title).filter(|_| is_heading)
}

/// The line between a table's header and its rows.
fn is_rule(line: &str) -> bool {
    line.contains('-') && line.chars().all(|c| "|-:+ ".contains(c))
}

fn cells(line: &str) -> Row {
    Row::new(line.trim_start().strip_prefix('|').unwrap_or(line).split('|'))
}
