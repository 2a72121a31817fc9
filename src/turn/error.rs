//! The ways in which a responder can give no answer.

use super::attempt::Ended;
use crate::{bot::FilledPhrase, records::Alert};

pub enum GenerationError {
    /// The server is down. This costs no attempt. `fallback_is_up` lets the turn retry at once.
    Outage {
        fallback_is_up: bool,
    },
    Failure(FailedAttempt),
    /// The question may have been acted on, so it is not asked again.
    Doubt {
        cause: String,
    },
    /// The lease is lost, or the store has faulted. There is nothing to record.
    Ended,
}

impl From<Ended> for GenerationError {
    fn from(Ended: Ended) -> Self {
        Self::Ended
    }
}

pub struct FailedAttempt {
    /// For the log. It holds no key and nobody's text.
    pub cause: String,
    /// The attempts that the turn has now spent. A failure that no retry can cure spends several.
    pub spent: u32,
    /// True if the fallback model takes the next attempt, so there is no back-off.
    pub fallback_is_up: bool,
    pub blame: Blame,
    /// For the person, if that was the last attempt.
    pub words: FilledPhrase,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Blame {
    /// The settings or the account are at fault, so the owners get this alert.
    Setup(Alert),
    /// The question itself was refused, and would be again in any later prompt.
    Question,
    Unknown,
}
