//! The admin listener: a read-only page, the API, metrics and health.

mod agent;
mod api;
mod auth;
mod health;
mod notes;
mod pages;

use std::{convert::Infallible, net::SocketAddr, sync::Arc};

use anyhow::Context;
use axum::{
    Router,
    extract::DefaultBodyLimit,
    http::{HeaderMap, HeaderValue, StatusCode, Uri, header},
    middleware::{from_fn_with_state, map_response},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use futures_util::future::OptionFuture;
use tokio::{net::TcpListener, sync::RwLock, time::timeout};

use crate::{
    ids::BotId,
    layout::enclosures::LARGEST_BODY,
    notes::LARGEST_NOTE,
    platform::HearingMonitor,
    report::View,
    settings::Settings,
    store::{Store, StoreError},
    support::{
        secret::{self, Secret},
        time::SECOND,
    },
    worker::Worker,
};

struct Admin {
    store: Store,
    settings: Arc<Settings>,
    view: View,
    token: Secret,
    bots: Vec<(BotId, Arc<HearingMonitor>)>,
    probe: health::Probe,
    listener: Listener,
}

type State = axum::extract::State<Arc<Admin>>;

/// What a process that is ending still owes to the listener's callers.
#[derive(Clone, Default)]
pub struct Listener {
    /// Each request to commit holds it for reading, until it has its answer.
    commits: Arc<RwLock<()>>,
}

impl Listener {
    pub async fn answer_waiting_commits(&self) {
        let _ = timeout(SECOND * 5, self.commits.write()).await;
    }
}

/// Starts listening, if the settings ask for that and have a token.
pub async fn start(
    store: Store,
    settings: Arc<Settings>,
    workers: &[Worker],
) -> anyhow::Result<Listener> {
    let Some(address) = settings.admin.listen else { return Ok(Listener::default()) };
    let token = match (&settings.admin.token, settings.agent_token()) {
        (Some(token), _) => token.clone(),
        // Nobody knows this one, so only the agent's routes are open.
        (None, Some(_)) => Secret::exactly(secret::random().map_err(anyhow::Error::msg)?),
        (None, None) => {
            tracing::error!(
                "admin.listen is set but admin.token is not, so the admin listener stays off; set a long random token"
            );
            return Ok(Listener::default());
        }
    };
    let listener = TcpListener::bind(address)
        .await
        .with_context(|| format!("admin.listen: cannot listen on {address}"))?;
    match settings.admin.token {
        Some(_) => tracing::info!("the admin page is at http://{}", listener.local_addr()?),
        None => tracing::info!("the agent's routes are at http://{}", listener.local_addr()?),
    }
    let bots = workers
        .iter()
        .map(|worker| (worker.store.bot.id().clone(), worker.hearing.clone()))
        .collect();
    let admin = Arc::new(Admin {
        store,
        view: View::of(&settings),
        settings,
        token,
        bots,
        probe: health::Probe::default(),
        listener: Listener::default(),
    });
    tokio::spawn(crate::net::server::serve(listener, routes(admin.clone())));
    Ok(admin.listener.clone())
}

/// Refuses every commit, so that an agent can be tested while no bot runs. If the address is taken,
/// that is left to the bot that has it.
pub async fn stand_in(address: Option<SocketAddr>) -> impl Future<Output = Infallible> {
    let listener = OptionFuture::from(address.map(TcpListener::bind)).await;
    let routes =
        Router::new().route("/api/turns/{turn}/commit", post(async || agent::verdict(false)));
    async {
        let Some(Ok(listener)) = listener else { return std::future::pending().await };
        crate::net::server::serve(listener, routes).await
    }
}

fn routes(admin: Arc<Admin>) -> Router {
    let note = get(notes::read).put(notes::replace).post(notes::append).delete(notes::delete);
    Router::new()
        .route("/", get(pages::overview))
        .route("/conflicts", get(pages::conflicts))
        .route("/conversation", get(pages::conversation))
        .route("/image/{id}", get(pages::image))
        .route("/notes", get(pages::notes))
        .route("/collision", get(pages::collision))
        .route("/teaching", get(pages::teaching))
        .route("/metrics", get(api::metrics))
        .route("/api/conflicts", get(api::conflicts))
        .route("/api/summary", get(api::summary))
        .route("/api/notes/{scope}", get(notes::list))
        .route("/api/notes/{scope}/{*name}", note)
        .route("/api/turns/{turn}", get(agent::turn))
        .route("/api/turns/{turn}/commit", post(agent::commit))
        .route(
            "/api/conversations/{*path}",
            post(agent::send_later).layer(DefaultBodyLimit::max(LARGEST_BODY)),
        )
        .layer(from_fn_with_state(admin.clone(), auth::require_token))
        .route("/healthz", get(health::healthz))
        .route("/login", get(async || pages::login("/", false)).post(auth::log_in))
        .route("/logout", post(auth::log_out))
        .route(
            "/admin.css",
            get(([(header::CONTENT_TYPE, "text/css")], include_str!("../../data/admin.css"))),
        )
        .layer(DefaultBodyLimit::max(LARGEST_NOTE))
        .layer(map_response(dress_refusal))
        .layer(map_response(harden))
        .with_state(admin)
}

fn is_for_programs(path: &str) -> bool {
    path.starts_with("/api") || ["/metrics", "/healthz"].contains(&path)
}

/// Gives a browser a page with a way back, in place of a bare error.
async fn dress_refusal(uri: Uri, response: Response) -> Response {
    let status = response.status();
    let is_page = response
        .headers()
        .get(header::CONTENT_TYPE)
        .is_some_and(|kind| kind.as_bytes().starts_with(b"text/html"));
    if status.as_u16() < 400 || is_page || is_for_programs(uri.path()) {
        return response;
    }
    let words = axum::body::to_bytes(response.into_body(), 1 << 16).await.unwrap_or_default();
    (status, pages::refusal(status, &String::from_utf8_lossy(&words))).into_response()
}

async fn harden(mut response: Response) -> Response {
    let policy = "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; frame-ancestors 'none'";
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, policy),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

/// Only its digest is stored, since a key may be made of anything.
fn idempotency_key(headers: &HeaderMap) -> Option<String> {
    let key = headers.get("idempotency-key").filter(|key| !key.is_empty())?;
    Some(secret::digest(&format!("{key:?}")))
}

/// A refusal, in plain text.
struct Problem(StatusCode, String);

impl Problem {
    fn bad_request(words: impl ToString) -> Self {
        Self(StatusCode::BAD_REQUEST, words.to_string())
    }
}

impl From<StoreError> for Problem {
    fn from(error: StoreError) -> Self {
        Self(StatusCode::SERVICE_UNAVAILABLE, error.to_string())
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        (self.0, self.1 + "\n").into_response()
    }
}
