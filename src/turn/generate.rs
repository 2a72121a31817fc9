//! Step 3: call the model, with its tools, while the person sees that the bot is at work.

use std::{convert::Infallible, time::Duration};

use tokio::{sync::OwnedSemaphorePermit, time::sleep};

use super::{Step, Turn, acquire::Plan, ending, outage, stage::Answer};
use crate::{
    ids::MediaId,
    media::image::LARGEST_IMAGE,
    model::{Candidate, Completion, Failure, Image, Message, Meter, ModelError, Request},
    notes::{NoteTools, TOOLS, Write},
    phrases::Phrase,
    platform::Activity,
    prompt::{MOST_IMAGES, Prompt, summary},
    records::media,
    render, tokens,
};

const TOOL_ROUNDS: usize = 8;
const SHRINKS: usize = 4;
const PREVIEW_INTERVAL: Duration = Duration::from_secs(1);

struct Draft {
    completion: Completion,
    prompt: Prompt,
    writes: Vec<Write>,
}

pub async fn generate(turn: &Turn<'_>, plan: Plan, slot: OwnedSemaphorePermit) -> Step<Answer> {
    let worker = turn.worker;
    let working = async {
        tokio::select! {
            biased;
            draft = draft(turn, &plan) => draft,
            never = show_activity(turn, plan.messages) => match never {},
        }
    };
    let outcome = turn.watching(working).await;
    drop(slot);
    let error = match outcome {
        Ok(Ok(draft)) => {
            worker.models.note_answer(&plan.model);
            return Ok(finish(turn, plan, draft));
        }
        Ok(Err(error)) => error,
        Err(ended) => {
            tracing::info!("generation dropped");
            worker.adapter.show(&turn.room, Activity::Dropped).await;
            return Err(ended);
        }
    };
    let (Plan { number, model, of_room, .. }, models) = (plan, &worker.models);
    tracing::warn!(attempt = number, model = model.name, "{error}");
    let is_shared = error.failure == Failure::Outage && is_in_outage(turn, &model, &error).await?;
    let spent = match is_shared {
        true => number - 1,
        false => models.spend(&model, of_room.as_deref(), number, error.failure),
    };
    let has_other_model =
        models.choose(spent + 1, of_room.as_deref()).is_some_and(|next| next != model);
    let failure = ending::ModelFailure {
        error,
        is_shared,
        spent,
        has_other_model,
        usage: turn.meter.usage(),
    };
    turn.step(move |tx, bot, attempt| ending::fail_attempt(tx, bot, attempt, &failure).map(Err))
        .await
}

/// Sits out any wait that the server named, and asks a probe. The person is told if that is slow.
async fn is_in_outage(turn: &Turn<'_>, model: &Candidate, error: &ModelError) -> Step<bool> {
    let (worker, meter) = (turn.worker, Meter::default());
    let tell = async {
        loop {
            sleep(outage::LOOK_AGAIN).await;
            turn.step(|tx, bot, attempt| {
                outage::tell_if_long(tx, bot, attempt.conversation).map(Ok)
            })
            .await?;
        }
    };
    let probe = worker.models.is_in_outage(model, error.retry_after.unwrap_or_default(), &meter);
    let verdict = async {
        tokio::select! {
            biased;
            verdict = probe => Ok(verdict),
            ended = tell => ended,
        }
    };
    let verdict = turn.watching(verdict).await;
    worker.book_probe(model, meter.usage()).await;
    verdict?
}

/// Asks the model, with a smaller prompt each time that it overflows.
async fn draft(turn: &Turn<'_>, plan: &Plan) -> Result<Draft, ModelError> {
    let server = turn.worker.models.server(plan.model.rank);
    let images = load_images(turn, plan.brief.images()).await;
    let (mut limit, mut shrinks) = (server.prompt_limit(), 0);
    loop {
        match converse(turn, plan, plan.brief.prompt(limit, &images), limit).await {
            Err(error) if error.failure == Failure::Overflow && shrinks < SHRINKS => {
                (limit, shrinks) = (plan.brief.estimate(limit) * 3 / 5, shrinks + 1);
            }
            outcome => {
                // Large images, or one room's own model, say nothing of the usual context.
                let is_usual = images.is_empty() && plan.model.name == server.endpoint.name;
                if shrinks > 0 && is_usual && outcome.is_ok() {
                    server.shrink_to(limit.max(1024));
                }
                return outcome;
            }
        }
    }
}

