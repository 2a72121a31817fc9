//! One request to the agent. It is never retried here, and follows no redirect.

use async_trait::async_trait;
use reqwest::{Client, Method, RequestBuilder, StatusCode, header};
use serde_json::json;
use tokio::task::spawn_blocking;

use super::{AgentAnswer, AgentRequest, Forget, answer};
use crate::{
    layout::enclosures::LARGEST_BODY,
    net::{self, DownloadError},
    settings,
};

#[async_trait]
pub trait Agent: Send + Sync {
    /// Dropping the future hangs up.
    async fn call(&self, request: &AgentRequest) -> Result<AgentAnswer, AgentError>;

    /// Asks it to erase a person. `Ok` means that it has.
    async fn forget(&self, request: &Forget) -> Result<(), AgentError>;
}

/// No variant holds the agent's address, its token or anybody's text.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum AgentError {
    /// The request never left.
    #[error("the agent cannot be reached: {0}")]
    Unreachable(String),
    /// It was not run.
    #[error("the agent turned the call away: {0}")]
    TurnedAway(String),
    /// It may have run, and another try may go better.
    #[error("the agent's call broke: {0}")]
    Broken(String),
    /// It may have run, and would answer so again.
    #[error("the agent's answer is of no use: {0}")]
    Unusable(String),
}

pub struct Http {
    settings: settings::Agent,
    client: Client,
}

impl Http {
    pub fn new(settings: &settings::Agent) -> anyhow::Result<Self> {
        let client = net::client_without_redirects(settings.url.0.as_str())
            .map_err(|error| anyhow::anyhow!(net::root_cause(&error)))?;
        Ok(Self { settings: settings.clone(), client })
    }

    fn request(&self, method: Method) -> RequestBuilder {
        // On a connection that the agent was just closing, nobody could tell whether it had arrived.
        let request = self
            .client
            .request(method, self.settings.url.0.clone())
            .header(header::CONNECTION, "close");
        self.settings
            .token
            .iter()
            .fold(request, |request, token| request.bearer_auth(token.expose()))
    }

    async fn post(&self, request: &AgentRequest) -> Result<AgentAnswer, AgentError> {
        let post = self.request(Method::POST).header("idempotency-key", &request.turn.0);
        let response = post.json(request).send().await.map_err(of_failed_request)?;
        match response.status().as_u16() {
            200..=299 => {}
            status @ 300..=399 => {
                return Err(AgentError::Unusable(format!(
                    "it redirects ({status}); set agent.url to the final address"
                )));
            }
            status @ (401 | 403) => {
                return Err(AgentError::TurnedAway(format!("{status}; check agent.token")));
            }
            status @ (404 | 405) => {
                return Err(AgentError::TurnedAway(format!(
                    "{status}; check agent.url. In n8n, the Webhook node must take POST, and the workflow must be published"
                )));
            }
            status => return Err(AgentError::Broken(format!("it answered {status}"))),
        }
        let header = |name| {
            response.headers().get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
        };
        let (is_json, tokens) = (
            header("content-type").contains("json"),
            header("lullbot-tokens").trim().parse().unwrap_or(0),
        );
        if response.status() == StatusCode::NO_CONTENT {
            return Ok(AgentAnswer { tokens, ..AgentAnswer::default() });
        }
        if header("content-type").contains("event-stream") {
            return Err(AgentError::Unusable(
                "it is server-sent events; answer with the whole text".into(),
            ));
        }
        let body =
            net::collect_limited(response.bytes_stream(), LARGEST_BODY).await.map_err(|error| {
                match error {
                    DownloadError::TooLarge => {
                        AgentError::Unusable(format!("it is over {} MB", LARGEST_BODY >> 20))
                    }
                    DownloadError::Failed(_) => AgentError::Broken("its answer broke off".into()),
                }
            })?;
        let body = crate::support::files::text(&body)
            .map_err(|_| AgentError::Unusable("it is not UTF-8 text".into()))?;
        let body =
            self.settings.token.iter().fold(body.into_owned(), |body, token| token.hide_in(&body));
        // Megabytes of tiny items take a while to parse, and other people's turns share this thread.
        let said = spawn_blocking(move || answer::read(&body, is_json)).await;
        Ok(AgentAnswer {
            tokens,
            ..said.map_err(|_| AgentError::Unusable("it could not be read".into()))??
        })
    }
}

#[async_trait]
impl Agent for Http {
    async fn call(&self, request: &AgentRequest) -> Result<AgentAnswer, AgentError> {
        let late = |_| AgentError::Broken("no answer came within agent.timeout".into());
        tokio::time::timeout(self.settings.timeout, self.post(request)).await.map_err(late)?
    }

    /// It is a DELETE, so that an agent which knows only questions cannot take it for one.
    async fn forget(&self, request: &Forget) -> Result<(), AgentError> {
        let delete = self
            .request(Method::DELETE)
            .json(&json!({ "forget": request }))
            .timeout(self.settings.timeout);
        match delete.send().await.map_err(of_failed_request)?.status().as_u16() {
            200..=299 => Ok(()),
            status @ (300..=499 | 501) => Err(AgentError::TurnedAway(status.to_string())),
            status => Err(AgentError::Broken(format!("it answered {status}"))),
        }
    }
}

fn of_failed_request(error: reqwest::Error) -> AgentError {
    match error.is_connect() {
        true => AgentError::Unreachable(net::root_cause(&error)),
        false => AgentError::Broken(net::root_cause(&error)),
    }
}
