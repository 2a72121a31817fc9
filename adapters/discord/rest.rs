//! REST calls. serenity builds them and we send them, because its own sender either retries
//! behind the gate's back or loses `retry_after`.

use std::{num::NonZeroU64, sync::OnceLock, time::Duration};

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, value::RawValue};
use serenity::{
    builder::CreateAttachment,
    http::{LightMethod, Multipart, MultipartUpload, Request, Route},
};

use super::config::Config;
use crate::{
    ids::ChatId,
    net,
    platform::{Pacer, Priority, Rate, json},
    settings::values::BaseUrl,
    support::{secret::Secret, time::SECOND},
};

const TIMEOUT: Duration = Duration::from_secs(15);
/// A little under the 50 that Discord allows.
const OVERALL: Rate = Rate { sends: 45, per: SECOND };

#[derive(Debug, thiserror::Error)]
pub enum RestError {
    #[error(
        "Discord rejected the bot's token; reset it on the Bot page of the developer portal, and set discord.token or DISCORD_TOKEN"
    )]
    BadToken,
    #[error("Discord asks for a wait")]
    Limited,
    #[error("Discord refused ({status}, code {code}): {message}")]
    Refused { status: u16, code: u32, message: String },
    /// The request never left.
    #[error("Discord cannot be reached: {0}")]
    Unreachable(String),
    /// It may have been carried out.
    #[error("Discord gave no clear answer: {0}")]
    Unknown(String),
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Complaint {
    code: u32,
    message: String,
    retry_after: Option<f64>,
    global: bool,
}

pub struct Rest {
    token: Secret,
    url: BaseUrl,
    client: OnceLock<Result<reqwest012::Client, String>>,
    pacer: Pacer,
}

/// One of serenity's ids. Text that is no id names nothing that exists.
pub fn id<T: From<NonZeroU64>>(text: &str) -> T {
    text.parse().unwrap_or(NonZeroU64::MIN).into()
}

impl Rest {
    pub fn new(config: &Config) -> Self {
        let (token, url) = (config.token.clone(), config.api_url.clone());
        Self { token, url, client: OnceLock::new(), pacer: Pacer::new(OVERALL) }
    }

    pub fn client(&self) -> Result<&reqwest012::Client, RestError> {
        let build = || serenity_client(self.url.as_str()).map_err(|error| net::root_cause(&error));
        self.client
            .get_or_init(build)
            .as_ref()
            .map_err(|cause| RestError::Unreachable(cause.clone()))
    }

    pub async fn get<T: DeserializeOwned>(&self, route: Route<'_>) -> Result<T, RestError> {
        self.call(LightMethod::Get, route, None).await
    }

    /// A page of a channel's history, newest first: the 100 messages after `after`, or the latest.
    /// Each is left as raw JSON, so that a bad one spoils no other.
    pub async fn history(
        &self,
        channel: &ChatId,
        after: Option<i64>,
    ) -> Result<Vec<Box<RawValue>>, RestError> {
        let route = Route::ChannelMessages { channel_id: id(&channel.0) };
        let query = [("limit", 100)].into_iter().chain(after.map(|after| ("after", after)));
        let query = query.map(|(name, value)| (name, value.to_string())).collect();
        self.wait(LightMethod::Get, route, Priority::Reply).await;
        self.send(Request::new(route, LightMethod::Get).params(Some(query))).await
    }

    /// Waits for the rate limits, and tries once.
    pub async fn call<T: DeserializeOwned>(
        &self,
        method: LightMethod,
        route: Route<'_>,
        body: Option<Value>,
    ) -> Result<T, RestError> {
        self.wait(method, route, Priority::Reply).await;
        self.call_now(method, route, body).await
    }

    pub async fn call_now<T: DeserializeOwned>(
        &self,
        method: LightMethod,
        route: Route<'_>,
        body: Option<Value>,
    ) -> Result<T, RestError> {
        self.send(Request::new(route, method).body(body.map(|body| body.to_string().into()))).await
    }

