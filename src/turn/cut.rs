//! Ends a reply whose remaining parts were withdrawn, by a takeover or a block.

use super::{
    attempt::Ended,
    conclude::{self, Extent},
    ending, held,
};
use crate::{
    bot::{Bot, Phrase, budget},
    ids::{ConversationId, GenerationId},
    notices,
    records::{Conflict, ConflictKind, GenerationOutcome, Lane, Outcome, Reply, outbox, replies},
    store::{Result, Tx},
    support::time::SECOND,
};

/// If a part may have been seen, the turn ends with that much as its answer. If none was, the reply
/// is dropped and its messages go on waiting.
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

/// Deletes the staged reply, if any, and logs the generation's tokens as wasted.
pub fn drop_generation(
    tx: &Tx,
    bot: &Bot,
    id: ConversationId,
    generation: GenerationId,
) -> Result<()> {
    replies::delete(tx, id)?;
    held::leave_queue(tx, id)?;
    let waste = budget::book(tx, &bot.settings, generation, GenerationOutcome::Stopped, None)?;
    let detail = "a takeover or a block came before the reply was sent";
    Conflict::new(ConflictKind::Stopped, id, detail).of(generation).wasting(waste).log(tx)
}
