//! What a generation holds back until the gate, so that a dropped one leaves nothing behind.

use serde::{Deserialize, Serialize};

pub use crate::notes::queue::{PATIENCE, leave as leave_queue, lock_to_leave, must_wait};
use crate::{knowledge::open_questions::NewQuestion, notes::Write, records::WantedCall};

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Held {
    /// In the order in which their scopes are locked.
    pub notes: Vec<Write>,
    /// What an owner has had the model teach.
    pub facts: Vec<String>,
    /// What the model could not answer.
    pub questions: Vec<NewQuestion>,
    /// The calls that operators are to approve.
    pub requests: Vec<WantedCall>,
}

impl Held {
    pub fn to_json(&self) -> Option<String> {
        let is_empty = self.notes.is_empty()
            && self.facts.is_empty()
            && self.questions.is_empty()
            && self.requests.is_empty();
        (!is_empty).then(|| serde_json::json!(self).to_string())
    }
}
