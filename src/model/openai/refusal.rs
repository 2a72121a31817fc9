//! What a server's error means: by its status first, and by its words only to choose within that.

use std::{collections::BTreeSet, time::Duration};

use async_openai::error::OpenAIError;
use serde_json::Value;

use super::request::Feature;
use crate::{
    model::{Failure, ModelError},
    net,
    settings::Endpoint,
    time::{MINUTE, SECOND},
};

const OVERFLOW: [&str; 9] = [
    "context length",
    "context_length",
    "context size",
    "context window",
    "maximum context",
    "too many tokens",
    "prompt is too long",
    "reduce the length",
    "input token count",
];
const UNSUPPORTED: [&str; 7] = [
    "support",
    "requires",
    "not enabled",
    "unknown",
    "unrecognized",
    "not allowed",
    "not permitted",
];
const NO_CREDIT: [&str; 5] = [
    "insufficient_quota",
    "credit balance",
    "insufficient credit",
    "insufficient balance",
    "billing_hard_limit",
];
const NO_MODEL: [&str; 6] = [
    "model_not_found",
    "does not exist",
    "not a valid model",
    "invalid model",
    "unknown model",
    "model not found",
];

#[derive(Debug, thiserror::Error)]
#[error("the model server refused")]
pub(super) enum Refusal {
    Status { status: u16, words: String, retry_after: Option<Duration>, is_in_stream: bool },
    Unreachable(String),
    Other(ModelError),
}

impl Refusal {
    pub async fn read(response: reqwest::Response) -> Self {
        let status = response.status().as_u16();
        let retry_after = response
            .headers()
            .get("retry-after")
            .and_then(|value| wait_named(value.to_str().ok()?));
        let body = tokio::time::timeout(
            SECOND * 5,
            net::collect_limited(response.bytes_stream(), 1 << 20),
        )
        .await;
        let body = body.ok().and_then(Result::ok).unwrap_or_default();
        let words = String::from_utf8_lossy(&body).into_owned();
        Self::Status { status, words, retry_after, is_in_stream: false }
    }

    /// An error object inside a stream whose status was 200.
    pub fn in_stream(error: &Value) -> Self {
        let status = match error["code"].to_string().trim_matches('"') {
            "invalid_api_key" => 401,
            "insufficient_quota" => 402,
            "model_not_found" => 404,
            code => code.parse().ok().filter(|code| (400..600).contains(code)).unwrap_or(500),
        };
        Self::Status { status, words: error.to_string(), retry_after: None, is_in_stream: true }
    }

    pub fn is_unbilled(&self) -> bool {
        matches!(self, Self::Status { is_in_stream: false, .. } | Self::Unreachable(_))
    }

