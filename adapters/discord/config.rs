//! The `[discord]` table.

use anyhow::{Context, ensure};
use base64::{Engine, prelude::BASE64_STANDARD_NO_PAD};
use serde::Deserialize;

use super::PLATFORM;
use crate::{
    ids::BotId,
    settings::{Settings, values::BaseUrl},
    support::secret::Secret,
};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Table {
    token: Option<Secret>,
    api_url: Option<BaseUrl>,
    shard_count: Option<u32>,
    shards: Option<Vec<u32>>,
}

pub struct Config {
    pub bot: BotId,
    /// The bot's user id, with which its token begins.
    pub me: String,
    pub token: Secret,
    pub api_url: BaseUrl,
    /// Discord's advice is taken unless this is set.
    pub shard_count: Option<u32>,
    /// This process's share. All, unless this is set.
    pub shards: Option<Vec<u32>>,
}

impl Config {
    pub fn read(settings: &Settings) -> anyhow::Result<Option<Self>> {
        let (source, variable) = (&settings.source, PLATFORM.token_variable);
        let mut table: Table = source.table(PLATFORM.name)?;
        source.fill(&mut table.token, variable)?;
        source.fill(&mut table.api_url, "DISCORD_API_URL")?;
        let Some(token) = table.token else {
            ensure!(
                !source.has(PLATFORM.name),
                "discord.token is not set; put it there or in {variable}"
            );
            return Ok(None);
        };
        let me = user_id(&token).context(
            "discord.token is not a bot's token, which has three parts with dots between them; copy \
             it from the Bot page of the developer portal, not the client secret",
        )?;
        ensure!(table.shard_count != Some(0), "discord.shard_count is 0; set it to 1 or more");
        if let Some(shards) = &mut table.shards {
            let count = table
                .shard_count
                .context("discord.shards needs discord.shard_count, the same in every process")?;
            shards.sort_unstable();
            shards.dedup();
            ensure!(
                shards.last().is_some_and(|last| *last < count),
                "discord.shards must list at least one shard, each from 0 to {}",
                count - 1
            );
        }
        Ok(Some(Self {
            bot: BotId(format!("{}:{me}", PLATFORM.name)),
            me,
            token,
            api_url: table
                .api_url
                .map_or_else(|| "https://discord.com".parse(), Ok)
                .map_err(anyhow::Error::msg)?,
            shard_count: table.shard_count,
            shards: table.shards,
        }))
    }
}

fn user_id(token: &Secret) -> Option<String> {
    let encoded = token.expose().split_once('.')?.0.trim_end_matches('=');
    let id = String::from_utf8(BASE64_STANDARD_NO_PAD.decode(encoded).ok()?).ok()?;
    id.parse::<u64>().is_ok().then_some(id)
}
