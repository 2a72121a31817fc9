//! Small recurring jobs: the record of uptime, and a check on a model that was down.

use std::convert::Infallible;

use tokio::time::sleep;

use super::Worker;
use crate::{
    ids::ConversationId,
    model::{Message, Meter, Request},
    records::{
        alerts::{self, Alert},
        intake,
        ledger::{self, Fate, Purpose},
    },
    report,
    time::{MINUTE, SECOND},
};

pub async fn run(worker: &Worker) -> (Infallible, Infallible, Infallible) {
    futures_util::join!(
        record_uptime(worker),
        watch_conflict_rate(worker),
        probe_first_model(worker)
    )
}

async fn record_uptime(worker: &Worker) -> Infallible {
    loop {
        sleep(SECOND).await;
        if worker.ear.is_caught_up() {
            let steady = worker.ear.steady_for();
            let _ = worker
                .commit(move |tx, rules| intake::record_uptime(tx, rules.bot(), steady))
                .await;
            sleep(intake::HEARTBEAT - SECOND).await;
        }
    }
}

async fn watch_conflict_rate(worker: &Worker) -> Infallible {
    loop {
        sleep(MINUTE).await;
        if let Ok(true) = worker.store.report(report::is_rising_sharply).await {
            let _ = worker.commit(|tx, _| alerts::raise(tx, Alert::Conflicts)).await;
        }
    }
}

/// Finds out when the first model is back, so that no person's turn has to.
async fn probe_first_model(worker: &Worker) -> Infallible {
    let first = &worker.models.first;
    loop {
        sleep(SECOND * 30).await;
        if !worker.models.first_is_down() {
            continue;
        }
        let (model, meter) = (first.endpoint.name.clone(), Meter::default());
        let request = Request { model: &model, messages: &[Message::user("Say OK.")], tools: &[] };
        if first.model.complete(&request, &meter).await.is_ok() {
            worker.models.set_first_down(false);
            let usage = meter.usage();
            let record = worker.commit(move |tx, rules| {
                ledger::record(
                    tx,
                    &rules.settings,
                    (ConversationId(0), Purpose::Probe, &model),
                    &usage,
                    Fate::Used,
                )
            });
            let _ = record.await;
        }
    }
}