    /// The feature to do without, and whether the server said that it never takes it.
    pub fn blames(&self, used: &BTreeSet<Feature>) -> Option<(Feature, bool)> {
        let Self::Status { status, words, .. } = self else { return None };
        let failure = classify(*status, words);
        let words = words.to_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| words.contains(phrase));
        let is_unsupported = says(&UNSUPPORTED) && !says(&["unsupported image", "invalid_image"]);
        let may_name = match status {
            400 | 415 | 422 => failure == Failure::Refused,
            404 | 500 | 501 => is_unsupported,
            _ => false,
        };
        let is_named = |feature: &&Feature| feature.names().iter().any(|name| words.contains(name));
        match used.iter().find(is_named) {
            // One broken image or tool call says nothing about the next.
            Some(&feature) if may_name => Some((
                feature,
                !matches!(feature, Feature::Images | Feature::Tools) || is_unsupported,
            )),
            _ if failure == Failure::Refused && may_name => used
                .first()
                .filter(|feature| **feature <= Feature::Tools)
                .map(|feature| (*feature, false)),
            _ => None,
        }
    }

    pub fn explain(self, endpoint: &Endpoint) -> ModelError {
        let (status, words, retry_after) = match self {
            Self::Other(error) => return error,
            Self::Unreachable(cause) => {
                let cause =
                    format!("the model server at {} cannot be reached: {cause}", endpoint.base_url);
                return ModelError::new(Failure::Outage, cause);
            }
            Self::Status { status, words, retry_after, .. } => (status, words, retry_after),
        };
        let failure = classify(status, &words);
        let meaning = match failure {
            Failure::Key => "it rejected the API key; check api_key",
            Failure::Credit => "the account is out of credit or quota",
            Failure::UnknownModel => {
                "it has no such model or route; check name, and that base_url ends in /v1"
            }
            Failure::Overflow => "the prompt is too long for it; lower context_tokens",
            Failure::Refused => {
                "it will not take this request; log.level = \"debug\" shows its words"
            }
            _ if status == 429 => "it is limiting our rate",
            _ => "it is failing or overloaded",
        };
        // The server's words may quote the prompt, or part of the key.
        if failure != Failure::Key {
            let words = endpoint.api_key.as_ref().map_or(words.clone(), |key| key.hide_in(&words));
            tracing::debug!(words = crate::tokens::head(&words, 200), "the model server refused");
        }
        ModelError {
            failure,
            cause: format!("the model server answered {status}: {meaning}"),
            retry_after,
        }
    }
}

fn classify(status: u16, words: &str) -> Failure {
    let words = words.to_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| words.contains(phrase));
    match status {
        401 => Failure::Key,
        402 => Failure::Credit,
        400 | 403 | 429 if says(&NO_CREDIT) => Failure::Credit,
        403 if says(&["moderation", "flagged"]) => Failure::Refused,
        403 => Failure::Key,
        404 => Failure::UnknownModel,
        413 => Failure::Overflow,
        400 | 422 | 500 if says(&OVERFLOW) => Failure::Overflow,
        400 if says(&["api key not valid", "incorrect api key"]) => Failure::Key,
        400 if says(&NO_MODEL) => Failure::UnknownModel,
        408 | 409 | 425 | 429 | 498 | 500.. => Failure::Outage,
        _ => Failure::Refused,
    }
}

/// `Retry-After`, in seconds or as a date.
fn wait_named(header: &str) -> Option<Duration> {
    let until_date = || {
        let date = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(header).ok()?;
        Some(date.duration_since(jiff::Timestamp::now()).as_secs_f64())
    };
    let seconds = header.trim().parse().ok().or_else(until_date)?;
    Duration::try_from_secs_f64(seconds).ok().map(|wait| wait.min(MINUTE * 5))
}

impl From<OpenAIError> for Refusal {
    fn from(error: OpenAIError) -> Self {
        let broken = |cause: &str| Self::Other(ModelError::new(Failure::Outage, cause));
        match error {
            OpenAIError::Boxed(inner) => {
                inner.downcast().map_or_else(|_| broken("the request failed"), |own| *own)
            }
            OpenAIError::Reqwest(error) if error.is_connect() => {
                Self::Unreachable(net::root_cause(&error))
            }
            OpenAIError::JSONDeserialize(..) => {
                broken("the server's answer is not in OpenAI's format")
            }
            _ => broken("the connection to the model server broke"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Failure::*, *};

    #[test]
    fn the_status_decides_and_the_words_choose_within_it() {
        for (status, words, expected) in [
            (401, "context length", Key),
            (400, "API key not valid", Key),
            (402, "", Credit),
            (429, "insufficient_quota", Credit),
            (429, "slow down", Outage),
            (503, "Loading model", Outage),
            (500, "the request exceeds the context size", Overflow),
            (413, "", Overflow),
            (404, "", UnknownModel),
            (400, "x is not a valid model ID", UnknownModel),
            (403, "flagged by moderation", Refused),
            (400, "anything else", Refused),
        ] {
            assert_eq!(classify(status, words), expected, "{status} {words}");
        }
    }
}
