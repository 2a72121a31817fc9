//! One HTTP listener for all the platforms that name the same address. A proxy may rewrite paths, so
//! each platform recognises its requests by their headers.

use std::{collections::BTreeMap, net::SocketAddr, sync::Arc};

use anyhow::Context;
use axum::{
    Router,
    body::{Bytes, to_bytes},
    extract::{Request, State},
    http::{Method, StatusCode, request::Parts},
    response::{IntoResponse, Response},
};
use futures_util::StreamExt;
use tokio::{
    net::TcpListener,
    sync::oneshot,
    time::{Instant, timeout},
};

use super::Inbox;
use crate::support::time::SECOND;

const LARGEST_BODY: usize = 4 << 20;
const AT_ONCE: usize = 256;

/// The listener's end of one platform's webhook.
#[derive(Clone)]
pub struct Route {
    address: SocketAddr,
    claims: Arc<dyn Fn(&Parts) -> bool + Send + Sync>,
    requests: flume::Sender<Received>,
}

struct Received {
    head: Parts,
    body: Bytes,
    response: oneshot::Sender<Response>,
}

/// The adapter's end.
pub struct Webhook {
    pub route: Route,
    requests: flume::Receiver<Received>,
}

impl Webhook {
    /// `claims` says whether a request is this platform's, before its body is read.
    pub fn new(
        address: SocketAddr,
        claims: impl Fn(&Parts) -> bool + Send + Sync + 'static,
    ) -> Self {
        let (sender, requests) = flume::bounded(AT_ONCE);
        Self { route: Route { address, claims: Arc::new(claims), requests: sender }, requests }
    }

    /// `handle` must store a request's events before it returns a success.
    pub async fn serve(&self, inbox: &dyn Inbox, handle: impl AsyncFn(Parts, Bytes) -> Response) {
        let answer = async |Received { head, body, response }| {
            let _behind = inbox.behind_since(Instant::now());
            let _ = response.send(handle(head, body).await);
        };
        self.requests.stream().for_each_concurrent(AT_ONCE, answer).await;
    }
}

/// The first value of this name in a request's query.
pub fn query(head: &Parts, name: &str) -> Option<String> {
    let mut pairs = url::form_urlencoded::parse(head.uri.query()?.as_bytes());
    pairs.find(|(key, _)| key == name).map(|(_, value)| value.into())
}

/// Binds each address, and serves it in the background.
pub async fn listen(routes: impl Iterator<Item = Route>) -> anyhow::Result<()> {
    let mut by_address = BTreeMap::<_, Vec<_>>::new();
    routes.for_each(|route| by_address.entry(route.address).or_default().push(route));
    for (address, routes) in by_address {
        let listener = TcpListener::bind(address).await;
        let listener =
            listener.with_context(|| format!("webhook_listen: cannot listen on {address}"))?;
        tracing::info!("listening for webhooks on {}", listener.local_addr()?);
        tokio::spawn(crate::net::server::serve(
            listener,
            Router::new().fallback(accept).with_state(routes.into()),
        ));
    }
    Ok(())
}

/// Platforms repeat whatever does not get a success, and a repeat is harmless.
async fn accept(State(routes): State<Arc<[Route]>>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let Some(route) = routes.iter().find(|route| (route.claims)(&head)) else {
        let status = if head.method == Method::POST {
            StatusCode::UNAUTHORIZED
        } else {
            StatusCode::NOT_FOUND
        };
        return status.into_response();
    };
    let pass_on = async {
        let Ok(body) = to_bytes(body, LARGEST_BODY).await else {
            return Some(StatusCode::PAYLOAD_TOO_LARGE.into_response());
        };
        let (response, answer) = oneshot::channel();
        route.requests.send_async(Received { head, body, response }).await.ok()?;
        answer.await.ok()
    };
    timeout(SECOND * 10, pass_on)
        .await
        .ok()
        .flatten()
        .unwrap_or(StatusCode::SERVICE_UNAVAILABLE.into_response())
}
