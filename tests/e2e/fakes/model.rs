//! An OpenAI-compatible server. By default it answers "Re: " and the question.

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::State,
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{Watched, serve};

type Script = Box<dyn Fn(usize, &Value) -> Option<Response> + Send>;

#[derive(Clone, Default)]
pub struct Model {
    pub url: String,
    pub state: Watched<Calls>,
    script: Arc<Mutex<Option<Script>>>,
}

#[derive(Debug, Default)]
pub struct Calls {
    pub bodies: Vec<Value>,
    pub keys: Vec<Option<String>>,
    pub hang_ups: usize,
    pub transcripts: usize,
    pub transcript: Option<&'static str>,
    pub transcriber_is_down: bool,
    pub embedded: Vec<String>,
    /// It refuses a batch of more texts than this.
    pub most_embedded: Option<usize>,
    is_held: bool,
}

impl Model {
    pub async fn start() -> Self {
        let model = Self::default();
        let transcribe = async |State(model): State<Self>| {
            model.state.change(|calls| calls.transcripts += 1);
            match model.state.get().transcriber_is_down {
                true => refusal(503, "Loading model"),
                false => Json(
                    json!({ "text": model.state.get().transcript.unwrap_or("the spoken words") }),
                )
                .into_response(),
            }
        };
        let app = Router::new()
            .route("/v1/chat/completions", post(complete))
            .route("/v1/embeddings", post(embed))
            .route("/v1/audio/transcriptions", post(transcribe))
            .route(
                "/v1/models",
                get(Json(json!({ "data": [{ "id": "test-model", "max_model_len": 8192 }] }))),
            );
        Self { url: serve(app.with_state(model.clone())).await + "/v1", ..model }
    }

    /// The script is given each call's number and body. With `None` it leaves the usual answer.
    pub fn script(&self, script: impl Fn(usize, &Value) -> Option<Response> + Send + 'static) {
        *self.script.lock() = Some(Box::new(script));
    }

    /// Keeps every answer back until [`Self::release`].
    pub fn hold(&self) {
        self.state.change(|calls| calls.is_held = true);
    }

    pub fn release(&self) {
        self.state.change(|calls| calls.is_held = false);
    }

    /// Waits for a call whose question holds these words, and returns its body.
    pub async fn asked(&self, words: &str) -> Value {
        let find = |calls: &Calls| {
            calls.bodies.iter().rfind(|body| question(body).contains(words)).cloned()
        };
        self.state.until(|calls| find(calls).is_some()).await;
        find(&self.state.get()).unwrap()
    }

    pub fn calls(&self) -> usize {
        self.state.get().bodies.len()
    }
}

/// Without the time that the bot adds.
pub fn question(body: &Value) -> &str {
    let content = &body["messages"]
        .as_array()
        .unwrap()
        .iter()
        .rfind(|message| message["role"] == "user")
        .unwrap()["content"];
    let text = content.as_str().or(content[0]["text"].as_str()).unwrap();
    text.split("\n\n[Time: ").next().unwrap()
}

pub fn stream(chunks: &[Value]) -> Response {
    let events: String = chunks.iter().map(|chunk| format!("data: {chunk}\n\n")).collect();
    ([("content-type", "text/event-stream")], events + "data: [DONE]\n\n").into_response()
}

pub fn delta(delta: Value, finish_reason: Option<&str>) -> Value {
    json!({ "choices": [{ "delta": delta, "finish_reason": finish_reason }] })
}

pub fn answer(text: &str) -> Response {
    let usage =
        json!({ "choices": [], "usage": { "prompt_tokens": 100, "completion_tokens": 20 } });
    stream(&[delta(json!({ "content": text }), Some("stop")), usage])
}

pub fn tool_call(name: &str, arguments: Value) -> Response {
    let call = json!({ "function": { "name": name, "arguments": arguments.to_string() } });
    stream(&[delta(json!({ "tool_calls": [call] }), Some("tool_calls"))])
}

pub fn refusal(status: u16, message: &str) -> Response {
    (StatusCode::from_u16(status).unwrap(), Json(json!({ "error": { "message": message } })))
        .into_response()
}

async fn complete(
    State(model): State<Model>,
    headers: HeaderMap,
    Json(body): Json<Value>,
) -> Response {
    struct HangUp<'a>(&'a Model);
    impl Drop for HangUp<'_> {
        fn drop(&mut self) {
            self.0.state.change(|calls| calls.hang_ups += 1);
        }
    }
    let number = model.state.change(|calls| {
        calls.keys.push(headers.get("authorization").map(|key| key.to_str().unwrap().into()));
        calls.bodies.push(body.clone());
        calls.bodies.len() - 1
    });
    let hang_up = HangUp(&model);
    model.state.wait(|calls| !calls.is_held).await;
    std::mem::forget(hang_up);
    let scripted = model.script.lock().as_ref().and_then(|script| script(number, &body));
    scripted.unwrap_or_else(|| answer(&format!("Re: {}", question(&body).replace('\n', " + "))))
}

/// Knows that a refund and a "devolución" are alike, and no other words.
async fn embed(State(model): State<Model>, Json(body): Json<Value>) -> Response {
    let texts: Vec<String> = serde_json::from_value(body["input"].clone()).unwrap();
    if model.state.get().most_embedded.is_some_and(|most| texts.len() > most) {
        return refusal(413, "too many inputs");
    }
    let vector = |text: &String| {
        let is_refund = text.contains("refund") || text.contains("devolución");
        json!({ "embedding": if is_refund { [1, 0] } else { [0, 1] } })
    };
    let answer = json!({ "data": Vec::from_iter(texts.iter().map(vector)), "usage": { "prompt_tokens": texts.len() * 100 } });
    model.state.change(|calls| calls.embedded.extend(texts));
    Json(answer).into_response()
}
