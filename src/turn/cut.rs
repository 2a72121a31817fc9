//! Ends a reply whose remaining parts were withdrawn, by a takeover or a block.

use super::{attempt::Ended, conclude, conclude::Extent, ending, held};
use crate::{
    bot::Bot,
    budget,
    ids::{ConversationId, GenerationId},
    notices,
    phrases::Phrase,
    records::{
        conflicts::{Conflict, ConflictKind},
        ledger::Fate,
        messages::Outcome,
        outbox,
        outbox::Lane,
        replies,
        replies::Reply,
    },
    store::{Result, Tx},
    time::SECOND,
};

/// A reply that has begun ends its turn. One that has not is dropped, and its messages go on waiting.
pub fn end_reply(tx: &Tx, bot: &Bot, id: ConversationId, reply: &Reply) -> Result<Ended> {
    if !reply.progress.begun {
        drop_generation(tx, bot, id, reply.generation)?;
        return ending::release(tx, id, SECOND);
    }
    let is_in_doubt = reply.progress.doubted
        || outbox::first(tx, id, Lane::Reply)?.is_some_and(|part| part.doubts > 0);
    if is_in_doubt {
        notices::say(tx, bot, id, Phrase::InDoubt)?;
    }
    let outcome = if is_in_doubt { Outcome::InDoubt } else { Outcome::Answered };
    conclude::conclude(tx, bot, id, reply, outcome, Extent::Cut)?;
    let detail = "a takeover or a block came, so the rest of the reply was not sent";
    Conflict::new(ConflictKind::Stopped, id, detail).of(reply.generation).log(tx).map(|()| Ended)
}

/// For a generation of which nothing has been sent.
pub fn drop_generation(
    tx: &Tx,
    bot: &Bot,
    id: ConversationId,
    generation: GenerationId,
) -> Result<()> {
    replies::delete(tx, id)?;
    held::leave_queue(tx, id)?;
    let waste = budget::book(tx, &bot.settings, generation, Fate::Stopped, None)?;
    let detail = "a takeover or a block came before the reply was sent";
    Conflict::new(ConflictKind::Stopped, id, detail).of(generation).wasting(waste).log(tx)
}
