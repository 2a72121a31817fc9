//! One bot in one process: its adapter, its turns and its chores.
//!
//! A worker is a single future that spawns nothing. Dropping it is a crash, and not polling it is
//! a pause, which is how the simulation has both.

mod alerter;
mod chores;
mod courier;
mod inbox;
mod opening;
mod pruner;

mod scheduler;
mod summariser;

use std::{sync::Arc, time::Duration};

use futures_util::{FutureExt, StreamExt, stream::FuturesUnordered};
use tokio::{sync::OwnedSemaphorePermit, time::timeout};
use tokio_util::sync::CancellationToken;

use crate::jobs::Jobs;
use crate::{
    bot::BotStore,
    ids::{ConversationId, HistoryId, Subject},
    media::fetcher::{self, Fetcher},
    model::Models,
    phrases::Phrases,
    platform::{Adapter, Address, Hearing, HearingMonitor},
    records::intake,
    settings::Settings,
    store::Store,
};

/// How often a worker looks for what other processes have written.
pub const SWEEP: Duration = Duration::from_millis(250);
/// How long a stopping worker waits for sends under way.
const GRACE: Duration = Duration::from_secs(8);

/// What the workers of one process have in common.
#[derive(Clone)]
pub struct Shared {
    pub store: Store,
    pub settings: Arc<Settings>,
    pub phrases: Arc<Phrases>,
    pub models: Arc<Models>,
    pub stopping: CancellationToken,
}

pub struct Worker {
    pub store: BotStore,
    pub adapter: Arc<dyn Adapter>,
    pub models: Arc<Models>,
    pub hearing: HearingMonitor,
    pub stopping: CancellationToken,
    pub summaries: Jobs<HistoryId, ConversationId>,
    turns: Jobs<(ConversationId, Subject), OwnedSemaphorePermit>,
    notices: Jobs<ConversationId, Address>,
}

impl Worker {
    pub fn new(shared: Shared, adapter: Arc<dyn Adapter>) -> Self {
        let Shared { store, settings, phrases, models, stopping } = shared;
        Self {
            store: BotStore::new(store, settings, phrases, adapter.capabilities()),
            adapter,
            models,
            hearing: HearingMonitor::default(),
            stopping: stopping.child_token(),
            summaries: Jobs::default(),
            turns: Jobs::default(),
            notices: Jobs::default(),
        }
    }

    /// Serves until it is stopped, or until its adapter ends.
    pub async fn run(&self) -> anyhow::Result<()> {
        let fetcher = Fetcher {
            store: &self.store,
            adapter: &*self.adapter,
            hearing: &self.hearing,
            transcriber: self.models.transcriber.as_ref(),
        };
        // Polled only when woken, unlike the parts of a `join!`.
        let mut work = FuturesUnordered::from_iter([
            scheduler::run(self).map(drop).boxed_local(),
            courier::run(self).map(drop).boxed_local(),
            fetcher::run(&fetcher).map(drop).boxed_local(),
            summariser::run(self).map(drop).boxed_local(),
            alerter::run(self).map(drop).boxed_local(),
            chores::run(self).map(drop).boxed_local(),
            pruner::run(&self.store).map(drop).boxed_local(),
        ]);
        tokio::select! {
            biased;
            ended = self.listen_then_wind_down() => ended,
            _ = work.next() => Ok(()),
        }
    }

    async fn listen_then_wind_down(&self) -> anyhow::Result<()> {
        let listen = async {
            opening::prepare(&self.store).await;
            self.adapter.listen(self).await
        };
        let ended = self.stopping.run_until_cancelled(listen).await.unwrap_or(Ok(()));
        self.stopping.cancel();
        self.hearing.report(Hearing::Deaf("stopped".into()));
        let wind_down = async {
            // First, so that a standby takes over at once.
            let _ = self.store.commit(|tx, bot| intake::release(tx, &bot.worker)).await;
            self.turns.until_idle().await;
            self.notices.until_idle().await;
        };
        if timeout(GRACE, wind_down).await.is_err() {
            tracing::warn!("stopping with work under way; the next process will take it up");
        }
        ended
    }

    /// Whether everything said in the room so far is in the store, and more can be.
    pub fn hears(&self, room: &Address) -> bool {
        self.hearing.is_caught_up()
            && !self.store.shared.is_failing()
            && self.adapter.has_caught_up(room)
    }
}
