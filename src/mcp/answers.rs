//! Turns a tool's result into text and pictures for the model.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;

/// Further pictures of one result are only named.
const MOST_PICTURES: usize = 4;
/// A shorter run of base64's characters may be a token or a hash that the model needs.
const SHORTEST_BASE64: usize = 512;
const LEFT_OUT: &str = "[binary data, left out]";

#[derive(Default)]
pub struct Output {
    pub text: String,
    /// Image files, as the server sent them.
    pub pictures: Vec<Vec<u8>>,
}

impl Output {
    pub fn of(result: &Value) -> Self {
        let mut output = Self::default();
        let blocks = result["content"].as_array().map_or(&[][..], Vec::as_slice);
        let mut lines: Vec<_> = blocks.iter().map(|block| output.describe(block)).collect();
        let data = &result["structuredContent"];
        if !data.is_null() && !blocks.iter().any(|block| repeats(block, data)) {
            lines.push(without_binary(data).to_string());
        }
        lines.retain(|line| !line.is_empty());
        output.text = if lines.is_empty() { "(no output)".into() } else { lines.join("\n") };
        output
    }

    /// Returns the block's text, and keeps its picture if it is one.
    fn describe(&mut self, block: &Value) -> String {
        let item = block.get("resource").unwrap_or(block);
        let field = |key| item[key].as_str().filter(|text| !text.is_empty());
        let text = field("text").map(without_base64).unwrap_or_default();
        let kind = block["type"].as_str().unwrap_or("text");
        if kind == "text" {
            return text;
        }
        let about =
            ["name", "title", "uri", "mimeType", "description"].into_iter().filter_map(field);
        let about = without_base64(&about.collect::<Vec<_>>().join(", "));
        let is_image =
            kind == "image" || field("mimeType").is_some_and(|mime| mime.starts_with("image/"));
        match field("data").or(field("blob")).map(|data| BASE64_STANDARD.decode(data)) {
            Some(Ok(file)) if is_image && self.pictures.len() < MOST_PICTURES => {
                self.pictures.push(file);
                format!("[{kind}: {about}]")
            }
            Some(Ok(ref file))
                if let Ok(text) = crate::support::files::text(file)
                    && field("mimeType").is_some_and(|mime| {
                        mime.starts_with("text/") || mime.ends_with("json")
                    }) =>
            {
                format!("[{kind}: {about}]\n{text}")
            }
            Some(_) => format!("[{kind}, which you cannot open: {about}]"),
            None => format!("[{kind}: {about}]\n{text}").trim_end().into(),
        }
    }
}

/// Most servers give their data as text too. The Python SDK wraps a plain value as `{"result": …}`.
fn repeats(block: &Value, data: &Value) -> bool {
    let Some(text) = block["text"].as_str() else { return false };
    let parsed = serde_json::from_str(text).unwrap_or_else(|_| Value::from(text));
    let only_value = data
        .as_object()
        .filter(|fields| fields.len() == 1)
        .and_then(|fields| fields.values().next());
    parsed == *data || only_value.is_some_and(|value| *value == parsed || value == text)
}

fn without_binary(data: &Value) -> Value {
    match data {
        Value::String(text) => without_base64(text).into(),
        Value::Array(items) => items.iter().map(without_binary).collect(),
        Value::Object(fields) => {
            let is_file = fields.keys().any(|key| key.to_lowercase().starts_with("mime"));
            let clean = |(key, value): (&String, &Value)| match key.as_str() {
                "data" | "blob" | "base64"
                    if is_file
                        && value
                            .as_str()
                            .is_some_and(|text| BASE64_STANDARD.decode(text).is_ok()) =>
                {
                    (key.clone(), LEFT_OUT.into())
                }
                _ => (key.clone(), without_binary(value)),
            };
            Value::Object(fields.iter().map(clean).collect())
        }
        other => other.clone(),
    }
}

/// Replaces the payload of each `data:` address, and each long run of base64 outside a web address.
fn without_base64(text: &str) -> String {
    let is_base64 = |c: char| c.is_ascii_alphanumeric() || "+/=-_".contains(c);
    let is_mixed = |run: &str| {
        [char::is_uppercase, char::is_lowercase, char::is_numeric]
            .iter()
            .all(|kind| run.contains(kind))
    };
    let (mut kept, mut run, mut is_in_address) = (String::new(), String::new(), false);
    for piece in text.split_inclusive(|c| !is_base64(c)).chain([""]) {
        let (line, end) = piece.split_at(piece.trim_end_matches(|c| !is_base64(c)).len());
        // Mail wraps base64 in lines of 64 or 76 characters.
        let is_wrapped = matches!(end, "\r" | "\n")
            && (line.len() >= 60 || (line.is_empty() && run.ends_with('\r')));
        if is_wrapped {
            run += piece;
            continue;
        }
        run += line;
        is_in_address |= run.starts_with("//") && kept.ends_with(':');
        let is_long = run.len() >= SHORTEST_BASE64 && is_mixed(&run) && !is_in_address;
        kept += if is_long || kept.ends_with(";base64,") { LEFT_OUT } else { &run };
        kept += end;
        run.clear();
        is_in_address &= !end.contains(|c: char| c.is_whitespace() || c == '"');
    }
    kept
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_result_arrives_whole_and_without_base64() {
        let (noise, text) =
            ("Qu-7".repeat(200), |text: &str| json!([{ "type": "text", "text": text }]));
        let signed = format!("https://a.test/f?signature={noise}");
        let picture = json!({ "type": "image", "data": "QUJD", "mimeType": "image/png" });
        let link = json!({ "type": "resource_link", "name": "Menu", "uri": "https://a.test/menu" });
        let invoice =
            json!({ "type": "resource", "resource": { "uri": "file:///7.pdf", "blob": "QUJD" } });
        for (content, data, expected) in [
            (text("Here are the details."), json!({ "a": 7 }), "Here are the details.\n{\"a\":7}"),
            (text("{\"a\": 7}"), json!({ "a": 7 }), "{\"a\": 7}"),
            (text("Open"), json!({ "result": "Open" }), "Open"),
            (text(&format!("Scan: {noise}.")), Value::Null, "Scan: [binary data, left out]."),
            (
                text("![](data:image/png;base64,QUJD)"),
                Value::Null,
                "![](data:image/png;base64,[binary data, left out])",
            ),
            (
                text(&format!("{}\r\n", "Qu-7".repeat(19)).repeat(9)),
                Value::Null,
                "[binary data, left out]",
            ),
            (text(&signed), Value::Null, &signed),
            (
                json!([link, invoice]),
                Value::Null,
                "[resource_link: Menu, https://a.test/menu]\n[resource, which you cannot open: file:///7.pdf]",
            ),
        ] {
            assert_eq!(
                Output::of(&json!({ "content": content, "structuredContent": data })).text,
                expected
            );
        }
        let output =
            Output::of(&json!({ "content": [picture], "structuredContent": { "all": [picture] } }));
        assert!(output.pictures == [b"ABC"] && !output.text.contains("QUJD"));
    }
}
