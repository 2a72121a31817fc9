//! The `[line]` table.

use std::net::SocketAddr;

use serde::Deserialize;

use super::PLATFORM;
use crate::{
    adapters::hook::{Hook, required},
    settings::{
        Settings,
        values::{BaseUrl, listen_address},
    },
    support::secret::Secret,
};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Table {
    token: Option<Secret>,
    secret: Option<Secret>,
    api_url: Option<BaseUrl>,
    webhook_url: Option<BaseUrl>,
    #[serde(deserialize_with = "listen_address")]
    webhook_listen: Option<SocketAddr>,
}

pub struct Config {
    pub token: Secret,
    pub secret: Secret,
    pub api_url: String,
    /// Where people's files are.
    pub data_url: String,
    pub hook: Hook,
}

impl Config {
    /// A token in the environment does not turn it on, since it cannot work without its table.
    pub fn read(settings: &Settings) -> anyhow::Result<Option<Self>> {
        if !settings.source.has(PLATFORM.name) {
            return Ok(None);
        }
        let table: Table = settings.source.table(PLATFORM.name)?;
        let url_or = |usual: &str| table.api_url.as_ref().map_or(usual, BaseUrl::as_str).to_owned();
        Ok(Some(Self {
            api_url: url_or("https://api.line.me"),
            data_url: url_or("https://api-data.line.me"),
            token: required(settings, table.token, "line.token", PLATFORM.token_variable)?,
            secret: required(settings, table.secret, "line.secret", "LINE_CHANNEL_SECRET")?,
            hook: Hook::new(PLATFORM.name, table.webhook_url, table.webhook_listen, settings)?,
        }))
    }
}
