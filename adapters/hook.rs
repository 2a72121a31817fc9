//! What the platforms that only push have in common: their webhook's settings, and its signed requests.

use std::net::SocketAddr;

use anyhow::{Context, ensure};
use axum::http::request::Parts;

use super::{Key, KeyKind};
use crate::{
    settings::{Settings, values::BaseUrl},
    support::secret::Secret,
};

pub const URL: Key = Key {
    name: "webhook_url",
    question: "The bot's public address, such as https://bot.example.org",
    kind: KeyKind::Address,
};
pub const LISTEN: Key = Key {
    name: "webhook_listen",
    question: "Where the bot listens, behind that address (Enter keeps this)",
    kind: KeyKind::Text(Some("127.0.0.1:8791")),
};

pub struct Hook {
    pub url: BaseUrl,
    pub listen: SocketAddr,
}

impl Hook {
    pub fn new(
        table: &str,
        url: Option<BaseUrl>,
        listen: Option<SocketAddr>,
        settings: &Settings,
    ) -> anyhow::Result<Self> {
        let url = url.with_context(|| format!("{table}.webhook_url is not set; it is the public HTTPS address that leads to {table}.webhook_listen"))?;
        let listen = listen.with_context(|| {
            format!("{table}.webhook_listen is not set; write one such as \"127.0.0.1:8791\"")
        })?;
        ensure!(
            Some(listen) != settings.admin.listen || listen.port() == 0,
            "{table}.webhook_listen and admin.listen are the same; give each its own port"
        );
        Ok(Self { url, listen })
    }

    /// Whether the platform has this address on record.
    pub fn is_at(&self, registered: &str) -> bool {
        registered.trim_end_matches('/') == self.url.as_str()
    }
}

/// Takes a secret from the environment unless the file has it, and fails if neither has.
pub fn required(
    settings: &Settings,
    mut secret: Option<Secret>,
    key: &str,
    variable: &str,
) -> anyhow::Result<Secret> {
    settings.source.fill(&mut secret, variable)?;
    secret.with_context(|| format!("{key} is not set; put it there or in {variable}"))
}

/// Compares in constant time.
pub fn has_header(head: &Parts, name: &str, expected: String) -> bool {
    head.headers
        .get(name)
        .is_some_and(|offered| Secret::exactly(expected).matches(offered.as_bytes()))
}
