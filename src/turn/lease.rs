//! Holding a lease: renewing it, writing under its fence, and letting go.

use std::{cell::Cell, future::pending};

use tokio::{
    sync::watch,
    time::{Instant, sleep},
};

use super::{
    attempt::{Attempt, Ended, Step},
    context::Context,
    ending,
    error::GenerationError,
    gate,
    unseen::UnseenAnswer,
};
use crate::{
    bot::Bot,
    ids::Nonce,
    model::{Meter, Usage},
    platform::{Activity, Address},
    records::{Conflict, ConflictKind, conflicts, leases, ledger},
    store::{Lock, Result, TurnWatch, Tx},
    support::{defences::Defence, time::SECOND},
};

pub trait FencedTransition<T>:
    Fn(&Tx, &Bot, &Attempt) -> Result<Step<T>> + Send + Sync + 'static
{
}
impl<T, F: Fn(&Tx, &Bot, &Attempt) -> Result<Step<T>> + Send + Sync + 'static> FencedTransition<T>
    for F
{
}

pub struct Turn<'a> {
    pub context: Context<'a>,
    pub attempt: Attempt,
    pub room: Address,
    pub meter: Meter,
    pub written: Cell<Option<UnseenAnswer>>,
    /// An effect that the gate may have recorded, while its call has yet to start.
    pub unmade_effect: Cell<Option<Nonce>>,
    /// An effect is under way, and nothing may interrupt it.
    pub is_acting: watch::Sender<bool>,
    /// On shutdown, wait a few seconds for this generation: it cannot be run again.
    pub is_unrepeatable: Cell<bool>,
    pub has_sent_a_part: Cell<bool>,
    watch: TurnWatch<'a>,
    has_been_deaf_too_long: Cell<bool>,
}

impl<'a> Turn<'a> {
    pub fn new(
        context: Context<'a>,
        attempt: Attempt,
        room: Address,
        watch: TurnWatch<'a>,
    ) -> Self {
        let (is_acting, is_unrepeatable, has_sent_a_part, has_been_deaf_too_long) =
            Default::default();
        Self {
            context,
            attempt,
            room,
            meter: Meter::default(),
            written: Cell::default(),
            unmade_effect: Cell::default(),
            is_acting,
            is_unrepeatable,
            watch,
            has_sent_a_part,
            has_been_deaf_too_long,
        }
    }

