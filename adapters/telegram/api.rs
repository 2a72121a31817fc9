//! Calls to the Bot API, through teloxide. The payloads are our own, because teloxide's types lose
//! the text of a message that has anything newer than they know.

use std::{marker::PhantomData, sync::OnceLock, time::Duration};

use serde::{
    Deserialize, Serialize,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::{Value, json, value::RawValue};
use teloxide_core::{
    Bot, RequestError,
    requests::{JsonRequest, Payload},
};

use super::{config::Config, updates::Me};
use crate::{
    ids::{ChatId, UserId},
    net,
    platform::DownloadError,
    secret::Secret,
    settings::values::BaseUrl,
};

/// How long Telegram may hold a poll. One that takes 5 s more has stalled.
pub const POLL_SECONDS: u64 = 10;

pub trait Method: Send + Sync + 'static {
    type Output: DeserializeOwned + Send;
    const NAME: &'static str;
    const TIMEOUT: Duration;
}

macro_rules! methods {
    ($($method:ident($name:literal, $seconds:expr) -> $output:ty;)*) => {$(
        pub struct $method;

        impl Method for $method {
            type Output = $output;
            const NAME: &'static str = $name;
            const TIMEOUT: Duration = Duration::from_secs($seconds);
        }
    )*};
}

methods! {
    GetMe("getMe", 10) -> Me;
    GetWebhookInfo("getWebhookInfo", 10) -> WebhookInfo;
    SetWebhook("setWebhook", 15) -> IgnoredAny;
    DeleteWebhook("deleteWebhook", 10) -> IgnoredAny;
    SetMyCommands("setMyCommands", 10) -> IgnoredAny;
    GetChatMember("getChatMember", 2) -> ChatMember;
    GetFile("getFile", 15) -> File;
    SendMessage("sendMessage", 15) -> IgnoredAny;
    SendChatAction("sendChatAction", 4) -> IgnoredAny;
    SendMessageDraft("sendMessageDraft", 4) -> IgnoredAny;
}

#[derive(Deserialize)]
pub struct WebhookInfo {
    pub url: String,
    pub last_error_message: Option<String>,
    #[serde(default)]
    pub pending_update_count: u64,
}

#[derive(Deserialize)]
pub struct ChatMember {
    pub status: String,
}

#[derive(Deserialize)]
pub struct File {
    file_path: Option<String>,
}

#[derive(Deserialize)]
struct Page {
    result: Option<Vec<Box<RawValue>>>,
    #[serde(default)]
    description: String,
    #[serde(default)]
    parameters: Value,
}

#[derive(Serialize)]
#[serde(transparent, bound = "")]
struct Call<M>(Value, #[serde(skip)] PhantomData<M>);

impl<M: Method> Payload for Call<M> {
    type Output = M::Output;
    const NAME: &'static str = M::NAME;
}

/// No variant holds a URL, for the token is in every one.
#[derive(Debug, thiserror::Error)]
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
    bot: OnceLock<Result<Bot, String>>,
}

impl Api {
    pub fn new(config: &Config) -> Self {
        Self { token: config.token.clone(), url: config.api_url.clone(), bot: OnceLock::new() }
    }

    pub async fn call<M: Method>(&self, arguments: Value) -> Result<M::Output, ApiError> {
        let request = JsonRequest::new(self.bot()?.clone(), Call::<M>(arguments, PhantomData));
        match tokio::time::timeout(M::TIMEOUT, request).await {
            Ok(answer) => answer.map_err(|error| self.explain(error)),
            Err(_) => Err(ApiError::Unknown(format!("{} timed out", M::NAME))),
        }
    }

