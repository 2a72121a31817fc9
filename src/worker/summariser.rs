//! Folds old history into a summary, off the reply's path and only with a slot that no turn wants.

use std::convert::Infallible;

use tokio::time::sleep;

use super::{SWEEP, Worker};
use crate::{
    budget,
    ids::{ConversationId, HistoryId},
    model::{Meter, Request},
    prompt::summary,
    records::{
        history,
        ledger::{Fate, Purpose},
    },
    store::Result,
    tokens,
};

pub async fn run(worker: &Worker) -> Infallible {
    let summarise = async |history, conversation| {
        // The turn that asked for this settles first.
        while worker.turns.keys().iter().any(|(id, _)| *id == conversation) {
            sleep(SWEEP).await;
        }
        while let Ok(true) = fold(worker, history, conversation).await {}
    };
    worker.summaries.work(summarise).await
}

/// Returns whether there is more to fold. After a failure, the history's next turn asks again.
async fn fold(worker: &Worker, id: HistoryId, payer: ConversationId) -> Result<bool> {
    let models = &worker.models;
    let _slot = loop {
        match models.slots.try_acquire() {
            Ok(slot) => break slot,
            Err(_) => sleep(SWEEP * 4).await,
        }
    };
    let Some(chosen) = models.choose(1, None) else { return Ok(false) };
    let server = models.server(chosen.rank);
    let (limit, model) = (server.prompt_limit(), server.endpoint.name.clone());
    let job = worker.store.peek(move |tx, bot| {
        let is_over_cap = budget::percent_of_cap(tx, &bot.settings.budget)? >= Some(100);
        if is_over_cap { Ok(None) } else { summary::plan(tx, id, limit) }
    });
    let Some(job) = job.await? else { return Ok(false) };

    let (request, meter) = (Request::plain(&model, &job.messages), Meter::default());
    let outcome = tokio::select! {
        biased;
        outcome = server.model.complete(&request, &meter) => Some(outcome),
        () = models.slot_wanted.notified() => None,
    };
    let text = match outcome {
        Some(Ok(completion)) if !completion.text.is_empty() => {
            Ok(tokens::head(&completion.text, limit / 4).to_owned())
        }
        Some(Err(error)) => {
            tracing::warn!("a summary failed: {error}");
            Err(Fate::Error)
        }
        Some(Ok(_)) => Err(Fate::Error),
        None => Err(Fate::HandedOver),
    };
    let usage = meter.usage();
    let save = worker.store.commit(move |tx, bot| {
        let fate = match &text {
            Ok(text) if history::save_summary(tx, &job.history, text, job.through)? => Fate::Used,
            Ok(_) => Fate::Stale,
            Err(fate) => *fate,
        };
        budget::book_aside(tx, &bot.settings, (payer, Purpose::Summary, &model), &usage, fate)?;
        Ok(fate == Fate::Used && job.has_more)
    });
    save.await
}
