//! Calls to the Bot API. teloxide gives the payloads, and we send them: its sender sleeps 10 s after a
//! server error, and its answer types lose the text of a message with anything newer than they know.

use std::{path::Path, sync::OnceLock, time::Duration};

use reqwest::{
    RequestBuilder,
    multipart::{Form, Part},
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;
use teloxide_core::{
    payloads::{GetChatMember, GetFile, GetMe, GetWebhookInfo},
    requests::Payload,
    types as wire,
};
use tokio_util::io::ReaderStream;

use super::{config::Config, wire::Me};
use crate::{
    ids::{ChatId, UserId},
    net,
    platform::{DownloadError, json},
    settings::values::BaseUrl,
    support::{
        secret::Secret,
        time::{HOUR, SECOND},
    },
};

const TIMEOUT: Duration = Duration::from_secs(15);

#[derive(Deserialize)]
pub struct WebhookInfo {
    pub url: String,
    pub last_error_message: Option<String>,
    #[serde(default)]
    pub pending_update_count: u64,
}

#[derive(Deserialize)]
struct ApiResponse<T> {
    result: Option<T>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ErrorBody {
    error_code: u16,
    description: String,
    parameters: Parameters,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Parameters {
    retry_after: Option<u64>,
    migrate_to_chat_id: Option<i64>,
}

/// No variant holds a URL, for the token is in every one.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ApiError {
    #[error(
        "Telegram rejected the bot's token; get the current one from @BotFather, and set telegram.token or TELEGRAM_BOT_TOKEN"
    )]
    BadToken,
    #[error("Telegram asks for a wait of {} s", .0.as_secs())]
    Flood(Duration),
    #[error("the group has become a supergroup")]
    Moved(ChatId),
    #[error("Telegram refused: {0}")]
    Refused(String),
    /// The request never left.
    #[error("Telegram cannot be reached: {0}")]
    Unreachable(String),
    /// It may have been carried out.
    #[error("Telegram gave no clear answer: {0}")]
    Unknown(String),
}

pub struct Api {
    token: Secret,
    url: BaseUrl,
    client: OnceLock<Result<reqwest::Client, String>>,
}

/// An id that is no number names no chat.
pub fn chat(id: &ChatId) -> wire::ChatId {
    wire::ChatId(id.0.parse().unwrap_or(0))
}

impl Api {
    pub fn new(config: &Config) -> Self {
        Self { token: config.token.clone(), url: config.api_url.clone(), client: OnceLock::new() }
    }

    pub async fn send(&self, payload: &(impl Payload + Serialize)) -> Result<Value, ApiError> {
        self.call(payload, TIMEOUT).await
    }

    pub async fn call<T: DeserializeOwned, P: Payload + Serialize>(
        &self,
        payload: &P,
        timeout: Duration,
    ) -> Result<T, ApiError> {
        Self::finish(self.post(P::NAME)?.json(payload).timeout(timeout), &self.token).await
    }

    /// Calls `method` with these fields, and with a file in the one named `field`.
    pub async fn upload(
        &self,
        method: &str,
        fields: &Value,
        field: &'static str,
        name: &str,
        bytes: &[u8],
    ) -> Result<Value, ApiError> {
        let mut form = Form::new().percent_encode_noop();
        for (key, value) in fields.as_object().into_iter().flatten() {
            form = form
                .text(key.clone(), value.as_str().map_or_else(|| value.to_string(), str::to_owned));
        }
        let file = Part::bytes(bytes.to_vec()).file_name(name.to_owned());
        let request = self.post(method)?.multipart(form.part(field, file)).timeout(TIMEOUT * 8);
        Self::finish(request, &self.token).await
    }

    fn post(&self, method: &str) -> Result<RequestBuilder, ApiError> {
        let (initial, rest) = method.split_at(1);
        let url = format!(
            "{}/bot{}/{}{rest}",
            self.url.as_str(),
            self.token.expose(),
            initial.to_lowercase()
        );
        Ok(self.client()?.post(url))
    }

    async fn finish<T: DeserializeOwned>(
        request: RequestBuilder,
        token: &Secret,
    ) -> Result<T, ApiError> {
        let body =
            async { request.send().await?.bytes().await }.await.map_err(|error| {
                match error.is_connect() {
                    true => ApiError::Unreachable(net::root_cause(&error)),
                    false => ApiError::Unknown(net::root_cause(&error)),
                }
            })?;
        let body = String::from_utf8_lossy(&body);
        match serde_json::from_str(&body) {
            Ok(ApiResponse { result: Some(result) }) => Ok(result),
            _ => Err(explain(&token.hide_in(&body))),
        }
    }

    pub async fn me(&self) -> Result<Me, ApiError> {
        self.call(&GetMe::new(), TIMEOUT).await
    }

