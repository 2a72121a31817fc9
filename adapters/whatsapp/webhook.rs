//! Meta's requests to us: the handshake, and signed batches of events.

use axum::{
    http::{Method, StatusCode, request::Parts},
    response::{IntoResponse, Response},
};

use super::{WhatsApp, events};
use crate::{
    adapters::hook::has_header,
    platform::{Inbox, webhooks::query},
};

const SIGNATURE: &str = "x-hub-signature-256";

pub fn claims(head: &Parts) -> bool {
    match head.method {
        Method::POST => head.headers.contains_key(SIGNATURE),
        _ => query(head, "hub.challenge").is_some(),
    }
}

pub async fn handle(whatsapp: &WhatsApp, inbox: &dyn Inbox, head: &Parts, body: &[u8]) -> Response {
    let config = &whatsapp.config;
    if head.method != Method::POST {
        let is_ours = query(head, "hub.verify_token")
            .is_some_and(|token| config.verify_token.matches(token.as_bytes()));
        return query(head, "hub.challenge")
            .filter(|_| is_ours)
            .ok_or(StatusCode::FORBIDDEN)
            .into_response();
    } else if !has_header(head, SIGNATURE, format!("sha256={}", config.sign(body))) {
        return StatusCode::UNAUTHORIZED.into_response();
    }
    let batch = events::read(&String::from_utf8_lossy(body), &config.number);
    inbox.receive(batch.events).await;
    batch.settled.iter().for_each(|nonce| whatsapp.spacing.note_settled(nonce));
    StatusCode::OK.into_response()
}
