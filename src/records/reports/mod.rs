//! The queries behind an admin's questions.

pub mod directory;
pub mod log;
pub mod timeline;
pub mod totals;

use std::fmt;

use super::conflicts::ConflictKind;
use crate::{
    ids::{Label, Subject},
    support::time::Time,
};

/// When a message was written. Some platforms give only the second, and within that the time of storing is nearer.
const WRITTEN_AT: &str = "CASE WHEN stored_at < sent_at + 1000 THEN stored_at
    WHEN stored_at < sent_at + 2000 THEN sent_at + 999 ELSE sent_at END";

#[derive(Clone, Default)]
pub struct Filter {
    pub since: Option<Time>,
    pub until: Option<Time>,
    /// Empty for all.
    pub kinds: Vec<ConflictKind>,
    pub who: Option<Who>,
    pub note: Option<String>,
    /// In the log: only those of some conversation, or only those of none.
    pub is_in_chat: Option<bool>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Who {
    /// In all their rooms.
    Person(Subject),
    Conversation(Label),
    /// Everybody in a chat, in its threads and posts, or in a server.
    Group(Subject),
}

impl Who {
    pub fn subject(&self) -> &Subject {
        match self {
            Self::Person(id) | Self::Group(id) | Self::Conversation(Label { person: id, .. }) => id,
        }
    }
}

impl fmt::Display for Who {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Person(id) | Self::Group(id) => id.fmt(f),
            Self::Conversation(label) => label.fmt(f),
        }
    }
}

impl Filter {
    /// A condition on `conversation_id`, and its parameters `?1` and `?2`.
    fn about(&self) -> (&'static str, Option<&str>, Option<String>) {
        const OF_PERSON: &str = "conversation_id IN (SELECT id FROM conversations WHERE person = ?1 AND ?2 IN (person, label))";
        const OF_GROUP: &str = "conversation_id IN (SELECT id FROM conversations WHERE room_id IN
            (SELECT id FROM rooms WHERE bot LIKE ?1 || ':%' AND ?2 IN (chat, former_chat, parent_chat, server) AND is_group = 1))";
        match &self.who {
            None => ("?1 IS NULL AND ?2 IS NULL", None, None),
            Some(Who::Person(id)) => (OF_PERSON, Some(id.as_str()), Some(id.to_string())),
            Some(Who::Conversation(label)) => {
                (OF_PERSON, Some(label.person.as_str()), Some(label.to_string()))
            }
            Some(Who::Group(id)) => (OF_GROUP, Some(id.platform()), Some(id.id().into())),
        }
    }

    fn span(&self) -> std::ops::Range<Time> {
        self.since.unwrap_or(Time(i64::MIN))..self.until.unwrap_or(Time::END)
    }
}
