//! The `[knowledge]` and `[embeddings]` tables.

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use serde::Deserialize;
use serde_json::{Map, Value};

use super::{
    model::{Endpoint, ModelSettings, OPENAI},
    values::{BaseUrl, Key, headers, some_duration},
};
use crate::support::{secret::Secret, time::MINUTE};

const OPENAIS_MODEL: &str = "text-embedding-3-small";

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Knowledge {
    pub folder: Option<PathBuf>,
    pub tokens: u32,
    /// A document's address, with `{path}` in it.
    pub link: Option<String>,
}

impl Default for Knowledge {
    fn default() -> Self {
        Self { folder: None, tokens: 2000, link: None }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Embeddings {
    pub enabled: Option<bool>,
    pub name: Option<String>,
    pub base_url: Option<BaseUrl>,
    pub api_key: Option<Key>,
    extra: Map<String, Value>,
    #[serde(deserialize_with = "headers")]
    headers: Option<BTreeMap<String, Secret>>,
    #[serde(deserialize_with = "some_duration")]
    total_timeout: Option<Duration>,
}

impl Knowledge {
    pub(super) fn check(&self) -> anyhow::Result<()> {
        anyhow::ensure!(
            self.tokens >= 100,
            "knowledge.tokens leaves no room for a passage; set it to 100 or more"
        );
        let is_template = |link: &String| {
            link.contains("{path}") && link.parse::<super::values::HttpUrl>().is_ok()
        };
        anyhow::ensure!(
            self.link.iter().all(is_template),
            "knowledge.link needs a full address with {{path}} in it, such as \"https://docs.example.org/{{path}}\""
        );
        Ok(())
    }
}

impl Embeddings {
    /// Nothing if they are off: by the owner's word, or since only OpenAI has a usual model.
    pub fn over(&self, model: &Endpoint) -> Option<Endpoint> {
        let endpoint = self.as_model().over(model);
        let is_on =
            self.name.is_some() || (endpoint.base_url == OPENAI && endpoint.api_key.is_some());
        (is_on && self.enabled != Some(false)).then_some(endpoint)
    }

    pub(super) fn as_model(&self) -> ModelSettings {
        ModelSettings {
            name: Some(self.name.as_deref().unwrap_or(OPENAIS_MODEL).into()),
            base_url: self.base_url.clone(),
            api_key: self.api_key.clone(),
            extra: Some(self.extra.clone()),
            headers: self.headers.clone(),
            total_timeout: Some(self.total_timeout.unwrap_or(MINUTE * 2)),
            ..ModelSettings::default()
        }
    }
}
