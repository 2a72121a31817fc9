//! `hand_off`, with which the model calls for a person. It ends the generation.

use async_trait::async_trait;
use serde_json::{Value, json};

use super::Tools;
use crate::{
    model::{Definition, ToolCall},
    respond::model::tools::ForTheGate,
    turn::GenerationError,
};

#[derive(Default)]
pub struct HandOffTool {
    reason: Option<String>,
    question: Option<String>,
}

#[async_trait(?Send)]
impl Tools for HandOffTool {
    fn definitions(&self) -> Vec<Definition> {
        let when = "Pass this conversation to a human member of staff: when the person asks for one, or needs something that you cannot do or do not know. The person is told for you.";
        let reason = json!({ "type": "string", "description": "One line for the staff" });
        let question = json!({ "type": "string", "description": "What they want to know, without anything personal" });
        vec![Definition::new(
            "hand_off",
            when,
            json!({ "type": "object", "properties": { "reason": reason, "question": question }, "required": ["reason"] }),
        )]
    }

    /// A person is called even if the reason is missing or malformed.
    async fn call(&mut self, call: &ToolCall, _: i64) -> Result<String, GenerationError> {
        let arguments: Value = serde_json::from_str(&call.arguments).unwrap_or_default();
        self.reason = Some(arguments["reason"].as_str().unwrap_or_default().into());
        self.question =
            arguments["question"].as_str().filter(|text| !text.trim().is_empty()).map(String::from);
        Ok("Done.".into())
    }

    fn end_round(&mut self, for_the_gate: &mut ForTheGate) {
        (for_the_gate.hand_off, for_the_gate.handed_off_question) =
            (self.reason.take(), self.question.take());
    }
}
