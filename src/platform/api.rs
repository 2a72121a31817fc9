//! A platform's JSON API. Each request is one try, and a failure says whether it may have been carried out.

use std::{sync::OnceLock, time::Duration};

use reqwest::{Client, Method, RequestBuilder};
use serde_json::Value;

use crate::{
    net::{client_without_redirects, root_cause},
    support::secret::Secret,
};

const TIMEOUT: Duration = Duration::from_secs(15);

pub struct JsonApi {
    base_url: String,
    token: Secret,
    /// Built on first use.
    client: OnceLock<Result<Client, String>>,
}

#[derive(Debug, thiserror::Error)]
pub enum NoAnswer {
    /// The request never left.
    #[error("it cannot be reached: {0}")]
    Unreachable(String),
    #[error("it gave no clear answer: {0}")]
    Unknown(String),
}

pub struct ApiAnswer {
    pub status: u16,
    /// Null if it is no JSON.
    pub body: Value,
}

impl JsonApi {
    pub fn new(base_url: &str, token: &Secret) -> Self {
        Self { base_url: base_url.into(), token: token.clone(), client: OnceLock::new() }
    }

    /// It has no token, so it may go anywhere.
    pub fn client(&self) -> Result<&Client, NoAnswer> {
        let build = || client_without_redirects(&self.base_url).map_err(|error| root_cause(&error));
        self.client
            .get_or_init(build)
            .as_ref()
            .map_err(|cause| NoAnswer::Unreachable(cause.clone()))
    }

    /// With the token, so `url` must be the platform's.
    pub fn request_to(&self, method: Method, url: &str) -> Result<RequestBuilder, NoAnswer> {
        Ok(self.client()?.request(method, url).bearer_auth(self.token.expose()))
    }

    pub async fn get(&self, path: &str) -> Result<ApiAnswer, NoAnswer> {
        self.call(Method::GET, path, |request| request).await
    }

    pub async fn post(&self, path: &str, body: &Value) -> Result<ApiAnswer, NoAnswer> {
        self.call(Method::POST, path, |request| request.json(body)).await
    }

    pub async fn call(
        &self,
        method: Method,
        path: &str,
        fill: impl FnOnce(RequestBuilder) -> RequestBuilder,
    ) -> Result<ApiAnswer, NoAnswer> {
        let broken = |error: reqwest::Error| match error.is_connect() {
            true => NoAnswer::Unreachable(root_cause(&error)),
            false => NoAnswer::Unknown(root_cause(&error)),
        };
        let request = self.request_to(method, &format!("{}/{path}", self.base_url))?;
        let response = fill(request.timeout(TIMEOUT)).send().await.map_err(broken)?;
        let (status, body) = (response.status().as_u16(), response.bytes().await.map_err(broken)?);
        let body = serde_json::from_str(&self.token.hide_in(&String::from_utf8_lossy(&body)))
            .unwrap_or_default();
        Ok(ApiAnswer { status, body })
    }
}

impl From<NoAnswer> for super::DownloadError {
    fn from(failure: NoAnswer) -> Self {
        Self::Failed(failure.to_string())
    }
}
