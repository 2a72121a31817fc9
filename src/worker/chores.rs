//! Small recurring jobs: the record of uptime, and a check on a model that was down.

use std::{convert::Infallible, time::Duration};

use tokio::time::sleep;

use super::Worker;
use crate::jobs::Jobs;
use crate::{
    bot::Bot,
    budget,
    ids::ConversationId,
    model::{Candidate, Meter, Usage},
    notices::alerts::{self, Alert},
    records::{
        intake,
        ledger::{Fate, Purpose},
    },
    report,
    store::Tx,
    time::{MINUTE, SECOND},
};

pub async fn run(worker: &Worker) -> (Infallible, Infallible, (Infallible, Infallible)) {
    futures_util::join!(record_uptime(worker), watch_conflict_rate(worker), probe_models(worker))
}

async fn record_uptime(worker: &Worker) -> Infallible {
    loop {
        sleep(SECOND).await;
        if worker.hearing.is_caught_up() {
            let steady = worker.hearing.steady_for();
            let _ = worker
                .store
                .commit(move |tx, bot| intake::record_uptime(tx, bot.id(), steady))
                .await;
            sleep(intake::HEARTBEAT - SECOND).await;
        }
    }
}

async fn watch_conflict_rate(worker: &Worker) -> Infallible {
    loop {
        sleep(MINUTE).await;
        if let Ok(true) = worker.store.shared.report(report::is_rising_sharply).await {
            let _ = worker.store.commit(|tx, _| alerts::raise(tx, Alert::Conflicts)).await;
        }
    }
}

/// Finds out when a model is back, so that no person's turn has to.
async fn probe_models(worker: &Worker) -> (Infallible, Infallible) {
    let probes = Jobs::default();
    let find_due = async {
        loop {
            sleep(SECOND).await;
            worker.models.due_for_a_probe().into_iter().for_each(|model| probes.offer(model, ()));
        }
    };
    let probe = async |model: Candidate, ()| {
        let meter = Meter::default();
        worker.models.probe(&model, Duration::ZERO, &meter).await;
        worker.book_probe(&model, meter.usage()).await;
    };
    futures_util::join!(find_due, probes.work(probe))
}

impl Worker {
    pub async fn book_probe(&self, model: &Candidate, usage: Usage) {
        let name = model.name.clone();
        let book = move |tx: &Tx, bot: &Bot| {
            let probe = (ConversationId(0), Purpose::Probe, &*name);
            budget::book_aside(tx, &bot.settings, probe, &usage, Fate::Used)
        };
        if usage.prompt_tokens > 0 {
            let _ = self.store.commit(book).await;
        }
    }
}
