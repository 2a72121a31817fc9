//! What a server's error means: by its status first, and by its words only to choose within that.

use std::{collections::BTreeSet, time::Duration};

use async_openai::error::OpenAIError;
use serde_json::Value;

use super::habits::{self, Feature, says};
use crate::{
    model::{ErrorKind, ModelError},
    net,
    settings::Endpoint,
    support::time::{MINUTE, SECOND},
};

#[derive(Debug, thiserror::Error)]
#[error("the model server refused")]
pub(super) enum ServerError {
    Status { status: u16, words: String, retry_after: Option<Duration>, is_in_stream: bool },
    Unreachable(String),
    Other(ModelError),
}

impl ServerError {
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
        let retry_after = retry_after.or_else(|| wait_in(&words));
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
        let words = error.to_string();
        Self::Status { status, retry_after: wait_in(&words), words, is_in_stream: true }
    }

    pub fn is_unbilled(&self) -> bool {
        matches!(self, Self::Status { is_in_stream: false, .. } | Self::Unreachable(_))
    }

    /// The feature to do without, and whether the server said that it never takes it.
    pub fn blames(&self, used: &BTreeSet<Feature>) -> Option<(Feature, bool)> {
        let Self::Status { status, words, .. } = self else { return None };
        let is_refused = habits::meaning(*status, words) == ErrorKind::Refused;
        let is_unsupported = says(words, habits::UNSUPPORTED);
        let may_name = match status {
            400 | 415 | 422 => is_refused,
            404 | 500 | 501 => is_unsupported && !says(words, habits::BROKEN_CALL),
            _ => false,
        };
        let is_named =
            |(feature, names): &&(Feature, &[&str])| used.contains(feature) && says(words, names);
        match habits::NAMES.iter().find(is_named) {
            _ if !may_name => None,
            _ if says(words, habits::MODERATED) => (used.contains(&Feature::Images)
                && says(words, &["image"]))
            .then_some((Feature::Images, false)),
            Some(&(feature @ (Feature::Images | Feature::Tools), _)) => {
                Some((feature, is_unsupported && !says(words, habits::PARTICULAR)))
            }
            // It may only be too large, and under its other name would be ignored by some.
            Some((Feature::MaxTokens, _)) if !is_unsupported || says(words, habits::PARTICULAR) => {
                None
            }
            Some(&(feature, _)) => Some((feature, true)),
            None => habits::SUSPECTS
                .into_iter()
                .find(|feature| is_refused && used.contains(feature))
                .map(|feature| (feature, false)),
        }
    }

    /// What the server said, without our secrets. A 401 may show a part of the key, and gives none.
    pub fn words(&self, endpoint: &Endpoint) -> String {
        let words = match self {
            Self::Status { status, words, .. } if *status != 401 => words,
            _ => return String::new(),
        };
        let body: Value = serde_json::from_str(words).unwrap_or_default();
        let paths = ["/error/message", "/0/error/message", "/message", "/error", "/detail"];
        let message = paths.iter().find_map(|path| body.pointer(path)?.as_str()).unwrap_or(words);
        let secrets = endpoint.api_key.iter().chain(endpoint.headers.values());
        let hidden = secrets.fold(message.to_owned(), |words, secret| secret.hide_in(&words));
        crate::text::tokens::ends(hidden.trim(), 200).into()
    }

    pub fn explain(self, endpoint: &Endpoint) -> ModelError {
        let own_words = self.words(endpoint);
        let (status, words, retry_after) = match self {
            Self::Other(error) => return error,
            Self::Unreachable(cause) => {
                let cause =
                    format!("the model server at {} cannot be reached: {cause}", endpoint.base_url);
                return ModelError::new(ErrorKind::Outage, cause);
            }
            Self::Status { status, words, retry_after, .. } => (status, words, retry_after),
        };
        let kind = habits::meaning(status, &words);
        let meaning = match kind {
            ErrorKind::Key => "it rejected the API key; check api_key",
            ErrorKind::Credit if words.contains("max_tokens") => {
                "the account's credit does not cover the longest answer; add credit, or lower max_output_tokens"
            }
            ErrorKind::BadAnswer => "the model wrote a tool call that the server would not take",
            ErrorKind::Credit => "the account is out of credit or quota",
            ErrorKind::UnknownModel => {
                "it has no such model or route; check name, and that base_url ends in /v1"
            }
            ErrorKind::Overflow => "the prompt is too long for it; lower context_tokens",
            ErrorKind::Refused => {
                "it will not take this request; `lullbot doctor` or log.level = \"debug\" shows its words"
            }
            _ if status == 429 => "it is limiting our rate",
            _ => "it is failing or overloaded",
        };
        if kind != ErrorKind::Key {
            tracing::debug!(words = own_words, "the model server refused");
        }
        ModelError {
            words: own_words,
            kind,
            cause: format!("the model server answered {status}: {meaning}"),
            retry_after,
        }
    }
}

/// A wait that is named in an error's body.
fn wait_in(words: &str) -> Option<Duration> {
    let leads = ["retryDelay\"", "try again in", "retry in"];
    let after = leads.iter().find_map(|lead| Some(words.split_once(lead)?.1))?;
    let wait = after.trim_start_matches([':', ' ', '"']).split([' ', '"', ',']).next()?;
    humantime::parse_duration(wait.trim_end_matches('.')).ok().map(|wait| wait.min(MINUTE * 5))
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

impl From<OpenAIError> for ServerError {
    fn from(error: OpenAIError) -> Self {
        let broken = |cause: &str| Self::Other(ModelError::new(ErrorKind::Outage, cause));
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
    use super::{Feature::*, *};

    #[test]
    fn a_refusal_is_lasting_only_if_it_is_about_the_feature_itself() {
        let used = habits::NAMES.map(|(feature, _)| feature).into();
        for (status, words, expected) in [
            (
                400,
                "Function tools with reasoning_effort are not supported",
                Some((ReasoningBesideTools, true)),
            ),
            (400, "'reasoning_effort' does not support 'none'", Some((ReasoningEffort, true))),
            (
                400,
                "'max_tokens' is not supported. Use 'max_completion_tokens'",
                Some((MaxTokens, true)),
            ),
            (400, "gemma3 does not support tools", Some((Tools, true))),
            (500, "image input is not supported", Some((Images, true))),
            (400, "Unsupported MIME type: image/gif", Some((Images, false))),
            (400, "Too many images. This model supports up to 5", Some((Images, false))),
            (400, "tool_use_failed", None),
            (400, "Your image is not allowed by our safety system", Some((Images, false))),
            (400, "Rejected as a result of our safety system", None),
            (400, "no", Some((Images, false))),
            (503, "image", None),
        ] {
            let refusal = ServerError::Status {
                status,
                words: words.into(),
                retry_after: None,
                is_in_stream: false,
            };
            assert_eq!(refusal.blames(&used), expected, "{words}");
        }
    }

    #[test]
    fn a_wait_may_be_named_in_the_body() {
        for (words, millis) in
            [(r#"{"retryDelay": "12s"}"#, 12_000), ("Please try again in 1m2.5s. Or pay", 62_500)]
        {
            assert_eq!(wait_in(words), Some(Duration::from_millis(millis)));
        }
    }
}
