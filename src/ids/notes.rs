//! What names a note.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use super::{Label, Place, Platforms, Subject};

const LONGEST_NAME: usize = 64;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct NoteId {
    pub scope: Scope,
    pub name: NoteName,
}

/// `shared`, or one chat's own.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Scope(pub String);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct NoteName(pub String);

impl Scope {
    pub fn shared() -> Self {
        Self("shared".into())
    }

    pub fn parse(written: &str, platforms: Platforms) -> Result<Self, String> {
        let Label { person, place } = Label::as_written(written);
        match (Subject::parse(person.as_str(), platforms), &place) {
            _ if written == "shared" => Ok(Self::shared()),
            (Ok(person), Place::Private | Place::Account(_)) => {
                Ok(Self(Label { person, place }.to_string()))
            }
            _ => {
                Err("a scope is `shared`, or a chat written as its platform, a colon and its id"
                    .into())
            }
        }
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

impl NoteId {
    /// `scope/name`, or just the name of a shared note.
    pub fn parse(written: &str, platforms: Platforms) -> Result<Self, String> {
        let (scope, name) = written.split_once('/').unwrap_or(("shared", written));
        Ok(Self { scope: Scope::parse(scope, platforms)?, name: name.parse()? })
    }
}

impl fmt::Display for NoteId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", self.scope.0, self.name.0)
    }
}
