//! The `[telegram]` table.

use std::net::SocketAddr;

use anyhow::{Context, bail, ensure};
use http::{Method, request::Parts};
use serde::Deserialize;

use super::PLATFORM;
use crate::{
    ids::BotId,
    platform::webhooks::Webhook,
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
    api_url: Option<BaseUrl>,
    messages_per_second: Option<u32>,
    in_doubt: InDoubt,
    preview: bool,
    webhook_url: Option<BaseUrl>,
    #[serde(deserialize_with = "listen_address")]
    webhook_listen: Option<SocketAddr>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum InDoubt {
    #[default]
    Notify,
    Resend,
}

pub struct Config {
    pub bot: BotId,
    pub token: Secret,
    pub api_url: BaseUrl,
    pub messages_per_second: u32,
    pub in_doubt: InDoubt,
    pub preview: bool,
    /// The operators' chat, if it is on Telegram.
    pub operators: Option<i64>,
    pub webhook: Option<Hook>,
}

impl Config {
    pub fn read(settings: &Settings) -> anyhow::Result<Option<Self>> {
        let (source, variable) = (&settings.source, PLATFORM.token_variable);
        let mut table: Table = source.table(PLATFORM.name)?;
        source.fill(&mut table.token, variable)?;
        source.fill(&mut table.api_url, "TELEGRAM_API_URL")?;
        let Some(token) = table.token else {
            ensure!(
                !source.has(PLATFORM.name),
                "telegram.token is not set; put it there or in {variable}"
            );
            return Ok(None);
        };
        // People copy the token out of an API address too, where it follows "bot".
        let token = Secret::pasted(token.expose().trim_start_matches("bot")).unwrap_or(token);
        let id = token.expose().split_once(':').and_then(|(id, _)| id.parse::<u64>().ok());
        let id = id.context("telegram.token is not a bot's token, which is digits, a colon and letters; copy it again from @BotFather")?;
        let messages_per_second = table.messages_per_second.unwrap_or(30);
        ensure!(messages_per_second > 0, "telegram.messages_per_second is 0; set it to 1 or more");
        let webhook = match (table.webhook_url, table.webhook_listen) {
            (Some(_), Some(listen)) if Some(listen) == settings.admin.listen => {
                bail!(
                    "telegram.webhook_listen and admin.listen are the same; give each its own port"
                )
            }
            (Some(url), Some(listen)) => Some(Hook::new(url, listen, &token)),
            (None, None) => None,
            _ => bail!(
                "a webhook needs both telegram.webhook_url and telegram.webhook_listen; set both, or neither to poll"
            ),
        };
        Ok(Some(Self {
            bot: BotId(format!("{}:{id}", PLATFORM.name)),
            token,
            api_url: table
                .api_url
                .map_or_else(|| "https://api.telegram.org".parse(), Ok)
                .map_err(anyhow::Error::msg)?,
            messages_per_second,
            in_doubt: table.in_doubt,
            preview: table.preview,
            operators: (settings.handoff.to.iter())
                .filter(|to| to.platform() == PLATFORM.name)
                .find_map(|to| to.id().parse().ok()),
            webhook,
        }))
    }
}

pub struct Hook {
    pub url: BaseUrl,
    /// Made from the token, so that every process agrees on it with nothing to set.
    pub secret: Secret,
    pub webhook: Webhook,
}

impl Hook {
    fn new(url: BaseUrl, listen: SocketAddr, token: &Secret) -> Self {
        let (secret, expected) = (token.derive("webhook"), token.derive("webhook"));
        let claims = move |head: &Parts| {
            let offered = head.headers.get("x-telegram-bot-api-secret-token");
            head.method == Method::POST
                && offered.is_some_and(|offered| expected.matches(offered.as_bytes()))
        };
        Self { url, secret, webhook: Webhook::new(listen, claims) }
    }
}
