//! WhatsApp's Cloud API.

use std::collections::HashMap;

use axum::{
    Json, Router,
    body::Bytes,
    extract::State,
    http::{HeaderMap, StatusCode, Uri, header::HOST},
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};

use super::{
    Chats, Fault, Platform, Post, Sent, Watched, after_accepting,
    hook::{Hook, SECRET},
    serve,
};
use crate::stage::Bot;

#[derive(Clone, Default)]
pub struct WhatsApp {
    url: String,
    chats: Watched<Chats>,
    pub hook: Hook,
    pub state: Watched<Server>,
}

#[derive(Debug, Default)]
pub struct Server {
    /// No status follows a send.
    pub is_phone_off: bool,
    messages: Vec<Value>,
    files: HashMap<String, Vec<u8>>,
}

impl WhatsApp {
    pub async fn start() -> Self {
        let whatsapp = Self { hook: Hook::start(), ..Self::default() };
        Self {
            url: serve(Router::new().fallback(call).with_state(whatsapp.clone())).await,
            ..whatsapp
        }
    }

    /// `list` is `messages`, `message_echoes` or `statuses`.
    pub fn push(&self, list: &str, item: Value) {
        let contacts =
            json!([{ "user_id": item["from_user_id"], "profile": { "name": "Person" } }]);
        let change = json!({ "value": { "metadata": { "phone_number_id": "700" }, "contacts": contacts, list: [item] } });
        let in_hex = |signature: &[u8]| {
            signature.iter().fold("sha256=".into(), |hex, byte| format!("{hex}{byte:02x}"))
        };
        self.hook.push(
            &json!({ "entry": [{ "changes": [change] }] }),
            "x-hub-signature-256",
            in_hex,
        );
    }

    /// A message with these fields in place of the usual ones. Returns its id.
    pub fn post_with(&self, Post { sender, text, file, .. }: Post, fields: Value) -> i64 {
        let id = self.state.change(|server| {
            let (id, now) = (server.messages.len() as i64 + 1, jiff::Timestamp::now().as_second().to_string());
            let mut message = json!({ "id": format!("wamid.{id}"), "from_user_id": format!("TH.{sender}"), "timestamp": now, "type": "text", "text": { "body": text } });
            if let Some((name, mime, content)) = file {
                server.files.insert(id.to_string(), content.into());
                (message["type"], message["document"]) = ("document".into(), json!({ "id": id.to_string(), "filename": name, "mime_type": mime }));
            }
            message.as_object_mut().unwrap().extend(fields.as_object().cloned().unwrap_or_default());
            server.messages.push(message);
            id
        });
        self.redeliver(id);
        id
    }

    /// With a code, it is a failure.
    pub fn report(&self, sent: &Sent, code: Option<u32>) {
        let (id, nonce) = (format!("wamid.{}", sent.id), &sent.request["biz_opaque_callback_data"]);
        let status = if code.is_some() { "failed" } else { "delivered" };
        self.push("statuses", json!({ "id": id, "status": status, "biz_opaque_callback_data": nonce, "errors": [{ "code": code }] }));
    }

    async fn send(&self, request: Value) -> Response {
        let fault = self.chats.change(Chats::next_fault);
        if fault == Some(Fault::Flood) {
            return (StatusCode::BAD_REQUEST, Json(json!({ "error": { "code": 131_056 } })))
                .into_response();
        }
        let chat =
            request["recipient"].as_str().unwrap().trim_start_matches("TH.").parse().unwrap();
        let text = request["text"]["body"]
            .as_str()
            .or(request["interactive"]["body"]["text"].as_str())
            .unwrap_or_default()
            .into();
        let sent = Sent {
            id: 1_000_000 + self.chats.get().attempts.len() as i64,
            chat,
            text,
            reply_to: None,
            request,
        };
        let (answer, is_blocked) = (
            json!({ "messages": [{ "id": format!("wamid.{}", sent.id) }] }),
            fault == Some(Fault::Blocked),
        );
        if !self.state.get().is_phone_off {
            self.report(&sent, is_blocked.then_some(131_026));
        }
        self.chats.change(|chats| chats.sent.extend((!is_blocked).then_some(sent)));
        after_accepting(fault, answer).await
    }
}

impl Platform for WhatsApp {
    fn name(&self) -> &'static str {
        "whatsapp"
    }

    fn settings(&self) -> String {
        let hook = "webhook_url = 'http://127.0.0.1:9', webhook_listen = '127.0.0.1:0', verify_token = 'SECRET words'";
        format!(
            "whatsapp = {{ token = 'SECRET-token', app_secret = '{SECRET}', phone_number_id = 700, api_url = '{}', {hook} }}",
            self.url
        )
    }

    fn chats(&self) -> &Watched<Chats> {
        &self.chats
    }

    fn subject(&self, number: i64) -> String {
        format!("whatsapp:TH.{number}")
    }

    async fn meet(&self, bot: &Bot) {
        self.hook.meet(bot, &self.chats).await
    }

    fn post(&self, post: Post) -> i64 {
        self.post_with(post, Value::Null)
    }

    fn reply(&self, to: &Sent, post: Post) -> i64 {
        self.post_with(post, json!({ "context": { "id": format!("wamid.{}", to.id) } }))
    }

    async fn press(&self, under: &Sent, label: &str, sender: i64) {
        let reply =
            json!({ "button_reply": { "id": under.button(label, "id").unwrap(), "title": label } });
        self.post_with(
            Post::private(sender, ""),
            json!({ "type": "interactive", "interactive": reply }),
        );
        self.hook.until_taken().await;
    }

    fn edit(&self, id: i64, text: &str) {
        let edit = json!({ "original_message_id": format!("wamid.{id}"), "message": { "type": "text", "text": { "body": text } } });
        let sender = self.state.get().messages[id as usize - 1]["from_user_id"].clone();
        self.post_with(
            Post::private(0, ""),
            json!({ "type": "edit", "edit": edit, "from_user_id": sender }),
        );
    }

    fn redeliver(&self, id: i64) {
        let message = self.state.get().messages[id as usize - 1].clone();
        self.push("messages", message);
    }
}

async fn call(
    State(whatsapp): State<WhatsApp>,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let request = super::fields(&body);
    whatsapp.chats.change(|chats| chats.calls.push((uri.path().into(), request.clone())));
    Json(match uri.path().split('/').collect::<Vec<_>>()[1..] {
        ["700", "messages"] if request["status"] == "read" => json!(whatsapp.chats.change(|chats| chats.typing += 1)),
        ["700", "messages"] => return whatsapp.send(request).await,
        ["700", "media"] => json!({ "id": "900" }),
        ["700"] => json!({ "display_phone_number": "+66 1", "health_status": { "can_send_message": "BLOCKED" } }),
        ["files", id] => return whatsapp.state.get().files[id].clone().into_response(),
        [id] => json!({ "url": format!("http://{}/files/{id}", headers[HOST].to_str().unwrap()) }),
        _ => Value::Null,
    })
    .into_response()
}
