//! One generation's calls to the model: its rounds of tools, and smaller prompts after an overflow.

use super::{
    ModelResponder,
    models::Candidate,
    prompt::{MOST_IMAGES, Prompt, PromptParts},
    silence, tools,
    tools::Toolbox,
};
use crate::{
    bot::BotStore,
    ids::MediaId,
    media::image::LARGEST_IMAGE,
    model::{
        Completion, ErrorKind, FinishReason, Image, ModelError, PromptMessage, Request,
        written_calls,
    },
    records::media,
    respond::model::{Occasion, tools::ForTheGate},
    turn::GenerationError,
};

const TOOL_ROUNDS: usize = 8;
const LAST_ROUND: &str = "\n[That was your last use of tools. Answer with what you have, and say what you could not find out]";
const SHRINKS: usize = 4;

pub struct Finished {
    pub completion: Completion,
    pub prompt: Prompt,
    /// What the tools hold for the gate.
    pub of_tools: ForTheGate,
}

/// The inner error is the model's, and the outer one ends the generation whatever the model does.
type RoundsResult = Result<Result<Finished, ModelError>, GenerationError>;

/// Asks the model, with a smaller prompt each time that it overflows.
pub async fn run<'a>(
    responder: &'a ModelResponder,
    occasion: Occasion<'a>,
    model: &Candidate,
    parts: &PromptParts,
    mut toolbox: Toolbox<'a>,
    mut limit: i64,
) -> RoundsResult {
    let server = responder.models.server(model.rank);
    let images = load_images(&responder.store, parts.images()).await;
    let (mut prompt, mut shrinks) = (parts.prompt(limit, &images), 0);
    loop {
        match converse(responder, occasion, model, prompt, toolbox).await? {
            Err(error) if error.kind == ErrorKind::Overflow && shrinks < SHRINKS => {
                (limit, shrinks) = (parts.estimate(limit) * 3 / 5, shrinks + 1);
                prompt = parts.prompt(limit, &images);
                // What the tools held was for an answer that never came.
                toolbox = responder.toolbox(occasion, parts, prompt.excerpts.as_ref());
            }
            outcome => {
                // Large images say nothing of the next prompt.
                if let Some(ask) = occasion.ask()
                    && shrinks > 0
                    && images.is_empty()
                    && outcome.is_ok()
                {
                    server.shrink_to(ask.conversation.history, limit.max(1024));
                }
                return Ok(outcome);
            }
        }
    }
}

/// Serves the model's tool calls until it answers. The last round offers no tools. What it says
/// beside a call is a part of its answer.
async fn converse(
    responder: &ModelResponder,
    occasion: Occasion<'_>,
    model: &Candidate,
    mut prompt: Prompt,
    mut toolbox: Toolbox<'_>,
) -> RoundsResult {
    let client = &responder.models.server(model.rank).model;
    let (mut said, mut round) = (Vec::<String>::new(), 0);
    // After a call that looks something up or acts, the words before it are no answer by themselves.
    let mut awaits_result = false;
    loop {
        let tools = if round < TOOL_ROUNDS { toolbox.definitions.as_slice() } else { &[] };
        let about_tools = &prompt.about_tools;
        let request =
            Request { tools, about_tools, ..Request::plain(&model.name, &prompt.messages) };
        let mut completion = match client.complete(&request, occasion.meter()).await {
            Ok(completion) => completion,
            Err(error) => return Ok(Err(error)),
        };
        responder.report_losses(model, &completion.losses).await;
        let is_a_tool = |name: &str| toolbox.definitions.iter().any(|tool| tool.name() == name);
        if let Some((text, calls)) = written_calls::split_bare(&completion.text, is_a_tool) {
            completion.text = text;
            if completion.calls.is_empty() {
                completion.calls = calls;
            }
        }
        let text = completion.text.trim();
        if !text.is_empty() {
            said.retain(|earlier| !text.contains(earlier.trim()));
            said.push(completion.text.clone());
        }
        if completion.calls.is_empty() || tools.is_empty() {
            if said.is_empty()
                && !(occasion.may_stay_silent() && completion.ending == FinishReason::Whole)
            {
                return Ok(Err(emptiness(completion.ending)));
            }
            let is_unfinished = round == TOOL_ROUNDS
                || !completion.calls.is_empty()
                || (text.is_empty() && awaits_result);
            let ending = match completion.ending {
                FinishReason::Whole if is_unfinished => FinishReason::Unfinished,
                ending => ending,
            };
            if !occasion.may_stay_silent() && silence::is_misplaced(text, &prompt.question) {
                return Ok(Err(emptiness(FinishReason::Whole)));
            }
            let completion = Completion { text: said.join("\n\n"), ending, ..completion };
            return Ok(Ok(Finished { completion, prompt, of_tools: toolbox.for_the_gate }));
        }
        awaits_result = completion.calls.iter().any(|call| !tools::only_saves(call));
        let mut results = toolbox.serve(&completion.calls, prompt.limit / 2).await?;
        if toolbox.for_the_gate.hand_off.is_some() {
            let completion = Completion { text: said.join("\n\n"), ..completion };
            return Ok(Ok(Finished { completion, prompt, of_tools: toolbox.for_the_gate }));
        }
        prompt
            .messages
            .push(PromptMessage::Assistant { text: completion.text, calls: completion.calls });
        round += 1;
        if let (TOOL_ROUNDS, Some(PromptMessage::Tool { text, .. })) = (round, results.last_mut()) {
            *text += LAST_ROUND;
        }
        prompt.messages.extend(results);
        prompt.trim();
    }
}

pub fn emptiness(ending: FinishReason) -> ModelError {
    match ending {
        FinishReason::AtLimit => ModelError::new(
            ErrorKind::NoRoomToAnswer,
            "the model's reasoning used up its limit; raise max_output_tokens, or lower reasoning_effort",
        ),
        _ => ModelError::new(ErrorKind::BadAnswer, "the model's answer was empty"),
    }
}

/// Format 1 stored images unscaled, so their bytes are counted too.
async fn load_images(store: &BotStore, ids: Vec<MediaId>) -> Vec<(MediaId, Image)> {
    let (mut images, mut bytes_left) = (Vec::new(), LARGEST_IMAGE * MOST_IMAGES);
    for id in ids {
        if let Ok(Some(image)) = store.read(move |tx, _| media::image(tx, id, bytes_left)).await {
            bytes_left -= image.len();
            images.push((id, image.into()));
        }
    }
    images
}
