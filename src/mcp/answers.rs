//! What a server says, as the model and the log may see it.

use rmcp::ErrorData;
use serde_json::Value;

/// A result in words. What is not text is named.
pub fn text_of(result: &Value) -> String {
    let of_block = |block: &Value| {
        let texts = [&block["text"], &block["resource"]["text"], &block["uri"]];
        let kind = block["type"].as_str().unwrap_or("something");
        texts
            .into_iter()
            .find_map(Value::as_str)
            .map_or(format!("[{kind}, which you cannot open]"), String::from)
    };
    let mut blocks: Vec<_> =
        result["content"].as_array().into_iter().flatten().map(of_block).collect();
    // Most servers repeat their data as text, but some give only a summary of it.
    let data = result.get("structuredContent").filter(|data| !data.is_null()).map(Value::to_string);
    let length: usize = blocks.iter().map(String::len).sum();
    blocks.extend(data.filter(|data| data.len() > length * 3 / 2));
    if blocks.is_empty() { "(no output)".into() } else { blocks.join("\n") }
}

/// Whether the server, or a gateway before it, stopped waiting for an action that may have gone on.
pub fn is_timeout(error: &ErrorData) -> bool {
    const REQUEST_TIMEOUT: i32 = -32001;
    let message = error.message.to_lowercase();
    let signs = ["timeout", "timed out", "connection closed"];
    error.code.0 == REQUEST_TIMEOUT || signs.iter().any(|sign| message.contains(sign))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn data_is_shown_unless_the_text_repeats_it() {
        let result =
            |text| json!({ "content": [{ "text": text }], "structuredContent": { "table": 7 } });
        assert_eq!(text_of(&result("Done")), "Done\n{\"table\":7}");
        assert_eq!(text_of(&result("{\"table\": 7}")), "{\"table\": 7}");
    }

    #[test]
    fn a_timeout_is_no_sure_failure() {
        assert!(is_timeout(&ErrorData::internal_error("Gateway Timeout", None)));
        assert!(!is_timeout(&ErrorData::internal_error("No table is free", None)));
    }
}
