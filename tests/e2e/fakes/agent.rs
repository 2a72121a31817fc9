//! An agent whose every answer is given by the test.

use std::collections::BTreeMap;

use axum::{
    Json, Router,
    extract::{DefaultBodyLimit, State},
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response},
    routing::post,
};
use serde_json::Value;
use tokio::sync::oneshot;

use super::{Watched, serve};

pub const TOKEN: &str = "SECRET-agent-token";

#[derive(Clone, Default)]
pub struct Agent {
    pub url: String,
    state: Watched<Calls>,
}

#[derive(Debug, Default)]
struct Calls {
    bodies: Vec<Value>,
    forgets: Vec<Value>,
    unanswered: BTreeMap<usize, oneshot::Sender<Response>>,
}

impl Agent {
    pub async fn start() -> Self {
        let agent = Self::default();
        Self { url: serve(agent.routes()).await, ..agent }
    }

    pub fn routes(&self) -> Router {
        Router::new()
            .route("/", post(take).delete(forget))
            .layer(DefaultBodyLimit::disable())
            .with_state(self.clone())
    }

    /// Waits for the call of this number, counted from 0.
    pub async fn call(&self, number: usize) -> Value {
        self.state.until(|calls| calls.bodies.len() > number).await;
        self.state.get().bodies[number].clone()
    }

    pub async fn answer(&self, number: usize, answer: impl IntoResponse) -> Value {
        let body = self.call(number).await;
        let caller = self.state.change(|calls| calls.unanswered.remove(&number));
        let _ = caller.unwrap().send(answer.into_response());
        body
    }

    /// Waits for the request to forget of this number. The first is always refused.
    pub async fn asked_to_forget(&self, number: usize) -> Value {
        self.state.until(|calls| calls.forgets.len() > number).await;
        self.state.get().forgets[number]["forget"].clone()
    }

    pub fn calls(&self) -> usize {
        self.state.get().bodies.len()
    }
}

async fn take(State(agent): State<Agent>, headers: HeaderMap, Json(body): Json<Value>) -> Response {
    assert_eq!(headers["authorization"], format!("Bearer {TOKEN}"));
    assert_eq!(headers["idempotency-key"], body["turn"].as_str().unwrap());
    let (sender, answer) = oneshot::channel();
    agent.state.change(|calls| {
        calls.unanswered.insert(calls.bodies.len(), sender);
        calls.bodies.push(body);
    });
    answer.await.unwrap_or_default()
}

async fn forget(State(agent): State<Agent>, Json(body): Json<Value>) -> StatusCode {
    agent.state.change(|calls| calls.forgets.push(body));
    if agent.state.get().forgets.len() == 1 {
        StatusCode::METHOD_NOT_ALLOWED
    } else {
        StatusCode::NO_CONTENT
    }
}