    /// `getUpdates`, with each update left as raw JSON so that a bad one spoils no other. teloxide's
    /// sender is passed by: it sleeps 10 s on a server error, and we would not know that we are deaf.
    pub async fn poll(&self, arguments: &Value) -> Result<Vec<Box<RawValue>>, ApiError> {
        let url = format!("{}/bot{}/getUpdates", self.url.as_str(), self.token.expose());
        let request = self
            .bot()?
            .client()
            .post(url)
            .json(arguments)
            .timeout(Duration::from_secs(POLL_SECONDS + 5));
        let body = async { request.send().await?.bytes().await }.await;
        let body = body.map_err(|error| self.explain(RequestError::Network(error.into())))?;
        let page: Page = serde_json::from_str(&String::from_utf8_lossy(&body))
            .map_err(|_| ApiError::Unknown("its answer is not the Bot API's".into()))?;
        page.result.ok_or_else(|| match page.parameters["retry_after"].as_u64() {
            Some(seconds) => ApiError::Flood(Duration::from_secs(seconds.min(3600))),
            None => by_description(self.token.hide_in(&page.description)),
        })
    }

    pub async fn is_admin(&self, chat: &ChatId, user: &UserId) -> bool {
        let member =
            json!({ "chat_id": chat.0.parse::<i64>().ok(), "user_id": user.0.parse::<i64>().ok() });
        let member = self.call::<GetChatMember>(member).await;
        member.is_ok_and(|member| ["creator", "administrator"].contains(&&*member.status))
    }

    pub async fn download(&self, file_id: &str, limit: usize) -> Result<Vec<u8>, DownloadError> {
        let failed = |error: ApiError| match error {
            ApiError::Refused(words) if words.contains("too big") => DownloadError::TooLarge,
            error => DownloadError::Failed(error.to_string()),
        };
        let file = self.call::<GetFile>(json!({ "file_id": file_id })).await.map_err(failed)?;
        let url = format!(
            "{}/file/bot{}/{}",
            self.url.as_str(),
            self.token.expose(),
            file.file_path.unwrap_or_default()
        );
        let response = self.bot().map_err(failed)?.client().get(url).send().await;
        match response {
            Ok(response) if response.status().is_success() => {
                net::collect_limited(response.bytes_stream(), limit).await
            }
            Ok(response) => {
                Err(DownloadError::Failed(format!("Telegram answered {}", response.status())))
            }
            Err(error) => Err(DownloadError::Failed(net::root_cause(&error))),
        }
    }

    fn bot(&self) -> Result<&Bot, ApiError> {
        let build = || {
            let client =
                net::platform_client(self.url.as_str()).map_err(|error| net::root_cause(&error))?;
            Ok(Bot::with_client(self.token.expose(), client).set_api_url(self.url.0.clone()))
        };
        self.bot.get_or_init(build).as_ref().map_err(|cause| ApiError::Unreachable(cause.clone()))
    }

    fn explain(&self, error: RequestError) -> ApiError {
        match error {
            RequestError::RetryAfter(wait) => ApiError::Flood(wait.duration()),
            RequestError::MigrateToChatId(to) => ApiError::Moved(ChatId(to.to_string())),
            RequestError::Api(teloxide_core::ApiError::InvalidToken) => ApiError::BadToken,
            RequestError::Api(teloxide_core::ApiError::Unknown(words)) => {
                by_description(self.token.hide_in(&words))
            }
            RequestError::Api(known) => by_description(known.to_string()),
            RequestError::Network(error) if error.is_connect() => {
                ApiError::Unreachable(net::root_cause(&*error))
            }
            RequestError::Network(error) => ApiError::Unknown(net::root_cause(&*error)),
            RequestError::InvalidJson { .. } | RequestError::Io(_) => {
                ApiError::Unknown("its answer is not the Bot API's".into())
            }
        }
    }
}

/// teloxide drops the status, but a description starts with its name.
fn by_description(words: String) -> ApiError {
    match words.split(':').next().unwrap_or_default() {
        "Bad Request" | "Forbidden" | "Conflict" | "Request Entity Too Large" => {
            ApiError::Refused(words)
        }
        "Too Many Requests" => ApiError::Flood(Duration::from_secs(3)),
        "Unauthorized" if !words.contains(": bot") => ApiError::BadToken,
        "Unauthorized" => ApiError::Refused(words),
        _ => ApiError::Unknown(words),
    }
}
