//! Step 1: store a question, raise the conversation's version and set its timer.

use std::time::Duration;

use super::question::context_of;
use crate::{
    bot::Bot,
    debounce::{self, Rhythm},
    ids::{ConversationId, MessageId, Version},
    media,
    platform::Quote,
    records::{self, FileState, NewMessage, Outcome, history, messages, timers, versions},
    store::{Result, Tx},
};

/// Stores a question. `earlier` is the person's chatter that belongs to it.
pub fn receive(
    tx: &Tx,
    bot: &Bot,
    new: &NewMessage,
    earlier: &[MessageId],
    rhythm: &mut Rhythm,
) -> Result<()> {
    let window = bot.window(&new.message.into(), rhythm);
    let version = open_window(tx, bot, new.conversation, window.length)?;
    // Only the first question carries the thread's title and opening. Later turns have them from
    // the history.
    let thread = match &new.message.thread {
        Some(thread) if !history::is_under_way(tx, new.room, new.conversation)? => Some(thread),
        _ => None,
    };
    earlier.iter().try_for_each(|row| ask_again(tx, *row, version))?;
    let row = new.enqueue(tx, &context_of(new.message, thread), version, window)?;
    let opening = thread.and_then(|thread| thread.opening.as_ref());
    attach_files(tx, bot, row, new, opening, FileState::Pending)
}

/// Stores chatter with its context and its files' references, since a mention may yet make it part
/// of a question.
pub fn overhear(tx: &Tx, bot: &Bot, new: &NewMessage) -> Result<()> {
    let row = new.insert(
        tx,
        Outcome::Overheard,
        &new.message.text,
        &context_of(new.message, None),
        None,
    )?;
    attach_files(tx, bot, row, new, None, FileState::Unwanted)
}

fn attach_files(
    tx: &Tx,
    bot: &Bot,
    row: MessageId,
    new: &NewMessage,
    opening: Option<&Quote>,
    state: FileState,
) -> Result<()> {
    for quote in
        opening.into_iter().chain(&new.message.quote).filter(|quote| !quote.attachments.is_empty())
    {
        let stored =
            quote.id.as_ref().map(|id| messages::find(tx, new.room, id)).transpose()?.flatten();
        let is_in_this_turn = stored
            .is_some_and(|stored| stored.conversation == new.conversation && stored.turn.is_none());
        if !is_in_this_turn {
            media::attach_quoted(tx, &bot.settings, row, new, quote, state)?;
        }
    }
    media::attach(tx, &bot.settings, row, new, state)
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
pub fn requeue(tx: &Tx, row: MessageId, version: Version) -> Result<()> {
    messages::requeue(tx, row, version)?;
    records::media::want(tx, row)
}

/// Like [`requeue`], and marks the message as expecting an answer, so that its author is told of a
/// failure.
pub fn ask_again(tx: &Tx, row: MessageId, version: Version) -> Result<()> {
    messages::mark_follow_up(tx, row)?;
    requeue(tx, row, version)
}

pub fn wait_for_typist(tx: &Tx, bot: &Bot, id: ConversationId) -> Result<()> {
    timers::extend(tx, id, bot.settings.debounce.max_wait)
}
