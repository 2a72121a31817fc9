//! The ways in which a responder can give no answer.

use super::attempt::Ended;
use crate::{notices::alerts::Alert, phrases::Words};

pub enum Setback {
    /// Not this turn's fault, so it spends no attempt. `has_other` is set if somebody else can answer.
    Outage {
        has_other: bool,
    },
    Failure(Failure),
    /// The question may have been acted on, so it is not asked again.
    Doubt {
        cause: String,
    },
    /// The lease is lost, or the store has faulted. There is nothing to record.
    Ended,
}

impl From<Ended> for Setback {
    fn from(Ended: Ended) -> Self {
        Self::Ended
    }
}

pub struct Failure {
    /// For the log. It holds no key and nobody's text.
    pub cause: String,
    /// The attempts that the turn has now spent. A failure that no retry can cure spends several.
    pub spent: u32,
    /// Whether somebody else takes the next attempt, which so need not wait.
    pub has_other: bool,
    pub blame: Blame,
    /// For the person, if that was the last attempt.
    pub words: Words,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Blame {
    /// Only the owner can mend it.
    Setup(Alert),
    /// The question itself was refused, and would be again in any later prompt.
    Question,
    Unknown,
}
