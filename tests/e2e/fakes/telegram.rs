//! A Bot API server.

use std::{collections::HashMap, time::Duration};

use axum::{
    Json, Router,
    extract::{Path, State},
    http::StatusCode,
    response::{IntoResponse, Response},
    routing::{get, post},
};
use serde_json::{Value, json};

use super::{Chats, Fault, Platform, Post, Sent, Watched, after_accepting, serve};

pub const TOKEN: &str = "700:SECRET-telegram-token";

#[derive(Clone, Default)]
pub struct Telegram {
    pub url: String,
    pub chats: Watched<Chats>,
    pub state: Watched<Server>,
}

#[derive(Debug, Default)]
pub struct Server {
    /// Those that no poll has confirmed.
    pub updates: Vec<Value>,
    pub webhook: Value,
    pub has_rival: bool,
    pub connection: Value,
    pushed: i64,
    messages: Vec<Value>,
    files: HashMap<String, Vec<u8>>,
}

impl Telegram {
    pub async fn start() -> Self {
        let telegram = Self::default();
        let download = async |State(telegram): State<Self>,
                              Path((_, id)): Path<(String, String)>| {
            telegram.state.get().files.get(&id).cloned().ok_or(StatusCode::NOT_FOUND)
        };
        let app = Router::new()
            .route("/{token}/{method}", post(call))
            .route("/file/{token}/files/{id}", get(download));
        Self { url: serve(app.with_state(telegram.clone())).await, ..telegram }
    }

    pub fn push(&self, mut update: Value) {
        self.state.change(|server| {
            server.pushed += 1;
            update["update_id"] = server.pushed.into();
            server.updates.push(update);
        });
    }

    /// A message with these fields in place of the usual ones. Returns its id.
    pub fn post_with(&self, post: Post, fields: Value) -> i64 {
        let Post { chat, sender, text, mentions_bot, file } = post;
        let (id, message) = self.state.change(|server| {
            let id = server.messages.len() as i64 + 1;
            let mut message = json!({
                "message_id": id,
                "date": jiff::Timestamp::now().as_second(),
                "chat": { "id": chat, "type": if chat == sender { "private" } else { "supergroup" } },
                "from": { "id": sender, "is_bot": false, "first_name": format!("Person{sender}") },
            });
            if !text.is_empty() {
                message[if file.is_some() { "caption" } else { "text" }] = format!("{}{text}", if mentions_bot { "@test_bot " } else { "" }).into();
            }
            if let Some((name, mime, content)) = file {
                server.files.insert(id.to_string(), content.into());
                message["document"] = json!({ "file_id": id.to_string(), "file_name": name, "mime_type": mime });
            }
            message.as_object_mut().unwrap().extend(fields.as_object().cloned().unwrap_or_default());
            server.messages.push(message.clone());
            (id, message)
        });
        self.push(json!({ "message": message }));
        id
    }

    pub async fn until_confirmed(&self) {
        self.state.until(|server| server.updates.is_empty()).await;
    }

    /// A message of the bot's, as a reply carries it.
    pub fn quote(&self, sent: &Sent) -> Value {
        json!({ "message_id": sent.id, "chat": { "id": sent.chat }, "from": { "id": 700, "is_bot": true }, "text": sent.text })
    }

    async fn poll(&self, request: &Value) -> Response {
        self.chats.change(|chats| chats.connections += 1);
        if !self.state.get().webhook.is_null() {
            return refuse(
                409,
                "Conflict: can't use getUpdates method while webhook is active; use deleteWebhook to delete the webhook first",
            );
        }
        if self.state.get().has_rival {
            return refuse(
                409,
                "Conflict: terminated by other getUpdates request; make sure that only one bot instance is running",
            );
        }
        self.state.change(|server| {
            server
                .updates
                .retain(|update| update["update_id"].as_i64() >= request["offset"].as_i64())
        });
        let patience = Duration::from_secs(request["timeout"].as_u64().unwrap());
        let _ =
            tokio::time::timeout(patience, self.state.wait(|server| !server.updates.is_empty()))
                .await;
        ok(self.state.get().updates.iter().take(100).cloned().collect())
    }

