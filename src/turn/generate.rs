//! Step 3: call the model, with its tools, while the person sees that the bot is at work.

use std::{convert::Infallible, time::Duration};

use tokio::{sync::OwnedSemaphorePermit, time::sleep};

use super::{Step, Turn, acquire::Attempt, ending, stage::Answer};
use crate::{
    ids::MediaId,
    model::{Completion, Failure, Image, Message, ModelError, Request},
    notes::{Desk, TOOLS, Write},
    phrases::Phrase,
    platform::Activity,
    prompt::{Prompt, summary},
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

pub async fn generate(
    turn: &Turn<'_>,
    attempt: Attempt,
    slot: OwnedSemaphorePermit,
) -> Step<Answer> {
    let worker = turn.worker;
    let working = async {
        tokio::select! {
            biased;
            draft = draft(turn, &attempt) => draft,
            never = show_activity(turn, attempt.messages) => match never {},
        }
    };
    let outcome = turn.watching(working).await;
    drop(slot);
    let error = match outcome {
        Ok(Ok(draft)) => return Ok(finish(turn, attempt, draft)),
        Ok(Err(error)) => error,
        Err(ended) => {
            tracing::info!("generation dropped");
            worker.adapter.show(&turn.room, Activity::Dropped).await;
            return Err(ended);
        }
    };
    let Attempt { number, rank, model, .. } = attempt;
    tracing::warn!(attempt = number, model, "{error}");
    // One room's own model says nothing of the others'.
    if model == worker.models.seat(rank).endpoint.name {
        worker.models.note_failure(rank, number, error.failure);
    }
    let (spent, usage) =
        (worker.models.attempts_spent(rank, number, error.failure), turn.meter.usage());
    let has_heir = worker.models.rank(spent + 1) != rank;
    let failure = ending::ModelFailure { error, spent, has_heir, usage };
    turn.step(move |tx, rules, claim| ending::fail_attempt(tx, rules, claim, &failure).map(Err))
        .await
}

/// Asks the model, with a smaller prompt each time that it overflows.
async fn draft(turn: &Turn<'_>, attempt: &Attempt) -> Result<Draft, ModelError> {
    let seat = turn.worker.models.seat(attempt.rank);
    let images = load_images(turn, attempt.brief.images()).await;
    let (mut room, mut shrinks) = (seat.prompt_room(), 0);
    loop {
        match converse(turn, attempt, attempt.brief.prompt(room, &images), room).await {
            Err(error) if error.failure == Failure::Overflow && shrinks < SHRINKS => {
                (room, shrinks) = (attempt.brief.estimate(room) * 3 / 5, shrinks + 1);
            }
            outcome => {
                // Large images, or one room's own model, say nothing of the usual context.
                let is_usual = images.is_empty() && attempt.model == seat.endpoint.name;
                if shrinks > 0 && is_usual && outcome.is_ok() {
                    seat.shrink_to(room.max(1024));
                }
                return outcome;
            }
        }
    }
}

/// Serves the model's tool calls until it answers. The last round offers no tools.
async fn converse(
    turn: &Turn<'_>,
    attempt: &Attempt,
    mut prompt: Prompt,
    room: i64,
) -> Result<Draft, ModelError> {
    let model = &turn.worker.models.seat(attempt.rank).model;
    let has_notes = turn.worker.rules.settings.notes.enabled;
    let mut desk = Desk::new(turn.worker, turn.claim.conversation, &attempt.reach);
    for round in 0..=TOOL_ROUNDS {
        let tools = if has_notes && round < TOOL_ROUNDS { TOOLS.as_slice() } else { &[] };
        let request = Request { model: &attempt.model, messages: &prompt.messages, tools };
        let completion = model.complete(&request, &turn.meter).await?;
        if completion.calls.is_empty() || tools.is_empty() {
            if completion.text.trim().is_empty() {
                break;
            }
            return Ok(Draft { completion, prompt, writes: desk.into_writes() });
        }
        let results = desk.serve(&completion.calls, room / 2).await;
        prompt.messages.push(Message::Assistant { text: completion.text, calls: completion.calls });
        prompt.messages.extend(results);
        prompt.make_room(room);
    }
    Err(ModelError::new(Failure::BadAnswer, "the model's answer was empty"))
}

async fn load_images(turn: &Turn<'_>, ids: Vec<MediaId>) -> Vec<(MediaId, Image)> {
    let mut images = Vec::new();
    for id in ids {
        let image = turn.worker.commit(move |tx, _| media::image(tx, id)).await;
        images.extend(image.ok().flatten().map(|image| (id, image.into())));
    }
    images
}

/// Ends with the generation, on every way out.
async fn show_activity(turn: &Turn<'_>, messages: usize) -> Infallible {
    let (adapter, capabilities) = (&turn.worker.adapter, &turn.worker.rules.capabilities);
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
fn finish(
    turn: &Turn<'_>,
    attempt: Attempt,
    Draft { completion, prompt, writes }: Draft,
) -> Answer {
    let (rules, question) = (&turn.worker.rules, &attempt.brief.question);
    let voice = rules.phrases.voice(attempt.language.as_deref());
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
        attempt.brief.history_tokens() + added,
        turn.worker.models.seat(attempt.rank).prompt_room(),
    ) {
        turn.worker.summaries.offer(attempt.history, turn.claim.conversation);
    }
    Answer {
        pieces: render::answer(rules.capabilities.dialect, &completion.text, &remarks),
        text: completion.text,
        question: prompt.question,
        history: attempt.history,
        last_message: attempt.last_message,
        is_in_group: turn.room.is_group,
        writes,
        usage: turn.meter.usage(),
    }
}
