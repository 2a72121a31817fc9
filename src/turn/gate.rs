//! Step 5: decide, at the last moment, whether a reply may still go out.

use super::{
    attempt::{Attempt, Step},
    cut, ending,
    freshness::{Freshness, freshness},
    held_gate,
    held_gate::Committed,
    outgoing::{self, Outgoing},
};
use crate::{
    bot::Bot,
    model::Usage,
    records::{Conflict, ConflictKind, Lane, outbox, replies, versions},
    store::{Result, StoreError, Tx},
    support::defences::Defence,
};

/// Returns the next part, marked as `sending`.
pub fn gate(tx: &Tx, bot: &Bot, attempt: &Attempt) -> Result<Step<Outgoing>> {
    let id = attempt.conversation;
    tx.read_ahead(|| {
        (replies::get(tx, id), outbox::first(tx, id, Lane::Reply), versions::get(tx, id))
    })?;
    let (Some(reply), Some(mut part)) =
        (replies::get(tx, id)?, outbox::first(tx, id, Lane::Reply)?)
    else {
        return Err(StoreError::Fault("a turn reached the gate without a reply".into()));
    };
    if part.is_withdrawn {
        return cut::end_reply(tx, bot, id, &reply).map(Err);
    }
    let mut progress = reply.progress;
    let freshness = if Defence::Gate.is_up() {
        freshness(tx, bot, attempt, progress)?
    } else {
        Freshness::Fresh
    };
    if freshness == Freshness::Stale {
        return ending::drop_stale(tx, bot, attempt, None).map(Err);
    }
    if let Some(held) = reply.held.filter(|_| !progress.held_is_committed) {
        match held_gate::commit(tx, bot, attempt, reply.generation, &held)? {
            Ok(Committed::ForGood) => progress.held_is_committed = true,
            Ok(Committed::Revocably) => replies::clear_held(tx, id)?,
            Err(ended) => return Ok(Err(ended)),
        }
    }
    if let (Freshness::Sealed(reason), false) = (freshness, progress.sealed) {
        Conflict::new(ConflictKind::Sealed, id, reason).of(attempt.generation).log(tx)?;
        outbox::aim_at(tx, &mut part, reply.last_message)?;
        progress.sealed = true;
    }
    if progress != reply.progress {
        replies::save_progress(tx, id, progress)?;
    }
    outgoing::start(tx, bot, part).map(Ok)
}

/// Makes the gate's check early, when a newer message is signalled, so that we can hang up on the
/// model and stop paying for it.
pub fn drop_if_stale(tx: &Tx, bot: &Bot, attempt: &Attempt, usage: &Usage) -> Result<Step<()>> {
    let (id, reply) = (attempt.conversation, replies::get(tx, attempt.conversation)?);
    if let Some(reply) = &reply
        && outbox::first(tx, id, Lane::Reply)?.is_some_and(|part| part.is_withdrawn)
    {
        return cut::end_reply(tx, bot, id, reply).map(Err);
    }
    let progress = reply.map(|reply| reply.progress);
    match freshness(tx, bot, attempt, progress.unwrap_or_default())? {
        Freshness::Stale => ending::drop_stale(tx, bot, attempt, Some(usage)).map(Err),
        _ => Ok(Ok(())),
    }
}
