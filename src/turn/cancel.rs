//! Ends a turn from outside, as `/stop` does, whichever process has its lease.

use super::{
    conclude::{self, Extent},
    effect, ending, handoff, held,
};
use crate::{
    bot::{Bot, budget},
    ids::ConversationId,
    records::{
        Conflict, ConflictKind, GenerationOutcome, Outcome, Waste, conflicts::log_discarded,
        leases, media, replies, timers, versions,
    },
    store::{Lock, Result, Tx},
};

/// The locks that [`cancel`] takes besides the conversation's. A caller that cancels several turns
/// takes them all first, so that they are taken in order.
pub fn locks(tx: &Tx, ids: &[ConversationId]) -> Result<Vec<Lock>> {
    let mut locks = Vec::new();
    for &id in ids {
        locks.extend(replies::get(tx, id)?.map(|reply| Lock::History(reply.history)));
        locks.extend(effect::locks(tx, id)?.into_iter().chain(held::lock_to_leave(tx, id)?));
    }
    Ok(locks)
}

/// Gives every waiting message this outcome, and revokes the lease. Returns false if nothing was
/// waiting.
pub fn cancel(tx: &Tx, bot: &Bot, id: ConversationId, outcome: Outcome) -> Result<bool> {
    if timers::get(tx, id)?.is_none() {
        return Ok(false);
    }
    if outcome == Outcome::Stopped {
        handoff::relay_the_rest(tx, bot, id)?;
    }
    let (lease, reply) = (leases::get(tx, id)?, replies::get(tx, id)?);
    let is_under_way = lease.holder.is_some() || reply.is_some();
    let generation = reply.as_ref().map(|reply| reply.generation).or(lease.generation);
    let waste = match (reply, generation) {
        // Part of the reply has been sent, so that part goes in the history.
        (Some(reply), _) if reply.progress.begun => {
            conclude::conclude(tx, bot, id, &reply, outcome, Extent::Cut)
                .map(|_| Waste::default())?
        }
        (_, Some(generation)) => {
            budget::book(tx, &bot.settings, generation, GenerationOutcome::Stopped, None)?
        }
        (_, None) => Waste::default(),
    };
    if is_under_way && matches!(outcome, Outcome::Stopped | Outcome::Denied) {
        Conflict::new(ConflictKind::Stopped, id, "stopped by a command")
            .of(generation)
            .wasting(waste)
            .log(tx)?;
    } else {
        log_discarded(tx, id, generation, "its turn was ended", waste)?;
    }
    leases::revoke(tx, id)?;
    media::unwant(tx, id)?;
    let current = versions::get(tx, id)?.current;
    ending::finish(tx, bot, id, current, outcome)?;
    handoff::outlast_cancel(tx, bot, id).map(|()| true)
}
