//! Ends a turn from outside, as `/stop` does, whichever process has its lease.

use super::{conclude, conclude::Extent, effect, ending, handoff, held};
use crate::{
    bot::Bot,
    budget,
    ids::ConversationId,
    records::{
        conflicts::{Conflict, ConflictKind, Waste, log_discarded},
        leases,
        ledger::Fate,
        media,
        messages::Outcome,
        replies, timers, versions,
    },
    store::{Lock, Result, Tx},
};

/// What [`cancel`] will lock besides the conversation, for those who cancel several at once.
pub fn locks(tx: &Tx, ids: &[ConversationId]) -> Result<Vec<Lock>> {
    let mut locks = Vec::new();
    for &id in ids {
        locks.extend(replies::get(tx, id)?.map(|reply| Lock::History(reply.history)));
        locks.extend(effect::locks(tx, id)?.into_iter().chain(held::lock_to_leave(tx, id)?));
    }
    Ok(locks)
}

/// Ends whatever is waiting or under way, whoever has its lease. Returns whether there was anything.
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
        // The person has seen some of it, so the model must know what it said.
        (Some(reply), _) if reply.progress.begun => {
            conclude::conclude(tx, bot, id, &reply, outcome, Extent::Cut)
                .map(|_| Waste::default())?
        }
        (_, Some(generation)) => budget::book(tx, &bot.settings, generation, Fate::Stopped, None)?,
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
