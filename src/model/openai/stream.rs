//! Reads a streamed answer. The types are lenient, because compatible servers differ in all but
//! these few fields.

use std::collections::BTreeMap;

use futures_util::StreamExt;
use serde::Deserialize;
use serde_json::Value;
use tokio::time::timeout;

use super::{OpenAi, habits, refusal::ServerError, request::Body};
use crate::{
    model::{Completion, ErrorKind, Meter, ModelError, ToolCall, written_calls},
    support::time::SECOND,
};

/// Reasoning and tool calls may be so many times as long as the longest answer.
const MOST_OUTPUT: usize = 16;
const MOST_CALLS: usize = 64;

#[derive(Deserialize)]
struct Chunk {
    choices: Option<Vec<Choice>>,
    usage: Option<Value>,
    error: Option<Value>,
}

#[derive(Deserialize)]
struct Choice {
    delta: Option<Delta>,
    /// In place of the delta, in an answer that was not streamed.
    message: Option<Delta>,
    finish_reason: Option<String>,
}

#[derive(Deserialize)]
struct Delta {
    content: Option<Value>,
    refusal: Option<String>,
    reasoning: Option<Value>,
    reasoning_content: Option<Value>,
    reasoning_details: Option<Value>,
    tool_calls: Option<Vec<CallDelta>>,
}

#[derive(Deserialize)]
struct CallDelta {
    index: Option<i64>,
    id: Option<String>,
    function: Option<FunctionDelta>,
    extra_content: Option<Value>,
}

#[derive(Default, Deserialize)]
struct FunctionDelta {
    name: Option<String>,
    arguments: Option<Value>,
}

#[derive(Default)]
struct PartialCompletion {
    calls: Vec<(Option<i64>, ToolCall)>,
    finish_reason: Option<String>,
    usage: Option<(u32, u32)>,
    cached_tokens: u32,
    /// The reasoning's text, under the field that the server wrote it in and wants it back in.
    reasoning: BTreeMap<&'static str, String>,
    reasoning_details: Vec<Value>,
    /// Of text and tool calls, in bytes.
    size: usize,
}

pub(super) async fn read(
    server: &OpenAi,
    body: Body<'_>,
    meter: &Meter,
) -> Result<Completion, ServerError> {
    let fault = |kind, cause: &str| ServerError::Other(ModelError::new(kind, cause));
    let (endpoint, longest) = (&server.endpoint, server.longest_answer);
    let silent = || fault(ErrorKind::Outage, "the model sent nothing within first_token_timeout");
    let too_long = || fault(ErrorKind::TooLong, "the answer passed limits.answer_characters");

    let broken_call = || {
        fault(ErrorKind::BadAnswer, "the model wrote a tool call that the server could not read")
    };
    let chat = server.client().map_err(ServerError::Other)?.chat();
    let opening = timeout(endpoint.first_token_timeout, chat.create_stream_byot::<_, Chunk>(body));
    let mut chunks = opening.await.map_err(|_| silent())??;
    let (mut answer, mut next_check) = (PartialCompletion::default(), longest);
    let of_earlier_calls = meter.usage().completion_tokens;
    loop {
        let has_begun = meter.usage().completion_tokens > of_earlier_calls;
        let patience = match answer.finish_reason {
            Some(_) => SECOND * 2,
            None if has_begun => endpoint.idle_timeout,
            None => endpoint.first_token_timeout,
        };
        match timeout(patience, chunks.next()).await {
            Ok(Some(Ok(chunk))) if chunk.error.is_none() => answer.absorb(chunk, meter),
            // Only the usage was still to come.
            _ if answer.finish_reason.is_some() => break,
            Ok(Some(Ok(chunk))) => {
                return Err(ServerError::in_stream(&chunk.error.unwrap_or_default()));
            }
            Ok(Some(Err(error))) => return Err(error.into()),
            Ok(None) => {
                return Err(fault(ErrorKind::Outage, "the stream ended before the answer did"));
            }
            Err(_) if has_begun => {
                return Err(fault(ErrorKind::Outage, "the model fell silent for idle_timeout"));
            }
            Err(_) => return Err(silent()),
        }
        if answer.size > next_check {
            next_check = answer.size + longest / 8;
            if answer.size / MOST_OUTPUT > longest || meter.text().chars().count() > longest {
                return Err(too_long());
            }
        }
    }
    let (text, written) = written_calls::split(&meter.text());
    meter.end_call(answer.usage);
    meter.count_cached(answer.cached_tokens);
    let ending = match habits::ending(answer.finish_reason.as_deref().unwrap_or_default()) {
        _ if text.chars().count() > longest => return Err(too_long()),
        Ok(ending) => ending,
        Err(ErrorKind::Refused) => {
            return Err(fault(ErrorKind::Refused, "the provider's filter stopped the answer"));
        }
        Err(ErrorKind::BadAnswer) => return Err(broken_call()),
        Err(kind) => return Err(fault(kind, "the server broke the answer off")),
    };
    let promised_calls = answer.finish_reason.as_deref() == Some("tool_calls");
    let calls = answer.into_calls(written);
    if promised_calls && calls.is_empty() {
        return Err(broken_call());
    }
    Ok(Completion { text, calls, ending, ..Completion::default() })
}

