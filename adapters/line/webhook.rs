//! LINE's requests to us: signed events, and the pictures that we have sent.

use axum::{
    http::{Method, StatusCode, header::CONTENT_TYPE, request::Parts},
    response::{IntoResponse, Response},
};
use base64::{Engine, prelude::BASE64_STANDARD};

use super::{Line, events};
use crate::{
    adapters::hook::has_header,
    ids::Nonce,
    platform::{Event, Inbox, webhooks::query},
    support::secret::Secret,
};

const SIGNATURE: &str = "x-line-signature";

pub fn claims(head: &Parts) -> bool {
    match head.method {
        Method::POST => head.headers.contains_key(SIGNATURE),
        _ => query(head, "picture").is_some(),
    }
}

pub async fn handle(line: &Line, inbox: &dyn Inbox, head: &Parts, body: &[u8]) -> Response {
    if head.method != Method::POST {
        return picture(line, inbox, head).await.unwrap_or(StatusCode::NOT_FOUND.into_response());
    } else if !has_header(head, SIGNATURE, BASE64_STANDARD.encode(line.config.secret.sign(body))) {
        return StatusCode::UNAUTHORIZED.into_response();
    }
    let events = events::read(&String::from_utf8_lossy(body), &line.quote_tokens);
    inbox.receive(events.clone()).await;
    for event in &events {
        if let Event::Message(message) = event {
            line.profiles.want(message);
        }
    }
    StatusCode::OK.into_response()
}

/// All is in the query, since a proxy may rewrite the path. The proof makes it impossible to guess.
pub fn address_of_picture(line: &Line, key: &Nonce) -> String {
    format!("{}?picture={key}&proof={}", line.config.hook.url.0, proof(line, &key.0).expose())
}

fn proof(line: &Line, key: &str) -> Secret {
    line.config.secret.derive(&format!("picture {key}"))
}

async fn picture(line: &Line, inbox: &dyn Inbox, head: &Parts) -> Option<Response> {
    let offered = query(head, "proof")?;
    let key = query(head, "picture").filter(|key| proof(line, key).matches(offered.as_bytes()))?;
    let picture = inbox.picture(Nonce(key)).await?;
    Some(([(CONTENT_TYPE, infer::get(&picture)?.mime_type())], picture).into_response())
}
