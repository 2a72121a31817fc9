//! Discord's REST API and gateway.

use std::collections::HashMap;

use axum::{
    Json, Router,
    body::Bytes,
    extract::{Query, State},
    http::{Method, StatusCode, Uri},
    response::{IntoResponse, Response},
};
use futures_util::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};
use tokio_tungstenite::tungstenite::{
    Message,
    protocol::CloseFrame,
    {self},
};

use super::{Chats, Fault, Platform, Post, Sent, Watched, after_accepting, serve};

/// Its first part is the bot's id, 900.
const TOKEN: &str = "OTAw.SECRET.discord-token";
pub const SERVER: &str = "4194304";
pub const BOT_ROLE: &str = "77";

#[derive(Clone, Default)]
pub struct Discord {
    pub url: String,
    pub chats: Watched<Chats>,
    pub state: Watched<Server>,
}

#[derive(Debug, Default)]
pub struct Server {
    /// Identify and resume payloads.
    pub greetings: Vec<Value>,
    /// Ends the connection with this code.
    pub close_with: Option<u16>,
    pub lacks_content_intent: bool,
    gateway: String,
    events: Vec<(&'static str, Value)>,
    history: Vec<Value>,
    files: HashMap<String, Vec<u8>>,
    serial: i64,
}

impl Server {
    pub fn snowflake(&mut self) -> i64 {
        self.serial += 1;
        (jiff::Timestamp::now().as_millisecond() - 1_420_070_400_000) << 22 | self.serial
    }

