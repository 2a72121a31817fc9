//! A client for OpenAI's API and the many servers that resemble it.

mod embeddings;
mod habits;
mod refusal;
mod request;
mod schemas;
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
use tokio::time::{Instant, timeout};

use self::{habits::Feature, refusal::ServerError};
use super::{
    Ability, Completion, Definition, ErrorKind, Meter, Model, ModelError, RefusedAbility, Request,
};
use crate::{
    settings::{Endpoint, Settings},
    support::time::{HOUR, MINUTE, SECOND},
};

/// The most that an answer which is not streamed may take, in bytes.
const LARGEST_BODY: usize = 16 << 20;

pub struct OpenAi {
    pub endpoint: Endpoint,
    longest_answer: usize,
    /// Built on first use, since loading the system's certificates would slow the start.
    client: OnceLock<Result<Client<OpenAIConfig>, String>>,
    /// What each model has refused, and when. It is offered again after an hour.
    refused: Mutex<BTreeMap<(String, Feature), Instant>>,
    /// The same for single tools, by the model's name and the tool's.
    refused_tools: Mutex<BTreeMap<(String, String), Instant>>,
}

impl OpenAi {
    pub fn new(endpoint: Endpoint, settings: &Settings) -> Self {
        let longest_answer = settings.limits.answer_characters;
        Self {
            endpoint,
            longest_answer,
            client: OnceLock::new(),
            refused: Mutex::default(),
            refused_tools: Mutex::default(),
        }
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
        let get = async |route| {
            let url = format!("{}/{route}", base_url.trim_end_matches("/v1"));
            http.get(url)
                .timeout(SECOND * 5)
                .send()
                .await
                .ok()?
                .json::<serde_json::Value>()
                .await
                .ok()
        };
        if let Some(size) =
            get("props").await.unwrap_or_default()["default_generation_settings"]["n_ctx"].as_u64()
        {
            return size.try_into().ok();
        }
        // Ollama lists only the models that are loaded.
        let is_ours = |model: &&serde_json::Value| {
            let is_name = |key| {
                model[key].as_str().is_some_and(|own| {
                    own.trim_end_matches(":latest") == name.trim_end_matches(":latest")
                })
            };
            is_name("name") || is_name("model")
        };
        get("api/ps").await?["models"].as_array()?.iter().find(is_ours)?["context_length"]
            .as_u64()?
            .try_into()
            .ok()
    }

    fn known_refusals(&self, model: &str) -> BTreeSet<Feature> {
        let mut refused = self.refused.lock();
        refused.retain(|_, at| at.elapsed() < HOUR);
        let learned = refused.keys().filter(|(by, _)| by == model).map(|(_, feature)| *feature);
        let known =
            habits::KNOWN.into_iter().filter(|(host, _)| self.endpoint.base_url.contains(host));
        learned.chain(known.map(|(_, feature)| feature)).collect()
    }

    /// The request's tools that this model takes, and its word about tools with the others named.
    fn accepted_tools(&self, request: &Request) -> (Vec<Definition>, String) {
        let mut refused = self.refused_tools.lock();
        refused.retain(|_, at| at.elapsed() < HOUR);
        let (mut tools, mut about) = (request.tools.to_vec(), request.about_tools.to_owned());
        for tool in tools.extract_if(.., |tool| {
            refused.contains_key(&(request.model.into(), tool.name().into()))
        }) {
            about += &format!("\nThe tool {} is unavailable just now.", tool.name());
        }
        (tools, about)
    }

    fn learn(&self, model: &str, refusals: Vec<(Feature, bool, String)>) -> Vec<RefusedAbility> {
        for (feature, ..) in refusals.iter().filter(|(_, is_lasting, _)| *is_lasting) {
            tracing::info!(
                ?feature,
                model,
                "the server refuses this; going without it for an hour"
            );
            self.refused.lock().insert((model.into(), *feature), Instant::now());
        }
        let loss = |(feature, is_lasting, words): (Feature, _, _)| {
            Some(RefusedAbility { ability: feature.ability()?, is_lasting, words })
        };
        refusals.into_iter().filter_map(loss).collect()
    }

    fn client(&self) -> Result<&Client<OpenAIConfig>, ModelError> {
        let built = self.client.get_or_init(|| build_client(&self.endpoint));
        built.as_ref().map_err(|cause| ModelError::new(ErrorKind::Refused, cause))
    }

