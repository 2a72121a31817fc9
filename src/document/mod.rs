//! Reads a file into blocks, as a person sees it, with a list of what was left out.
//!
//! Every reader follows one rule: what a person sees is read once, and what they cannot see is not
//! read. Struck text stands within `~~`, and raised text follows a `^`.

mod blocks;
mod html;
pub mod isolated;
mod markdown;
mod package;
mod pdf;
mod plain;
mod separated;
mod sheet;
mod symbols;
mod tables;
mod word;

use std::path::Path;

use serde::{Deserialize, Serialize};

use self::package::Package;
pub use self::{
    blocks::{Block, Cause, Document, Omission, Row, Table},
    separated::rows as separated_rows,
};
use crate::support::files::{self, NotText};

/// The quickest to read come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::EnumString)]
pub enum Format {
    Plain,
    Separated,
    Markdown,
    Mdx,
    Html,
    /// A Word document or a workbook. Its content tells which.
    Office,
    Pdf,
}

/// Why nothing of a file is read.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum Unreadable {
    #[error(
        "only Markdown, text, CSV, HTML, .xlsx, .xls, .ods, .docx and PDF are read; save it as one of those"
    )]
    Unsupported,
    #[error("{NotText}")]
    NotText,
    #[error("it is locked with a password; save a copy without one")]
    Locked,
    #[error("it is marked as a draft")]
    Draft,
    #[error("it is empty")]
    Empty,
    #[error("it has no text that can be read ({0})")]
    Textless(String),
    #[error("it takes more than 15 s or 1 GB to read, or is nested too deeply; split it")]
    TooCostly,
    #[error("it is damaged: {0}")]
    Damaged(String),
    #[error("its reader could not be started: {0}")]
    NoReader(String),
}

type Result<T, E = Unreadable> = std::result::Result<T, E>;

fn damaged(cause: impl ToString) -> Unreadable {
    Unreadable::Damaged(cause.to_string())
}

impl Format {
    pub fn of_name(name: &str) -> Option<Self> {
        let extension = Path::new(name).extension().unwrap_or_default().to_string_lossy();
        Some(match &*extension.to_lowercase() {
            "txt" | "text" | "rst" | "" => Self::Plain,
            "csv" | "tsv" => Self::Separated,
            "md" | "markdown" => Self::Markdown,
            "mdx" => Self::Mdx,
            "html" | "htm" | "xhtml" => Self::Html,
            "docx" | "xlsx" | "xlsm" | "xls" | "ods" => Self::Office,
            "pdf" => Self::Pdf,
            _ => return None,
        })
    }

    /// The formats that a file's first bytes tell, whatever its name.
    pub fn of_content(file: &[u8]) -> Option<Self> {
        match file {
            [b'%', b'P', b'D', b'F', b'-', ..] => Some(Self::Pdf),
            [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..] => Some(Self::Office),
            _ => None,
        }
    }
}

/// Blocks its thread. A file that could loop or fill the memory is read in a process of its own,
/// which cuts its text to `most_tokens`.
pub fn read(file: &[u8], format: Format, most_tokens: i64) -> Result<Document> {
    let format = Format::of_content(file).unwrap_or(format);
    match format {
        Format::Plain | Format::Separated => parse(file, format),
        Format::Markdown | Format::Mdx if !file.contains(&b'<') => parse(file, format),
        _ => isolated::read(file, format, most_tokens),
    }
}

fn parse(file: &[u8], format: Format) -> Result<Document> {
    let text = || files::text(file).map_err(|NotText| Unreadable::NotText);
    let document = match format {
        Format::Plain => plain::read(&text()?)?,
        Format::Separated => separated::read(&text()?)?,
        Format::Markdown | Format::Mdx => markdown::read(&text()?, format == Format::Mdx)?,
        Format::Html => html::read(&text()?),
        Format::Office => read_office(file)?,
        Format::Pdf => pdf::read(file)?,
    };
    match (document.has_text(), &*document.omissions) {
        (true, _) => Ok(document),
        (false, []) => Err(Unreadable::Empty),
        (false, all) => Err(Unreadable::Textless(
            Vec::from_iter(all.iter().map(Omission::to_string)).join("; "),
        )),
    }
}

fn read_office(file: &[u8]) -> Result<Document> {
    if file.starts_with(&[0xd0, 0xcf]) {
        return sheet::read_xls(file);
    }
    let package = Package::open(file)?;
    if package.text("mimetype").is_ok_and(|kind| kind.contains("opendocument.spreadsheet")) {
        return sheet::read_ods(&package);
    }
    let main = package.main_part().ok_or(Unreadable::Unsupported)?;
    let xml = package.text(&main)?;
    let tree = package::parse(&xml)?;
    match tree.root_element().tag_name().name() {
        "document" => word::read(&package, &main, tree.root_element()),
        "workbook" => sheet::read_xlsx(&package, &main, tree.root_element()),
        _ => Err(Unreadable::Unsupported),
    }
}

#[cfg(test)]
mod tests;