    fn message(&mut self, id: i64) -> &mut Value {
        self.history.iter_mut().find(|message| number(&message["id"]) == Some(id)).unwrap()
    }
}

impl Discord {
    pub async fn start() -> Self {
        let discord = Self::default();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        discord
            .state
            .change(|server| server.gateway = format!("ws://{}", listener.local_addr().unwrap()));
        let gateway = discord.clone();
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                tokio::spawn(gateway.clone().converse(socket));
            }
        });
        Self {
            url: serve(Router::new().fallback(call).with_state(discord.clone())).await,
            ..discord
        }
    }

    pub fn dispatch(&self, name: &'static str, data: Value) {
        self.state.change(|server| server.events.push((name, data)));
    }

    pub fn post_with(
        &self,
        Post { chat, sender, text, mentions_bot, file }: Post,
        fields: Value,
    ) -> i64 {
        let id = self.state.change(|server| {
            let id = server.snowflake();
            let mut message = json!({
                "id": id.to_string(),
                "channel_id": chat.to_string(),
                "guild_id": (chat != sender).then_some(SERVER),
                "author": { "id": sender.to_string(), "username": format!("Person{sender}") },
                "content": format!("{}{text}", if mentions_bot { "<@900> " } else { "" }),
                "mentions": if mentions_bot { json!([{ "id": "900" }]) } else { json!([]) },
                "timestamp": jiff::Timestamp::now(),
            });
            if let Some((name, mime, content)) = file {
                server.files.insert(id.to_string(), content.into());
                message["attachments"] = json!([{ "id": "1", "filename": name, "content_type": mime, "url": format!("{}/files/{id}", self.url) }]);
            }
            message.as_object_mut().unwrap().extend(fields.as_object().cloned().unwrap_or_default());
            server.history.push(message);
            id
        });
        self.redeliver(id);
        id
    }

    pub fn delete(&self, id: i64) {
        let message = self.state.change(|server| server.message(id).take());
        self.dispatch(
            "MESSAGE_DELETE",
            json!({ "id": message["id"], "channel_id": message["channel_id"] }),
        );
    }

    /// A session's id is the number of events before it, which it never sees.
    async fn converse(self, socket: TcpStream) -> tungstenite::Result<()> {
        let mut socket = tokio_tungstenite::accept_async(socket).await?;
        let frame = |frame: Value| Message::text(frame.to_string());
        socket.send(frame(json!({ "op": 10, "d": { "heartbeat_interval": 600_000 } }))).await?;
        let greeting = loop {
            let greeting: Value = serde_json::from_slice(
                &socket.next().await.ok_or(tungstenite::Error::ConnectionClosed)??.into_data(),
            )
            .unwrap();
            if greeting["op"] != 1 {
                break greeting;
            }
        };
        let resumed_at = greeting["d"]["seq"].as_u64().map(|seen| seen as usize);
        let mut next = resumed_at.unwrap_or(self.state.get().events.len());
        if resumed_at.is_none() {
            let ready = json!({ "session_id": next.to_string(), "resume_gateway_url": self.state.get().gateway });
            socket.send(frame(json!({ "op": 0, "t": "READY", "s": next, "d": ready }))).await?;
        } else {
            self.dispatch("RESUMED", Value::Null);
        }
        self.state.change(|server| server.greetings.push(greeting));
        self.chats.change(|chats| chats.connections += 1);
        loop {
            self.state
                .wait(|server| server.events.len() > next || server.close_with.is_some())
                .await;
            if let Some(code) = self.state.change(|server| server.close_with.take()) {
                return socket
                    .close(Some(CloseFrame { code: code.into(), reason: "".into() }))
                    .await;
            }
            let Some((name, data)) = self.state.get().events.get(next).cloned() else { continue };
            next += 1;
            socket.send(frame(json!({ "op": 0, "t": name, "s": next, "d": data }))).await?;
        }
    }

    async fn send(&self, channel: &str, request: Value) -> Response {
        if request["enforce_nonce"] == true
            && self.chats.get().sent.iter().any(|sent| sent.request["nonce"] == request["nonce"])
        {
            return Json(json!({})).into_response();
        }
        let fault = self.chats.change(Chats::next_fault);
        match fault {
            Some(Fault::Flood) => {
                return (StatusCode::TOO_MANY_REQUESTS, Json(json!({ "retry_after": 1.0 })))
                    .into_response();
            }
            Some(Fault::Blocked) => return refuse(403, 50007),
            Some(Fault::BadMarkup) => return refuse(400, 50035),
            _ => {}
        }
        let id = self.state.change(|server| server.snowflake());
        self.state.change(|server| {
            let own = json!({ "id": id.to_string(), "channel_id": channel, "content": request["content"], "author": { "id": "900", "bot": true } });
            server.history.push(own);
        });
        let (text, reply_to) = (
            request["content"].as_str().unwrap().into(),
            number(&request["message_reference"]["message_id"]),
        );
        self.chats.change(|chats| {
            chats.sent.push(Sent { id, chat: channel.parse().unwrap(), text, reply_to, request })
        });
        after_accepting(fault, json!({ "id": id.to_string() })).await
    }
}

impl Platform for Discord {
    fn name(&self) -> &'static str {
        "discord"
    }

    fn settings(&self) -> String {
        format!("discord.token = 'Bot {TOKEN}'\ndiscord.api_url = '{}'", self.url)
    }

    fn chats(&self) -> &Watched<Chats> {
        &self.chats
    }

    fn post(&self, post: Post) -> i64 {
        self.post_with(post, Value::Null)
    }

    fn reply(&self, to: &Sent, post: Post) -> i64 {
        let target = json!({ "id": to.id.to_string(), "author": { "id": "900", "bot": true }, "content": to.text });
        self.post_with(post, json!({ "referenced_message": target }))
    }

    async fn press(&self, under: &Sent, label: &str, sender: i64) {
        let id = self.state.change(Server::snowflake).to_string();
        self.dispatch("INTERACTION_CREATE", json!({
            "id": id, "application_id": "900", "type": 3, "token": "pressed", "channel_id": under.chat.to_string(),
            "guild_id": (under.chat != sender).then_some(SERVER), "user": { "id": sender.to_string(), "username": format!("Person{sender}") },
            "data": { "custom_id": under.button(label, "custom_id").unwrap() },
        }));
        self.chats.until(|chats| chats.calls.iter().any(|(call, _)| call.contains(&id))).await;
    }

    fn edit(&self, id: i64, text: &str) {
        let edited = self.state.change(|server| {
            let message = server.message(id);
            (message["content"], message["edited_timestamp"]) =
                (text.into(), json!(jiff::Timestamp::now()));
            message.clone()
        });
        self.dispatch("MESSAGE_UPDATE", edited);
    }

    fn redeliver(&self, id: i64) {
        self.dispatch("MESSAGE_CREATE", self.state.change(|server| server.message(id).clone()));
    }
}

