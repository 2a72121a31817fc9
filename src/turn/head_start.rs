//! In a room with a head start, a turn waits before step 3 so that people can answer first.

use std::time::Duration;

use super::cancel;
use crate::{
    bot::Bot,
    ids::{ConversationId, Subject},
    records::{Conversation, JournalKind, Message, Outcome, conversations, journal, messages},
    store::{Result, Tx},
    support::time::MINUTE,
};

/// How much of it is left. It runs from the question's first message, and one that names the bot ends it.
pub fn left<'a>(
    tx: &Tx,
    bot: &Bot,
    conversation: &Conversation,
    question: impl Iterator<Item = &'a Message>,
) -> Option<Duration> {
    let stored_at =
        question.map(|message| message.has_head_start.then_some(message.stored_at)).min()??;
    // If the clock has stepped back, the wait is taken to be as long as the step.
    let waited = tx.now.since(stored_at).max(stored_at.since(tx.now));
    bot.rules_of(conversation).head_start.checked_sub(waited).filter(|left| !left.is_zero())
}

pub fn is_running(tx: &Tx, bot: &Bot, id: ConversationId) -> Result<bool> {
    let conversation = conversations::get(tx, id)?;
    Ok(!conversation.is_with_people
        && left(tx, bot, &conversation, messages::waiting(tx, id)?.iter()).is_some())
}

/// Ends the turn in silence. Later prompts show the question as the room's chatter.
pub fn give_way(tx: &Tx, bot: &Bot, id: ConversationId, helper: ConversationId) -> Result<()> {
    cancel::cancel(tx, bot, id, Outcome::Silent)?;
    journal::add(
        tx,
        id,
        JournalKind::Helped,
        "somebody replied within the head start, so the bot stays out",
        "",
    )?;
    journal::add(
        tx,
        helper,
        JournalKind::Helped,
        "they replied to a question within its head start",
        "",
    )
}

/// Whether the person has just helped somebody, or been helped. Their next words are likely part of that, so the model may
/// stay silent on them.
pub fn is_left_to_others(tx: &Tx, person: &Subject) -> Result<bool> {
    Ok(journal::count(tx, person, JournalKind::Helped, tx.now - MINUTE * 10)? > 0)
}
