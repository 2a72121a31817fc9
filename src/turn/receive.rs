//! Step 1: store a question, raise the conversation's version and set its timer.

use std::time::Duration;

use super::question::context_of;
use crate::{
    bot::Bot,
    debounce::{self, Rhythm},
    ids::{ConversationId, StoredId, Version},
    media,
    records::{
        self,
        media::State,
        messages::{self, New},
        timers, versions,
    },
    store::{Result, Tx},
};

/// Returns the version that the next reply must cover.
pub fn receive(tx: &Tx, bot: &Bot, new: &New, rhythm: &mut Rhythm) -> Result<Version> {
    let window = debounce::choose(bot.settings.debounce, &new.message.into(), rhythm);
    let version = open_window(tx, bot, new.conversation, window.length)?;
    let row = new.enqueue(tx, &context_of(new.message), version, window)?;
    media::attach(tx, &bot.settings, row, new, State::Pending).map(|()| version)
}

/// Raises the version, and makes the turn due after `window`, or at its burst's `max_wait`.
pub fn open_window(tx: &Tx, bot: &Bot, id: ConversationId, window: Duration) -> Result<Version> {
    let burst_start =
        timers::get(tx, id)?.and_then(|timer| timer.burst_start).unwrap_or(tx.now).min(tx.now);
    let due_at = debounce::deadline(tx.now, burst_start, window, bot.settings.debounce.max_wait);
    timers::set(tx, id, due_at, burst_start)?;
    versions::raise(tx, id)
}

/// Makes a stored message, with its files, part of the question at `version`.
pub fn requeue(tx: &Tx, row: StoredId, version: Version) -> Result<()> {
    messages::requeue(tx, row, version)?;
    records::media::want(tx, row)
}

pub fn wait_for_typist(tx: &Tx, bot: &Bot, id: ConversationId) -> Result<()> {
    timers::extend(tx, id, bot.settings.debounce.max_wait)
}
