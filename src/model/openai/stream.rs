//! Reads a streamed answer. The types are lenient, because compatible servers differ in all but
//! these few fields.

use futures_util::StreamExt;
use serde::Deserialize;
use serde_json::Value;
use tokio::time::timeout;

use super::{OpenAi, refusal::Refusal};
use crate::{
    model::{Completion, Failure, Meter, ModelError, ToolCall},
    time::SECOND,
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
    finish_reason: Option<String>,
}

#[derive(Deserialize)]
struct Delta {
    content: Option<Value>,
    refusal: Option<String>,
    reasoning: Option<Value>,
    reasoning_content: Option<Value>,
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
struct Answer {
    calls: Vec<(Option<i64>, ToolCall)>,
    finish_reason: Option<String>,
    usage: Option<(u32, u32)>,
    /// Of text and tool calls, in bytes.
    size: usize,
}

pub(super) async fn read(
    server: &OpenAi,
    body: Value,
    meter: &Meter,
) -> Result<Completion, Refusal> {
    let fault = |failure, cause: &str| Refusal::Other(ModelError::new(failure, cause));
    let (endpoint, longest) = (&server.endpoint, server.longest_answer);
    let silent = || fault(Failure::Outage, "the model sent nothing within first_token_timeout");
    let too_long = || fault(Failure::TooLong, "the answer passed limits.answer_characters");

    let chat = server.client().map_err(Refusal::Other)?.chat();
    let opening = timeout(endpoint.first_token_timeout, chat.create_stream_byot::<_, Chunk>(body));
    let mut chunks = opening.await.map_err(|_| silent())??;
    let (mut answer, mut next_check) = (Answer::default(), longest);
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
                return Err(Refusal::in_stream(&chunk.error.unwrap_or_default()));
            }
            Ok(Some(Err(error))) => return Err(error.into()),
            Ok(None) => {
                return Err(fault(Failure::Outage, "the stream ended before the answer did"));
            }
            Err(_) if has_begun => {
                return Err(fault(Failure::Outage, "the model fell silent for idle_timeout"));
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
    let text = meter.text();
    meter.end_call(answer.usage);
    let finish_reason = answer.finish_reason.unwrap_or_default();
    match finish_reason.as_str() {
        _ if text.chars().count() > longest => Err(too_long()),
        "content_filter" => {
            Err(fault(Failure::Refused, "the provider's filter stopped the answer"))
        }
        "error" | "abort" => Err(fault(Failure::Outage, "the server broke the answer off")),
        _ => {
            let calls = answer.calls.into_iter().map(|(_, call)| call).collect();
            Ok(Completion { text, calls, is_cut: finish_reason == "length", is_blind: false })
        }
    }
}

impl Answer {
    fn absorb(&mut self, chunk: Chunk, meter: &Meter) {
        let count = |key| chunk.usage.as_ref()?.get(key)?.as_u64()?.try_into().ok();
        let usage = count("prompt_tokens").zip(count("completion_tokens"));
        self.usage = usage.filter(|usage| *usage != (0, 0)).or(self.usage);
        let Some(choice) = chunk.choices.into_iter().flatten().next() else { return };
        if let Some(reason) = choice.finish_reason.filter(|reason| !reason.is_empty()) {
            self.finish_reason = Some(reason);
        }
        let Some(delta) = choice.delta else { return };
        let text = match delta.content {
            Some(Value::String(text)) => text,
            Some(Value::Array(parts)) => {
                parts.iter().filter_map(|part| part.get("text")?.as_str()).collect()
            }
            _ => String::new(),
        } + &delta.refusal.unwrap_or_default();
        self.size += text.len();
        meter.add_text(&text);
        meter.count(
            delta
                .reasoning_content
                .or(delta.reasoning)
                .unwrap_or_default()
                .as_str()
                .unwrap_or_default(),
        );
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
            // Some servers insist on nine letters and digits.
            let id = id.unwrap_or_else(|| {
                std::iter::repeat_with(fastrand::alphanumeric).take(9).collect()
            });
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
            let (mut answer, meter) = (Answer::default(), Meter::default());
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