    pub async fn webhook(&self) -> Result<WebhookInfo, ApiError> {
        self.call(&GetWebhookInfo::new(), TIMEOUT).await
    }

    pub async fn is_admin(&self, group: &ChatId, user: &UserId) -> bool {
        self.status(group, user)
            .await
            .is_ok_and(|status| ["creator", "administrator"].contains(&&*status))
    }

    /// A whole page of updates may wait for this, so it is given little time.
    pub async fn status(&self, group: &ChatId, user: &UserId) -> Result<String, ApiError> {
        #[derive(Deserialize)]
        struct Member {
            status: String,
        }
        let ask = GetChatMember::new(chat(group), wire::UserId(user.0.parse().unwrap_or(0)));
        self.call(&ask, SECOND * 2).await.map(|Member { status }| status)
    }

    pub async fn download(&self, file_id: &str, limit: usize) -> Result<Vec<u8>, DownloadError> {
        #[derive(Deserialize)]
        struct FileLocation {
            #[serde(default)]
            file_path: String,
        }
        let failed = |error: ApiError| match error {
            ApiError::Refused(words) if words.contains("too big") => DownloadError::TooLarge,
            error => DownloadError::Failed(error.to_string()),
        };
        let FileLocation { file_path } = self
            .call(&GetFile::new(wire::FileId(file_id.into())), TIMEOUT)
            .await
            .map_err(failed)?;
        if let Some(file) = self.open_local(Path::new(&file_path)).await {
            return net::collect_limited(ReaderStream::new(file), limit).await;
        }
        let url = format!("{}/file/bot{}/{file_path}", self.url.as_str(), self.token.expose());
        net::download(self.client().map_err(failed)?.get(url), limit).await.map_err(|error| match error {
            DownloadError::Failed(cause) if self.url.0.host_str() != Some("api.telegram.org") => DownloadError::Failed(format!(
                "{cause}; a Bot API server of your own needs --local, and its folder at the same path here"
            )),
            error => error,
        })
    }

    /// A self-hosted server names a file on its disk. One on another host could name any of ours,
    /// so it is believed only within the folder that is named after the bot's token.
    async fn open_local(&self, path: &Path) -> Option<tokio::fs::File> {
        let path =
            tokio::fs::canonicalize(Some(path).filter(|path| path.is_absolute())?).await.ok()?;
        let (_, secret) = self.token.expose().split_once(':')?;
        let is_here = matches!(self.url.0.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"));
        let is_trusted = is_here || path.to_string_lossy().contains(secret);
        tokio::fs::File::open(Some(path).filter(|_| is_trusted)?).await.ok()
    }

    fn client(&self) -> Result<&reqwest::Client, ApiError> {
        let build = || {
            net::client_without_redirects(self.url.as_str())
                .map_err(|error| net::root_cause(&error))
        };
        self.client
            .get_or_init(build)
            .as_ref()
            .map_err(|cause| ApiError::Unreachable(cause.clone()))
    }
}

fn explain(body: &str) -> ApiError {
    let ErrorBody { error_code, description, parameters } =
        json::read(body).map(|read| read.value).unwrap_or_default();
    match (error_code, parameters.retry_after, parameters.migrate_to_chat_id) {
        (_, Some(seconds), _) => ApiError::Flood(Duration::from_secs(seconds).min(HOUR * 24)),
        (_, _, Some(to)) => ApiError::Moved(ChatId(to.to_string())),
        (429, ..) => ApiError::Flood(SECOND * 3),
        // "Unauthorized: bot can't initiate conversation" is about one chat.
        (401, ..) if !description.contains(": bot") => ApiError::BadToken,
        (404, ..) if description == "Not Found" => ApiError::BadToken,
        (400..500, ..) => ApiError::Refused(description),
        (0, ..) => ApiError::Unknown("its answer is not the Bot API's".into()),
        _ => ApiError::Unknown(description),
    }
}

#[cfg(test)]
mod tests {
    use super::{ApiError::*, *};

    #[test]
    fn refusals_are_told_apart() {
        for (body, expected) in [
            (r#"{"error_code":429,"parameters":{"retry_after":8}}"#, Flood(SECOND * 8)),
            (
                r#"{"error_code":400,"parameters":{"migrate_to_chat_id":-5}}"#,
                Moved(ChatId("-5".into())),
            ),
            (r#"{"error_code":401,"description":"Unauthorized"}"#, BadToken),
            (r#"{"error_code":403,"description":"Forbidden"}"#, Refused("Forbidden".into())),
            (r#"{"error_code":502,"description":"Bad Gateway"}"#, Unknown("Bad Gateway".into())),
            ("<html>", Unknown("its answer is not the Bot API's".into())),
        ] {
            assert_eq!(explain(body), expected);
        }
    }
}
