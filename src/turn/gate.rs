//! Step 5: decide, at the last moment, whether a reply may still go out.

use super::{Attempt, Step, cut, effect::commit, ending, held};
use crate::{
    bot::Bot,
    defences::Defence,
    model::Usage,
    records::{
        conflicts::{Conflict, ConflictKind},
        outbox::{
            Lane, Part, {self},
        },
        replies::{
            Progress, {self},
        },
        timers, versions,
    },
    store::{Result, StoreError, Tx},
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Freshness {
    Fresh,
    Stale,
    /// Overtaken, but not to be dropped, for this reason.
    Sealed(&'static str),
}

/// Returns the next part, marked as `sending`.
pub fn gate(tx: &Tx, bot: &Bot, attempt: &Attempt) -> Result<Step<Part>> {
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
        if let Err(ended) = held::commit(tx, bot, attempt, reply.generation, &held)? {
            return Ok(Err(ended));
        }
        progress.held_is_committed = true;
    }
    if let (Freshness::Sealed(reason), false) = (freshness, progress.sealed) {
        Conflict::new(ConflictKind::Sealed, id, reason).of(attempt.generation).log(tx)?;
        outbox::aim_at(tx, &mut part, reply.last_message)?;
        progress.sealed = true;
    }
    if progress != reply.progress {
        replies::save_progress(tx, id, progress)?;
    }
    outbox::mark_sending(tx, &bot.worker, &part)?;
    Ok(Ok(part))
}

/// The gate's verdict ahead of time, so that a stale generation is not paid for to its end.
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

pub fn freshness(tx: &Tx, bot: &Bot, attempt: &Attempt, progress: Progress) -> Result<Freshness> {
    let versions = versions::get(tx, attempt.conversation)?;
    if progress.begun || versions.current == attempt.covers || !Defence::Versions.is_up() {
        return Ok(Freshness::Fresh);
    }
    if Defence::CommitSeals.is_up() && commit::is_granted(tx, bot, attempt)? {
        return Ok(Freshness::Sealed("its agent had committed"));
    }
    if progress.held_is_committed {
        return Ok(Freshness::Sealed("its note writes were already committed"));
    }
    let oldest = timers::get(tx, attempt.conversation)?.map_or(tx.now, |timer| timer.waiting_since);
    // If the clock has stepped back, the wait is taken to be as long as the step.
    let waited = tx.now.since(oldest).max(oldest.since(tx.now));
    let has_stalled =
        versions.drops > 0 && bot.settings.debounce.max_stall.is_some_and(|most| waited > most);
    Ok(if has_stalled {
        Freshness::Sealed("the person had waited longer than max_stall")
    } else {
        Freshness::Stale
    })
}
