//! When the bot itself hands a conversation off: at the responder's call, or after a failure.

use super::{begin, is_within_limit};
use crate::{
    access::{
        Standing, {self},
    },
    bot::Bot,
    ids::{ConversationId, Version},
    model::Usage,
    notices,
    phrases::Phrase,
    records::{
        conversations::{
            Conversation, {self},
        },
        handoffs::{
            Cause, {self},
        },
        leases,
        ledger::{
            Fate, {self},
        },
        messages::{
            Outcome, Stored, {self},
        },
        outbox::{
            Body, Purpose, {self},
        },
        replies::Progress,
    },
    store::{Result, Tx},
    turn::{
        Attempt, Ended,
        effect::commit,
        ending,
        gate::{Freshness, freshness},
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

/// The responder has called for a person, with no words of its own. That passes the gate as a reply
/// would, with the notes' writes that it held.
pub fn in_place_of_reply(
    tx: &Tx,
    bot: &Bot,
    attempt: &Attempt,
    reason: &str,
    held: Option<&str>,
    usage: &Usage,
) -> Result<Ended> {
    if freshness(tx, bot, attempt, Progress::default())? == Freshness::Stale {
        return ending::drop_stale(tx, bot, attempt, Some(usage));
    }
    if let (Some(held), Some(generation)) = (held, attempt.generation) {
        ledger::measure(tx, generation, usage)?;
        if let Err(ended) = held::commit(tx, bot, attempt, generation, held)? {
            return Ok(ended);
        }
    }
    // Otherwise the messages wait, and the bot answers them if no operator does.
    let has_acted = commit::is_granted(tx, bot, attempt)?;
    if has_acted {
        ending::keep_question(tx, bot, attempt.conversation, attempt.covers)?;
    }
    ending::discard(tx, bot, attempt, Some(usage), Fate::Used)?;
    if has_acted {
        ending::finish(tx, bot, attempt.conversation, attempt.covers, Outcome::ActedOn)?;
    }
    from_turn(tx, bot, attempt, Cause::Responder, reason)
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
