//! One bot in one process: its adapter, its turns and its chores.
//!
//! A worker is a single future that spawns nothing. Dropping it is a crash, and not polling it is
//! a pause, which is how the simulation has both.

mod alerter;
mod chores;
mod courier;
mod dispatch;
mod errands;
mod inbox;
mod operators_chat;
mod pruner;
mod scheduler;
mod startup;

use std::{sync::Arc, time::Duration};

use futures_util::{FutureExt, StreamExt, stream::FuturesUnordered};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::{
    bot::BotStore,
    media::{
        fetcher::{self, Fetcher},
        transcriber::Transcriber,
    },
    platform::{Adapter, Hearing, HearingMonitor},
    records::intake,
    turn::{self, Responder, Slots},
};

/// How often a worker looks for what other processes have written.
pub const SWEEP: Duration = Duration::from_millis(250);
/// How long a stopping worker waits for sends under way.
const GRACE: Duration = Duration::from_secs(8);

pub struct Worker {
    pub store: BotStore,
    pub hearing: Arc<HearingMonitor>,
    adapter: Arc<dyn Adapter>,
    /// This process's other platforms, whose files may have to be passed on to this one.
    pub neighbours: Vec<Arc<dyn Adapter>>,
    responder: Box<dyn Responder>,
    slots: Arc<Slots>,
    transcriber: Option<Transcriber>,
    stopping: CancellationToken,
    turns: scheduler::Turns,
    notices: courier::Queues,
}

impl Worker {
    pub fn new(
        store: BotStore,
        adapter: Arc<dyn Adapter>,
        responder: Box<dyn Responder>,
        slots: Arc<Slots>,
        stopping: &CancellationToken,
    ) -> Self {
        let (hearing, neighbours, turns, notices) = Default::default();
        let (transcriber, stopping) =
            (Transcriber::from_settings(&store.bot.settings), stopping.child_token());
        Self {
            store,
            hearing,
            adapter,
            neighbours,
            responder,
            slots,
            transcriber,
            stopping,
            turns,
            notices,
        }
    }

    /// Serves until it is stopped, or until its adapter ends.
    pub async fn run(&self) -> anyhow::Result<()> {
        let fetcher = Fetcher {
            store: &self.store,
            adapter: &*self.adapter,
            hearing: &self.hearing,
            transcriber: self.transcriber.as_ref(),
        };
        // Polled only when woken, unlike the parts of a `join!`.
        let mut work = FuturesUnordered::from_iter([
            scheduler::run(self.context(), &*self.responder, &self.turns, &self.slots)
                .map(drop)
                .boxed_local(),
            courier::run(self.context(), &self.notices, &self.neighbours).map(drop).boxed_local(),
            errands::run(self.context(), &*self.responder).map(drop).boxed_local(),
            fetcher::run(&fetcher).map(drop).boxed_local(),
            self.responder.chores().map(drop).boxed_local(),
            alerter::run(&self.store, &*self.adapter, &self.hearing).map(drop).boxed_local(),
            chores::run(&self.store, &self.hearing).map(drop).boxed_local(),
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
            startup::prepare(&self.store).await;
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

    fn context(&self) -> turn::Context<'_> {
        let Self { store, hearing, stopping, .. } = self;
        turn::Context { store, adapter: &*self.adapter, hearing, stopping }
    }
}