    /// Posts `body` with a file, at once.
    pub async fn upload<T: DeserializeOwned>(
        &self,
        route: Route<'_>,
        mut body: Value,
        name: &str,
        bytes: &[u8],
    ) -> Result<T, RestError> {
        body["attachments"] = serde_json::json!([{ "id": 0, "filename": name }]);
        let upload = MultipartUpload::Attachments(vec![CreateAttachment::bytes(bytes, name)]);
        let form = Multipart { upload, fields: Vec::new(), payload_json: Some(body.to_string()) };
        self.send_within(Request::new(route, LightMethod::Post).multipart(Some(form)), TIMEOUT * 8)
            .await
    }

    pub async fn wait(&self, method: LightMethod, route: Route<'_>, priority: Priority) {
        self.pacer.wait(&bucket(method, route), Duration::ZERO, priority).await;
    }

    async fn send<T: DeserializeOwned>(&self, request: Request<'_>) -> Result<T, RestError> {
        self.send_within(request, TIMEOUT).await
    }

    async fn send_within<T: DeserializeOwned>(
        &self,
        request: Request<'_>,
        timeout: Duration,
    ) -> Result<T, RestError> {
        let bucket = bucket(*request.method_ref(), *request.route_ref());
        let broken = |error: reqwest012::Error| match error.is_connect() {
            true => RestError::Unreachable(net::root_cause(&error)),
            false => RestError::Unknown(net::root_cause(&error)),
        };
        let request = request.build(
            self.client()?,
            &format!("Bot {}", self.token.expose()),
            Some(self.url.as_str()),
        );
        let request =
            request.map_err(|_| RestError::Unreachable("the request could not be built".into()))?;
        let response = request.timeout(timeout).send().await.map_err(broken)?;

        let number = |name| response.headers().get(name)?.to_str().ok()?.parse::<f64>().ok();
        let seconds = |seconds: Option<f64>| {
            Duration::try_from_secs_f64(seconds.unwrap_or(1.0)).unwrap_or(SECOND)
        };
        if number("x-ratelimit-remaining") == Some(0.0) {
            self.pacer.pause(Some(&bucket), seconds(number("x-ratelimit-reset-after")));
        }
        let (status, retry_after) = (response.status(), number("retry-after"));
        let body = response.bytes().await.map_err(broken)?;
        if status.is_success() {
            let body = if body.is_empty() { b"null" } else { &body[..] };
            return json::read(&String::from_utf8_lossy(body))
                .map(|read| read.value)
                .ok_or_else(|| RestError::Unknown("its answer is not the API's".into()));
        }
        let Complaint { code, message, retry_after: exactly, global } =
            serde_json::from_slice(&body).unwrap_or_default();
        Err(match status.as_u16() {
            429 => {
                // One without the API's own body is a ban of the whole address.
                let is_global = global || exactly.is_none();
                self.pacer.pause((!is_global).then_some(&bucket), seconds(exactly.or(retry_after)));
                RestError::Limited
            }
            401 if code == 0 => RestError::BadToken,
            status @ 400..500 => {
                RestError::Refused { status, code, message: self.token.hide_in(&message) }
            }
            _ => RestError::Unknown(format!("status {status}")),
        })
    }
}

/// What Discord's limits are counted by.
fn bucket(method: LightMethod, route: Route) -> ChatId {
    match route {
        Route::WebhookOriginalInteractionResponse { token, .. }
        | Route::WebhookFollowupMessages { token, .. } => ChatId(token.into()),
        _ => ChatId(format!("{method:?} {:?}", route.ratelimiting_bucket())),
    }
}

/// serenity builds its requests for reqwest 0.12. This client neither retries nor follows redirects.
fn serenity_client(base_url: &str) -> reqwest012::Result<reqwest012::Client> {
    reqwest012::Client::builder()
        .connect_timeout(net::CONNECT_TIMEOUT)
        .pool_idle_timeout(net::IDLE_TIMEOUT)
        .tls_built_in_native_certs(!net::is_plain(base_url))
        .redirect(reqwest012::redirect::Policy::none())
        .retry(reqwest012::retry::never())
        .http1_only()
        .build()
}
