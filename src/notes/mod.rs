//! Shared notes: named texts with versions, written only by compare-and-set.

pub mod compare_and_set;
mod merge;
pub mod queue;

use serde::{Deserialize, Serialize};

use crate::ids::{NoteId, NoteVersion};

pub const LARGEST_NOTE: usize = 64 * 1024;
pub const NOTES_IN_A_SCOPE: u32 = 200;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Write {
    pub note: NoteId,
    pub change: Change,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Change {
    /// `base` is the version that the writer read. Without one, it can only create.
    Replace {
        base: Option<NoteVersion>,
        text: String,
        may_merge: bool,
    },
    Append(String),
    Delete {
        base: NoteVersion,
    },
}

impl Change {
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Replace { text, .. } | Self::Append(text) => Some(text),
            Self::Delete { .. } => None,
        }
    }
}

/// An addition starts on a line of its own.
pub fn appended(text: &str, addition: &str) -> String {
    let is_at_line_start =
        text.is_empty() || text.ends_with('\n') || addition.starts_with(['\n', '\r']);
    format!("{text}{}{addition}", if is_at_line_start { "" } else { "\n" })
}
