//! Waiting for a model that is down. The turn lets go of its lease, and looks again every few
//! seconds without spending an attempt.

use std::time::Duration;

use super::{Ended, ending};
use crate::{
    bot::Bot,
    ids::{ConversationId, Version},
    notices::{
        self,
        alerts::{self, Alert},
    },
    phrases::Phrase,
    records::{conflicts::Waste, timers},
    store::{Result, Tx},
};

pub const LOOK_AGAIN: Duration = Duration::from_secs(3);
const TELL_AFTER: Duration = Duration::from_secs(15);
const LONGEST: Duration = Duration::from_mins(10);

pub fn wait_out(
    tx: &Tx,
    bot: &Bot,
    id: ConversationId,
    covers: Version,
    wait: Duration,
) -> Result<Ended> {
    if tell_if_long(tx, bot, id)? < LONGEST {
        return ending::release(tx, id, wait);
    }
    ending::keep_question(tx, bot, id, covers)?;
    alerts::raise(tx, Alert::Outage)?;
    let cause = ending::Cause::plain("the model was down for ten minutes");
    ending::give_up(tx, bot, id, covers, cause, Waste::default())
}

/// Returns how long the turn has waited.
pub fn tell_if_long(tx: &Tx, bot: &Bot, id: ConversationId) -> Result<Duration> {
    let waited = tx.now.since(timers::note_outage(tx, id)?);
    if waited >= TELL_AFTER && timers::mark_told_of_wait(tx, id)? {
        notices::say(tx, bot, id, Phrase::Outage)?;
    }
    Ok(waited)
}
