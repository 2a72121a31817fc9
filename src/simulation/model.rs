//! A model that follows a script.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::json;

use super::world::{Generation, World, pass};
use crate::model::{Completion, ErrorKind, Message, Meter, Model, ModelError, Request, ToolCall};

/// What the script is shown of one call.
pub struct Cue<'a> {
    pub generation: usize,
    pub model: &'a str,
    pub question: &'a str,
    /// What the tools have returned in this generation.
    pub results: Vec<&'a str>,
    pub messages: &'a [Message],
}

pub enum Line {
    Say(String),
    /// A tool, and the text to give it, for the shared note `plan`.
    Call(&'static str, String),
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
        let asked =
            messages.iter().rposition(|message| matches!(message, Message::User { .. })).unwrap();
        let question = messages[asked].text();
        let results = messages[asked..].iter().filter_map(|message| match message {
            Message::Tool { call_id, text } => {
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
        let generation = generations.first().copied().unwrap_or_else(|| {
            let number = world.state().generations.len();
            world.state().generations.push(Generation {
                at: world.elapsed(),
                question: question.into(),
                is_probe,
                writes_note: false,
            });
            world.log(format_args!(
                "    generation {number} by {} on: {}",
                request.model,
                question.replace('\n', " / ")
            ));
            number
        });
        let (millis, line) =
            (world.script)(&Cue { generation, model: request.model, question, results, messages });

        meter.begin_call(USAGE.0.into());
        let hang_up = HangUp(world, generation);
        pass(millis).await;
        std::mem::forget(hang_up);
        meter.end_call(Some(USAGE));
        match line {
            Line::Say(text) => Ok(Completion { text, ..Completion::default() }),
            Line::Call(tool, text) => {
                world.state().generations[generation].writes_note |= tool != "read_note";
                let arguments =
                    json!({ "name": "plan", "scope": "shared", "text": text }).to_string();
                let call = ToolCall {
                    id: generation.to_string(),
                    name: tool.into(),
                    arguments,
                    ..ToolCall::default()
                };
                Ok(Completion { calls: vec![call], ..Completion::default() })
            }
            Line::Fail(kind) => {
                world.log(format_args!("    generation {generation} fails: {kind:?}"));
                Err(ModelError::new(kind, format!("{kind:?}")))
            }
            Line::Limited(seconds) => Err(ModelError {
                retry_after: Some(crate::time::SECOND * seconds),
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
