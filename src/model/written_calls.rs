//! A server that does not know its model's template passes tool calls on as text.

use serde_json::Value;

use super::{Definition, ToolCall};

/// How each family of models opens and closes its calls. One that is never closed runs to the end.
const MARKUPS: [(&str, &str); 16] = [
    ("<tool_call>", "</tool_call>"),
    ("<tool_calls>", "</tool_calls>"),
    ("<tool_use>", "</tool_use>"),
    ("<function_call>", "</function_call>"),
    ("<function_calls>", "</function_calls>"),
    ("<minimax:tool_call>", "</minimax:tool_call>"),
    ("<function=", "</function>"),
    ("<invoke name=", "</invoke>"),
    ("[TOOL_CALLS]", "</s>"),
    ("<|python_tag|>", "<|eom_id|>"),
    ("<|tool_call>", "<tool_call|>"),
    ("<|tool_call_start|>", "<|tool_call_end|>"),
    ("<|tool_calls_section_begin|>", "<|tool_calls_section_end|>"),
    ("<｜tool▁calls▁begin｜>", "<｜tool▁calls▁end｜>"),
    ("<｜DSML｜", "</｜DSML｜function_calls>"),
    ("```tool_code", "```"),
];

/// Returns the text without its calls, and the calls. Markup inside code is an example, and stays.
pub fn split(mut text: &str) -> (String, Vec<ToolCall>) {
    let (mut said, mut calls) = (String::new(), Vec::new());
    let first_markup =
        |text: &str| MARKUPS.iter().filter_map(|markup| Some((text.find(markup.0)?, markup))).min();
    while let Some((at, (open, close))) = first_markup(text) {
        said += text.split_at(at).0;
        let inside = text.split_at(at + open.len()).1;
        // As in "write a <tool_call> tag".
        let is_prose = inside.starts_with(' ') && !inside.trim_start().starts_with(['{', '[', '<'])
            || inside.starts_with(['.', ',']);
        if said.matches('`').count() % 2 == 1 || is_prose {
            (said, text) = (said + open, inside);
            continue;
        }
        let (written, after) = inside.split_once(close).unwrap_or((inside, ""));
        let written = match serde_json::from_str(written).unwrap_or_default() {
            Value::Array(several) => several,
            one => vec![one],
        };
        calls.extend(written.iter().map(read));
        text = after;
    }
    ((said + text).trim_end().into(), calls)
}

/// The call, if the whole text is the JSON of one for a tool in `tools`.
pub fn bare(text: &str, tools: &[Definition]) -> Option<ToolCall> {
    let json = text.trim().trim_start_matches("```json").trim_matches('`');
    let call = read(&serde_json::from_str(json).ok()?);
    tools.iter().any(|tool| tool.name() == call.name).then_some(call)
}

/// A call that cannot be read gets a name that no tool has, so the model is told to try again.
fn read(written: &Value) -> ToolCall {
    let call = written.get("function").filter(|inner| inner.is_object()).unwrap_or(written);
    let arguments = call.get("arguments").unwrap_or(&call["parameters"]);
    ToolCall {
        id: new_id(),
        name: call["name"].as_str().unwrap_or("unreadable").into(),
        arguments: arguments.as_str().map_or_else(|| arguments.to_string(), String::from),
        ..ToolCall::default()
    }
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
            (r#"Wait.[TOOL_CALLS][{"name":"f"},{"name":"g"}]"#, "Wait.", "fg"),
            (r#"<|python_tag|>{"name":"f","parameters":{}}"#, "", "f"),
            ("One moment. <function=f>{}</function>", "One moment.", "unreadable"),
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
