//! WhatsApp's Cloud API. Messages come by webhook, and so do the statuses that settle a send.

mod config;
mod diagnosis;
mod events;
mod graph;
pub(super) mod marks;
mod media;
mod sending;
mod webhook;

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::json;

use self::{config::Config, sending::Spacing};
use super::{Key, KeyKind, Platform, hook};
use crate::{
    ids::{BotId, ChatId, IdForm, UserId},
    platform::{
        Activity, Adapter, Address, Buttons, Capabilities, Content, DownloadError, Envelope,
        Finding, Hearing, Inbox, Priority, Sent,
        api::JsonApi,
        webhooks::{Route, Webhook},
    },
    support::time::SECOND,
};

pub const PLATFORM: Platform = Platform {
    name: "whatsapp",
    ids: IdForm { platform: "whatsapp", example: "TH.1349120865530274", is_id },
    token_variable: "WHATSAPP_TOKEN",
    token_source: "make a system user in Meta's business settings, and generate one with the two whatsapp_business permissions",
    keys: &[
        Key {
            name: "phone_number_id",
            question: "Phone number ID, from the app's API Setup page",
            kind: KeyKind::Text(None),
        },
        Key {
            name: "app_secret",
            question: "App secret, from the app's basic settings",
            kind: KeyKind::Secret,
        },
        Key { name: "verify_token", question: "", kind: KeyKind::MadeUp },
        hook::URL,
        hook::LISTEN,
    ],
    last_step: "On the app's WhatsApp Configuration page, enter {address} as the Callback URL, and subscribe to messages.\n   Its Verify token is on the line verify_token of the settings file.",
    configure: |settings| {
        Ok(Config::read(settings)?.map(|config| Arc::new(WhatsApp::new(config)) as _))
    },
};

/// A business-scoped id: a country, a dot, and letters and digits.
fn is_id(id: &str) -> bool {
    id.split_once('.').is_some_and(|(country, rest)| {
        let is_own = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'.';
        country.len() == 2
            && country.bytes().all(|byte| byte.is_ascii_uppercase())
            && !rest.is_empty()
            && rest.bytes().all(is_own)
    })
}

struct WhatsApp {
    config: Config,
    api: JsonApi,
    webhook: Webhook,
    spacing: Spacing,
}

impl WhatsApp {
    fn new(config: Config) -> Self {
        Self {
            api: JsonApi::new(config.api_url.as_str(), &config.token),
            webhook: Webhook::new(config.hook.listen, webhook::claims),
            spacing: Spacing::default(),
            config,
        }
    }
}

#[async_trait(?Send)]
impl Adapter for WhatsApp {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            buttons: Buttons { most: 3, longest_label: 20, longest_text: 1024 },
            fails_late: true,
            status_wait: Some(SECOND * 10),
            charges: true,
            quotes_by_id: true,
            reorders: true,
            typing_interval: SECOND * 20,
            ..Capabilities::new(
                BotId(format!("{}:{}", PLATFORM.name, self.config.number)),
                &marks::Marks,
            )
        }
    }

    async fn listen(&self, inbox: &dyn Inbox) -> anyhow::Result<()> {
        inbox.report(Hearing::CaughtUp);
        let serve = self
            .webhook
            .serve(inbox, async |head, body| webhook::handle(self, inbox, &head, &body).await);
        futures_util::join!(serve, diagnosis::greet(self));
        Ok(())
    }

    fn webhook(&self) -> Option<Route> {
        Some(self.webhook.route.clone())
    }

    async fn wait_to_send(&self, room: &Address, priority: Priority) {
        self.spacing.wait(&room.chat, priority).await;
    }

    async fn send(&self, to: &Envelope, content: Content<'_>) -> Sent {
        sending::send(self, to, content).await
    }

    /// Typing is shown by marking the person's last message as read. Its id is the room's `via`.
    async fn show(&self, room: &Address, activity: Activity<'_>) {
        if let (Activity::Typing, Some(last)) = (activity, &room.via) {
            let read = json!({ "messaging_product": "whatsapp", "status": "read", "message_id": last, "typing_indicator": { "type": "text" } });
            let _ = self.api.post(&format!("{}/messages", self.config.number), &read).await;
        }
    }

    async fn download(&self, reference: &str, limit: usize) -> Result<Vec<u8>, DownloadError> {
        media::download(self, reference, limit).await
    }

    async fn private_chat(&self, person: &UserId) -> Option<ChatId> {
        Some(ChatId(person.0.clone()))
    }

    async fn diagnose(&self) -> Vec<Finding> {
        diagnosis::diagnose(self)
            .await
            .unwrap_or_else(|error| vec![Finding::Failure(error.to_string())])
    }
}
