//! The `[whatsapp]` table.

use std::net::SocketAddr;

use anyhow::Context;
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
    /// No secret, but like one it may be written with or without quotes.
    phone_number_id: Option<Secret>,
    app_secret: Option<Secret>,
    /// The owner makes it up, so it may have spaces.
    verify_token: Option<String>,
    api_url: Option<BaseUrl>,
    webhook_url: Option<BaseUrl>,
    #[serde(deserialize_with = "listen_address")]
    webhook_listen: Option<SocketAddr>,
}

pub struct Config {
    pub token: Secret,
    /// The id of the business's number.
    pub number: String,
    pub app_secret: Secret,
    pub verify_token: Secret,
    pub api_url: BaseUrl,
    pub hook: Hook,
}

impl Config {
    /// A token in the environment does not turn it on, since it cannot work without its table.
    pub fn read(settings: &Settings) -> anyhow::Result<Option<Self>> {
        if !settings.source.has(PLATFORM.name) {
            return Ok(None);
        }
        let table: Table = settings.source.table(PLATFORM.name)?;
        let number = table
            .phone_number_id
            .map(|id| id.expose().to_owned())
            .filter(|id| id.bytes().all(|byte| byte.is_ascii_digit()));
        let verify_token =
            table.verify_token.filter(|token| !token.trim().is_empty()).map(Secret::exactly);
        Ok(Some(Self {
            token: required(settings, table.token, "whatsapp.token", PLATFORM.token_variable)?,
            number: number.context("whatsapp.phone_number_id must be the digits under \"Phone number ID\" on the app's API Setup page, not the number itself")?,
            app_secret: required(settings, table.app_secret, "whatsapp.app_secret", "WHATSAPP_APP_SECRET")?,
            verify_token: required(settings, verify_token, "whatsapp.verify_token", "WHATSAPP_VERIFY_TOKEN")?,
            api_url: table.api_url.map_or_else(|| "https://graph.facebook.com/v26.0".parse(), Ok).map_err(anyhow::Error::msg)?,
            hook: Hook::new(PLATFORM.name, table.webhook_url, table.webhook_listen, settings)?,
        }))
    }

    /// As Meta writes its signatures.
    pub fn sign(&self, message: &[u8]) -> String {
        self.app_secret.sign(message).iter().map(|byte| format!("{byte:02x}")).collect()
    }
}
