//! A turn speaks or acts only while its process has stored all that people have said.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::{
    attempt::Step,
    lease::{FencedTransition, Turn},
};
use crate::platform::MOST_LAG;

const LOOK_AGAIN: Duration = Duration::from_millis(20);
/// If storing messages always lags, a reply waits this long for it to catch up, and then goes
/// anyway.
const LONGEST_WAIT_FOR_LAG: Duration = Duration::from_secs(5);

impl Turn<'_> {
    /// Commits the gate, at a moment when its verdict can be acted on.
    ///
    /// The gate sees only what is stored. If its commit was slow, or the process stopped hearing
    /// meanwhile, a newer message may be waiting that it could not see, or another process may have
    /// taken the lease. So that verdict is thrown away and the gate runs again, which is safe
    /// because nothing has been sent yet.
    ///
    /// On a disk where every commit is slow no verdict would ever do, so both bounds give way.
    pub async fn step_while_hearing<T: Send + 'static>(
        &self,
        transition: impl FencedTransition<T> + Clone,
    ) -> Step<T> {
        let (mut longest_commit, mut waited_for_lag) = (MOST_LAG, Duration::ZERO);
        loop {
            self.until_hearing(&mut waited_for_lag).await?;
            let asked_at = Instant::now();
            let verdict = self.step(transition.clone()).await?;
            if self.may_go(waited_for_lag) && asked_at.elapsed() <= longest_commit {
                if waited_for_lag >= LONGEST_WAIT_FOR_LAG {
                    tracing::warn!(
                        "storing messages is always slow, so a reply may miss a late one"
                    );
                }
                return Ok(verdict);
            }
            longest_commit =
                (longest_commit * 2).min(self.context.store.bot.settings.lease.ttl / 2);
        }
    }

    /// For an agent's commit, which the agent acts on as soon as it is stored, so it cannot be run
    /// again. The transition does nothing if the store reaches it too long after we last heard; we
    /// then wait and retry.
    pub async fn step_on_fresh_hearing(
        &self,
        transition: impl FencedTransition<()> + Clone,
    ) -> Step<()> {
        let (mut longest_wait, mut waited_for_lag) = (MOST_LAG, Duration::ZERO);
        loop {
            self.until_hearing(&mut waited_for_lag).await?;
            let (transition, deadline) = (transition.clone(), Instant::now() + longest_wait);
            let if_in_time = self.step(move |tx, bot, attempt| match Instant::now() <= deadline {
                true => Ok(transition(tx, bot, attempt)?.map(|()| true)),
                false => Ok(Ok(false)),
            });
            if if_in_time.await? {
                return Ok(());
            }
            longest_wait *= 2;
        }
    }

    /// Waits until all that people have said is stored, so that the next step can see it.
    pub async fn until_hearing(&self, waited_for_lag: &mut Duration) -> Step<()> {
        while !self.may_go(*waited_for_lag) {
            if self.may_speak() {
                *waited_for_lag += LOOK_AGAIN;
            }
            self.watching(sleep(LOOK_AGAIN)).await?;
        }
        Ok(())
    }

    fn may_go(&self, waited_for_lag: Duration) -> bool {
        self.may_speak()
            && (!self.context.hearing.is_lagging() || waited_for_lag >= LONGEST_WAIT_FOR_LAG)
    }

    /// On shutdown a process stores no new messages, but it may still finish a reply that it has
    /// begun.
    fn may_speak(&self) -> bool {
        self.context.hears(&self.room)
            || (self.context.stopping.is_cancelled() && self.has_sent_a_part.get())
    }
}
