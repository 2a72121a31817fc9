//! Reads an agent's answer, in each of the forms that agents and n8n give it.

use serde_json::Value;

use super::AgentError;
use crate::{
    layout::enclosures::Enclosures,
    model::{reasoning, written_calls},
};

/// With nothing in it, it is silence, which only a 204 means.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct AgentAnswer {
    pub text: String,
    /// The reason for calling a person.
    pub hand_off: Option<String>,
    pub enclosures: Enclosures,
    /// As the agent reports them.
    pub tokens: u32,
}

impl AgentAnswer {
    fn text(text: &str) -> Self {
        Self { text: reasoning::strip_throughout(text), ..Self::default() }
    }
}

/// n8n answers with an entry for each item of the last node.
const MOST_ENTRIES: usize = 1000;

/// What n8n answers when its Webhook node does not wait for the workflow.
const NOT_WAITING: [&str; 2] = ["Workflow was started", "Workflow got started."];

/// `is_json` is what its label says. Anything else may still be JSON in one of our forms.
pub fn read(body: &str, is_json: bool) -> Result<AgentAnswer, AgentError> {
    let body = body.trim();
    let is_json = is_json
        || [r#"{"type":"begin""#, r#"{"type":"keepalive""#]
            .iter()
            .any(|start| body.starts_with(start));
    let values = serde_json::Deserializer::from_str(body).into_iter::<Value>();
    // n8n writes a keepalive every 30 s of a streaming workflow.
    let values: Result<Vec<_>, _> = values
        .filter(|value| !value.as_ref().is_ok_and(|value| value["type"] == "keepalive"))
        .collect();
    let said = match values.as_deref() {
        Ok(events @ [first, ..])
            if first["type"] == "begin" || first["type"] == "item" || first["type"] == "error" =>
        {
            stream(events)?
        }
        Ok([]) => AgentAnswer::default(),
        Ok([value])
            if is_json || is_in_our_form(value) || ["null", "{}", "[]", "[{}]"].contains(&body) =>
        {
            of_json(value)?
        }
        Err(_) | Ok([_, _, ..]) if is_json && body.starts_with(['{', '[']) => {
            return Err(AgentError::Broken("its JSON is cut off or malformed".into()));
        }
        _ => AgentAnswer::text(body),
    };
    let is_a_page = |text: &str| {
        ["<!doctype html", "<html"]
            .iter()
            .any(|start| text.get(..start.len()).is_some_and(|own| own.eq_ignore_ascii_case(start)))
    };
    match said {
        said if NOT_WAITING.contains(&said.text.as_str()) => Err(not_waiting()),
        _ if is_a_page(body) => {
            Err(AgentError::Unusable("it is a web page; check agent.url".into()))
        }
        said if said == AgentAnswer::default() => Err(AgentError::Broken(
            "its answer is empty, as when a workflow has failed; to stay silent it must answer 204"
                .into(),
        )),
        AgentAnswer { text, .. } if text.starts_with("NO_REPLY") => {
            Err(AgentError::Broken("it wrote NO_REPLY; to stay silent it must answer 204".into()))
        }
        AgentAnswer { text, .. } if text.starts_with("Agent stopped due to") => {
            Err(AgentError::Broken("it ran out of steps or time".into()))
        }
        AgentAnswer { text, .. }
            if !written_calls::split(&text).1.is_empty()
                || written_calls::split_bare(&text, |_| true).is_some() =>
        {
            Err(AgentError::Broken(
                "its answer holds a tool call that its model wrote and nothing ran".into(),
            ))
        }
        said => Ok(said),
    }
}

fn not_waiting() -> AgentError {
    AgentError::Unusable("n8n said \"Workflow was started\"; set the Webhook node's Respond to \"When Last Node Finishes\"".into())
}

fn is_in_our_form(value: &Value) -> bool {
    let first = value.get(0).unwrap_or(value);
    ["output", "text", "hand_off", "error"].iter().any(|key| first.get(key).is_some())
        || first["files"][0].get("base64").is_some()
        || NOT_WAITING.iter().any(|words| first["message"] == *words)
}

fn of_json(value: &Value) -> Result<AgentAnswer, AgentError> {
    let fields = match value {
        Value::Null => return Ok(AgentAnswer::default()),
        Value::String(text) => return Ok(AgentAnswer::text(text)),
        Value::Number(_) | Value::Bool(_) => return Ok(AgentAnswer::text(&value.to_string())),
        Value::Array(entries) => return of_entries(entries),
        Value::Object(fields) => fields,
    };
    let texts = || ["output", "text"].into_iter().filter_map(|key| fields.get(key));
    let hand_off = match &value["hand_off"] {
        Value::String(reason) if !reason.is_empty() || texts().next().is_none() => {
            Some(reasoning::strip_throughout(reason))
        }
        Value::Bool(true) => Some(String::new()),
        _ => None,
    };
    let enclosures = Enclosures::read(value).map_err(AgentError::Unusable)?;
    let said = match texts().find(|text| !text.is_null() && *text != "") {
        Some(text) => of_json(text)?,
        None if !value["error"].is_null() && hand_off.is_none() => {
            return Err(AgentError::Broken("its JSON reports an error".into()));
        }
        None if hand_off.is_some()
            || enclosures != Enclosures::default()
            || fields.is_empty()
            || texts().next().is_some() =>
        {
            AgentAnswer::default()
        }
        None if NOT_WAITING.iter().any(|words| value["message"] == *words) => {
            return Err(not_waiting());
        }
        None => {
            return Err(AgentError::Unusable(
                "its JSON has no `output`, `text` or `hand_off`".into(),
            ));
        }
    };
    let enclosures = said.enclosures.and(enclosures).map_err(AgentError::Unusable)?;
    Ok(AgentAnswer { hand_off: hand_off.or(said.hand_off), enclosures, ..said })
}

fn of_entries(entries: &[Value]) -> Result<AgentAnswer, AgentError> {
    if entries.len() > MOST_ENTRIES {
        return Err(AgentError::Unusable(format!("it has over {MOST_ENTRIES} entries")));
    }
    let (mut texts, mut hand_off, mut enclosures) = (Vec::new(), None, Enclosures::default());
    for entry in entries {
        let said = of_json(entry)?;
        texts.extend(Some(said.text).filter(|text| !text.is_empty()));
        hand_off = hand_off.or(said.hand_off);
        enclosures = enclosures.and(said.enclosures).map_err(AgentError::Unusable)?;
    }
    Ok(AgentAnswer { text: texts.join("\n\n"), hand_off, enclosures, tokens: 0 })
}

/// n8n's stream: an event a line. Each node that speaks has its own `begin` and `end`.
fn stream(events: &[Value]) -> Result<AgentAnswer, AgentError> {
    if events.iter().any(|event| event["type"] == "error") {
        return Err(AgentError::Broken("its stream reported an error".into()));
    }
    if events.last().is_none_or(|last| last["type"] != "end") {
        return Err(AgentError::Broken("its stream was cut off".into()));
    }
    let of_node = |events: &[Value]| {
        events
            .iter()
            .filter(|event| event["type"] == "item")
            .filter_map(|event| event["content"].as_str())
            .collect::<String>()
    };
    let as_entry = |text: String| {
        serde_json::from_str(&text).ok().filter(is_in_our_form).unwrap_or(Value::String(text))
    };
    of_json(
        &events
            .split_inclusive(|event| event["type"] == "end")
            .map(of_node)
            .map(as_entry)
            .collect(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_an_answer_is_read() {
        let stream = |last: &str| {
            format!(
                "{{\"type\":\"begin\"}}\n{{\"type\":\"item\",\"content\":\"He\"}}\n{{\"type\":\"item\",\"content\":\"llo\"}}\n{last}"
            )
        };
        for (body, is_json, text) in [
            ("Hello\n", false, "Hello"),
            ("42", false, "42"),
            ("[1] is the source", false, "[1] is the source"),
            (r#"{"a": 1}"#, false, r#"{"a": 1}"#),
            (r#""Hello""#, true, "Hello"),
            (r#"{"output": "Hello", "hand_off": null}"#, false, "Hello"),
            (r#"{"output": "", "text": "Hello"}"#, true, "Hello"),
            (r#"[{"output": "One"}, {"text": "Two"}]"#, true, "One\n\nTwo"),
            (&stream(r#"{"type":"end"}"#), true, "Hello"),
            (
                &format!("{0}\n{1}\n{0}", r#"{"type":"keepalive"}"#, stream(r#"{"type":"end"}"#)),
                false,
                "Hello",
            ),
            ("<think>Say no.</think>Wait. <think>Still no.</think>No.", false, "Wait. No."),
            ("Wait.\n<thinking>Hm</thinking>No. <think>Cut", false, "Wait.\nNo."),
            ("Strip `<think>a</think>`.", false, "Strip `<think>a</think>`."),
        ] {
            assert_eq!(read(body, is_json), Ok(AgentAnswer::text(text)), "{body}");
        }
        for (body, text) in [
            (r#"[{"hand_off": "angry"}]"#, ""),
            (r#"{"hand_off": "angry", "output": "Sorry"}"#, "Sorry"),
            (r#"[{"hand_off": "angry"}, {"text": "Sorry"}]"#, "Sorry"),
        ] {
            assert_eq!(
                read(body, true),
                Ok(AgentAnswer { hand_off: Some("angry".into()), ..AgentAnswer::text(text) })
            );
        }
        for (body, is_json, words) in [
            (r#"{"message":"Workflow was started"}"#, true, "Webhook node"),
            (r#"{"message":"Workflow was started"}"#, false, "Webhook node"),
            ("Workflow was started", false, "Webhook node"),
            ("", true, "204"),
            (
                r#"[{"output": "Let me check."}, {"output": null, "error": "boom"}]"#,
                true,
                "an error",
            ),
            (r#"{"error": "Traceback"}"#, false, "an error"),
            ("Agent stopped due to max iterations.", false, "out of steps"),
            (r#"{"name": "book", "arguments": {}}"#, false, "tool call"),
            ("null", false, "204"),
            ("{}", true, "204"),
            ("[{}]", true, "204"),
            (r#"{"output": "<think>Hm"}"#, true, "204"),
            ("One moment. <tool_call>{}</tool_call>", false, "tool call"),
            (r#"{"reply": "Hello"}"#, true, "no `output`"),
            (&format!("[{}0]", "0,".repeat(MOST_ENTRIES)), true, "over 1000 entries"),
            (r#"{"output": "Hel"#, true, "cut off"),
            (&stream(""), true, "cut off"),
            (&stream("{\"ty"), false, "cut off"),
            (&stream(r#"{"type":"error"}"#), true, "an error"),
            ("<!DOCTYPE html><html>", false, "web page"),
        ] {
            assert!(read(body, is_json).unwrap_err().to_string().contains(words), "{body}");
        }
    }
}
