//! LINE's Messaging API.

use std::collections::HashMap;

use axum::{
    Json, Router,
    body::Bytes,
    extract::State,
    http::{HeaderMap, StatusCode, Uri},
    response::{IntoResponse, Response},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use super::{
    Chats, Fault, Platform, Post, Sent, Watched, after_accepting,
    hook::{Hook, SECRET},
    serve,
};
use crate::stage::Bot;

const GROUP: i64 = 50;

#[derive(Clone, Default)]
pub struct Line {
    url: String,
    chats: Watched<Chats>,
    pub hook: Hook,
    pub state: Watched<Server>,
}

#[derive(Debug, Default)]
pub struct Server {
    /// Makes every reply token invalid.
    pub tokens_lapse: bool,
    /// The chat of each that is unused.
    tokens: HashMap<String, i64>,
    /// The answer to each push that was accepted.
    retry_keys: HashMap<String, Value>,
    events: Vec<Value>,
    files: HashMap<String, Vec<u8>>,
    clock: i64,
}

fn id_of(number: i64) -> String {
    format!("{}{number:032}", if number == GROUP { 'C' } else { 'U' })
}

impl Line {
    pub async fn start() -> Self {
        let line = Self { hook: Hook::start(), ..Self::default() };
        Self { url: serve(Router::new().fallback(call).with_state(line.clone())).await, ..line }
    }

    /// A message with these fields besides. Returns its id, and sends nothing.
    pub fn draft(
        &self,
        Post { chat, sender, text, mentions_bot, file }: Post,
        fields: Value,
    ) -> i64 {
        self.state.change(|server| {
            let id = server.events.len() as i64 + 1;
            let mut message = json!({ "id": id.to_string(), "type": "text", "text": text, "quoteToken": id.to_string() });
            if mentions_bot {
                (message["text"], message["mention"]) = (format!("@Bot {text}").into(), json!({ "mentionees": [{ "index": 0, "length": 4, "isSelf": true }] }));
            }
            if let Some((name, _, content)) = file {
                server.files.insert(id.to_string(), content.into());
                message = json!({ "id": id.to_string(), "type": "file", "fileName": name });
            }
            message.as_object_mut().unwrap().extend(fields.as_object().cloned().unwrap_or_default());
            server.clock = (server.clock + 1).max(jiff::Timestamp::now().as_millisecond());
            server.tokens.insert(format!("token{id}"), chat);
            let source = json!({ "userId": id_of(sender), "groupId": (chat != sender).then(|| id_of(chat)) });
            server.events.push(json!({ "type": "message", "timestamp": server.clock, "source": source, "replyToken": format!("token{id}"), "message": message }));
            id
        })
    }

    pub fn event(&self, id: i64) -> Value {
        self.state.get().events[id as usize - 1].clone()
    }

    pub fn push(&self, event: Value) {
        self.hook.push(&json!({ "events": [event] }), "x-line-signature", |signature| {
            BASE64_STANDARD.encode(signature)
        });
    }

    /// How many calls of this kind it has had.
    pub fn calls(&self, path: &str) -> usize {
        self.chats.get().calls.iter().filter(|(own, _)| own == path).count()
    }

    async fn send(&self, request: Value, key: Option<String>) -> Response {
        let token = request["replyToken"].as_str().unwrap_or_default();
        let chat = match request["to"].as_str() {
            Some(to) => to.trim_start_matches(['U', 'C']).parse().ok(),
            None => self.state.change(|server| {
                server.tokens.get(token).copied().filter(|_| !server.tokens_lapse)
            }),
        };
        let Some(chat) = chat else { return refuse(400, "Invalid reply token") };
        assert_eq!(key.as_ref().map(String::len), request["to"].is_string().then_some(36));
        if let Some(first) =
            key.as_ref().and_then(|key| self.state.get().retry_keys.get(key).cloned())
        {
            return (StatusCode::CONFLICT, Json(first)).into_response();
        }
        let fault = self.chats.change(Chats::next_fault);
        match fault {
            Some(Fault::Flood) => return refuse(429, "The API rate limit has been exceeded."),
            Some(Fault::Blocked) => return refuse(429, "You have reached your monthly limit."),
            _ => {}
        }
        let accept = |message: &Value| {
            let (text, reply_to) = (
                message["text"].as_str().unwrap_or_default().into(),
                message["quoteToken"].as_str().map(|id| id.parse().unwrap()),
            );
            let id = 1_000_000 + self.chats.get().sent.len() as i64;
            self.chats.change(|chats| {
                chats.sent.push(Sent { id, chat, text, reply_to, request: message.clone() })
            });
            json!({ "id": id.to_string() })
        };
        let answer = json!({ "sentMessages": Value::from_iter(request["messages"].as_array().unwrap().iter().map(accept)) });
        self.state.change(|server| {
            server.tokens.remove(token);
            server.retry_keys.extend(key.map(|key| (key, answer.clone())));
        });
        after_accepting(fault, answer).await
    }
}

impl Platform for Line {
    fn name(&self) -> &'static str {
        "line"
    }

    fn settings(&self) -> String {
        let hook =
            "line.webhook_url = 'https://127.0.0.1:9/line'\nline.webhook_listen = '127.0.0.1:0'";
        format!(
            "line.token = 'SECRET-line-token'\nline.secret = '{SECRET}'\nline.api_url = '{}'\n{hook}",
            self.url
        )
    }

    fn chats(&self) -> &Watched<Chats> {
        &self.chats
    }

    fn subject(&self, number: i64) -> String {
        format!("line:{}", id_of(number))
    }

    async fn meet(&self, bot: &Bot) {
        self.hook.meet(bot, &self.chats).await
    }

    fn post(&self, post: Post) -> i64 {
        let id = self.draft(post, Value::Null);
        self.redeliver(id);
        id
    }

    fn reply(&self, to: &Sent, post: Post) -> i64 {
        let id = self.draft(post, json!({ "quotedMessageId": to.id.to_string() }));
        self.redeliver(id);
        id
    }

    async fn press(&self, under: &Sent, label: &str, sender: i64) {
        self.post(Post {
            chat: under.chat,
            ..Post::private(sender, under.button(label, "text").unwrap().as_str().unwrap())
        });
        self.hook.until_taken().await;
    }

    fn edit(&self, id: i64, text: &str) {
        let mut event = self.event(id);
        (event["type"], event["message"]["text"], event["replyToken"]) =
            ("messageEdited".into(), text.into(), Value::Null);
        self.push(event);
    }

    fn redeliver(&self, id: i64) {
        self.push(self.event(id));
    }
}

