//! How servers differ, as data: what they may refuse, the words that they do it in, and how they
//! say that an answer has ended.

use crate::model::{Ability, ErrorKind, FinishReason};

/// What a request can do without.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Feature {
    /// Without it, a request with tools says `reasoning_effort: "none"`.
    ReasoningBesideTools,
    ReasoningEffort,
    Images,
    StreamOptions,
    /// Without it, the limit is called `max_completion_tokens`, which Ollama and DeepSeek ignore.
    MaxTokens,
    Tools,
    Temperature,
    SystemRole,
}

/// Each with words by which a refusal names it. The first that is named is blamed.
pub const NAMES: [(Feature, &[&str]); 8] = [
    (Feature::ReasoningBesideTools, &["tools with reasoning", "reasoning_effort to 'none'"]),
    (Feature::ReasoningEffort, &["reasoning_effort", "reasoning effort", "reasoningeffort"]),
    (Feature::Images, &["image", "vision", "multimodal", "must be a string"]),
    (Feature::StreamOptions, &["stream_options", "include_usage"]),
    (Feature::MaxTokens, &["max_completion_tokens", "max_tokens"]),
    (Feature::Tools, &["tool", "function"]),
    (Feature::Temperature, &["temperature"]),
    (
        Feature::SystemRole,
        &[
            "'system'",
            "system role",
            "system message",
            "system prompt",
            "system instruction",
            "role system",
            "role: system",
            "developer instruction",
            "must alternate",
        ],
    ),
];

/// Left out in turn after a refusal that names nothing.
pub const SUSPECTS: [Feature; 4] =
    [Feature::Images, Feature::StreamOptions, Feature::MaxTokens, Feature::Tools];

/// Servers that are known to refuse a feature, by a part of their address.
pub const KNOWN: [(&str, Feature); 2] =
    [("//api.openai.com/", Feature::MaxTokens), (".openai.azure.com/", Feature::MaxTokens)];

pub const UNSUPPORTED: &[&str] = &[
    "support",
    "requires",
    "not enabled",
    "unknown",
    "unrecognized",
    "not allowed",
    "not permitted",
    "not a multimodal",
    "must be a string",
];

/// These refuse what was asked, and so blame no feature.
pub const MODERATED: &[&str] =
    &["safety", "content_policy", "content policy", "moderation", "content_filter"];

/// These put the fault in one picture or one call, which says nothing about the next.
pub const PARTICULAR: &[&str] = &[
    "unsupported image",
    "invalid_image",
    "mime",
    "media type",
    "media_type",
    "format",
    "gif",
    "webp",
    "animated",
    "size",
    "large",
    "small",
    "many",
    "up to",
    "at most",
    "more than",
    "exceed",
    "pixel",
    "dimension",
    "decode",
    "tool_call_id",
    "unknown tool",
    "unknown function",
];

/// These put the fault in a tool's definition.
pub const SCHEMA: &[&str] = &[
    "schema",
    "function_declarations",
    "function.parameters",
    "invalid_function_parameters",
    "grammar",
];

/// These put it in one call that the model wrote. The server may quote that call, so its other words mean nothing.
pub const BROKEN_CALL: &[&str] = &[
    "tool_use_failed",
    "tool call validation",
    "parsing tool call",
    "parse tool call",
    "invalid tool call",
    "malformed_function_call",
    "failed_generation",
];

const OVERFLOW: &[&str] = &[
    "context length",
    "context_length",
    "context size",
    "context window",
    "maximum context",
    "too many tokens",
    "prompt is too long",
    "reduce the length",
    "input token count",
    "maximum prompt length",
];
const NO_CREDIT: &[&str] = &[
    "insufficient_quota",
    "credit balance",
    "insufficient credit",
    "insufficient balance",
    "billing_hard_limit",
    "available credits",
];
const NO_MODEL: &[&str] = &[
    "model_not_found",
    "does not exist",
    "not a valid model",
    "invalid model",
    "unknown model",
    "model not found",
];

