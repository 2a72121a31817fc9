//! Telegram, by long polling or by webhook.

mod api;
mod config;
mod diagnosis;
pub(super) mod html;
mod polling;
mod updates;
mod webhook;

use std::{collections::HashMap, time::Duration};

use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::{Value, json};

use self::{
    api::{Api, ApiError},
    config::{Config, InDoubt},
    updates::Me,
};
use super::Platform;
use crate::{
    ids::{ChatId, UserId},
    platform::{
        Activity, Adapter, Address, Capabilities, DownloadError, Event, Finding, Hearing, Inbox,
        Outgoing, Pacer, Priority, Rate, Sent,
    },
    time::{SECOND, back_off},
    tokens,
};

pub const PLATFORM: Platform = Platform {
    name: "telegram",
    token_variable: "TELEGRAM_BOT_TOKEN",
    token_source: "send /newbot to @BotFather",
    configure: |settings| {
        Ok(Config::read(settings)?.map(|config| std::sync::Arc::new(Telegram::new(config)) as _))
    },
};

const PRIVATE_GAP: Duration = SECOND;
const GROUP_GAP: Duration = Duration::from_secs(3);

struct Telegram {
    config: Config,
    api: Api,
    pacer: Pacer,
    /// Moves of chats that a send has revealed, on their way to the inbox.
    moves: (flume::Sender<Event>, flume::Receiver<Event>),
    new_ids: Mutex<HashMap<ChatId, ChatId>>,
}

#[async_trait(?Send)]
impl Adapter for Telegram {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            bot: self.config.bot.clone(),
            dialect: &html::Html,
            resends_in_doubt: self.config.in_doubt == InDoubt::Resend,
            needs_cursors: false,
            trusts_everyone: false,
            previews: self.config.preview,
            typing_interval: SECOND * 4,
        }
    }

    async fn listen(&self, inbox: &dyn Inbox) -> anyhow::Result<()> {
        let me = self.introduce(inbox).await?;
        let intake = async {
            match &self.config.webhook {
                Some(hook) => webhook::serve(self, hook, &me, inbox).await,
                None => inbox.exclusively(|| polling::poll(self, &me, inbox)).await,
            }
        };
        let besides = async {
            self.register_commands(inbox).await;
            while let Ok(moved) = self.moves.1.recv_async().await {
                inbox.receive(vec![moved]).await;
            }
            std::future::pending().await
        };
        tokio::select! {
            biased;
            ended = intake => ended,
            never = besides => never,
        }
    }

    async fn wait_to_send(&self, room: &Address, priority: Priority) {
        self.pacer
            .wait(&room.chat, if room.is_group { GROUP_GAP } else { PRIVATE_GAP }, priority)
            .await;
    }

    async fn send(&self, part: &Outgoing) -> Sent {
        let new_id = self.new_ids.lock().get(&part.room.chat).cloned();
        let reply_to = part.reply_to.filter(|id| id.0 > 0 && new_id.is_none());
        let mut message = destination(&Address {
            chat: new_id.unwrap_or(part.room.chat.clone()),
            ..part.room.clone()
        });
        message["text"] = part.markup.as_deref().unwrap_or(&part.plain).into();
        // Telegram would fetch a link that a model was talked into writing.
        message["link_preview_options"] = json!({ "is_disabled": true });
        if part.markup.is_some() {
            message["parse_mode"] = "HTML".into();
        }
        if let Some(id) = reply_to {
            message["reply_parameters"] =
                json!({ "message_id": id, "allow_sending_without_reply": true });
        }
        let error = match self.api.call::<api::SendMessage>(message).await {
            Ok(_) => return Sent::Delivered,
            Err(error) => error,
        };
        let cause = error.to_string();
        match error {
            ApiError::Flood(wait) => self.pacer.pause(Some(&part.room.chat), wait),
            ApiError::Moved(to) => {
                self.new_ids.lock().insert(part.room.chat.clone(), to.clone());
                let _ = self.moves.0.send(Event::Moved { from: part.room.chat.clone(), to });
            }
            ApiError::Unreachable(_) | ApiError::BadToken => {}
            ApiError::Unknown(_) => return Sent::Unknown(cause),
            ApiError::Refused(words) if part.markup.is_some() && html::is_to_blame(&words) => {
                return Sent::RefusedMarkup;
            }
            ApiError::Refused(_) => return Sent::RefusedForGood(cause),
        }
        Sent::RefusedForNow(cause)
    }

    async fn show(&self, room: &Address, activity: Activity<'_>) {
        let mut request = destination(room);
        let _ = match activity {
            Activity::Typing => {
                request["action"] = "typing".into();
                self.api.call::<api::SendChatAction>(request).await
            }
            Activity::Preview(text) => {
                request["draft_id"] = 1.into();
                request["text"] = tokens::tail(text, 800).into();
                self.api.call::<api::SendMessageDraft>(request).await
            }
            Activity::Answering(_) | Activity::Dropped => return,
        };
    }

    async fn download(&self, reference: &str, limit: usize) -> Result<Vec<u8>, DownloadError> {
        self.api.download(reference, limit).await
    }

    async fn private_chat(&self, person: &UserId) -> Option<ChatId> {
        Some(ChatId(person.0.clone()))
    }

    async fn diagnose(&self) -> Vec<Finding> {
        diagnosis::diagnose(self).await
    }
}

