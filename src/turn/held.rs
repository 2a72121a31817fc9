//! What a generation holds back until the gate, so that a dropped one leaves nothing behind: its
//! writes to notes. No other part of a turn knows of notes.

use crate::notes::Write;
pub use crate::notes::queue::{PATIENCE, leave as leave_queue, lock_to_leave, must_wait};

pub type Held = Vec<Write>;

pub fn to_json(held: &Held) -> Option<String> {
    (!held.is_empty()).then(|| serde_json::json!(held).to_string())
}