/// Statuses, words that must be there if any are given, and what that means. The first match counts.
const MEANINGS: [(&[u16], &[&str], ErrorKind); 13] = [
    (&[401], &[], ErrorKind::Key),
    (&[402], &[], ErrorKind::Credit),
    (&[400, 403, 429], NO_CREDIT, ErrorKind::Credit),
    (&[403], &["moderation", "flagged", "region", "country"], ErrorKind::Refused),
    (&[403], NO_MODEL, ErrorKind::UnknownModel),
    (&[403], &[], ErrorKind::Key),
    (&[404], &[], ErrorKind::UnknownModel),
    (&[413], &[], ErrorKind::Overflow),
    (&[400, 422, 500], BROKEN_CALL, ErrorKind::BadAnswer),
    (&[400, 422, 500], OVERFLOW, ErrorKind::Overflow),
    (&[400], &["api key not valid", "incorrect api key"], ErrorKind::Key),
    (&[400], NO_MODEL, ErrorKind::UnknownModel),
    (&[408, 409, 425, 429, 498], &[], ErrorKind::Outage),
];

/// By how a `finish_reason` begins.
const ENDINGS: [(&[&str], Result<FinishReason, ErrorKind>); 4] = [
    (&["stop", "tool", "function_call", "end", "eos", "complete"], Ok(FinishReason::Whole)),
    (&["length", "max_", "model_length", "model_context"], Ok(FinishReason::AtLimit)),
    (
        &["content_filter", "safety", "recitation", "prohibited", "blocklist", "sensitive"],
        Err(ErrorKind::Refused),
    ),
    (&["error", "abort", "insufficient_system_resource", "network_error"], Err(ErrorKind::Outage)),
];

impl Feature {
    /// What people would miss without it.
    pub fn ability(self) -> Option<Ability> {
        match self {
            Self::Images => Some(Ability::Images),
            Self::Tools => Some(Ability::Tools),
            Self::ReasoningBesideTools => Some(Ability::Reasoning),
            _ => None,
        }
    }
}

pub fn says(words: &str, phrases: &[&str]) -> bool {
    let words = words.to_lowercase();
    phrases.iter().any(|phrase| words.contains(phrase))
}

pub fn meaning(status: u16, words: &str) -> ErrorKind {
    let applies = |(statuses, phrases, _): &&(&[u16], &[&str], ErrorKind)| {
        statuses.contains(&status) && (phrases.is_empty() || says(words, phrases))
    };
    let otherwise = if status >= 500 { ErrorKind::Outage } else { ErrorKind::Refused };
    MEANINGS.iter().find(applies).map_or(otherwise, |(.., kind)| *kind)
}

pub fn ending(reason: &str) -> Result<FinishReason, ErrorKind> {
    let reason = reason.to_lowercase();
    if says(&reason, &["malformed", "unexpected_tool_call"]) {
        return Err(ErrorKind::BadAnswer);
    }
    let known =
        ENDINGS.iter().find(|(starts, _)| starts.iter().any(|start| reason.starts_with(start)));
    known.map_or(Ok(FinishReason::Doubtful), |(_, ending)| *ending)
}

#[cfg(test)]
mod tests {
    use super::{ErrorKind::*, *};

    #[test]
    fn the_status_decides_and_the_words_choose_within_it() {
        for (status, words, expected) in [
            (401, "context length", Key),
            (400, "API key not valid", Key),
            (402, "", Credit),
            (429, "insufficient_quota", Credit),
            (403, "Your team has used all available credits", Credit),
            (429, "slow down", Outage),
            (503, "Loading model", Outage),
            (500, "the request exceeds the context size", Overflow),
            (400, "This model's maximum prompt length is 131072", Overflow),
            (413, "", Overflow),
            (404, "", UnknownModel),
            (403, "model_not_found", UnknownModel),
            (400, "x is not a valid model ID", UnknownModel),
            (403, "flagged by moderation", Refused),
            (403, "unsupported_country_region_territory", Refused),
            (400, "tool_use_failed: the context length of the quoted call", BadAnswer),
            (400, "anything else", Refused),
        ] {
            assert_eq!(meaning(status, words), expected, "{status} {words}");
        }
    }

    #[test]
    fn only_a_known_end_is_a_whole_answer() {
        let reasons = [
            "STOP",
            "max_tokens",
            "content_filter: RECITATION",
            "insufficient_system_resource",
            "other",
        ];
        assert_eq!(
            reasons.map(ending),
            [
                Ok(FinishReason::Whole),
                Ok(FinishReason::AtLimit),
                Err(Refused),
                Err(Outage),
                Ok(FinishReason::Doubtful)
            ]
        );
    }
}
