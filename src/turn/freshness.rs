//! The comparison at the heart of every gate: is the version that was answered still current?

use super::{attempt::Attempt, effect::commit};
use crate::{
    bot::Bot,
    records::{Progress, timers, versions},
    store::{Result, Tx},
    support::defences::Defence,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Freshness {
    Fresh,
    Stale,
    /// A newer message exists, but the answer goes out all the same. The text says why.
    Sealed(&'static str),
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
        return Ok(Freshness::Sealed("what it saved was already committed"));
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