impl Telegram {
    fn new(config: Config) -> Self {
        let pacer = Pacer::new(Rate { sends: config.messages_per_second, per: SECOND });
        Self {
            api: Api::new(&config),
            config,
            pacer,
            moves: flume::unbounded(),
            new_ids: Mutex::default(),
        }
    }

    /// Learns the bot's name, however long Telegram takes to answer.
    async fn introduce(&self, inbox: &dyn Inbox) -> anyhow::Result<Me> {
        let mut failures = 0;
        loop {
            failures += 1;
            match self.api.call::<api::GetMe>(json!({})).await {
                Ok(me) => {
                    tracing::info!("on Telegram as @{0}: https://t.me/{0}", me.username);
                    return Ok(me);
                }
                Err(error) => self.ride_out(inbox, error, failures).await?,
            }
        }
    }

    /// Goes deaf, and waits before the next try. Fails if no wait can help.
    async fn ride_out(
        &self,
        inbox: &dyn Inbox,
        error: ApiError,
        failures: u32,
    ) -> anyhow::Result<()> {
        let wait = match error {
            ApiError::BadToken => return Err(error.into()),
            ApiError::Flood(wait) => wait,
            _ if failures == 1 => Duration::from_millis(100),
            _ => back_off(failures - 1, SECOND * 5),
        };
        if failures.is_power_of_two() {
            tracing::warn!("{error}");
        }
        inbox.report(Hearing::Deaf(error.to_string()));
        tokio::time::sleep(wait).await;
        Ok(())
    }

    async fn register_commands(&self, inbox: &dyn Inbox) {
        let languages = inbox.languages().into_iter().filter(|language| language.len() == 2);
        for language in [None].into_iter().chain(languages.map(Some)) {
            let listings = inbox
                .commands(language.as_deref())
                .into_iter()
                .filter(|listing| !listing.is_for_setup);
            let commands: Value = listings
                .map(|listing| json!({ "command": listing.name, "description": listing.description }))
                .collect();
            let mut request = json!({ "commands": commands });
            if let Some(language) = language {
                request["language_code"] = language.into();
            }
            if let Err(error) = self.api.call::<api::SetMyCommands>(request).await {
                return tracing::warn!(
                    "the command menu was not registered, though commands work: {error}"
                );
            }
        }
    }
}

fn destination(room: &Address) -> Value {
    let mut request = json!({ "chat_id": room.chat.0.parse::<i64>().ok() });
    if let Ok(topic) = room.topic.parse::<i64>() {
        request["message_thread_id"] = topic.into();
    }
    request
}
