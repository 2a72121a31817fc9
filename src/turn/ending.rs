//! The pieces from which every ending of a turn is built: drop its generation, release its lease, or
//! close it.

use std::time::Duration;

use super::{
    attempt::{Attempt, Ended},
    entries, held,
};
use crate::{
    bot::{Bot, budget},
    ids::{ConversationId, Version},
    model::Usage,
    records::{
        Conflict, ConflictKind, GenerationOutcome, Lane, Outcome, Waste, askings,
        conflicts::log_discarded, leases, ledger, messages, outbox, replies, timers, versions,
    },
    store::{Result, Tx},
    support::defences::Defence,
};

/// Drops a generation that a newer message has overtaken. That message has already set the timer.
pub fn drop_stale(tx: &Tx, bot: &Bot, attempt: &Attempt, usage: Option<&Usage>) -> Result<Ended> {
    let id = attempt.conversation;
    // The drop is counted even if no generation began: `max_stall` seals a reply only after a drop.
    versions::count_drop(tx, id)?;
    if attempt.generation.is_none() {
        return release(tx, id, Duration::ZERO);
    }
    let detail = match replies::get(tx, id)? {
        Some(_) => {
            askings::delete_of_turn(tx, id.turn(attempt.covers))?;
            "overtaken after the model had finished"
        }
        None => "overtaken while the model was writing",
    };
    let waste = discard(tx, bot, attempt, usage, GenerationOutcome::Stale)?;
    Conflict::new(ConflictKind::StaleGeneration, id, detail)
        .of(attempt.generation)
        .wasting(waste)
        .log(tx)?;
    release(tx, id, Duration::ZERO)
}

/// Gives the turn up on shutdown or when this process is deaf, so that another can take it. A
/// staged reply is kept, and the attempt is refunded.
pub fn postpone(tx: &Tx, bot: &Bot, attempt: &Attempt, usage: &Usage) -> Result<Ended> {
    let id = attempt.conversation;
    match outbox::first(tx, id, Lane::Reply)? {
        // The gate may have marked it `sending`. Sends are never interrupted, so this one has not
        // started.
        Some(part) => outbox::mark_ready(tx, part.id)?,
        None if attempt.generation.is_none() => {}
        None => {
            let waste = discard(tx, bot, attempt, Some(usage), GenerationOutcome::HandedOver)?;
            log_discarded(
                tx,
                id,
                attempt.generation,
                "its process was stopped, or could not hear",
                waste,
            )?;
            let attempts = versions::get(tx, id)?.attempts;
            versions::set_attempts(tx, id, attempts.saturating_sub(1))?;
        }
    }
    release(tx, id, Duration::ZERO)
}

/// Ends a turn that has no reply.
pub fn finish(
    tx: &Tx,
    bot: &Bot,
    id: ConversationId,
    covers: Version,
    outcome: Outcome,
) -> Result<Ended> {
    messages::conclude(tx, id, covers, outcome)?;
    close(tx, bot, id, covers).map(|()| Ended)
}

/// The last step of every turn, once its messages have their outcome. The timer is kept if newer
/// messages are waiting.
pub fn close(tx: &Tx, bot: &Bot, id: ConversationId, covers: Version) -> Result<()> {
    entries::follow_question(tx, bot, id, covers)?;
    replies::delete(tx, id)?;
    held::leave_queue(tx, id)?;
    leases::release(tx, id)?;
    if versions::mark_answered(tx, id, covers)? && Defence::TimerOutlivesTurn.is_up() {
        timers::carry_over(tx, id)
    } else {
        timers::delete(tx, id)
    }
}

/// Releases the lease, and makes the turn due again after `wait`.
pub fn release(tx: &Tx, id: ConversationId, wait: Duration) -> Result<Ended> {
    leases::release(tx, id)?;
    timers::retry_after(tx, id, wait).map(|()| Ended)
}

/// Books the generation, if one has begun, and deletes its reply.
pub fn discard(
    tx: &Tx,
    bot: &Bot,
    attempt: &Attempt,
    usage: Option<&Usage>,
    fate: GenerationOutcome,
) -> Result<Waste> {
    let Some(generation) = attempt.generation else { return Ok(Waste::default()) };
    replies::delete(tx, attempt.conversation)?;
    usage.map_or(Ok(()), |usage| ledger::measure(tx, generation, usage))?;
    budget::book(tx, &bot.settings, generation, fate, None)
}
