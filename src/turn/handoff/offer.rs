//! When the bot itself hands a conversation off: at the responder's call, or after a failure.

use super::{begin, hours::word_for_person, is_within_limit};
use crate::{
    bot::{Bot, access},
    ids::{ConversationId, Version},
    notices,
    records::{
        AccessLevel, Body, Conversation, HandOffCause, Message, Purpose, conversations, handoffs,
        leases, messages, outbox,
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
    Ok(messages.iter().any(Message::expects_an_answer))
}

/// The waiting messages that the bot may hand off. Messages that were relayed before are left out,
/// or the bot and the operators would pass them back and forth.
fn for_the_operators(tx: &Tx, bot: &Bot, conversation: &Conversation) -> Result<Vec<Message>> {
    if !has_anybody(bot, conversation)
        || is_owners_own(tx, bot, conversation)?
        || !is_within_limit(tx, &conversation.person)?
    {
        return Ok(Vec::new());
    }
    let relayed = handoffs::latest(tx, conversation.id)?.map_or(Version(0), |last| last.relayed);
    messages::between(tx, conversation.id, relayed, Version(i64::MAX))
}

/// Whether there are operators for this conversation, other than its own person.
pub fn has_anybody(bot: &Bot, conversation: &Conversation) -> bool {
    let mut operators =
        bot.rules_of(conversation).operators.into_iter().chain(&bot.settings.handoff.to);
    operators.any(|operator| *operator != conversation.person)
}

/// Whether it is an owner's private chat, which may hold what only owners are to see. In the terminal
/// the owner plays a customer, and nobody else sees the relays.
pub fn is_owners_own(tx: &Tx, bot: &Bot, conversation: &Conversation) -> Result<bool> {
    Ok(!conversation.address.is_group
        && !bot.capabilities.trusts_everyone
        && access::level_in(tx, bot, conversation)? == AccessLevel::Owner)
}

/// Begins the hand-off that a reply called for, now that the reply has ended.
pub fn after_reply(tx: &Tx, bot: &Bot, id: ConversationId, reason: &str) -> Result<()> {
    if handoffs::open(tx, id)?.is_some() {
        return Ok(());
    }
    begin(tx, bot, id, HandOffCause::Responder, reason)?;
    match &conversations::get(tx, id)?.address.account {
        Some(_) => Ok(()),
        None => notices::say_all(tx, bot, id, word_for_person(tx, bot, id)?.as_slice()),
    }
}

/// Begins a hand-off from within a turn, and releases its lease. The caller has booked the
/// generation.
pub fn from_turn(
    tx: &Tx,
    bot: &Bot,
    attempt: &Attempt,
    cause: HandOffCause,
    reason: &str,
) -> Result<Ended> {
    let id = attempt.conversation;
    held::leave_queue(tx, id)?;
    leases::release(tx, id)?;
    begin(tx, bot, id, cause, reason)?;
    let Some(words) = word_for_person(tx, bot, id)? else { return Ok(Ended) };
    let conversation = conversations::get(tx, id)?;
    if conversation.address.account.is_none() {
        return notices::say(tx, bot, id, words).map(|()| Ended);
    }
    // `notices::say` would divert this to the account's owner. The customer must hear it, so it is
    // queued directly.
    let text = &words.in_book(&bot.phrases.book(conversation.language.as_deref()));
    outbox::push(tx, id, &Purpose::Notice, &Body::plain(text), None).map(|()| Ended)
}
