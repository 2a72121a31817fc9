//! HTTP clients. All follow the proxy variables.

pub mod names;
pub mod server;

use std::{error::Error, time::Duration};

use futures_util::{Stream, StreamExt};

pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Shorter than servers keep an idle connection, so that a send is seldom lost to their closing it.
pub const IDLE_TIMEOUT: Duration = Duration::from_secs(30);

#[expect(deprecated, reason = "the other provider needs more than a C compiler on some targets")]
pub fn crypto() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// For model servers.
pub fn client(base_url: &str) -> reqwest::Result<reqwest::Client> {
    builder(base_url).redirect(within_origin()).build()
}

/// Follows a redirect only to the same scheme, host and port, since the headers may hold a key.
fn within_origin() -> reqwest::redirect::Policy {
    reqwest::redirect::Policy::custom(|redirect| match redirect.previous() {
        [first, later @ ..] if later.len() < 3 && first.origin() == redirect.url().origin() => {
            redirect.follow()
        }
        _ => redirect.stop(),
    })
}

/// For tool servers. It never retries, and it reuses no connection, since a request on one that the
/// server was just closing would be in doubt.
pub fn client_for_one_try(url: &str) -> reqwest::Result<reqwest::Client> {
    builder(url)
        .redirect(within_origin())
        .retry(reqwest::retry::never())
        .pool_max_idle_per_host(0)
        .build()
}

fn builder(base_url: &str) -> reqwest::ClientBuilder {
    let builder =
        reqwest::Client::builder().connect_timeout(CONNECT_TIMEOUT).pool_idle_timeout(IDLE_TIMEOUT);
    if is_plain(base_url) { builder.tls_certs_only([]) } else { builder }
}

/// For platforms and agents. It never retries, since each try must pass the gate.
pub fn client_without_redirects(base_url: &str) -> reqwest::Result<reqwest::Client> {
    builder(base_url)
        .redirect(reqwest::redirect::Policy::none())
        .retry(reqwest::retry::never())
        .http1_only()
        .build()
}

/// Plain HTTP needs none of the system's certificates, which are slow to load.
pub fn is_plain(base_url: &str) -> bool {
    base_url.starts_with("http://")
}

/// The innermost cause, which says the most, and never holds the URL with its token.
pub fn root_cause(error: &(dyn Error + 'static)) -> String {
    match error.source() {
        Some(cause) => std::iter::successors(Some(cause), |cause| (*cause).source())
            .last()
            .unwrap_or(cause)
            .to_string(),
        None => "the request failed".into(),
    }
}

#[derive(Debug, thiserror::Error)]
pub enum DownloadError {
    #[error("the file is too large")]
    TooLarge,
    #[error("{0}")]
    Failed(String),
}

/// Fetches a platform's file of at most `limit` bytes.
pub async fn download(
    request: reqwest::RequestBuilder,
    limit: usize,
) -> Result<Vec<u8>, DownloadError> {
    read_download(request.send().await, limit).await
}

pub async fn read_download(
    answer: reqwest::Result<reqwest::Response>,
    limit: usize,
) -> Result<Vec<u8>, DownloadError> {
    match answer {
        Ok(response) if response.status().is_success() => {
            collect_limited(response.bytes_stream(), limit).await
        }
        Ok(response) => {
            Err(DownloadError::Failed(format!("the platform answered {}", response.status())))
        }
        Err(error) => Err(DownloadError::Failed(root_cause(&error))),
    }
}

/// Collects a download, and stops as soon as it passes the limit.
pub async fn collect_limited<E>(
    chunks: impl Stream<Item = Result<bytes::Bytes, E>>,
    limit: usize,
) -> Result<Vec<u8>, DownloadError> {
    let mut chunks = std::pin::pin!(chunks);
    let mut file = Vec::new();
    while let Some(chunk) = chunks.next().await {
        file.extend(chunk.map_err(|_| DownloadError::Failed("the download broke off".into()))?);
        if file.len() > limit {
            return Err(DownloadError::TooLarge);
        }
    }
    Ok(file)
}
