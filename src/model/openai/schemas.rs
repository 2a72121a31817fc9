//! Finds the tools whose schemas a server refuses, so that the model keeps all the others.

use std::collections::BTreeSet;

use serde_json::json;
use tokio::time::timeout;

use super::{
    OpenAi,
    habits::{self, Feature, says},
    refusal::ServerError,
    request, stream,
};
use crate::model::{Definition, Meter, PromptMessage, Request};

pub(super) struct Search<'a> {
    pub server: &'a OpenAi,
    pub request: &'a Request<'a>,
    pub without: &'a BTreeSet<Feature>,
    pub meter: &'a Meter,
}

impl Search<'_> {
    /// Returns their names. None are returned if the refusal is not about particular tools.
    pub async fn refused_tools(
        &self,
        refusal: &ServerError,
        blamed: Option<Feature>,
    ) -> Vec<String> {
        let ServerError::Status { status: 400 | 422 | 500, words, .. } = refusal else {
            return Vec::new();
        };
        let tools = self.request.tools;
        let is_about_schemas = says(words, habits::SCHEMA) && !says(words, habits::BROKEN_CALL);
        if let Some(tool) = named_in(words, tools).filter(|_| is_about_schemas) {
            return vec![tool.name().into()];
        }
        let may_be_a_schema = is_about_schemas
            || (blamed == Some(Feature::Tools) && !says(words, habits::UNSUPPORTED));
        let simplest =
            [Definition::new("test", "A test.", json!({ "type": "object", "properties": {} }))];
        if tools.is_empty() || !may_be_a_schema || self.is_refused(&simplest).await {
            return Vec::new();
        }
        // Halves each refused list until single tools are left.
        let (mut suspects, mut refused) = (vec![tools], Vec::new());
        while let Some(some) = suspects.pop() {
            match some {
                _ if !self.is_refused(some).await => {}
                [only] => refused.push(only.name().into()),
                _ => suspects.extend(<[_; 2]>::from(some.split_at(some.len() / 2))),
            }
        }
        refused
    }

    /// Offers these tools with the shortest of prompts.
    async fn is_refused(&self, tools: &[Definition]) -> bool {
        let (messages, meter) = ([PromptMessage::user("Say OK.")], Meter::default());
        let probe = Request {
            tools,
            most_tokens: Some(16),
            ..Request::plain(self.request.model, &messages)
        };
        let (body, _) = request::body(&probe, &self.server.endpoint, self.without);
        meter.begin_call(probe.tokens());
        let outcome =
            timeout(self.server.endpoint.total_timeout, stream::read(self.server, body, &meter))
                .await;
        let is_refused = matches!(outcome, Ok(Err(ServerError::Status { status: 400 | 422 | 500, words, .. })) if !says(&words, habits::BROKEN_CALL));
        if !is_refused {
            self.meter.add(meter.usage());
        }
        is_refused
    }
}

/// Servers quote the tool's name, or give its place in the list.
fn named_in<'a>(words: &str, tools: &'a [Definition]) -> Option<&'a Definition> {
    let quoted: Vec<_> = words.split(['\'', '"', '`', '\\']).collect();
    let by_place = || {
        let after = ["function_declarations[", "tools[", "tools."]
            .iter()
            .find_map(|lead| words.split_once(lead))?
            .1;
        tools.get(after.split(|c: char| !c.is_ascii_digit()).next()?.parse::<usize>().ok()?)
    };
    tools.iter().find(|tool| quoted.contains(&tool.name())).or_else(by_place)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tool_is_named_in_quotes_or_by_its_place() {
        let tools = ["book", "book_room", "order"].map(|name| Definition::new(name, "", json!({})));
        for (words, name) in [
            ("Invalid schema for function 'book_room': no items", Some("book_room")),
            ("Unknown name at 'tools[0].function_declarations[2].parameters'", Some("order")),
            ("tools.1.custom.input_schema: JSON schema is invalid", Some("book_room")),
            ("JSON schema conversion failed", None),
        ] {
            assert_eq!(named_in(words, &tools).map(Definition::name), name);
        }
    }
}
