//! Step 2: take the lease of a conversation whose timer is due.

use std::{future::pending, time::Duration};

use tokio::{sync::OwnedSemaphorePermit, time::sleep};

use super::{
    attempt::{ATTEMPTS, Attempt},
    context::Context,
    effect, ending, failure,
    settle::{Next, settle},
};
use crate::{
    bot::{Bot, Phrase},
    ids::ConversationId,
    platform::Sent,
    records::{
        Conflict, ConflictKind, Conversation, GenerationOutcome, Lane, Lease, Waste, conversations,
        leases, media, outbox, replies, timers, versions,
    },
    store::{Lock, Result, Tx},
    support::{defences::Defence, time::SECOND},
};

/// If acquiring takes longer than this, the turn gives up its start permit so that others can
/// start.
const LONGEST_START: Duration = Duration::from_millis(500);

pub struct Acquired {
    pub attempt: Attempt,
    pub conversation: Conversation,
    /// How many attempts the turn has spent before this one.
    pub spent: u32,
    pub has_staged_reply: bool,
}

/// If `acquire` faults, its transaction is rolled back, count of attempts and all. A second
/// transaction then counts the attempt, so that a turn which always faults still ends.
pub async fn acquire_or_count_fault(
    context: Context<'_>,
    id: ConversationId,
    start: OwnedSemaphorePermit,
) -> Option<Acquired> {
    let give_way = async move {
        sleep(LONGEST_START).await;
        drop(start);
        pending().await
    };
    let outcome = tokio::select! {
        biased;
        outcome = context.store.commit(move |tx, bot| acquire(tx, bot, id)) => outcome,
        never = give_way => never,
    };
    let fault = match outcome {
        Ok(acquired) => return acquired,
        Err(fault) => fault.to_string(),
    };
    if context.store.commit(move |tx, bot| failure::count_fault(tx, bot, id, &fault)).await.is_err()
    {
        // The timer is still due. Sleeping here keeps the scheduler from starting this turn again
        // at once.
        context.stopping.run_until_cancelled(sleep(SECOND * 5)).await;
    }
    None
}

/// Returns `None` if the timer is not due, another process has the lease, or the last holder's
/// staged reply turned out to have nothing left to send.
fn acquire(tx: &Tx, bot: &Bot, id: ConversationId) -> Result<Option<Acquired>> {
    let (max_wait, ttl) = (bot.settings.debounce.max_wait, bot.settings.lease.ttl);
    if !tx.try_lock(Lock::Conversation(id))? {
        return Ok(None);
    }
    tx.read_ahead(|| {
        let state = (timers::get(tx, id), leases::get(tx, id), media::is_pending(tx, id));
        (state, replies::get(tx, id), versions::get(tx, id), conversations::get(tx, id))
    })?;
    let is_due = timers::get(tx, id)?.is_some_and(|timer| timer.is_due(tx.now, max_wait));
    let last = leases::get(tx, id)?;
    if !is_due || last.is_live(tx.now) || media::is_pending(tx, id)? {
        return Ok(None);
    }
    let staged = replies::get(tx, id)?;
    if last.holder.is_some() {
        take_over(tx, bot, id, &last, staged.is_some())?;
    }
    let (versions, conversation) = (versions::get(tx, id)?, conversations::get(tx, id)?);
    let covers = staged
        .as_ref()
        .filter(|_| Defence::CoveredVersion.is_up())
        .map_or(versions.current, |reply| reply.covers);
    let Some(fence) = leases::take(tx, id, last.fence, covers, &bot.worker, ttl)? else {
        return Ok(None);
    };
    timers::close_burst(tx, id, tx.now + ttl)?;

    let generation = staged.map(|reply| reply.generation);
    let attempt = Attempt { conversation: id, fence, covers, generation };
    if let Some(generation) = generation {
        leases::assign(tx, id, generation)?;
        if !resume(tx, bot, &attempt, versions.attempts)? {
            return Ok(None);
        }
    }
    if !Defence::LeaseThroughGeneration.is_up() {
        leases::renew(tx, id, Duration::ZERO)?;
        timers::retry_after(tx, id, SECOND)?;
    }

    Ok(Some(Acquired {
        attempt,
        conversation,
        spent: versions.attempts,
        has_staged_reply: generation.is_some(),
    }))
}

/// The last holder's lease ran out. Logs that, puts its running effects in doubt, and books its
/// generation as crashed. A generation counted its attempt when it began; otherwise one is counted
/// here.
fn take_over(tx: &Tx, bot: &Bot, id: ConversationId, last: &Lease, has_staged: bool) -> Result<()> {
    effect::doubt_abandoned(tx, id)?;
    let (waste, fate) = match last.generation {
        Some(generation) if !has_staged => (
            crate::bot::budget::book(
                tx,
                &bot.settings,
                generation,
                GenerationOutcome::Crashed,
                None,
            )?,
            "its generation was lost",
        ),
        _ => {
            versions::set_attempts(tx, id, versions::get(tx, id)?.attempts + 1)?;
            (
                Waste::default(),
                if has_staged {
                    "its staged reply was kept"
                } else {
                    "it had not begun to generate"
                },
            )
        }
    };
    let detail = format!("a holder stopped renewing its lease; {fate}");
    let conflict =
        Conflict::new(ConflictKind::LeaseExpired, id, &detail).of(last.generation).wasting(waste);
    Conflict { fence: Some(last.fence), ..conflict }.log(tx)
}

/// A part still marked `sending` may have left, so it is settled as `Sent::Unknown`. Returns
/// whether any part is left to send.
fn resume(tx: &Tx, bot: &Bot, attempt: &Attempt, spent: u32) -> Result<bool> {
    if let Some(part) =
        outbox::first(tx, attempt.conversation, Lane::Reply)?.filter(|part| part.is_sending)
    {
        let unknown = Sent::Unknown("its process ended or froze while sending it".into());
        if matches!(settle(tx, bot, attempt, &part, &unknown)?, Next::Done) {
            return Ok(false);
        }
    }
    // Each expired lease costs an attempt, so a reply that crashes every process is given up here.
    if spent > ATTEMPTS * 2 {
        let waste = ending::discard(tx, bot, attempt, None, GenerationOutcome::Crashed)?;
        failure::give_up(
            tx,
            bot,
            attempt,
            "sending it crashed again and again",
            Phrase::Failed.into(),
            waste,
        )?;
        return Ok(false);
    }
    Ok(true)
}
