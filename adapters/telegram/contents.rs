//! What a message holds besides text and files, in words for the model.

use serde_json::Value;

use crate::platform::json::texts;

/// Each field of a message, what it is called, and the keys under it that say something.
const KINDS: [(&str, &str, &[&str]); 9] = [
    ("sticker", "Sticker", &["emoji"]),
    ("venue", "Place", &["title", "address", "latitude", "longitude"]),
    ("location", "Location", &["latitude", "longitude"]),
    ("contact", "Contact", &["first_name", "last_name", "phone_number"]),
    ("poll", "Poll", &["question", "text"]),
    ("dice", "Dice", &["emoji", "value"]),
    ("checklist", "Checklist", &["title", "text"]),
    ("game", "Game", &["title", "description"]),
    ("invoice", "Invoice", &["title", "description"]),
];

/// `fields` are those of a message that nothing else reads.
pub fn describe(fields: &serde_json::Map<String, Value>) -> Option<String> {
    if let Some(rich) = fields.get("rich_message") {
        return Some(rich_text(rich, "\n")).filter(|text| !text.is_empty());
    }
    KINDS.iter().find_map(|(field, name, keys)| {
        let content = fields.get(*field)?;
        let details: Vec<_> = keys.iter().flat_map(|key| texts(content, &[key])).collect();
        Some(if details.is_empty() {
            format!("[{name}]")
        } else {
            format!("[{name}: {}]", details.join(", "))
        })
    })
}

/// Blocks are lines, a table's cells are parted by bars, and the pieces of a sentence run on.
fn rich_text(tree: &Value, separator: &str) -> String {
    let join = |parts: Vec<String>, separator: &str| {
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(separator)
    };
    let field = |(key, value): (&String, &Value)| match key.as_str() {
        "text" | "summary" | "caption" | "credit" | "label" | "expression" | "alternative_text" => {
            rich_text(value, "")
        }
        "blocks" | "items" => rich_text(value, "\n"),
        "cells" => {
            let row = |row: &Value| {
                row.as_array()
                    .into_iter()
                    .flatten()
                    .map(|cell| rich_text(cell, ""))
                    .collect::<Vec<_>>()
                    .join(" | ")
            };
            join(value.as_array().into_iter().flatten().map(row).collect(), "\n")
        }
        "url" => format!("({})", rich_text(value, "")),
        "photo" | "video" | "audio" | "animation" | "voice_note" => {
            format!("[{key}, which you cannot open]")
        }
        _ => String::new(),
    };
    match tree {
        Value::String(text) => text.clone(),
        Value::Array(items) => {
            join(items.iter().map(|item| rich_text(item, "")).collect(), separator)
        }
        Value::Object(fields) => join(fields.iter().map(field).collect(), " "),
        _ => String::new(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn contents_become_words() {
        let place = json!({ "longitude": 100.5, "latitude": 13.75 });
        let sentence = json!(["It is ", { "type": "bold", "text": "4" }, "0"]);
        let table = json!({ "cells": [[{ "text": "a" }, {}, { "text": "1" }]] });
        for (fields, expected) in [
            (json!({ "sticker": { "emoji": "🙏" } }), Some("[Sticker: 🙏]")),
            (json!({ "location": place }), Some("[Location: 13.75, 100.5]")),
            (
                json!({ "location": place, "venue": { "location": place, "title": "Pier" } }),
                Some("[Place: Pier, 13.75, 100.5]"),
            ),
            (
                json!({ "poll": { "question": "Tea?", "options": [{ "text": "yes" }, { "text": "no" }] } }),
                Some("[Poll: Tea?, yes, no]"),
            ),
            (
                json!({ "rich_message": { "blocks": [{ "text": sentence }, table] } }),
                Some("It is 40\na |  | 1"),
            ),
            (json!({ "story": {} }), None),
        ] {
            assert_eq!(super::describe(fields.as_object().unwrap()).as_deref(), expected);
        }
    }
}
