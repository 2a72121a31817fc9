//! The model's tools. Each kind is made afresh for a generation, and may hold back what it was asked
//! to do until the answer passes the gate.

pub mod documents;
pub mod hand_off;
pub mod mcp;
pub mod notes;
pub mod teaching;

use async_trait::async_trait;

use crate::{
    model::{Definition, Image, PromptMessage, ToolCall},
    turn::{GenerationError, held::Held},
};

/// Begins a result that can be asked for again, and so may make room for a later one.
pub const EXCERPT: &str = "[An excerpt";

#[async_trait(?Send)]
pub trait Tools {
    /// The functions that this generation is offered, and the only ones that it may call.
    fn definitions(&self) -> Vec<Definition>;

    /// What the model should know besides, a line each.
    fn remarks(&self) -> Vec<String> {
        Vec::new()
    }

    /// Returns what the model is told, in about `limit` tokens. That includes its own mistakes.
    async fn call(&mut self, call: &ToolCall, limit: i64) -> Result<String, GenerationError>;

    /// The pictures that came with the last call's result.
    fn take_images(&mut self) -> Vec<Image> {
        Vec::new()
    }

    /// Follows each round of calls. Adds what it holds so far.
    fn end_round(&mut self, _for_the_gate: &mut ForTheGate) {}
}

/// What the tools were asked for, and hold back until the answer passes the gate.
#[derive(Default)]
pub struct ForTheGate {
    pub held: Held,
    /// The reason for calling a person.
    pub hand_off: Option<String>,
    /// What that person is to answer, as the model has worded it for the list of open questions.
    pub handed_off_question: Option<String>,
    /// The tools that a trial called for, and did not run.
    pub not_run: Vec<String>,
}

/// All the tools of one generation.
#[derive(Default)]
pub struct Toolbox<'a> {
    pub definitions: Vec<Definition>,
    pub remarks: Vec<String>,
    /// Each kind, with the names of its functions.
    kinds: Vec<(Vec<String>, Box<dyn Tools + 'a>)>,
    pub for_the_gate: ForTheGate,
}

impl<'a> Toolbox<'a> {
    pub fn add(&mut self, tools: impl Tools + 'a) {
        let definitions = tools.definitions();
        self.remarks.extend(tools.remarks());
        let names = definitions.iter().map(|tool| tool.name().to_owned());
        self.kinds.push((names.collect(), Box::new(tools)));
        self.definitions.extend(definitions);
    }

    /// Runs one round's calls, in order. Their results share `limit` tokens.
    pub async fn serve(
        &mut self,
        calls: &[ToolCall],
        limit: i64,
    ) -> Result<Vec<PromptMessage>, GenerationError> {
        let mut results = Vec::new();
        for call in calls {
            let text = match self.kinds.iter_mut().find(|(names, _)| names.contains(&call.name)) {
                Some((_, tools)) => tools.call(call, limit / calls.len() as i64).await?,
                None => {
                    let names: Vec<_> = self.definitions.iter().map(Definition::name).collect();
                    format!("Error: there is no such tool. The tools are {}.", names.join(", "))
                }
            };
            let images = self.kinds.iter_mut().flat_map(|(_, tools)| tools.take_images()).collect();
            results.push(PromptMessage::Tool { call_id: call.id.clone(), text, images });
        }
        self.kinds.iter_mut().for_each(|(_, tools)| tools.end_round(&mut self.for_the_gate));
        Ok(results)
    }
}

/// Whether the call only saves something, and so has no result that the person waits for.
pub fn only_saves(call: &ToolCall) -> bool {
    matches!(call.name.as_str(), "write_note" | "append_note" | "teach")
}
