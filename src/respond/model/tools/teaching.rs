//! `not_known`, which lists a question for the owners, and `teach`, with which an owner corrects the bot.

use async_trait::async_trait;
use serde_json::{Value, json};

use super::{ForTheGate, Tools};
use crate::{
    ids::ConversationId,
    knowledge::{Library, open_questions::NewQuestion, taught::LONGEST_FACT},
    model::{Definition, ToolCall},
    turn::GenerationError,
};

/// So many questions of one turn are listed.
const MOST_QUESTIONS: usize = 5;

pub struct NotKnown<'a> {
    pub library: &'a Library,
    pub payer: ConversationId,
    /// The person's own words, in case the model gives none.
    pub asked: String,
    pub questions: Vec<NewQuestion>,
}

#[derive(Default)]
pub struct Teach {
    facts: Vec<String>,
}

fn with_one_argument(name: &str, when: &str, argument: &str, description: &str) -> Vec<Definition> {
    let properties = json!({ argument: { "type": "string", "description": description } });
    vec![Definition::new(
        name,
        when,
        json!({ "type": "object", "properties": properties, "required": [argument] }),
    )]
}

fn argument(call: &ToolCall, name: &str) -> Option<String> {
    let arguments: Value = serde_json::from_str(&call.arguments).ok()?;
    Some(arguments[name].as_str()?.trim().to_owned()).filter(|text| !text.is_empty())
}

#[async_trait(?Send)]
impl Tools for NotKnown<'_> {
    fn definitions(&self) -> Vec<Definition> {
        let when = "Call this when the owner's facts and documents do not answer a question about the owner's business. It lists the question for the owner.";
        with_one_argument(
            "not_known",
            when,
            "question",
            "The question, whole by itself, without anything personal",
        )
    }

    async fn call(&mut self, call: &ToolCall, _: i64) -> Result<String, GenerationError> {
        if self.questions.len() >= MOST_QUESTIONS {
            return Ok(format!(
                "Error: at most {MOST_QUESTIONS} questions are listed for one message."
            ));
        }
        let text = argument(call, "question").unwrap_or_else(|| self.asked.clone());
        self.questions.push(self.library.open_question(&text, self.payer).await);
        Ok("Listed. Tell the person that you do not know. Nobody will get back to them, so do not say so.".into())
    }

    fn end_round(&mut self, for_the_gate: &mut ForTheGate) {
        for_the_gate.held.questions.clone_from(&self.questions);
    }
}

#[async_trait(?Send)]
impl Tools for Teach {
    fn definitions(&self) -> Vec<Definition> {
        let when = "You are talking to the owner. Save a fact that all customers should be told from now on, such as a new price. A note would reach no customer.";
        with_one_argument("teach", when, "text", "The fact, whole by itself")
    }

    async fn call(&mut self, call: &ToolCall, _: i64) -> Result<String, GenerationError> {
        Ok(match argument(call, "text") {
            None => "Error: `text` is missing.".into(),
            Some(text) if text.chars().count() > LONGEST_FACT => {
                format!("Error: a fact has at most {LONGEST_FACT} characters.")
            }
            Some(text) => {
                self.facts.extend((!self.facts.contains(&text)).then_some(text));
                "It is saved with your answer, and the owner is shown it.".into()
            }
        })
    }

    fn end_round(&mut self, for_the_gate: &mut ForTheGate) {
        for_the_gate.held.facts.clone_from(&self.facts);
    }
}
