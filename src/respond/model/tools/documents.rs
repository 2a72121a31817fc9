//! `search_documents`, for what the first prompt's passages did not hold.

use async_trait::async_trait;
use serde_json::{Value, json};

use super::{EXCERPT, Tools};
use crate::{
    knowledge::{Excerpts, Library, Query},
    model::{Definition, ToolCall},
    records::{JournalKind, journal},
    settings::Settings,
    turn::{Generation, GenerationError},
};

pub struct Documents<'a> {
    pub library: &'a Library,
    pub generation: &'a Generation<'a>,
    pub settings: &'a Settings,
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
                self.generation.conversation(),
            )
            .await;
        self.record("from a search", &found).await?;
        Ok(match found.count() {
            0 => "Nothing matches. Try other words.".into(),
            _ => format!("{EXCERPT} of the documents]\n{found}"),
        })
    }
}

impl Documents<'_> {
    /// For the transcript. Which passages were found gives the question away, so that is text.
    pub async fn record(&self, how: &str, excerpts: &Excerpts) -> Result<(), GenerationError> {
        let lack =
            excerpts.lack_of_meaning.as_ref().map(|cause| format!(", by spelling alone: {cause}"));
        let (detail, text) = match excerpts.is_whole {
            true => ("the model had all the documents".into(), String::new()),
            false => (
                format!(
                    "the model had {} passages {how}{}",
                    excerpts.count(),
                    lack.unwrap_or_default()
                ),
                if self.settings.admin.show_text { excerpts.list() } else { String::new() },
            ),
        };
        self.generation
            .write(move |tx, attempt| {
                journal::add(tx, attempt.conversation, JournalKind::Passages, &detail, &text)
            })
            .await
    }
}
