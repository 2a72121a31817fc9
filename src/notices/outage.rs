//! How long a turn waits for a server that is down, and when its person is told.

use std::time::Duration;

use crate::{
    bot::{Bot, Phrase, alerts},
    ids::ConversationId,
    records::{Alert, timers},
    store::{Result, Tx},
};

pub const LOOK_AGAIN: Duration = Duration::from_secs(3);
const TELL_AFTER: Duration = Duration::from_secs(15);
const LONGEST: Duration = Duration::from_mins(10);

/// Notes that the turn is still waiting. Returns whether it may go on doing so.
pub fn note(tx: &Tx, bot: &Bot, id: ConversationId) -> Result<bool> {
    let Some(waited) = timers::note_outage(tx, id)?.map(|since| tx.now.since(since)) else {
        return Ok(false);
    };
    if waited >= TELL_AFTER && timers::mark_told_of_wait(tx, id)? {
        super::say(tx, bot, id, Phrase::Outage)?;
    }
    if waited >= LONGEST {
        alerts::raise(tx, Alert::Outage)?;
    }
    Ok(waited < LONGEST)
}
