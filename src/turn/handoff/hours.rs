//! Outside `handoff.hours` a request is relayed and listed, but the bot goes on answering.

use super::in_room;
use crate::{
    bot::{Bot, FilledPhrase, Phrase},
    ids::ConversationId,
    notices::relay,
    records::{JournalKind, handoffs, journal},
    store::{Lock, Result, Tx},
};

/// What a person is told as their hand-off begins. Nothing if they see the ping of their room's operators.
pub fn word_for_person(tx: &Tx, bot: &Bot, id: ConversationId) -> Result<Option<FilledPhrase>> {
    let sees_ping = handoffs::open(tx, id)?.is_some_and(|open| open.is_in_room);
    Ok((!sees_ping).then(|| or_when_back(tx, bot, Phrase::HandedOff)))
}

/// `usual`, or when the operators are back.
pub(super) fn or_when_back(tx: &Tx, bot: &Bot, usual: Phrase) -> FilledPhrase {
    let Some(back_at) = bot.settings.operators_back_at(tx.now) else { return usual.into() };
    let zone = bot.settings.time_zone();
    let is_today = back_at.in_zone(&zone, "%F") == tx.now.in_zone(&zone, "%F");
    Phrase::OperatorsAway
        .with("when", back_at.in_zone(&zone, if is_today { "%H:%M" } else { "%Y-%m-%d %H:%M" }))
}

/// Tells the operators of a request that is still open as their hours begin.
pub fn remind_at_opening(tx: &Tx, bot: &Bot, id: ConversationId) -> Result<()> {
    tx.lock(Lock::Conversation(id))?;
    let is_due = handoffs::take_reminder(tx, id)?;
    match handoffs::latest(tx, id)?.filter(|last| is_due && last.requested_at.is_some()) {
        Some(last) if last.is_in_room => in_room::ping(tx, bot, id)?,
        Some(_) => relay::say(tx, bot, id, Phrase::RelayOpening)?,
        None => return Ok(()),
    }
    journal::add(tx, id, JournalKind::Reminder, "", "")
}