async fn call(State(line): State<Line>, uri: Uri, headers: HeaderMap, body: Bytes) -> Response {
    let (request, path) = (super::fields(&body), uri.path().trim_start_matches("/v2/bot/"));
    line.chats.change(|chats| chats.calls.push((path.into(), request.clone())));
    Json(match path.split('/').collect::<Vec<_>>()[..] {
        ["message", "reply" | "push"] => {
            return line
                .send(
                    request,
                    headers.get("x-line-retry-key").map(|key| key.to_str().unwrap().into()),
                )
                .await;
        }
        ["message", id, "content"] => return line.state.get().files[id].clone().into_response(),
        ["chat", "loading", "start"] => json!(line.chats.change(|chats| chats.typing += 1)),
        ["profile", id] | ["group", _, "member", id] => {
            json!({ "displayName": format!("Person{}", id.trim_start_matches(['U', '0'])) })
        }
        ["channel", "webhook", "endpoint"] => {
            json!({ "endpoint": "https://127.0.0.1:9/line", "active": false })
        }
        ["message", "quota", ..] => json!({ "value": 200, "totalUsage": 50 }),
        _ => json!({}),
    })
    .into_response()
}

fn refuse(status: u16, message: &str) -> Response {
    (StatusCode::from_u16(status).unwrap(), Json(json!({ "message": message }))).into_response()
}
