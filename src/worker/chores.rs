//! Small recurring jobs: alerts to owners, the record of uptime, and a check on a model that was down.

use std::{convert::Infallible, pin::pin};

use tokio::time::{sleep, timeout};

use super::Worker;
use crate::{
    ids::{ConversationId, UserId},
    model::{Message, Meter, Request},
    phrases::Phrase,
    platform::Address,
    records::{
        access,
        alerts::{self, Alert},
        conversations, intake,
        ledger::{self, Fate, Purpose},
    },
    report,
    store::Result,
    time::{MINUTE, SECOND},
};

pub async fn run(worker: &Worker) -> (Infallible, Infallible, Infallible, Infallible) {
    futures_util::join!(
        alert_owners(worker),
        record_uptime(worker),
        watch_conflict_rate(worker),
        probe_first_model(worker)
    )
}

async fn alert_owners(worker: &Worker) -> Infallible {
    loop {
        let raised = pin!(worker.store.signals.alerts.notified());
        if worker.ear.is_caught_up() {
            let _ = send_alerts(worker).await;
        }
        let _ = timeout(SECOND * 10, raised).await;
    }
}

async fn send_alerts(worker: &Worker) -> Result<()> {
    let untold = worker.peek(|tx, rules| alerts::untold(tx, rules.bot())).await?;
    if untold.is_empty() {
        return Ok(());
    }
    let mut chats = Vec::new();
    for owner in worker.peek(access::owners).await? {
        if owner.platform() == worker.rules.bot().platform() {
            let chat = worker.adapter.private_chat(&UserId(owner.id().into())).await;
            chats.extend(chat.map(|chat| (owner, Address::private(chat))));
        }
    }
    let tell = worker.commit(move |tx, rules| {
        for &(alert, raised_at) in &untold {
            if !alerts::mark_told(tx, rules.bot(), alert, raised_at)? {
                continue;
            }
            for (owner, chat) in &chats {
                let (_, id) = conversations::open(tx, rules.bot(), chat, owner)?;
                rules.say(tx, id, phrase_for(alert))?;
            }
        }
        Ok(())
    });
    tell.await
}

fn phrase_for(alert: Alert) -> Phrase {
    match alert {
        Alert::Key => Phrase::AlertKey,
        Alert::Credit => Phrase::AlertCredit,
        Alert::Model => Phrase::AlertModel,
        Alert::Undeliverable => Phrase::AlertUndeliverable,
        Alert::Conflicts => Phrase::AlertConflicts,
        Alert::BudgetLow => Phrase::AlertBudgetLow,
        Alert::BudgetSpent => Phrase::AlertBudgetSpent,
    }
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
