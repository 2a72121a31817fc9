//! Folds old history into a summary, off the reply's path and only with a slot that no turn wants.

use std::convert::Infallible;

use tokio::time::sleep;

use super::{ModelResponder, summary};
use crate::{
    bot::{Bot, budget},
    ids::{ConversationId, HistoryId},
    model::{Meter, Request},
    records::{CallPurpose, GenerationOutcome, history, leases},
    store::{Result, Tx},
    support::time::SECOND,
    text::tokens,
};

pub async fn run(responder: &ModelResponder) -> Infallible {
    let summarise = async |history, conversation| {
        // The turn that asked for this settles first, which adds its own entries.
        let is_running = move |tx: &Tx, _: &Bot| Ok(leases::get(tx, conversation)?.is_live(tx.now));
        loop {
            sleep(SECOND / 4).await;
            if !responder.store.peek(is_running).await.unwrap_or(false) {
                break;
            }
        }
        while let Ok(true) = fold(responder, history, conversation).await {}
    };
    responder.summaries.work(summarise).await
}

/// Returns whether there is more to fold. After a failure, the history's next turn asks again.
async fn fold(responder: &ModelResponder, id: HistoryId, payer: ConversationId) -> Result<bool> {
    let ModelResponder { store, models, slots, .. } = responder;
    let _slot = loop {
        match slots.free.try_acquire() {
            Ok(slot) => break slot,
            Err(_) => sleep(SECOND).await,
        }
    };
    let Some(chosen) = models.choose(1, None) else { return Ok(false) };
    let server = models.server(chosen.rank);
    let (limit, model) = (server.prompt_limit(id), server.endpoint.name.clone());
    let job = store.peek(move |tx, bot| {
        let is_over_cap = budget::percent_of_cap(tx, &bot.settings.budget)? >= Some(100);
        if is_over_cap { Ok(None) } else { summary::plan(tx, id, payer, limit) }
    });
    let Some(job) = job.await? else { return Ok(false) };

    let (request, meter) = (Request::plain(&model, &job.messages), Meter::default());
    let outcome = tokio::select! {
        biased;
        outcome = server.model.complete(&request, &meter) => Some(outcome),
        () = slots.wanted.notified() => None,
    };
    let text = match outcome {
        Some(Ok(completion)) if !completion.text.is_empty() => {
            Ok(tokens::head(&completion.text, limit / 4).to_owned())
        }
        Some(Err(error)) => {
            tracing::warn!("a summary failed: {error}");
            Err(GenerationOutcome::Error)
        }
        Some(Ok(_)) => Err(GenerationOutcome::Error),
        None => Err(GenerationOutcome::HandedOver),
    };
    let usage = meter.usage();
    let save = store.commit(move |tx, bot| {
        let fate = match &text {
            Ok(text) if history::save_summary(tx, &job.history, text, job.through)? => {
                GenerationOutcome::Used
            }
            Ok(_) => GenerationOutcome::Stale,
            Err(fate) => *fate,
        };
        budget::book_aside(tx, &bot.settings, payer, CallPurpose::Summary, &model, &usage, fate)?;
        Ok(fate == GenerationOutcome::Used && job.has_more)
    });
    save.await
}
