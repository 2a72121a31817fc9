//! Discord: the gateway for hearing, and REST for speaking and for what the gateway missed.

mod config;
mod diagnosis;
mod directory;
mod events;
mod files;
mod gaps;
mod gateway;
mod interactions;
pub(super) mod markdown;
mod messages;
mod rest;
mod sending;
mod shards;

use std::sync::Arc;

use async_trait::async_trait;
use serenity::http::{LightMethod, Route};

use self::{config::Config, directory::Directory, gaps::Gaps, interactions::Tokens, rest::Rest};
use super::Platform;
use crate::{
    ids::{ChatId, IdForm, Sequence, UserId},
    platform::{
        Activity, Adapter, Address, Buttons, Capabilities, Content, Cursor, DownloadError,
        Envelope, Finding, Inbox, Memory, Priority, Quote, Sent,
    },
    support::time::{SECOND, Time},
};

pub const PLATFORM: Platform = Platform {
    name: "discord",
    ids: IdForm::numeric("discord"),
    token_variable: "DISCORD_TOKEN",
    token_source: "make an application at https://discord.com/developers, and open its Bot page",
    keys: &[],
    last_step: "",
    configure: |settings| {
        Ok(Config::read(settings)?.map(|config| Arc::new(Discord::new(config)) as _))
    },
};

struct Discord {
    config: Config,
    rest: Rest,
    directory: Directory,
    gaps: Gaps,
    tokens: Tokens,
    /// The message that each thread was opened on, if any. Both have the same id.
    openings: Memory<Option<Quote>>,
    /// The client for downloads, built on first use.
    files: std::sync::OnceLock<Option<reqwest::Client>>,
}

impl Discord {
    fn new(config: Config) -> Self {
        let (directory, gaps, tokens, openings, files) = Default::default();
        Self { rest: Rest::new(&config), config, directory, gaps, tokens, openings, files }
    }
}

#[async_trait(?Send)]
impl Adapter for Discord {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            buttons: Buttons { most: 10, longest_label: 80, longest_text: 2000 },
            resends_in_doubt: true,
            needs_cursors: true,
            typing_interval: SECOND * 8,
            ..Capabilities::new(self.config.bot.clone(), &markdown::Markdown)
        }
    }

    async fn listen(&self, inbox: &dyn Inbox) -> anyhow::Result<()> {
        shards::run(self, inbox).await
    }

    fn has_caught_up(&self, room: &Address) -> bool {
        self.gaps.has_caught_up(room)
    }

    async fn wait_to_send(&self, room: &Address, priority: Priority) {
        self.rest.wait(LightMethod::Post, sending::route(room), priority).await;
    }

    async fn send(&self, to: &Envelope, content: Content<'_>) -> Sent {
        if let Content::Text(_) = content
            && let Some(sent) = interactions::respond(self, to, content.text()).await
        {
            return sent;
        }
        sending::send(self, to, content).await
    }

    async fn show(&self, room: &Address, activity: Activity<'_>) {
        if matches!(activity, Activity::Typing) {
            let route = Route::ChannelTyping { channel_id: rest::id(&room.chat.0) };
            let _ = self.rest.call::<()>(LightMethod::Post, route, None).await;
        }
    }

    async fn download(&self, reference: &str, limit: usize) -> Result<Vec<u8>, DownloadError> {
        files::download(self, reference, limit).await
    }

    async fn private_chat(&self, person: &UserId) -> Option<ChatId> {
        self.open_private_chat(&person.0).await.ok().map(|channel| ChatId(channel.id))
    }

    async fn find_chat(&self, id: &str) -> Result<Cursor, String> {
        let channel = self.channel_or_private_chat(id).await.map_err(|error| error.to_string())?;
        let room = messages::address(&channel.id, channel.guild_id);
        Ok(Cursor::new(room, Sequence(messages::first_id_at(Time::now()))))
    }

    async fn diagnose(&self) -> Vec<Finding> {
        diagnosis::diagnose(self).await
    }

    async fn diagnose_room(&self, id: &str, operators: &[&str]) -> Vec<Finding> {
        let findings = diagnosis::diagnose_room(self, id, operators).await;
        findings.unwrap_or_else(|error| {
            vec![Finding::Failure(format!("room {id}: {error}; check that the bot can see it"))]
        })
    }
}
