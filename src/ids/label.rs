//! The name by which admins, operators and agents know a conversation. Only this file prints or
//! parses one.

use std::fmt;

use super::{Subject, UserId};

const ACCOUNT: &str = "business:";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Label {
    pub person: Subject,
    pub place: Place,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Place {
    /// `example:123`
    Private,
    /// `example:123@-50`, or `example:123@-50/7` in a topic.
    Chat { chat: String, topic: String },
    /// `example:123@business:7`
    Account(UserId),
}

impl Label {
    /// Evens out how the person is written, and checks nothing.
    pub fn as_written(written: &str) -> Self {
        let (person, place) = written.split_once('@').unwrap_or((written, ""));
        let (chat, topic) = place.split_once('/').unwrap_or((place, ""));
        let place = match place.strip_prefix(ACCOUNT) {
            Some(account) => Place::Account(UserId(account.into())),
            None if place.is_empty() => Place::Private,
            None => Place::Chat { chat: chat.into(), topic: topic.into() },
        };
        Self { person: Subject::as_written(person), place }
    }
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.place {
            Place::Private => self.person.fmt(f),
            place => write!(f, "{}@{place}", self.person),
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Private => Ok(()),
            Self::Chat { chat, topic } if topic.is_empty() => chat.fmt(f),
            Self::Chat { chat, topic } => write!(f, "{chat}/{topic}"),
            Self::Account(account) => write!(f, "{ACCOUNT}{account}"),
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_label_is_printed_as_it_was_parsed() {
        for label in ["a:1", "a:U7f@C9e", "a:1@-50/7", "a:1@business:7"] {
            assert_eq!(super::Label::as_written(label).to_string(), label);
        }
    }
}
