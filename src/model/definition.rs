//! A function that the model is offered. It is weighed as it is made, and is cheap to copy.

use std::sync::Arc;

use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use crate::text::tokens;

#[derive(Clone)]
pub struct Definition {
    json: Arc<Value>,
    hundredths: i64,
}

impl Definition {
    pub fn new(name: &str, description: &str, parameters: Value) -> Self {
        let function =
            json!({ "name": name, "description": description, "parameters": parameters });
        json!({ "type": "function", "function": function }).into()
    }

    pub fn name(&self) -> &str {
        self.json["function"]["name"].as_str().unwrap_or_default()
    }

    pub fn tokens(definitions: &[Self]) -> i64 {
        tokens::from_hundredths(definitions.iter().map(|each| each.hundredths).sum())
    }
}

impl From<Value> for Definition {
    fn from(json: Value) -> Self {
        Self { hundredths: hundredths(&json), json: json.into() }
    }
}

impl Serialize for Definition {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.json.serialize(serializer)
    }
}

/// Punctuation is about a token for each key or item.
fn hundredths(value: &Value) -> i64 {
    100 + match value {
        Value::String(text) => tokens::hundredths(text),
        Value::Array(items) => items.iter().map(hundredths).sum(),
        Value::Object(fields) => {
            fields.iter().map(|(key, value)| tokens::hundredths(key) + hundredths(value)).sum()
        }
        _ => 100,
    }
}
