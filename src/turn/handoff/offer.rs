//! When the bot itself hands a conversation off: at the responder's call, or after a failure.

use super::{begin, is_within_limit};
use crate::{
    access,
    access::Standing,
    bot::Bot,
    ids::{ConversationId, Version},
    notices,
    phrases::Phrase,
    records::{
        conversations,
        conversations::Conversation,
        handoffs,
        handoffs::Cause,
        leases, messages,
        messages::Stored,
        outbox,
        outbox::{Body, Purpose},
    },
    store::{Result, Tx},
    turn::{
        attempt::{Attempt, Ended},
        held,
    },
};

/// Whether the responder may call for a person in this turn.
pub fn is_possible(tx: &Tx, bot: &Bot, conversation: &Conversation) -> Result<bool> {
    Ok(!for_the_operators(tx, bot, conversation)?.is_empty())
}

/// Whether a turn that cannot be answered goes to the operators.
pub fn follows_failure(tx: &Tx, bot: &Bot, id: ConversationId) -> Result<bool> {
    let messages = for_the_operators(tx, bot, &conversations::get(tx, id)?)?;
    Ok(messages.iter().any(Stored::expects_an_answer))
}

/// The waiting messages that the bot may hand off. Those that the operators have had already are not
/// among them, or the two would pass them back and forth.
fn for_the_operators(tx: &Tx, bot: &Bot, conversation: &Conversation) -> Result<Vec<Stored>> {
    let has_operators =
        bot.settings.handoff.to.as_ref().is_some_and(|to| *to != conversation.person);
    if !has_operators
        || is_owners_own(tx, bot, conversation)?
        || !is_within_limit(tx, &conversation.person)?
    {
        return Ok(Vec::new());
    }
    let relayed = handoffs::latest(tx, conversation.id)?.map_or(Version(0), |last| last.relayed);
    messages::between(tx, conversation.id, relayed, Version(i64::MAX))
}

/// Whether it is an owner's private chat, which may hold what only owners are to see. In the terminal
/// the owner plays a customer, and nobody else sees the relays.
pub fn is_owners_own(tx: &Tx, bot: &Bot, conversation: &Conversation) -> Result<bool> {
    Ok(!conversation.address.is_group
        && !bot.capabilities.trusts_everyone
        && access::standing_in(tx, bot, conversation)? == Standing::Owner)
}

/// Begins the hand-off that a reply called for, now that the reply has ended.
pub fn after_reply(tx: &Tx, bot: &Bot, id: ConversationId, reason: &str) -> Result<()> {
    if handoffs::open(tx, id)?.is_some() {
        return Ok(());
    }
    begin(tx, bot, id, Cause::Responder, reason)?;
    match &conversations::get(tx, id)?.address.account {
        Some(_) => Ok(()),
        None => notices::say(tx, bot, id, Phrase::HandedOff),
    }
}

/// Ends the holder's own turn in a hand-off. Its generation is booked already.
pub fn from_turn(
    tx: &Tx,
    bot: &Bot,
    attempt: &Attempt,
    cause: Cause,
    reason: &str,
) -> Result<Ended> {
    let id = attempt.conversation;
    held::leave_queue(tx, id)?;
    leases::release(tx, id)?;
    begin(tx, bot, id, cause, reason)?;
    let conversation = conversations::get(tx, id)?;
    if conversation.address.account.is_none() {
        return notices::say(tx, bot, id, Phrase::HandedOff).map(|()| Ended);
    }
    // The one notice that a customer of somebody's account gets, since they would hear nothing else.
    let text = &bot.phrases.voice(conversation.language.as_deref()).say(Phrase::HandedOff);
    outbox::push(tx, id, &Purpose::Notice, &Body::plain(text), None).map(|()| Ended)
}
