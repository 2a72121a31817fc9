//! Shared notes: named texts with versions, written only through a compare-and-set gate.

pub mod compare_and_set;
mod merge;
pub mod queue;
pub mod shelf;
mod tools;

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

pub use self::tools::{NoteAccess, NoteTools, TOOLS};
use crate::{
    ids::{NoteVersion, Subject},
    store::{Lock, from_row, newtype_column},
};

pub const LARGEST_NOTE: usize = 64 * 1024;
pub const NOTES_IN_A_SCOPE: u32 = 200;
const LONGEST_NAME: usize = 64;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct NoteId {
    pub scope: Scope,
    pub name: NoteName,
}

from_row!(NoteId: scope, name);

/// `shared`, or one chat's own.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Scope(String);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct NoteName(String);

newtype_column!(Scope, String);
newtype_column!(NoteName, String);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Note {
    pub version: NoteVersion,
    pub text: String,
}

from_row!(Note: version, text);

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
fn appended(text: &str, addition: &str) -> String {
    let is_at_line_start =
        text.is_empty() || text.ends_with('\n') || addition.starts_with(['\n', '\r']);
    format!("{text}{}{addition}", if is_at_line_start { "" } else { "\n" })
}

impl Scope {
    pub fn shared() -> Self {
        Self("shared".into())
    }

    pub fn lock(&self) -> Lock {
        Lock::Notes(self.0.clone())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<Subject> for Scope {
    fn from(chat: Subject) -> Self {
        Self(chat.to_string())
    }
}

impl FromStr for Scope {
    type Err = String;

    fn from_str(written: &str) -> Result<Self, String> {
        match written {
            "shared" => Ok(Self::shared()),
            chat => chat.parse::<Subject>().map(Self::from).map_err(|_| {
                "a scope is `shared`, or a chat written as its platform, a colon and its id".into()
            }),
        }
    }
}

impl NoteName {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for NoteName {
    type Err = String;

    fn from_str(written: &str) -> Result<Self, String> {
        let name = written.trim();
        let is_allowed = |c: char| match c {
            '-' | '_' | '.' | ' ' => true,
            '\u{2000}'..='\u{206f}' => false, // Invisible, or changes the direction of text.
            _ => c.is_alphanumeric() || !(c.is_ascii() || c.is_control() || c.is_whitespace()),
        };
        if name.chars().count() > LONGEST_NAME
            || name.chars().all(|c| c == '.')
            || !name.chars().all(is_allowed)
        {
            return Err(format!(
                "a note's name is 1 to {LONGEST_NAME} letters, digits, spaces, dots, dashes or underscores"
            ));
        }
        Ok(Self(name.into()))
    }
}

/// `scope/name`, or just the name of a shared note.
impl FromStr for NoteId {
    type Err = String;

    fn from_str(written: &str) -> Result<Self, String> {
        let (scope, name) = written.split_once('/').unwrap_or(("shared", written));
        Ok(Self { scope: scope.parse()?, name: name.parse()? })
    }
}

impl fmt::Display for NoteId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", self.scope.0, self.name.0)
    }
}
