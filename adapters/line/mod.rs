//! LINE's Messaging API. Events come by webhook. A send is a free reply if it has a token, and otherwise a push.

mod config;
mod diagnosis;
mod events;
pub(super) mod plain;
mod profiles;
mod sending;
mod webhook;

use std::sync::Arc;

use async_trait::async_trait;
use reqwest::Method;
use serde_json::json;

use self::{config::Config, profiles::Profiles};
use super::{Key, KeyKind, Platform, hook};
use crate::{
    ids::{BotId, ChatId, IdForm, Sequence, UserId},
    net,
    platform::{
        Activity, Adapter, Address, Buttons, Capabilities, Content, Cursor, DownloadError,
        Envelope, Finding, Hearing, Inbox, Memory, Pacer, Priority, Rate, Sent,
        api::JsonApi,
        webhooks::{Route, Webhook},
    },
    support::time::SECOND,
};

pub const PLATFORM: Platform = Platform {
    name: "line",
    ids: IdForm { platform: "line", example: "U4af4980629…", is_id },
    token_variable: "LINE_CHANNEL_ACCESS_TOKEN",
    token_source: "open your channel at https://developers.line.biz/console, and issue a long-lived one on its Messaging API tab",
    keys: &[
        Key {
            name: "secret",
            question: "Channel secret, from the Basic settings tab",
            kind: KeyKind::Secret,
        },
        hook::URL,
        hook::LISTEN,
    ],
    last_step: "On the channel's Messaging API tab, enter {address} as the Webhook URL, and turn on Use webhook and Webhook redelivery.",
    configure: |settings| Ok(Config::read(settings)?.map(|config| Arc::new(Line::new(config)) as _)),
};

/// A person's begins with U, a group's with C, and an older kind of group's with R.
fn is_id(id: &str) -> bool {
    id.strip_prefix(['U', 'C', 'R']).is_some_and(|digits| {
        digits.len() == 32 && digits.bytes().all(|byte| byte.is_ascii_hexdigit())
    })
}

fn address(chat: &str) -> Address {
    Address { is_group: !chat.starts_with('U'), ..Address::private(ChatId(chat.into())) }
}

struct Line {
    config: Config,
    api: JsonApi,
    webhook: Webhook,
    pacer: Pacer,
    profiles: Profiles,
    /// By its message's id. With one, an answer in a group quotes its question.
    quote_tokens: Memory<String>,
}

impl Line {
    fn new(config: Config) -> Self {
        Self {
            api: JsonApi::new(&format!("{}/v2/bot", config.api_url), &config.token),
            webhook: Webhook::new(config.hook.listen, webhook::claims),
            pacer: Pacer::new(Rate { sends: 1000, per: SECOND }),
            profiles: Profiles::default(),
            quote_tokens: Memory::default(),
            config,
        }
    }
}

#[async_trait(?Send)]
impl Adapter for Line {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            buttons: Buttons { most: 13, longest_label: 20, longest_text: 5000 },
            takes_uploads: false,
            presses_are_typed: true,
            messages_per_send: 5,
            resends_in_doubt: true,
            charges: true,
            reply_token_life: Some(SECOND * 50),
            quotes_by_id: true,
            reorders: true,
            typing_interval: SECOND * 15,
            // Nothing in the settings names the channel for good: its token and its secret can both be issued anew.
            ..Capabilities::new(BotId("line:channel".into()), &plain::Plain)
        }
    }

    async fn listen(&self, inbox: &dyn Inbox) -> anyhow::Result<()> {
        inbox.report(Hearing::CaughtUp);
        let serve = self
            .webhook
            .serve(inbox, async |head, body| webhook::handle(self, inbox, &head, &body).await);
        futures_util::join!(serve, profiles::fetch(self, inbox), diagnosis::greet(self));
        Ok(())
    }

    fn webhook(&self) -> Option<Route> {
        Some(self.webhook.route.clone())
    }

    async fn wait_to_send(&self, room: &Address, priority: Priority) {
        self.pacer.wait(&room.chat, Default::default(), priority).await;
    }

    async fn send(&self, to: &Envelope, content: Content<'_>) -> Sent {
        sending::send(self, to, content).await
    }

    async fn show(&self, room: &Address, activity: Activity<'_>) {
        if matches!(activity, Activity::Typing) && !room.is_group {
            let _ = self
                .api
                .post("chat/loading/start", &json!({ "chatId": room.chat, "loadingSeconds": 20 }))
                .await;
        }
    }

    /// The reference is a message's id. The caller's deadline ends the wait for a recording that is not ready.
    async fn download(&self, reference: &str, limit: usize) -> Result<Vec<u8>, DownloadError> {
        let url = format!("{}/v2/bot/message/{reference}/content", self.config.data_url);
        loop {
            match self.api.request_to(Method::GET, &url)?.send().await {
                Ok(response) if response.status() == 202 => tokio::time::sleep(SECOND).await,
                answer => return net::read_download(answer, limit).await,
            }
        }
    }

    async fn private_chat(&self, person: &UserId) -> Option<ChatId> {
        Some(ChatId(person.0.clone()))
    }

    async fn find_chat(&self, id: &str) -> Result<Cursor, String> {
        Ok(Cursor::new(address(id), Sequence(0)))
    }

    async fn diagnose(&self) -> Vec<Finding> {
        diagnosis::diagnose(self).await.unwrap_or_else(|cause| vec![Finding::Failure(cause)])
    }
}