impl PartialCompletion {
    fn into_calls(self, written: Vec<ToolCall>) -> Vec<ToolCall> {
        let mut calls: Vec<_> = self.calls.into_iter().map(|(_, call)| call).collect();
        if calls.is_empty() {
            calls.extend(written.into_iter().take(MOST_CALLS));
        }
        if let Some(ToolCall { reasoning, .. }) = calls.first_mut() {
            let details = Some(self.reasoning_details).filter(|details| !details.is_empty());
            reasoning.extend(
                self.reasoning.into_iter().map(|(field, text)| (field.into(), text.into())),
            );
            reasoning.extend(details.map(|details| ("reasoning_details".into(), details.into())));
        }
        calls
    }

    fn absorb_usage(&mut self, usage: &Value) {
        let count = |path| -> Option<u32> { usage.pointer(path)?.as_u64()?.try_into().ok() };
        let counts = count("/prompt_tokens").zip(count("/completion_tokens"));
        let Some((prompt, completion)) = counts.filter(|counts| *counts != (0, 0)) else { return };
        // Some servers count reasoning only in the total.
        let beyond_prompt = count("/total_tokens").unwrap_or(0).saturating_sub(prompt);
        self.usage = Some((prompt, completion.max(beyond_prompt)));
        let names = [
            "/prompt_tokens_details/cached_tokens",
            "/prompt_cache_hit_tokens",
            "/cache_read_input_tokens",
            "/cached_tokens",
        ];
        let cached = names.into_iter().filter_map(count).max();
        self.cached_tokens = cached.unwrap_or(0).min(prompt);
    }