    fn explain(&self, error: OpenAIError) -> ModelError {
        ServerError::from(error).explain(&self.endpoint)
    }
}

#[async_trait]
impl Model for OpenAi {
    async fn names(&self) -> Vec<String> {
        self.list().await.unwrap_or_default().into_iter().map(|(name, _)| name).collect()
    }

    /// A server that refuses an optional feature, or one tool, is asked again at once without it.
    async fn complete(
        &self,
        request: &Request<'_>,
        meter: &Meter,
    ) -> Result<Completion, ModelError> {
        let (mut without, mut refusals) = (self.known_refusals(request.model), Vec::new());
        let mut losses = Vec::new();
        loop {
            let (tools, about_tools) = self.accepted_tools(request);
            let request = &Request { tools: &tools, about_tools: &about_tools, ..*request };
            let (body, used) = request::body(request, &self.endpoint, &without);
            meter.begin_call(request.tokens());
            let reading = stream::read(self, body, meter);
            let refusal = match timeout(self.endpoint.total_timeout, reading).await {
                Err(_) => {
                    return Err(ModelError::new(
                        ErrorKind::Outage,
                        "the answer took longer than total_timeout",
                    ));
                }
                Ok(Err(refusal)) => refusal,
                Ok(Ok(completion)) => {
                    losses.extend(self.learn(request.model, refusals));
                    return Ok(Completion {
                        losses,
                        is_blind: without.contains(&Feature::Images),
                        ..completion
                    });
                }
            };
            if refusal.is_unbilled() {
                meter.void_call();
            }
            let blamed = refusal.blames(&used);
            if used.contains(&Feature::Tools) {
                let search = schemas::Search { server: self, request, without: &without, meter };
                let refused =
                    search.refused_tools(&refusal, blamed.map(|(feature, _)| feature)).await;
                for name in &refused {
                    self.refused_tools
                        .lock()
                        .insert((request.model.into(), name.clone()), Instant::now());
                    let words = refusal.words(&self.endpoint);
                    losses.push(RefusedAbility {
                        ability: Ability::Tool(name.clone()),
                        is_lasting: true,
                        words,
                    });
                }
                if !refused.is_empty() {
                    continue;
                }
            }
            let Some((feature, is_certain)) = blamed else {
                return Err(refusal.explain(&self.endpoint));
            };
            without.insert(feature);
            refusals.push((feature, is_certain, refusal.words(&self.endpoint)));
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
    let (sender, has_key, headers) = (http.clone(), key.is_some(), endpoint.header_map()?);
    let service = tower::service_fn(move |factory: HttpRequestFactory| {
        let (sender, headers) = (sender.clone(), headers.clone());
        async move {
            let mut request = factory.build().await?;
            if !has_key {
                request.headers_mut().remove(http::header::AUTHORIZATION);
            }
            request.headers_mut().extend(headers);
            let is_chat = request.url().path().ends_with("/chat/completions");
            let response = sender.execute(request).await.map_err(OpenAIError::Reqwest)?;
            if response.status().is_success() {
                return Ok(if is_chat { as_stream(response).await } else { response });
            }
            Err(OpenAIError::Boxed(Box::new(ServerError::read(response).await)))
        }
    });
    Ok(Client::build(http, config).with_http_service(service))
}

/// Some servers ignore `stream`. Their whole answer becomes a stream of one event.
async fn as_stream(response: reqwest::Response) -> reqwest::Response {
    let kind = response.headers().get(http::header::CONTENT_TYPE);
    if !kind.is_some_and(|kind| kind.as_bytes().starts_with(b"application/json")) {
        return response;
    }
    let body = crate::net::collect_limited(response.bytes_stream(), LARGEST_BODY)
        .await
        .unwrap_or_default();
    let whole = serde_json::from_slice::<serde_json::Value>(&body);
    let mut stream =
        http::Response::new(whole.map_or(body, |whole| format!("data: {whole}\n\n").into()));
    stream
        .headers_mut()
        .insert(http::header::CONTENT_TYPE, http::HeaderValue::from_static("text/event-stream"));
    stream.into()
}

fn silence() -> ModelError {
    ModelError::new(ErrorKind::Outage, "the model server did not answer in time")
}