/// Serves the model's tool calls until it answers. The last round offers no tools.
async fn converse(
    turn: &Turn<'_>,
    plan: &Plan,
    mut prompt: Prompt,
    limit: i64,
) -> Result<Draft, ModelError> {
    let model = &turn.worker.models.server(plan.model.rank).model;
    let has_notes = turn.worker.store.bot.settings.notes.enabled;
    let mut tools_state =
        NoteTools::new(&turn.worker.store, turn.attempt.conversation, &plan.reach);
    for round in 0..=TOOL_ROUNDS {
        let tools = if has_notes && round < TOOL_ROUNDS { TOOLS.as_slice() } else { &[] };
        let request = Request { tools, ..Request::plain(&plan.model.name, &prompt.messages) };
        let completion = model.complete(&request, &turn.meter).await?;
        if completion.calls.is_empty() || tools.is_empty() {
            if completion.text.trim().is_empty() {
                break;
            }
            return Ok(Draft { completion, prompt, writes: tools_state.into_writes() });
        }
        let results = tools_state.serve(&completion.calls, limit / 2).await;
        prompt.messages.push(Message::Assistant { text: completion.text, calls: completion.calls });
        prompt.messages.extend(results);
        prompt.trim_to(limit);
    }
    Err(ModelError::new(Failure::BadAnswer, "the model's answer was empty"))
}

/// Format 1 stored images unscaled, so their bytes are counted too.
async fn load_images(turn: &Turn<'_>, ids: Vec<MediaId>) -> Vec<(MediaId, Image)> {
    let (mut images, mut bytes_left) = (Vec::new(), LARGEST_IMAGE * MOST_IMAGES);
    for id in ids {
        let image = turn.worker.store.commit(move |tx, _| media::image(tx, id, bytes_left)).await;
        if let Ok(Some(image)) = image {
            bytes_left -= image.len();
            images.push((id, image.into()));
        }
    }
    images
}

/// Ends with the generation, on every way out.
async fn show_activity(turn: &Turn<'_>, messages: usize) -> Infallible {
    let (adapter, capabilities) = (&turn.worker.adapter, &turn.worker.store.bot.capabilities);
    adapter.show(&turn.room, Activity::Answering(messages)).await;
    let mut shown = String::new();
    let mut next_typing = tokio::time::Instant::now();
    loop {
        if next_typing <= tokio::time::Instant::now() {
            next_typing = tokio::time::Instant::now() + capabilities.typing_interval;
            adapter.show(&turn.room, Activity::Typing).await;
        }
        if !capabilities.previews || turn.room.is_group {
            tokio::time::sleep_until(next_typing).await;
            continue;
        }
        sleep(PREVIEW_INTERVAL).await;
        let text = turn.meter.text();
        if !text.is_empty() && text != shown {
            adapter.show(&turn.room, Activity::Preview(&text)).await;
            shown = text;
        }
    }
}

/// Renders the answer, with a word on whatever was left out.
fn finish(turn: &Turn<'_>, plan: Plan, Draft { completion, prompt, writes }: Draft) -> Answer {
    let (bot, question) = (&turn.worker.store.bot, &plan.brief.question);
    let voice = bot.phrases.voice(plan.language.as_deref());
    let mut remarks = question.remarks_in(&voice);
    for (applies, phrase) in [
        (completion.is_blind && !question.images.is_empty(), Phrase::ImagesUnseen),
        (prompt.is_cut, Phrase::BacklogCut),
        (completion.is_cut, Phrase::AnswerCut),
    ] {
        remarks.extend(applies.then(|| voice.say(phrase)));
    }
    let added = tokens::estimate(&prompt.question) + tokens::estimate(&completion.text);
    if summary::is_needed(
        plan.brief.history_tokens() + added,
        turn.worker.models.server(plan.model.rank).prompt_limit(),
    ) {
        turn.worker.summaries.offer(plan.history, turn.attempt.conversation);
    }
    Answer {
        pieces: render::answer(bot.capabilities.dialect, &completion.text, &remarks),
        text: completion.text,
        question: prompt.question,
        history: plan.history,
        last_message: plan.last_message,
        is_in_group: turn.room.is_group,
        writes,
        usage: turn.meter.usage(),
    }
}