    /// A text comes in pieces with one index, and is signed as a whole.
    fn absorb_detail(&mut self, detail: &Value) {
        let goes_on = |last: &&mut Value| {
            detail["type"] == "reasoning.text"
                && ["type", "index"].iter().all(|key| last[key] == detail[key])
        };
        self.size += detail.to_string().len() / MOST_OUTPUT;
        let Some(last) = self.reasoning_details.last_mut().filter(goes_on) else {
            return self.reasoning_details.push(detail.clone());
        };
        for (key, value) in detail
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(_, value)| !value.is_null() && *value != "")
        {
            match (&mut last[key], value.as_str()) {
                (Value::String(text), Some(more)) if key == "text" => text.push_str(more),
                (field, _) => *field = value.clone(),
            }
        }
    }

    fn absorb(&mut self, chunk: Chunk, meter: &Meter) {
        self.absorb_usage(&chunk.usage.unwrap_or_default());
        let Some(choice) = chunk.choices.into_iter().flatten().next() else { return };
        if let Some(reason) = choice.finish_reason.filter(|reason| !reason.is_empty()) {
            self.finish_reason = Some(reason);
        }
        if choice.delta.is_none() && choice.message.is_some() {
            self.finish_reason.get_or_insert("stop".into());
        }
        let Some(delta) = choice.delta.or(choice.message) else { return };
        let thoughts =
            [("reasoning_content", &delta.reasoning_content), ("reasoning", &delta.reasoning)];
        if let Some((field, more)) =
            thoughts.iter().find_map(|(field, more)| Some((field, more.as_ref()?.as_str()?)))
        {
            self.size += more.len();
            self.reasoning.entry(field).or_default().push_str(more);
            meter.count(more);
        }
        for detail in delta.reasoning_details.iter().filter_map(Value::as_array).flatten() {
            self.absorb_detail(detail);
        }
        let text = match delta.content {
            Some(Value::String(text)) => text,
            Some(Value::Array(parts)) => {
                parts.iter().filter_map(|part| part.get("text")?.as_str()).collect()
            }
            _ => String::new(),
        } + &delta.refusal.unwrap_or_default();
        self.size += text.len();
        meter.add_text(&text);

        for call in delta.tool_calls.into_iter().flatten() {
            self.absorb_call(call, meter);
        }
    }

    /// A call goes on until another index or id appears. Either may be missing.
    fn absorb_call(&mut self, delta: CallDelta, meter: &Meter) {
        let FunctionDelta { name, arguments } = delta.function.unwrap_or_default();
        let (id, name) = (delta.id.filter(|id| !id.is_empty()), name.unwrap_or_default());
        let continued = self.calls.iter().rposition(|(index, call)| match (&id, delta.index) {
            (Some(id), _) => *id == call.id && (delta.index.is_none() || *index == delta.index),
            (None, Some(_)) => *index == delta.index,
            (None, None) => name.is_empty(),
        });
        let at = continued.unwrap_or(self.calls.len());
        if continued.is_none() && at < MOST_CALLS {
            let id = id.unwrap_or_else(written_calls::new_id);
            self.calls.push((delta.index, ToolCall { id, ..ToolCall::default() }));
        }
        let Some((_, call)) = self.calls.get_mut(at) else { return };
        let arguments = match arguments {
            Some(Value::String(text)) => text,
            other => other.map(|object| object.to_string()).unwrap_or_default(),
        };
        self.size += arguments.len() + name.len();
        meter.count(&arguments);
        call.arguments.push_str(&arguments);
        if call.name != name {
            call.name.push_str(&name);
        }
        call.extra = delta.extra_content.or(call.extra.take());
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn hidden_reasoning_and_cached_tokens_are_counted() {
        let mut answer = PartialCompletion::default();
        answer.absorb_usage(&json!({ "prompt_tokens": 12, "completion_tokens": 2, "total_tokens": 514, "prompt_tokens_details": { "cached_tokens": 8 } }));
        assert_eq!((answer.usage, answer.cached_tokens), (Some((12, 502)), 8));
    }

    #[test]
    fn deltas_fold_into_text_and_calls() {
        let call = |call: Value| json!({ "tool_calls": [call] });
        let named = |name: &str, arguments: &str| json!({ "name": name, "arguments": arguments });
        for (deltas, expected) in [
            (vec![json!({ "content": "a" }), json!({ "content": [{ "text": "b" }] })], "ab"),
            (vec![json!({ "reasoning_content": "hm" }), json!({ "refusal": "no" })], "no"),
            (
                vec![
                    call(json!({ "index": 0, "id": "1", "function": named("f", "{") })),
                    call(json!({ "index": 1, "id": "2", "function": named("g", "{}") })),
                    call(json!({ "index": 0, "function": { "arguments": "}" } })),
                ],
                " f{} g{}",
            ),
            (
                vec![
                    call(json!({ "function": named("f", "1") })),
                    call(json!({ "function": named("f", "2") })),
                ],
                " f1 f2",
            ),
            (
                vec![call(json!({ "function": { "name": "f", "arguments": { "a": 1 } } }))],
                r#" f{"a":1}"#,
            ),
        ] {
            let (mut answer, meter) = (PartialCompletion::default(), Meter::default());
            meter.begin_call(0);
            for delta in deltas {
                answer.absorb(
                    serde_json::from_value(json!({ "choices": [{ "delta": delta }] })).unwrap(),
                    &meter,
                );
            }
            let calls: String = answer
                .calls
                .iter()
                .map(|(_, call)| format!(" {}{}", call.name, call.arguments))
                .collect();
            assert_eq!(meter.text() + &calls, expected);
        }
    }
}
