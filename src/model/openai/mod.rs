//! A client for OpenAI's API and the many servers that resemble it.

mod refusal;
mod request;
mod stream;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::OnceLock,
};

use async_openai::{
    Client,
    config::OpenAIConfig,
    error::OpenAIError,
    middleware::HttpRequestFactory,
    types::audio::{AudioInput, CreateTranscriptionRequest},
};
use async_trait::async_trait;
use parking_lot::Mutex;
use serde::Deserialize;
use tokio::time::timeout;

use self::{refusal::Refusal, request::Feature};
use super::{Completion, Failure, Meter, Model, ModelError, Request};
use crate::{
    settings::{Endpoint, Settings},
    time::{MINUTE, SECOND},
};

pub struct OpenAi {
    pub endpoint: Endpoint,
    longest_answer: usize,
    /// Built on first use, since loading the system's certificates would slow the start.
    client: OnceLock<Result<Client<OpenAIConfig>, String>>,
    /// What each model's server has refused, and is not sent again.
    refused: Mutex<BTreeMap<String, BTreeSet<Feature>>>,
}

impl OpenAi {
    pub fn new(endpoint: Endpoint, settings: &Settings) -> Self {
        let longest_answer = settings.limits.answer_characters;
        Self { endpoint, longest_answer, client: OnceLock::new(), refused: Mutex::default() }
    }

    pub async fn transcribe(&self, file_name: &str, audio: Vec<u8>) -> Result<String, ModelError> {
        #[derive(Deserialize)]
        struct Transcript {
            text: String,
        }
        let request = CreateTranscriptionRequest {
            file: AudioInput::from_vec_u8(file_name.into(), audio),
            model: self.endpoint.name.clone(),
            ..CreateTranscriptionRequest::default()
        };
        let audio = self.client()?.audio();
        let transcription = audio.transcription();
        let transcript = timeout(MINUTE, transcription.create_byot::<_, Transcript>(request)).await;
        Ok(transcript.map_err(|_| silence())?.map_err(|error| self.explain(error))?.text)
    }

    /// The models that the server lists, each with its context size if it gives one.
    pub async fn list(&self) -> Result<Vec<(String, Option<u32>)>, ModelError> {
        const SIZES: [&str; 4] =
            ["/max_model_len", "/context_length", "/context_window", "/meta/n_ctx"];
        let models = self.client()?.models();
        let listed = timeout(SECOND * 15, models.list_byot::<serde_json::Value>()).await;
        let listed = listed.map_err(|_| silence())?.map_err(|error| self.explain(error))?;
        let describe = |model: &serde_json::Value| {
            let size = SIZES.iter().find_map(|path| model.pointer(path)?.as_u64()?.try_into().ok());
            Some((model.get("id")?.as_str()?.to_owned(), size))
        };
        Ok(listed
            .get("data")
            .and_then(|data| data.as_array())
            .into_iter()
            .flatten()
            .filter_map(describe)
            .collect())
    }

    /// The context that the server really gives our model: from its list, or from the routes of
    /// llama.cpp and Ollama, which run models with less than they were trained for.
    pub async fn context_size(&self, listed: &[(String, Option<u32>)]) -> Option<u32> {
        let Endpoint { base_url, name, .. } = &self.endpoint;
        let of_list = listed.iter().find(|(listed, _)| listed == name).and_then(|(_, size)| *size);
        if of_list.is_some() || !base_url.starts_with("http://") {
            return of_list;
        }
        let http = crate::net::client(base_url).ok()?;
        for (route, size) in [
            ("props", "/default_generation_settings/n_ctx"),
            ("api/ps", "/models/0/context_length"),
        ] {
            let response = http
                .get(format!("{}/{route}", base_url.trim_end_matches("/v1")))
                .timeout(SECOND * 5)
                .send()
                .await;
            let answer: serde_json::Value = response.ok()?.json().await.unwrap_or_default();
            if let Some(size) = answer.pointer(size).and_then(|size| size.as_u64()?.try_into().ok())
            {
                return Some(size);
            }
        }
        None
    }

    fn client(&self) -> Result<&Client<OpenAIConfig>, ModelError> {
        let built = self.client.get_or_init(|| build_client(&self.endpoint));
        built.as_ref().map_err(|cause| ModelError::new(Failure::Refused, cause))
    }

    fn explain(&self, error: OpenAIError) -> ModelError {
        Refusal::from(error).explain(&self.endpoint)
    }
}

#[async_trait]
impl Model for OpenAi {
    /// A server that refuses an optional feature is asked again at once without it.
    async fn complete(
        &self,
        request: &Request<'_>,
        meter: &Meter,
    ) -> Result<Completion, ModelError> {
        let mut without = self.refused.lock().get(request.model).cloned().unwrap_or_default();
        let mut named = Vec::new();
        loop {
            let (body, used) = request::body(request, &self.endpoint, &without);
            meter.begin_call(request.tokens());
            let reading = stream::read(self, body, meter);
            let refusal = match timeout(self.endpoint.total_timeout, reading).await {
                Err(_) => {
                    return Err(ModelError::new(
                        Failure::Outage,
                        "the answer took longer than total_timeout",
                    ));
                }
                Ok(Err(refusal)) => refusal,
                Ok(Ok(completion)) => {
                    if !named.is_empty() {
                        tracing::info!(features = ?named, "the model server refuses these; going on without");
                        self.refused.lock().entry(request.model.into()).or_default().extend(named);
                    }
                    return Ok(Completion {
                        is_blind: without.contains(&Feature::Images),
                        ..completion
                    });
                }
            };
            if refusal.is_unbilled() {
                meter.void_call();
            }
            let Some((feature, is_certain)) = refusal.blames(&used) else {
                return Err(refusal.explain(&self.endpoint));
            };
            without.insert(feature);
            named.extend(is_certain.then_some(feature));
        }
    }
}

/// The library's own service would retry behind our back, and hide the status and `Retry-After`.
fn build_client(endpoint: &Endpoint) -> Result<Client<OpenAIConfig>, String> {
    let http = crate::net::client(&endpoint.base_url)
        .map_err(|error| format!("no HTTP client: {error}"))?;
    let key = endpoint.api_key.as_ref().map(|key| key.expose());
    let config = OpenAIConfig::new()
        .with_api_base(&endpoint.base_url)
        .with_api_key(key.unwrap_or_default())
        .with_org_id("")
        .with_project_id("");
    let (sender, has_key) = (http.clone(), key.is_some());
    let service = tower::service_fn(move |factory: HttpRequestFactory| {
        let sender = sender.clone();
        async move {
            let mut request = factory.build().await?;
            if !has_key {
                request.headers_mut().remove(http::header::AUTHORIZATION);
            }
            let response = sender.execute(request).await.map_err(OpenAIError::Reqwest)?;
            if response.status().is_success() {
                return Ok(response);
            }
            Err(OpenAIError::Boxed(Box::new(Refusal::read(response).await)))
        }
    });
    Ok(Client::build(http, config).with_http_service(service))
}

fn silence() -> ModelError {
    ModelError::new(Failure::Outage, "the model server did not answer in time")
}
