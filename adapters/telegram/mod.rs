//! Telegram, by long polling or by webhook.

mod api;
mod business;
mod config;
mod contents;
mod diagnosis;
pub(super) mod html;
mod messages;
mod polling;
mod presses;
mod sending;
mod updates;
mod webhook;
mod wire;

use std::{collections::HashMap, time::Duration};

use async_trait::async_trait;
use parking_lot::Mutex;
use teloxide_core::{
    payloads::{AnswerCallbackQuery, SetMyCommands},
    types::{BotCommand, BotCommandScope, Recipient},
};

use self::{
    api::{Api, ApiError},
    config::{Config, InDoubt},
    wire::Me,
};
use super::Platform;
use crate::{
    ids::{ChatId, IdForm, Sequence, UserId},
    platform::{
        Activity, Adapter, Address, Buttons, Capabilities, Content, Cursor, DownloadError,
        Envelope, Event, Finding, Hearing, Inbox, Pacer, Priority, Rate, Sent, webhooks::Route,
    },
    support::time::{SECOND, back_off},
};

pub const PLATFORM: Platform = Platform {
    name: "telegram",
    ids: IdForm::numeric("telegram"),
    token_variable: "TELEGRAM_BOT_TOKEN",
    token_source: "send /newbot to @BotFather",
    keys: &[],
    last_step: "",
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
    connections: business::Connections,
    /// Moves of chats that a send has revealed, on their way to the inbox.
    moves: flume::Sender<Event>,
    moves_to_store: flume::Receiver<Event>,
    new_ids: Mutex<HashMap<ChatId, ChatId>>,
    acknowledgements: flume::Sender<AnswerCallbackQuery>,
    to_acknowledge: flume::Receiver<AnswerCallbackQuery>,
}

#[async_trait(?Send)]
impl Adapter for Telegram {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            buttons: Buttons { most: 10, longest_label: 80, longest_text: 4096 },
            resends_in_doubt: self.config.in_doubt == InDoubt::Resend,
            previews: self.config.preview,
            typing_interval: SECOND * 4,
            ..Capabilities::new(self.config.bot.clone(), &html::Html)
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
            let store_moves = async {
                while let Ok(moved) = self.moves_to_store.recv_async().await {
                    inbox.receive(vec![moved]).await;
                }
            };
            futures_util::join!(
                self.register_commands(inbox),
                store_moves,
                presses::acknowledge(self)
            );
            std::future::pending().await
        };
        tokio::select! {
            biased;
            ended = intake => ended,
            never = besides => never,
        }
    }

    fn webhook(&self) -> Option<Route> {
        self.config.webhook.as_ref().map(|hook| hook.webhook.route.clone())
    }

    async fn wait_to_send(&self, room: &Address, priority: Priority) {
        self.pacer
            .wait(&room.chat, if room.is_group { GROUP_GAP } else { PRIVATE_GAP }, priority)
            .await;
    }

    async fn send(&self, to: &Envelope, content: Content<'_>) -> Sent {
        sending::send(self, to, content).await
    }

    async fn show(&self, room: &Address, activity: Activity<'_>) {
        sending::show(self, room, activity).await
    }

    async fn download(&self, reference: &str, limit: usize) -> Result<Vec<u8>, DownloadError> {
        self.api.download(reference, limit).await
    }

    async fn private_chat(&self, person: &UserId) -> Option<ChatId> {
        Some(ChatId(person.0.clone()))
    }

    async fn find_chat(&self, id: &str) -> Result<Cursor, String> {
        let room = Address { is_group: id.starts_with('-'), ..Address::private(ChatId(id.into())) };
        Ok(Cursor::new(room, Sequence(0)))
    }

    async fn diagnose(&self) -> Vec<Finding> {
        diagnosis::diagnose(self).await
    }

    async fn diagnose_room(&self, id: &str, operators: &[&str]) -> Vec<Finding> {
        diagnosis::diagnose_room(self, id, operators).await
    }
}

impl Telegram {
    fn new(config: Config) -> Self {
        let (moves, moves_to_store) = flume::unbounded();
        let (acknowledgements, to_acknowledge) = flume::bounded(1000);
        let pacer = Pacer::new(Rate { sends: config.messages_per_second, per: SECOND });
        Self {
            api: Api::new(&config),
            config,
            pacer,
            connections: Default::default(),
            moves,
            moves_to_store,
            new_ids: Mutex::default(),
            acknowledgements,
            to_acknowledge,
        }
    }

    /// Learns the bot's name, however long Telegram takes to answer.
    async fn introduce(&self, inbox: &dyn Inbox) -> anyhow::Result<Me> {
        let mut failures = 0;
        loop {
            failures += 1;
            match self.api.me().await {
                Ok(me) => {
                    tracing::info!("on Telegram as @{0}: https://t.me/{0}", me.username);
                    if !me.can_read_all_group_messages {
                        tracing::warn!("{}", diagnosis::PRIVACY_MODE);
                    }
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

    /// Everybody's menu, and then that of the owners' private chats, once there is an owner.
    async fn register_commands(&self, inbox: &dyn Inbox) {
        self.set_menu(inbox, None).await;
        while inbox.owners().await.is_empty() {
            tokio::time::sleep(SECOND * 5).await;
        }
        for owner in inbox.owners().await.iter().filter_map(|owner| owner.0.parse().ok()) {
            self.set_menu(
                inbox,
                Some(BotCommandScope::Chat {
                    chat_id: Recipient::Id(teloxide_core::types::ChatId(owner)),
                }),
            )
            .await;
        }
    }

    async fn set_menu(&self, inbox: &dyn Inbox, of_owner: Option<BotCommandScope>) {
        let languages = inbox.languages().into_iter().filter(|language| language.len() == 2);
        for language in [None].into_iter().chain(languages.map(Some)) {
            let mut entries = inbox.commands(language.as_deref());
            entries.retain(|entry| {
                !entry.is_for_staff || (of_owner.is_some() && entry.name != "claim")
            });
            let commands =
                entries.into_iter().map(|entry| BotCommand::new(entry.name, entry.description));
            let menu = SetMyCommands {
                language_code: language,
                scope: of_owner.clone(),
                ..SetMyCommands::new(commands)
            };
            if let Err(error) = self.api.send(&menu).await {
                return tracing::warn!(
                    "the command menu was not registered, though commands work: {error}"
                );
            }
        }
    }
}
