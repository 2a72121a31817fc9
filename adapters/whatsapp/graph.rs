//! The Graph API's errors. They are told apart by their codes, since the HTTP status says little.

use serde_json::Value;

use crate::platform::api::{ApiAnswer, NoAnswer};

#[derive(Debug, thiserror::Error)]
pub enum GraphError {
    #[error(
        "WhatsApp rejected the token; make a system user's token that never expires, and set whatsapp.token"
    )]
    BadToken,
    #[error("WhatsApp asks for a wait in this chat")]
    TooFastForPerson,
    #[error("WhatsApp asks for a wait: {0}")]
    Busy(String),
    #[error("WhatsApp refused: {0}")]
    Refused(String),
    #[error("WhatsApp: {0}")]
    NoAnswer(#[from] NoAnswer),
}

pub fn read(answer: Result<ApiAnswer, NoAnswer>) -> Result<Value, GraphError> {
    let ApiAnswer { status, body } = answer?;
    let error = &body["error"];
    Err(match error["code"].as_u64() {
        None if status == 200 => return Ok(body),
        Some(0 | 190) => GraphError::BadToken,
        Some(131_056) => GraphError::TooFastForPerson,
        Some(4 | 80_007 | 130_429 | 131_016 | 133_004) => GraphError::Busy(in_words(error)),
        None if status == 429 => GraphError::Busy(status.to_string()),
        None if (400..500).contains(&status) => GraphError::Refused(format!("status {status}")),
        None => NoAnswer::Unknown(format!("status {status}")).into(),
        Some(1 | 2 | 131_000) => NoAnswer::Unknown(in_words(error)).into(),
        Some(_) => GraphError::Refused(in_words(error)),
    })
}

/// Of a refusal, or of a `failed` status.
pub fn in_words(error: &Value) -> String {
    let words = match error["code"].as_u64() {
        Some(131_047) => "they last wrote over 24 hours ago",
        _ => error["title"].as_str().or(error["message"].as_str()).unwrap_or("no reason was given"),
    };
    format!("error {}, {words}", error["code"].as_u64().unwrap_or_default())
}
