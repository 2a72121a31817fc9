//! `search_documents`, for what the first prompt's passages did not hold.

use async_trait::async_trait;
use serde_json::{Value, json};

use super::{EXCERPT, Tools};
use crate::{
    knowledge::{Library, Query},
    model::{Definition, ToolCall},
    respond::model::{Consulted, Occasion},
    settings::Settings,
    turn::GenerationError,
};

pub struct Documents<'a> {
    pub library: &'a Library,
    pub settings: &'a Settings,
    pub occasion: Occasion<'a>,
}

#[async_trait(?Send)]
impl Tools for Documents<'_> {
    fn definitions(&self) -> Vec<Definition> {
        let when = "Search the owner's documents, if the passages that you have do not answer the question.";
        let query = json!({ "type": "string", "description": "Words that the passage would hold, in the documents' language" });
        let parameters =
            json!({ "type": "object", "properties": { "query": query }, "required": ["query"] });
        vec![Definition::new("search_documents", when, parameters)]
    }

    async fn call(&mut self, call: &ToolCall, limit: i64) -> Result<String, GenerationError> {
        // Small models name the argument as they please.
        let arguments: Value = serde_json::from_str(&call.arguments).unwrap_or_default();
        let words =
            arguments.as_object().and_then(|fields| fields.values().find_map(Value::as_str));
        let Some(words) = words else { return Ok("Error: `query` is missing.".into()) };
        let found = self
            .library
            .search(
                Query::new(words),
                self.settings.passage_tokens(limit * 2),
                self.occasion.payer(),
            )
            .await;
        let found = found.unwrap_or_default();
        self.occasion
            .record(self.settings, vec![Consulted::passages("from a search", &found)])
            .await?;
        Ok(match found.count() {
            0 => "Nothing matches. Try other words.".into(),
            _ => format!("{EXCERPT} of the documents]\n{found}"),
        })
    }
}
