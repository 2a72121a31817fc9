//! A server that does not know its model's template passes tool calls on as text.

use serde_json::Value;

use super::ToolCall;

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
        // As in "write a <tool_call> tag". A call goes on with JSON, a tag, or a name and its arguments.
        let after_name = inside
            .trim_start()
            .trim_start_matches(|c: char| c.is_alphanumeric() || "_-".contains(c));
        let ends_as_prose = after_name.starts_with([' ', '.', ',', '"', '\'', '”'])
            || (after_name.is_empty() && !inside.trim().is_empty());
        let is_prose = ends_as_prose && !open.ends_with('=');
        if is_in_code(&said, inside) || is_prose {
            (said, text) = (said + open, inside);
            continue;
        }
        let (written, after) = inside.split_once(close).unwrap_or((inside, ""));
        calls.extend(one_or_several(written).iter().map(read));
        text = after;
    }
    ((said + text).trim_end().into(), calls)
}

/// Whether what stands between these two texts is inside backticks.
pub fn is_in_code(before: &str, after: &str) -> bool {
    before.matches('`').count() % 2 == 1 && after.contains('`')
}

/// Takes off the bare JSON of calls that ends a text. `is_a_tool` tells a call from other JSON.
pub fn split_bare(text: &str, is_a_tool: impl Fn(&str) -> bool) -> Option<(String, Vec<ToolCall>)> {
    let unfenced =
        text.trim().strip_prefix("```json").map_or(text, |inside| inside.trim_end_matches('`'));
    let starts = [0].into_iter().chain(unfenced.match_indices('\n').map(|(at, _)| at));
    starts.take(20).find_map(|at| {
        let (said, json) = unfenced.split_at(at);
        let written = one_or_several(json);
        let is_a_call = |call: &Value| {
            ["arguments", "parameters", "function"].iter().any(|key| call.get(key).is_some())
        };
        let calls: Vec<_> = written.iter().map(read).collect();
        let are_calls = !calls.is_empty()
            && written.iter().all(is_a_call)
            && calls.iter().all(|call| is_a_tool(&call.name));
        are_calls.then(|| (said.trim().into(), calls))
    })
}

fn one_or_several(json: &str) -> Vec<Value> {
    match serde_json::from_str(json).unwrap_or_default() {
        Value::Array(several) => several,
        one => vec![one],
    }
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
            ("[TOOL_CALLS] f[ARGS]{}", "", "unreadable"),
            (r#"It writes "<tool_call>" first."#, r#"It writes "<tool_call>" first."#, ""),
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

    #[test]
    fn bare_json_is_a_call_only_for_a_tool() {
        let said = |text| super::split_bare(text, |name| name == "f").map(|(said, _)| said);
        assert_eq!(said("Wait.\n[{\"name\":\"f\",\"arguments\":{}}]").as_deref(), Some("Wait."));
        assert_eq!(said("{\"name\":\"g\",\"arguments\":{}}"), None);
    }
}
