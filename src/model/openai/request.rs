//! The body of a chat request, with or without the features that some servers refuse.

use std::collections::BTreeSet;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::Serialize;
use serde_json::{Value, json};

use super::habits::Feature;
use crate::{
    model::{Definition, Image, PromptMessage, Request, ToolCall},
    settings::Endpoint,
};

const WITHOUT_TOOLS: &str = "You have no tools now, and can neither save nor read notes. Say so if you are asked to remember something.";

#[derive(Serialize)]
pub struct Body<'a> {
    #[serde(flatten)]
    fields: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    tools: Option<&'a [Definition]>,
}

/// Returns the body, and the features that it uses.
pub fn body<'a>(
    request: &Request<'a>,
    endpoint: &Endpoint,
    without: &BTreeSet<Feature>,
) -> (Body<'a>, BTreeSet<Feature>) {
    let mut used = BTreeSet::new();
    let mut may_use = |feature| {
        let is_allowed = !without.contains(&feature);
        used.extend(is_allowed.then_some(feature));
        is_allowed
    };
    let has_tools = !request.tools.is_empty() && may_use(Feature::Tools);
    let mut messages: Vec<Wire> = Vec::new();
    // Servers take no picture in a tool's result, so those follow the round's results as a user turn.
    let mut of_tools = Vec::new();
    for (at, message) in request.messages.iter().enumerate() {
        let mut result_text = |text: &str, images: &[Image]| {
            if !images.is_empty() && without.contains(&Feature::Images) {
                return format!("{text}\n[You cannot see its pictures]");
            }
            of_tools.extend_from_slice(images);
            text.to_owned()
        };
        let wire = match message {
            PromptMessage::System(text) => {
                let role = if may_use(Feature::SystemRole) { "system" } else { "user" };
                match request.about_tools {
                    "" => Wire::new(role, text),
                    _ if without.contains(&Feature::Tools) => {
                        Wire::new(role, &format!("{text}\n\n{WITHOUT_TOOLS}"))
                    }
                    about => Wire::new(role, &format!("{text}\n\n{about}")),
                }
            }
            PromptMessage::User { text, images, aside } => {
                let is_shown = !images.is_empty() && may_use(Feature::Images);
                let images = if is_shown { images.clone() } else { Vec::new() };
                Wire { images, ..Wire::new("user", &format!("{text}{aside}")) }
            }
            PromptMessage::Assistant { text, calls }
                if calls.is_empty() || may_use(Feature::Tools) =>
            {
                Wire { calls, ..Wire::new("assistant", text) }
            }
            PromptMessage::Tool { call_id, text, images } if may_use(Feature::Tools) => {
                Wire { call_id: Some(call_id), ..Wire::new("tool", &result_text(text, images)) }
            }
            PromptMessage::Assistant { .. } => continue,
            PromptMessage::Tool { text, images, .. } => {
                Wire::new("user", &format!("[A tool returned:]\n{}", result_text(text, images)))
            }
        };
        push(&mut messages, wire);
        let ends_round = !matches!(request.messages.get(at + 1), Some(PromptMessage::Tool { .. }));
        if ends_round && !of_tools.is_empty() && may_use(Feature::Images) {
            let caption = Wire::new(
                "user",
                "[The pictures in the tools' results. The person has not seen them]",
            );
            push(&mut messages, Wire { images: std::mem::take(&mut of_tools), ..caption });
        }
    }

    let mut body = json!({ "model": request.model, "stream": true });
    body["messages"] = messages.into_iter().map(Wire::into_json).collect();
    if may_use(Feature::StreamOptions) {
        body["stream_options"] = json!({ "include_usage": true });
    }
    let must_not_reason = has_tools && !may_use(Feature::ReasoningBesideTools);
    let effort = if must_not_reason { Some("none") } else { endpoint.reasoning_effort.as_deref() };
    if let Some(effort) = effort.filter(|_| may_use(Feature::ReasoningEffort)) {
        body["reasoning_effort"] = effort.into();
    }
    if let Some(most) = request.most_tokens.or(endpoint.max_output_tokens) {
        let key = if may_use(Feature::MaxTokens) { "max_tokens" } else { "max_completion_tokens" };
        body[key] = most.into();
    }
    if let Some(temperature) = endpoint.temperature.filter(|_| may_use(Feature::Temperature)) {
        body["temperature"] = temperature.into();
    }
    for (key, value) in &endpoint.extra {
        body[key] = value.clone();
    }
    (Body { fields: body, tools: has_tools.then_some(request.tools) }, used)
}

/// Joins two user turns in a row, which many chat templates refuse.
fn push<'a>(messages: &mut Vec<Wire<'a>>, next: Wire<'a>) {
    match messages.last_mut() {
        Some(last) if last.role == "user" && next.role == "user" => {
            last.text = format!("{}\n\n{}", last.text, next.text);
            last.images.extend(next.images);
        }
        _ => messages.push(next),
    }
}

struct Wire<'a> {
    role: &'static str,
    text: String,
    images: Vec<Image>,
    calls: &'a [ToolCall],
    call_id: Option<&'a str>,
}

impl Wire<'_> {
    fn new(role: &'static str, text: &str) -> Self {
        Self { role, text: text.into(), images: Vec::new(), calls: &[], call_id: None }
    }

    fn into_json(self) -> Value {
        let mut message = json!({ "role": self.role });
        message["content"] = match &self.images[..] {
            [] => self.text.into(),
            images => [json!({ "type": "text", "text": self.text })]
                .into_iter()
                .chain(images.iter().map(image_part))
                .collect(),
        };
        if !self.calls.is_empty() {
            message["tool_calls"] = self.calls.iter().map(call_part).collect();
            for (key, value) in self.calls.iter().flat_map(|call| &call.reasoning) {
                message[key] = value.clone();
            }
        }
        if let Some(id) = self.call_id {
            message["tool_call_id"] = id.into();
        }
        message
    }
}

fn image_part(image: &Image) -> Value {
    let mime = infer::get(image).map_or("image/jpeg", |kind| kind.mime_type());
    let url = format!("data:{mime};base64,{}", BASE64_STANDARD.encode(image));
    json!({ "type": "image_url", "image_url": { "url": url } })
}

fn call_part(call: &ToolCall) -> Value {
    // Servers parse the arguments that they are sent back, and refuse broken ones.
    let is_json = serde_json::from_str::<serde_json::Map<_, _>>(&call.arguments).is_ok();
    let function =
        json!({ "name": call.name, "arguments": if is_json { &call.arguments } else { "{}" } });
    let mut part = json!({ "id": call.id, "type": "function", "function": function });
    if let Some(extra) = &call.extra {
        part["extra_content"] = extra.clone();
    }
    part
}