async fn call(
    State(discord): State<Discord>,
    method: Method,
    uri: Uri,
    Query(query): Query<HashMap<String, i64>>,
    body: Bytes,
) -> Response {
    let request: Value = super::fields(&body);
    let path = uri.path().trim_start_matches("/api/v10").trim_start_matches('/');
    let answer = match (method.as_str(), &path.split('/').collect::<Vec<_>>()[..]) {
        ("POST", ["channels", channel, "messages"]) => return discord.send(channel, request).await,
        (_, ["webhooks", _, "expired", ..]) => return refuse(404, 10015),
        ("GET", ["files", id]) => return discord.state.get().files[*id].clone().into_response(),
        ("GET", ["channels", _, "messages", _]) => return refuse(404, 10008),
        ("GET", ["channels", channel, "messages"]) => {
            let history = &discord.state.get().history;
            let after = history.iter().filter(|message| {
                message["channel_id"] == *channel
                    && number(&message["id"]) > query.get("after").copied()
            });
            after.take(100).cloned().collect::<Vec<_>>().into_iter().rev().collect()
        }
        ("GET", ["channels", person]) if person.len() == 1 => return refuse(404, 10003),
        ("GET", ["channels", "60"]) => {
            json!({ "id": "60", "guild_id": SERVER, "type": 15, "permission_overwrites": [{ "id": SERVER, "deny": "65536" }] })
        }
        ("GET", ["channels", "61"]) => {
            json!({ "id": "61", "guild_id": SERVER, "type": 11, "parent_id": "60", "owner_id": "2", "name": "It hangs" })
        }
        ("GET", ["guilds", _, "members", "404"]) => return refuse(404, 10007),
        ("GET", ["channels", channel]) => json!({ "id": channel, "guild_id": SERVER }),
        ("GET", ["gateway", "bot"]) => {
            let limit = json!({ "total": 1000, "remaining": 1000, "reset_after": 1000, "max_concurrency": 100 });
            json!({ "url": discord.state.get().gateway, "shards": 1, "session_start_limit": limit })
        }
        ("GET", ["oauth2", ..]) => {
            json!({ "id": "900", "name": "Test", "flags": if discord.state.get().lacks_content_intent { 0 } else { 1 << 19 } })
        }
        ("GET", ["guilds", _]) => {
            json!({ "id": SERVER, "owner_id": "1", "roles": [
                { "id": BOT_ROLE, "tags": { "bot_id": "900" } }, { "id": "41", "name": "Helpers" }, { "id": SERVER, "permissions": "274877975552" },
            ] })
        }
        ("POST", ["users", "@me", "channels"]) => json!({ "id": request["recipient_id"] }),
        ("POST", ["channels", _, "typing"]) => {
            json!(discord.chats.change(|chats| chats.typing += 1))
        }
        _ => json!({}),
    };
    discord.chats.change(|chats| chats.calls.push((format!("{method} {path}"), request)));
    Json(answer).into_response()
}

fn number(id: &Value) -> Option<i64> {
    id.as_str()?.parse().ok()
}

fn refuse(status: u16, code: u32) -> Response {
    (StatusCode::from_u16(status).unwrap(), Json(json!({ "code": code, "message": "refused" })))
        .into_response()
}