    async fn send(&self, request: Value) -> Response {
        let fault = self.chats.change(Chats::next_fault);
        match fault {
            Some(Fault::Flood) => {
                let flood = json!({ "ok": false, "error_code": 429, "description": "Too Many Requests: retry after 1", "parameters": { "retry_after": 1 } });
                return (StatusCode::TOO_MANY_REQUESTS, Json(flood)).into_response();
            }
            Some(Fault::Blocked) => return refuse(403, "Forbidden: bot was blocked by the user"),
            Some(Fault::BadMarkup) => {
                return refuse(400, "Bad Request: can't parse entities: Unsupported start tag");
            }
            _ => {}
        }
        let (chat, text) = (
            request["chat_id"].as_i64().unwrap(),
            request["text"].as_str().or(request["caption"].as_str()).unwrap_or_default().into(),
        );
        let id = 1_000_000 + self.chats.get().sent.len() as i64;
        let sent = Sent {
            id,
            chat,
            text,
            reply_to: request["reply_parameters"]["message_id"].as_i64(),
            request,
        };
        self.chats.change(|chats| chats.sent.push(sent));
        after_accepting(fault, json!({ "ok": true, "result": { "message_id": id } })).await
    }
}

impl Platform for Telegram {
    fn name(&self) -> &'static str {
        "telegram"
    }

    fn settings(&self) -> String {
        format!("telegram.token = '{TOKEN}'\ntelegram.api_url = '{}/'", self.url)
    }

    fn chats(&self) -> &Watched<Chats> {
        &self.chats
    }

    fn post(&self, post: Post) -> i64 {
        self.post_with(post, Value::Null)
    }

    fn reply(&self, to: &Sent, post: Post) -> i64 {
        self.post_with(
            post,
            json!({ "reply_to_message": self.quote(to), "quote": { "text": "a part" } }),
        )
    }

    async fn press(&self, under: &Sent, label: &str, sender: i64) {
        let (id, mut message) = (fastrand::u64(..).to_string(), self.quote(under));
        message["chat"]["type"] =
            if under.chat == sender { "private" } else { "supergroup" }.into();
        let from = json!({ "id": sender, "first_name": format!("Person{sender}") });
        self.push(json!({ "callback_query": { "id": id, "from": from, "message": message, "data": under.button(label, "callback_data").unwrap() } }));
        self.chats
            .until(|chats| {
                chats.calls.iter().any(|(_, request)| request["callback_query_id"] == id)
            })
            .await;
    }

    fn edit(&self, id: i64, text: &str) {
        let mut message = self.state.get().messages[id as usize - 1].clone();
        (message["text"], message["edit_date"]) = (text.into(), message["date"].clone());
        self.push(json!({ "edited_message": message }));
    }

    fn redeliver(&self, id: i64) {
        let message = self.state.get().messages[id as usize - 1].clone();
        self.push(json!({ "message": message }));
    }
}

async fn call(
    State(telegram): State<Telegram>,
    Path((token, method)): Path<(String, String)>,
    body: axum::body::Bytes,
) -> Response {
    let request = super::fields(&body);
    if token != format!("bot{TOKEN}") {
        return refuse(401, "Unauthorized");
    }
    let result = match method.as_str() {
        "getUpdates" => return telegram.poll(&request).await,
        "getBusinessConnection" => telegram.state.get().connection.clone(),
        "sendMessage" | "sendPhoto" | "sendDocument" => return telegram.send(request).await,
        "getChat" if request["chat_id"] == -404 => {
            return refuse(400, "Bad Request: chat not found");
        }
        "getMe" => {
            json!({ "id": 700, "is_bot": true, "username": "test_bot", "can_read_all_group_messages": true })
        }
        "getFile" => {
            json!({ "file_path": format!("files/{}", request["file_id"].as_str().unwrap()) })
        }
        "getChatMember" => {
            json!({ "status": if request["user_id"] == 1 { "creator" } else { "member" } })
        }
        "getWebhookInfo" => {
            json!({ "url": telegram.state.get().webhook["url"].as_str().unwrap_or_default() })
        }
        _ => json!(true),
    };
    match method.as_str() {
        "setWebhook" => telegram.state.change(|server| server.webhook = request.clone()),
        "deleteWebhook" => telegram.state.change(|server| server.webhook = Value::Null),
        "sendChatAction" => telegram.chats.change(|chats| chats.typing += 1),
        _ => {}
    }
    telegram.chats.change(|chats| chats.calls.push((method, request)));
    ok(result)
}

fn ok(result: Value) -> Response {
    // No Rust string can hold it.
    let body = json!({ "ok": true, "result": result }).to_string();
    body.replace("HALF_AN_EMOJI", "\\ud83d").into_response()
}

fn refuse(status: u16, description: &str) -> Response {
    let body = json!({ "ok": false, "error_code": status, "description": description });
    (StatusCode::from_u16(status).unwrap(), Json(body)).into_response()
}
