//! What every reader gives.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::text::tokens;

/// So many places are listed in one omission, and the rest are counted.
const PLACES_LISTED: usize = 12;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Document {
    pub blocks: Vec<Block>,
    pub omissions: Vec<Omission>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Block {
    /// Level 0 is a document's title, and higher levels lie within lower ones.
    Heading {
        level: usize,
        text: String,
    },
    Paragraph(String),
    Table(Table),
    /// One that is not read. It marks the place for the model.
    Picture,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Table {
    pub rows: Vec<Row>,
    /// How many rows are titles or the header, if the file says.
    pub head: Option<usize>,
}

/// Its cells up to the last that is filled, with tabs between them. One string takes a third of
/// the memory of a list of them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Row(String);

/// A part of a file that is left out, or may be misread.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Omission {
    pub cause: Cause,
    pub places: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
pub enum Cause {
    #[strum(to_string = "hidden, and left out")]
    Hidden,
    #[strum(to_string = "not read, since a picture or a scan has no text")]
    Picture,
    #[strum(
        to_string = "formulas with no result; open the file in a spreadsheet, mend any error, and save it"
    )]
    Uncalculated,
    #[strum(to_string = "some letters are left out, since their font does not say what they are")]
    UnknownLetters,
    #[strum(to_string = "not read, since it is another kind of file inside this one")]
    Embedded,
    #[strum(to_string = "may have struck or hidden text that is read as current; delete such text")]
    UnknownFormatting,
}

impl Document {
    pub(super) fn omit(&mut self, cause: Cause, place: impl Into<String>) {
        let place = place.into().replace(char::is_control, " ");
        match self.omissions.iter_mut().find(|omission| omission.cause == cause) {
            Some(same) if same.places.iter().rev().take(PLACES_LISTED).any(|it| *it == place) => {}
            Some(same) => same.places.push(place),
            None => self.omissions.push(Omission { cause, places: vec![place] }),
        }
    }

    pub(super) fn has_text(&self) -> bool {
        self.blocks.iter().any(|block| *block != Block::Picture)
    }
}

impl Block {
    /// Nothing, if the text is blank.
    pub(super) fn paragraph(text: &str) -> Option<Self> {
        let text = text.trim_end().trim_start_matches('\n');
        (!text.is_empty()).then(|| Self::Paragraph(text.into()))
    }

    pub(super) fn heading(level: usize, text: &str) -> Option<Self> {
        let text = single_spaced(text);
        (!text.is_empty()).then_some(Self::Heading { level, text })
    }

    /// A table is counted row by row, since its text could be huge.
    pub fn tokens(&self) -> i64 {
        match self {
            Self::Table(table) => {
                table.rows.iter().map(|row| tokens::estimate(&row.to_string())).sum()
            }
            other => tokens::estimate(&other.to_string()),
        }
    }

    /// Without a heading's marks.
    pub(super) fn words(&self) -> String {
        match self {
            Self::Heading { text, .. } => text.clone(),
            other => other.to_string(),
        }
    }
}

impl Row {
    pub fn new(cells: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        // A bar within a cell would shift the columns after it.
        let tidy = cells.into_iter().map(|cell| on_one_line(cell.as_ref()).replace('|', "¦"));
        Self(Vec::from_iter(tidy).join("\t").trim_end_matches('\t').into())
    }

    pub fn cells(&self) -> impl Iterator<Item = &str> + Clone {
        self.0.split_terminator('\t')
    }

    pub fn width(&self) -> usize {
        self.cells().count()
    }

    pub fn filled(&self) -> usize {
        self.cells().filter(|cell| !cell.is_empty()).count()
    }

    pub fn has_number(&self) -> bool {
        self.cells().any(is_number)
    }
}

/// Numbers on lines of their own are parted by semicolons, or they could read as one.
fn on_one_line(cell: &str) -> String {
    let lines = Vec::from_iter(cell.lines().filter(|line| !line.trim().is_empty()));
    single_spaced(&lines.join(if lines.iter().all(|line| is_number(line)) { "; " } else { " " }))
}

/// With a currency or a unit, at most.
pub(super) fn is_number(cell: &str) -> bool {
    cell.contains(char::is_numeric) && cell.matches(char::is_alphabetic).count() <= 4
}

pub(super) fn single_spaced(text: &str) -> String {
    Vec::from_iter(text.split_whitespace()).join(" ")
}

/// Adds struck text, joining it to any that comes right before.
pub(super) fn push_struck(line: &mut String, text: &str) {
    match line.ends_with("~~") {
        _ if text.trim().is_empty() => return line.push_str(text),
        true => line.truncate(line.len() - 2),
        false => line.push_str("~~"),
    }
    line.extend([text, "~~"]);
}

pub(super) type Colour = [u8; 3];
pub(super) const WHITE: Colour = [255; 3];

/// True if text in one colour cannot be seen on the other.
pub(super) fn is_same_shade(a: Colour, b: Colour) -> bool {
    a.iter().zip(b).all(|(a, b)| a.abs_diff(b) < 12)
}

/// From `RRGGBB`, with or without anything before it.
pub(super) fn colour(hex: &str) -> Option<Colour> {
    let digits = hex.get(hex.len().checked_sub(6)?..)?;
    let [_, red, green, blue] = u32::from_str_radix(digits, 16).ok()?.to_be_bytes();
    Some([red, green, blue])
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.0.replace('\t', " | ").trim_start())
    }
}

impl fmt::Display for Block {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Heading { level, text } => write!(f, "{} {text}", "#".repeat(*level.max(&1))),
            Self::Paragraph(text) => f.write_str(text),
            Self::Table(table) => {
                f.write_str(&Vec::from_iter(table.rows.iter().map(Row::to_string)).join("\n"))
            }
            Self::Picture => f.write_str("[a picture]"),
        }
    }
}

impl fmt::Display for Document {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&Vec::from_iter(self.blocks.iter().map(Block::to_string)).join("\n\n"))
    }
}

impl Omission {
    pub fn where_it_is(&self) -> String {
        let (listed, rest) = self.places.split_at(self.places.len().min(PLACES_LISTED));
        match rest.len() {
            0 => listed.join(", "),
            more => format!("{} (+{more})", listed.join(", ")),
        }
    }
}

impl fmt::Display for Omission {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: {}", self.where_it_is(), self.cause)
    }
}

/// Blocks as one text, for a table's cell.
pub(super) fn words(blocks: &[Block]) -> String {
    Vec::from_iter(blocks.iter().map(Block::words)).join("\n")
}
