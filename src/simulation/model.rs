//! A model that follows a script.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::json;

use super::world::{Choice, Generation, World, pass};
use crate::model::{
    Completion, ErrorKind, Meter, Model, ModelError, PromptMessage, Request, ToolCall,
};

/// What the script is shown of one call.
pub struct Cue<'a> {
    pub generation: usize,
    pub model: &'a str,
    pub question: &'a str,
    /// What the tools have returned in this generation.
    pub results: Vec<&'a str>,
    pub messages: &'a [PromptMessage],
    pub has_tools: bool,
    pub may_hand_off: bool,
    pub may_stay_silent: bool,
}

pub enum Line {
    Say(String),
    /// A tool, and the text to give it. The notes' tools are called for the shared note `plan`.
    Call(&'static str, String),
    /// Calls for a person, with these words beside the call.
    HandOff(String),
    Silence,
    Fail(ErrorKind),
    /// A rate limit, for so many seconds.
    Limited(u32),
    Panic,
}

/// Returns how many milliseconds the call takes, and what comes of it.
pub type Script = Box<dyn Fn(&Cue) -> (u64, Line) + Send + Sync>;

pub struct Scripted(pub Arc<World>);

/// Tokens are fixed, so that costs can be compared exactly.
pub const USAGE: (u32, u32) = (90, 10);

#[async_trait]
impl Model for Scripted {
    async fn complete(
        &self,
        request: &Request<'_>,
        meter: &Meter,
    ) -> Result<Completion, ModelError> {
        let (world, messages) = (&self.0, request.messages);
        let asked = messages
            .iter()
            .rposition(|message| matches!(message, PromptMessage::User { .. }))
            .unwrap();
        let question = messages[asked].text();
        let results = messages[asked..].iter().filter_map(|message| match message {
            PromptMessage::Tool { call_id, text, .. } => {
                Some((call_id.parse::<usize>().unwrap(), text.as_str()))
            }
            _ => None,
        });
        let (generations, results): (Vec<_>, Vec<_>) = results.unzip();
        let is_probe = request.most_tokens.is_some();
        if world.state().is_model_down {
            world.log(format_args!(
                "    {} is down for {}",
                request.model,
                if is_probe { "a probe" } else { "a turn" }
            ));
            return Err(ModelError::new(ErrorKind::Outage, "down"));
        }
        let aside =
            if let PromptMessage::User { aside, .. } = &messages[asked] { aside } else { "" };
        let generation = generations.first().copied().unwrap_or_else(|| {
            let past: Vec<_> =
                messages[..asked].iter().map(PromptMessage::text).chain([aside]).collect();
            let generation =
                Generation { past: past.join("\n"), is_probe, ..Generation::new(world, question) };
            world.begin_generation(request.model, generation)
        });
        world.state().generations[generation].results =
            results.iter().copied().map(String::from).collect();
        let (millis, line) = (world.script)(&Cue {
            generation,
            model: request.model,
            question,
            results,
            messages,
            has_tools: !request.tools.is_empty(),
            may_hand_off: request.tools.iter().any(|tool| tool.name() == "hand_off"),
            may_stay_silent: aside.contains("NO_REPLY"),
        });

        meter.begin_call(USAGE.0.into());
        let hang_up = HangUp(world, generation);
        pass(millis).await;
        std::mem::forget(hang_up);
        meter.end_call(Some(USAGE));
        let call = |tool: &str, text: &str| ToolCall {
            id: generation.to_string(),
            name: tool.into(),
            arguments: match tool {
                "not_known" => json!({ "question": text }).to_string(),
                _ => json!({ "name": "plan", "scope": "shared", "text": text }).to_string(),
            },
            ..ToolCall::default()
        };
        let end = |choice, text, calls| {
            world.end_generation(generation, choice);
            Ok(Completion { text, calls, ..Completion::default() })
        };
        match line {
            Line::Say(text) => end(Choice::Answer, text, Vec::new()),
            Line::Silence => end(Choice::Silence, "NO_REPLY".into(), Vec::new()),
            Line::HandOff(text) => end(
                Choice::HandOff { has_words: !text.is_empty() },
                text,
                vec![call("hand_off", "")],
            ),
            Line::Call(tool, text) => {
                world.state().generations[generation].writes_note |=
                    ["write_note", "append_note"].contains(&tool);
                Ok(Completion { calls: vec![call(tool, &text)], ..Completion::default() })
            }
            Line::Fail(kind) => {
                world.log(format_args!("    generation {generation} fails: {kind:?}"));
                Err(ModelError::new(kind, format!("{kind:?}")))
            }
            Line::Limited(seconds) => Err(ModelError {
                retry_after: Some(crate::support::time::SECOND * seconds),
                ..ModelError::new(ErrorKind::Outage, "limited")
            }),
            Line::Panic => {
                world.log(format_args!("    generation {generation} panics"));
                std::panic::resume_unwind(Box::new("a scripted panic"))
            }
        }
    }
}

struct HangUp<'a>(&'a World, usize);

impl Drop for HangUp<'_> {
    fn drop(&mut self) {
        self.0.log(format_args!("    generation {} is hung up on", self.1));
    }
}
