//! Outside `handoff.hours` a request is relayed and listed, but the bot goes on answering.

use crate::{
    bot::{Bot, FilledPhrase, Phrase},
    ids::ConversationId,
    notices::relay,
    records::{JournalKind, handoffs, journal},
    store::{Lock, Result, Tx},
};

/// What a person who has called for an operator is told: `usual`, or when the operators are back.
pub fn or_when_back(tx: &Tx, bot: &Bot, usual: Phrase) -> FilledPhrase {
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
    if !is_due || handoffs::latest(tx, id)?.is_none_or(|last| last.requested_at.is_none()) {
        return Ok(());
    }
    relay::say(tx, bot, id, Phrase::RelayOpening)?;
    journal::add(tx, id, JournalKind::Reminder, "", "")
}
