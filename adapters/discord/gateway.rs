//! One connection to the gateway. serenity's shard runner is not used: it hides when a session
//! is lost or replayed, which decides whether the bot may speak, and it ignores proxies.

use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};
use serenity::{constants::Opcode, model::gateway::GatewayIntents};
use tokio::time::{Instant, sleep_until, timeout};
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{Message, handshake::client::generate_key, protocol::Role},
};

use super::Discord;
use crate::{net, support::time::SECOND};

const PATIENCE: Duration = Duration::from_secs(20);

#[derive(Clone, Deserialize)]
pub struct Session {
    session_id: String,
    pub resume_gateway_url: String,
    #[serde(skip)]
    sequence: Option<u64>,
}

pub struct Identity {
    pub shard: [u32; 2],
    pub intents: GatewayIntents,
}

pub struct Dispatch {
    pub name: String,
    pub data: Box<RawValue>,
    pub arrived_at: Instant,
}

pub enum Disconnection {
    Closed(u16),
    Broken(String),
}

#[derive(Deserialize)]
struct Frame {
    op: Opcode,
    d: Option<Box<RawValue>>,
    s: Option<u64>,
    t: Option<String>,
}

struct Socket(WebSocketStream<reqwest012::Upgraded>);

/// Resumes `session` or else identifies, and passes on every event in order until the connection
/// ends. `deliver` returns whether it had room; if not, a resume replays the event.
pub async fn connect(
    discord: &Discord,
    url: &str,
    identity: &Identity,
    session: &mut Option<Session>,
    deliver: impl Fn(Dispatch) -> bool,
) -> Result<std::convert::Infallible, Disconnection> {
    let mut socket = timeout(PATIENCE, Socket::open(discord, url))
        .await
        .map_err(|_| broken("connecting timed out"))??;
    let (mut interval, mut next_beat, mut is_acknowledged) =
        (PATIENCE, Instant::now() + PATIENCE, false);
    loop {
        let sequence = json!(session.as_ref().and_then(|session| session.sequence));
        let frame = tokio::select! {
            biased;
            () = sleep_until(next_beat) => {
                if !std::mem::take(&mut is_acknowledged) {
                    return Err(broken("the gateway has fallen silent"));
                }
                next_beat = Instant::now() + interval;
                socket.send(Opcode::Heartbeat, sequence).await?;
                continue;
            }
            frame = socket.next() => frame?,
        };
        let data = frame.d.as_deref().map_or("null", RawValue::get);
        match frame.op {
            Opcode::Hello => {
                let hello: Value = serde_json::from_str(data).unwrap_or_default();
                interval = Duration::from_millis(
                    hello["heartbeat_interval"].as_u64().unwrap_or(41_250).clamp(100, 600_000),
                );
                (next_beat, is_acknowledged) =
                    (Instant::now() + interval.mul_f64(fastrand::f64()), true);
                let (op, greeting) = greeting(discord, identity, session.as_ref());
                socket.send(op, greeting).await?;
            }
            Opcode::Heartbeat => socket.send(Opcode::Heartbeat, sequence).await?,
            Opcode::HeartbeatAck => is_acknowledged = true,
            Opcode::Reconnect => return Err(broken("the gateway asked for a new connection")),
            Opcode::InvalidSession => {
                session.take_if(|_| data != "true");
                return Err(broken("the gateway ended the session"));
            }
            Opcode::Dispatch => {
                let name = frame.t.unwrap_or_default();
                let begun = (name == "READY").then(|| serde_json::from_str(data).ok());
                let data = frame.d.unwrap_or_else(|| RawValue::NULL.to_owned());
                if !deliver(Dispatch { name, data, arrived_at: Instant::now() }) {
                    return Err(broken("events come faster than they can be stored"));
                }
                if let Some(begun) = begun {
                    *session = begun;
                }
                session.iter_mut().for_each(|session| session.sequence = frame.s);
            }
            _ => {}
        }
    }
}

fn greeting(discord: &Discord, identity: &Identity, session: Option<&Session>) -> (Opcode, Value) {
    let token = discord.config.token.expose();
    match session {
        Some(Session { session_id, sequence, .. }) => {
            (Opcode::Resume, json!({ "token": token, "session_id": session_id, "seq": sequence }))
        }
        None => {
            let properties =
                json!({ "os": std::env::consts::OS, "browser": "lullbot", "device": "lullbot" });
            let Identity { shard, intents } = identity;
            (
                Opcode::Identify,
                json!({ "token": token, "intents": intents.bits(), "shard": shard, "properties": properties }),
            )
        }
    }
}

impl Socket {
    async fn open(discord: &Discord, url: &str) -> Result<Self, Disconnection> {
        let failed = |error: reqwest012::Error| Disconnection::Broken(net::root_cause(&error));
        let client =
            discord.rest.client().map_err(|error| Disconnection::Broken(error.to_string()))?;
        let request = client
            .get(url.replacen("ws", "http", 1))
            .query(&[("v", "10"), ("encoding", "json")])
            .header("connection", "Upgrade")
            .header("upgrade", "websocket")
            .header("sec-websocket-version", "13")
            .header("sec-websocket-key", generate_key());
        let response = request.send().await.map_err(failed)?;
        if response.status() != http::StatusCode::SWITCHING_PROTOCOLS {
            return Err(Disconnection::Broken(format!(
                "the gateway answered {}",
                response.status()
            )));
        }
        let stream = response.upgrade().await.map_err(failed)?;
        Ok(Self(WebSocketStream::from_raw_socket(stream, Role::Client, None).await))
    }

    async fn send(&mut self, op: Opcode, data: Value) -> Result<(), Disconnection> {
        let sending = self.0.send(Message::text(json!({ "op": op, "d": data }).to_string()));
        timeout(SECOND * 10, sending)
            .await
            .ok()
            .and_then(Result::ok)
            .ok_or_else(|| broken("the connection broke"))
    }

    async fn next(&mut self) -> Result<Frame, Disconnection> {
        loop {
            match self.0.next().await {
                Some(Ok(Message::Close(frame))) => {
                    return Err(Disconnection::Closed(
                        frame.map_or(1005, |frame| frame.code.into()),
                    ));
                }
                Some(Ok(message)) => {
                    match serde_json::from_str(&String::from_utf8_lossy(&message.into_data())) {
                        Ok(frame) => return Ok(frame),
                        Err(_) => continue,
                    }
                }
                Some(Err(_)) | None => return Err(broken("the connection broke")),
            }
        }
    }
}

fn broken(cause: &str) -> Disconnection {
    Disconnection::Broken(cause.into())
}
