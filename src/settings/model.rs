//! The `[model]` table, and the two that inherit from it.

use std::{collections::BTreeMap, time::Duration};

use http::{HeaderMap, HeaderName, HeaderValue};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{
    Money, Source,
    values::{BaseUrl, Key, headers, some_duration},
};
use crate::support::{secret::Secret, time::MINUTE};

pub const OPENAI: &str = "https://api.openai.com/v1";

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ModelSettings {
    pub base_url: Option<BaseUrl>,
    pub api_key: Option<Key>,
    pub name: Option<String>,
    pub max_concurrent: Option<u32>,
    pub context_tokens: Option<u32>,
    pub max_output_tokens: Option<u32>,
    pub temperature: Option<f64>,
    pub reasoning_effort: Option<String>,
    pub extra: Option<Map<String, Value>>,
    #[serde(deserialize_with = "headers")]
    pub headers: Option<BTreeMap<String, Secret>>,
    #[serde(deserialize_with = "some_duration")]
    pub first_token_timeout: Option<Duration>,
    #[serde(deserialize_with = "some_duration")]
    pub idle_timeout: Option<Duration>,
    #[serde(deserialize_with = "some_duration")]
    pub total_timeout: Option<Duration>,
    pub fallback: Option<Box<ModelSettings>>,
}

/// One model on one server, with nothing left to inherit.
#[derive(Clone, Debug)]
pub struct Endpoint {
    pub base_url: String,
    pub api_key: Option<Secret>,
    pub name: String,
    pub context_tokens: u32,
    pub max_output_tokens: Option<u32>,
    pub temperature: Option<f64>,
    pub reasoning_effort: Option<String>,
    pub extra: Map<String, Value>,
    pub headers: BTreeMap<String, Secret>,
    pub first_token_timeout: Duration,
    pub idle_timeout: Duration,
    pub total_timeout: Duration,
}

impl ModelSettings {
    pub(super) fn fill_from(&mut self, source: &Source) -> anyhow::Result<()> {
        source.fill(&mut self.base_url, "OPENAI_BASE_URL")?;
        source.fill(&mut self.api_key, "OPENAI_API_KEY")?;
        if let Some(fallback) = &mut self.fallback {
            source.fill(&mut fallback.api_key, "LULLBOT_FALLBACK_API_KEY")?;
        }
        source.fill(&mut self.name, "LULLBOT_MODEL")
    }

    pub fn is_set(&self) -> bool {
        self.base_url.is_some() || self.api_key.is_some() || self.name.is_some()
    }

    pub fn slots(&self) -> usize {
        self.max_concurrent.unwrap_or(16) as usize
    }

    pub fn endpoint(&self) -> Endpoint {
        self.over(&Endpoint {
            base_url: OPENAI.into(),
            api_key: None,
            name: "gpt-5.4-mini".into(),
            context_tokens: 16_384,
            max_output_tokens: None,
            temperature: None,
            reasoning_effort: None,
            extra: Map::new(),
            headers: BTreeMap::new(),
            first_token_timeout: MINUTE * 3,
            idle_timeout: MINUTE,
            total_timeout: MINUTE * 15,
        })
    }

    /// Whether this table names another server and no key for it, though `base` has one.
    pub fn lacks_key_beside(&self, base: &Endpoint) -> bool {
        self.api_key.is_none() && base.api_key.is_some() && !self.is_on_server_of(base)
    }

    fn is_on_server_of(&self, base: &Endpoint) -> bool {
        self.base_url.as_ref().is_none_or(|url| url.as_str() == base.base_url)
    }

    /// Takes from `base` what this table leaves out, except what belongs to the server of `base`:
    /// its key, headers, extra fields and reasoning effort.
    pub fn over(&self, base: &Endpoint) -> Endpoint {
        let same = Some(base).filter(|base| self.is_on_server_of(base));
        Endpoint {
            reasoning_effort: self
                .reasoning_effort
                .clone()
                .or_else(|| same?.reasoning_effort.clone()),
            extra: self
                .extra
                .as_ref()
                .or(same.map(|base| &base.extra))
                .cloned()
                .unwrap_or_default(),
            headers: self
                .headers
                .as_ref()
                .or(same.map(|base| &base.headers))
                .cloned()
                .unwrap_or_default(),
            base_url: self.base_url.as_ref().map_or(&*base.base_url, BaseUrl::as_str).into(),
            api_key: match &self.api_key {
                Some(Key(own)) => own.clone(),
                None => same.and_then(|base| base.api_key.clone()),
            },
            name: self.name.as_ref().unwrap_or(&base.name).trim().into(),
            context_tokens: self.context_tokens.unwrap_or(base.context_tokens),
            max_output_tokens: self.max_output_tokens.or(base.max_output_tokens),
            temperature: self.temperature.or(base.temperature),
            first_token_timeout: self.first_token_timeout.unwrap_or(base.first_token_timeout),
            idle_timeout: self.idle_timeout.unwrap_or(base.idle_timeout),
            total_timeout: self.total_timeout.unwrap_or(base.total_timeout),
        }
    }
}

impl Endpoint {
    pub fn header_map(&self) -> Result<HeaderMap, String> {
        let header = |(name, value): (&String, &Secret)| {
            let header =
                HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value.expose()).ok());
            header.ok_or(format!("headers: `{name}` or its value cannot be sent as a header"))
        };
        self.headers.iter().map(header).collect()
    }

    /// The tokens that a prompt may take and still leave room for the answer.
    pub fn prompt_limit(&self) -> i64 {
        let answer = self.max_output_tokens.unwrap_or((self.context_tokens / 4).min(4096));
        self.context_tokens.saturating_sub(answer).into()
    }
}

/// For a million tokens.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Price {
    pub input: Money,
    pub cached_input: Option<Money>,
    /// A model of embeddings has none.
    pub output: Option<Money>,
}

impl Price {
    /// The cached tokens are among the prompt's.
    pub fn of(self, prompt_tokens: i64, cached_tokens: i64, completion_tokens: i64) -> Money {
        let part = |price: Money, tokens: i64| i128::from(price.0) * i128::from(tokens);
        let cost = part(self.input, prompt_tokens - cached_tokens)
            + part(self.cached_input.unwrap_or(self.input), cached_tokens)
            + part(self.output.unwrap_or_default(), completion_tokens);
        Money((cost / 1_000_000).try_into().unwrap_or(i64::MAX))
    }
}
