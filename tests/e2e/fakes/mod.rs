pub mod agent;
pub mod discord;
mod hook;
pub mod line;
pub mod mcp;
pub mod model;
pub mod telegram;
pub mod whatsapp;

use std::{collections::VecDeque, fmt::Debug, sync::Arc, time::Duration};

use axum::{
    Router,
    body::Body,
    response::{IntoResponse, Response},
};
use serde_json::Value;
use tokio::{net::TcpListener, sync::watch, time::Instant};

use crate::stage::Bot;

/// Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// State that a test can wait on.
#[derive(Default)]
pub struct Watched<T>(Arc<watch::Sender<T>>);

impl<T> Clone for Watched<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: Debug> Watched<T> {
    pub fn get(&self) -> watch::Ref<'_, T> {
        self.0.borrow()
    }

    pub fn change<R>(&self, change: impl FnOnce(&mut T) -> R) -> R {
        let mut result = None;
        self.0.send_modify(|state| result = Some(change(state)));
        result.unwrap()
    }

    pub async fn wait(&self, holds: impl Fn(&T) -> bool) {
        self.0.subscribe().wait_for(holds).await.map(drop).unwrap();
    }

    pub async fn until(&self, holds: impl Fn(&T) -> bool) {
        let waited = tokio::time::timeout(PATIENCE, self.wait(holds)).await;
        assert!(waited.is_ok(), "waited in vain, with {:#?}", *self.get());
    }
}

/// What both platforms record.
#[derive(Debug, Default)]
pub struct Chats {
    pub sent: Vec<Sent>,
    pub attempts: Vec<Instant>,
    /// One for each coming send.
    pub faults: VecDeque<Fault>,
    pub typing: usize,
    /// Polls, or sessions.
    pub connections: usize,
    /// Every other call, by name.
    pub calls: Vec<(String, Value)>,
}

#[derive(Clone, Debug)]
pub struct Sent {
    pub id: i64,
    pub chat: i64,
    pub text: String,
    pub reply_to: Option<i64>,
    pub request: Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// Refused for one second.
    Flood,
    Blocked,
    BadMarkup,
    /// Accepted, and then the connection breaks.
    Cut,
    /// Accepted, and never answered.
    Hang,
}

impl Sent {
    /// The value under `key` in the object that has this label as one of its values, however deep in the request.
    pub fn button(&self, label: &str, key: &str) -> Option<Value> {
        let mut open = vec![&self.request];
        while let Some(value) = open.pop() {
            let inner = Vec::from_iter(
                value
                    .as_array()
                    .into_iter()
                    .flatten()
                    .chain(value.as_object().into_iter().flat_map(|fields| fields.values())),
            );
            if inner.iter().any(|own| *own == label) && value.get(key).is_some() {
                return Some(value[key].clone());
            }
            open.extend(inner);
        }
        None
    }
}

impl Chats {
    pub fn next_fault(&mut self) -> Option<Fault> {
        self.attempts.push(Instant::now());
        self.faults.pop_front()
    }
}

pub struct Post<'a> {
    pub chat: i64,
    pub sender: i64,
    pub text: &'a str,
    pub mentions_bot: bool,
    /// A name, a media type and the content.
    pub file: Option<(&'a str, &'a str, &'a [u8])>,
}

impl<'a> Post<'a> {
    pub fn private(person: i64, text: &'a str) -> Self {
        Self { chat: person, sender: person, text, mentions_bot: false, file: None }
    }
}

pub trait Platform {
    fn name(&self) -> &'static str;
    fn settings(&self) -> String;
    fn chats(&self) -> &Watched<Chats>;
    /// The person or group of this number, as settings and commands name them.
    fn subject(&self, number: i64) -> String {
        format!("{}:{number}", self.name())
    }
    /// Tells a platform that pushes its events where a new process listens.
    async fn meet(&self, _bot: &Bot) {}
    /// Returns the message's id. A chat that is not its sender's is a group.
    fn post(&self, post: Post) -> i64;
    /// The same, as a reply to a message of the bot's.
    fn reply(&self, to: &Sent, post: Post) -> i64;
    /// Presses the button with this label, and returns once that is acknowledged.
    async fn press(&self, under: &Sent, label: &str, sender: i64);
    fn edit(&self, id: i64, text: &str);
    fn redeliver(&self, id: i64);
}

/// A request's JSON, or the fields of its form. A file's field has its name and its content.
pub fn fields(body: &[u8]) -> Value {
    let text = String::from_utf8_lossy(body);
    let Some((boundary, _)) = text.split_once("\r\n").filter(|_| text.starts_with("--")) else {
        return serde_json::from_slice(body).unwrap_or_default();
    };
    let mut fields = serde_json::Map::new();
    for (head, content) in text.split(boundary).filter_map(|part| part.split_once("\r\n\r\n")) {
        let (names, content): (Vec<_>, _) =
            (head.split('"').collect(), content.trim_end_matches("\r\n"));
        match (
            names[1],
            names.get(3),
            serde_json::from_str(content).unwrap_or(Value::from(content)),
        ) {
            ("payload_json", _, Value::Object(payload)) => fields.extend(payload),
            (_, Some(name), _) => {
                fields.extend([("file".into(), serde_json::json!([name, content]))])
            }
            (field, None, value) => fields.extend([(field.into(), value)]),
        }
    }
    fields.into()
}

pub async fn serve(app: Router) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, app).into_future());
    url
}

/// The answer to a send that has been accepted.
pub async fn after_accepting(fault: Option<Fault>, answer: Value) -> Response {
    match fault {
        Some(Fault::Hang) => std::future::pending().await,
        Some(Fault::Cut) => {
            Body::from_stream(futures_util::stream::iter([Err::<String, _>("cut")])).into_response()
        }
        _ => axum::Json(answer).into_response(),
    }
}