    /// Commits a transition, if the fence is still ours.
    pub async fn step<T: Send + 'static>(&self, transition: impl FencedTransition<T>) -> Step<T> {
        let attempt = self.attempt;
        let fenced = move |tx: &Tx, bot: &Bot| {
            tx.lock(Lock::Conversation(attempt.conversation))?;
            let lease = leases::get(tx, attempt.conversation)?;
            if lease.is_held_with(attempt.fence) || !Defence::Fence.is_up() {
                // Read the generation from the lease: the step that began it may have committed
                // after its future was dropped.
                return transition(tx, bot, &Attempt { generation: lease.generation, ..attempt });
            }
            log_fenced(tx, &attempt).map(|()| Err(Ended))
        };
        // On a fault we just stop. The lease then expires, and the turn is acquired again.
        self.context.store.commit(fenced).await.unwrap_or(Err(Ended))
    }

    /// Commits a transition that ends the turn, or our part in it.
    pub async fn end(
        &self,
        ending: impl Fn(&Tx, &Bot, &Attempt) -> Result<Ended> + Send + Sync + 'static,
    ) -> Ended {
        let _ = self.step(move |tx, bot, attempt| ending(tx, bot, attempt).map(Ok)).await;
        Ended
    }

    /// Commits a responder's own record, if the fence is still ours.
    pub async fn write(
        &self,
        write: impl Fn(&Tx, &Attempt) -> Result<()> + Send + Sync + 'static,
    ) -> Result<(), GenerationError> {
        Ok(self.step(move |tx, _, attempt| write(tx, attempt).map(Ok)).await?)
    }

    pub async fn show(&self, activity: Activity<'_>) {
        self.context.adapter.show(&self.room, activity).await;
    }

    /// Runs `work`, unless the turn is first overtaken, fenced or due to be handed over.
    pub async fn watching<T>(&self, work: impl Future<Output = T>) -> Step<T> {
        let mut work = std::pin::pin!(work);
        tokio::select! {
            biased;
            done = &mut work => return Ok(done),
            Err(Ended) = self.until_interrupted() => {}
        }
        // An effect may have started while the interruption was being committed. Keep polling
        // `work` until its result is stored.
        tokio::select! {
            biased;
            () = self.until_not_acting() => Err(Ended),
            _ = work => Err(Ended),
        }
    }

    async fn until_not_acting(&self) {
        let _ = self.is_acting.subscribe().wait_for(|is_acting| !is_acting).await;
    }

    /// Runs `work` to its end, and renews the lease all the while.
    pub async fn renewing_lease<T>(&self, work: impl Future<Output = T>) -> T {
        let renew = async {
            self.renew_until_lost().await;
            self.watch.nudge.notify_one();
            pending().await
        };
        tokio::select! {
            biased;
            done = work => done,
            never = renew => never,
        }
    }

    async fn until_interrupted(&self) -> Step<std::convert::Infallible> {
        let stop = async || {
            self.context.stopping.cancelled().await;
            if self.has_sent_a_part.get() {
                sleep(SECOND * 3).await;
            } else if self.is_unrepeatable.get() {
                sleep(SECOND * 6).await;
            }
        };
        loop {
            let must_let_go = tokio::select! {
                biased;
                () = stop() => true,
                () = self.watch.nudge.notified() => self.has_been_deaf_too_long.get(),
            };
            self.until_not_acting().await;
            let usage = self.meter.usage();
            if must_let_go {
                tracing::info!("handing the turn over");
                return Err(self
                    .end(move |tx, bot, attempt| ending::postpone(tx, bot, attempt, &usage))
                    .await);
            }
            self.step(move |tx, bot, attempt| gate::drop_if_stale(tx, bot, attempt, &usage))
                .await?;
        }
    }

    async fn renew_until_lost(&self) {
        let ttl = self.context.store.bot.settings.lease.ttl;
        let mut heard_at = Instant::now();
        while Defence::LeaseRenewal.is_up() {
            sleep(ttl / 3).await;
            // Save the tokens so far, since a crash or `/stop` books the generation from the saved
            // count.
            let so_far = Usage { unfinished: true, ..self.meter.usage() };
            let renew = move |tx: &Tx, _: &Bot, attempt: &Attempt| {
                attempt
                    .generation
                    .map_or(Ok(()), |generation| ledger::measure(tx, generation, &so_far))?;
                leases::renew(tx, attempt.conversation, ttl).map(Ok)
            };
            if self.step(renew).await.is_err() {
                return;
            }
            if self.context.hears(&self.room) {
                heard_at = Instant::now();
            }
            let is_too_long = heard_at.elapsed() >= ttl;
            self.has_been_deaf_too_long.set(is_too_long);
            if is_too_long {
                self.watch.nudge.notify_one();
            }
        }
    }
}

/// Logs a `Fenced` conflict, once, if another process took our lease after it expired. A lease that
/// we released, or that `/stop` revoked, is not logged.
fn log_fenced(tx: &Tx, attempt: &Attempt) -> Result<()> {
    if conflicts::about_fence(tx, attempt.conversation, attempt.fence)?
        != [ConflictKind::LeaseExpired]
    {
        return Ok(());
    }
    let detail = "a holder that had lost its lease tried to go on";
    let conflict = Conflict::new(ConflictKind::Fenced, attempt.conversation, detail);
    Conflict { fence: Some(attempt.fence), ..conflict }.log(tx)
}
