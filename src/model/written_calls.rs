//! A server that does not know its model's template passes tool calls on as text.

use serde_json::Value;

use super::ToolCall;

const OPEN: &str = "<tool_call>";
const CLOSE: &str = "</tool_call>";

/// Returns the text without them, and those that can be read. One inside code is only an example.
pub fn split(mut text: &str) -> (String, Vec<ToolCall>) {
    let (mut said, mut calls) = (String::new(), Vec::new());
    while let Some((before, inside)) = text.split_once(OPEN) {
        said += before;
        let is_call = inside.trim_start().starts_with(['{', '<']) || inside.trim().is_empty();
        if said.matches('`').count() % 2 == 1 || !is_call {
            (said, text) = (said + OPEN, inside);
            continue;
        }
        let (call, after) = inside.split_once(CLOSE).unwrap_or((inside, ""));
        let call: Value = serde_json::from_str(call).unwrap_or_default();
        let arguments =
            call["arguments"].as_str().map_or(call["arguments"].to_string(), String::from);
        // One that cannot be read has no name, and the model is told that there is no such tool.
        let name = call["name"].as_str().unwrap_or("unreadable").into();
        calls.push(ToolCall { id: new_id(), name, arguments, ..ToolCall::default() });
        text = after;
    }
    ((said + text).trim_end().into(), calls)
}

/// Some servers insist on nine letters and digits.
pub fn new_id() -> String {
    std::iter::repeat_with(fastrand::alphanumeric).take(9).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn calls_are_taken_out_and_examples_stay() {
        for (text, said, names) in [
            (r#"Sure. <tool_call>{"name":"f","arguments":{}}</tool_call>"#, "Sure.", "f"),
            ("<tool_call>\n<function=f>", "", "unreadable"),
            (
                "Write `<tool_call>{}` or a <tool_call> tag",
                "Write `<tool_call>{}` or a <tool_call> tag",
                "",
            ),
        ] {
            let (text, calls) = super::split(text);
            assert_eq!(
                (&*text, &*calls.iter().map(|call| &*call.name).collect::<String>()),
                (said, names)
            );
        }
    }
}
