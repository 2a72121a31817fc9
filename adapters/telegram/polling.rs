//! Long polling. teloxide's own loop confirms updates before they are stored, so this one is ours.

use std::cell::Cell;

use anyhow::bail;
use serde::Serialize;
use serde_json::value::RawValue;
use teloxide_core::{payloads::DeleteWebhook, requests::Payload, types::AllowedUpdate};

use super::{
    Telegram,
    api::ApiError,
    presses,
    updates::{self, ALLOWED_UPDATES},
    webhook,
    wire::{Me, Numbered},
};
use crate::{
    platform::{
        Event, Inbox,
        polling::{self, Feed},
    },
    support::time::SECOND,
};

/// How long Telegram may hold a poll. One that takes 5 s more has stalled.
const POLL_SECONDS: u32 = 10;

/// teloxide's has an offset of only 32 bits.
#[derive(Serialize)]
struct GetUpdates {
    #[serde(skip_serializing_if = "Option::is_none")]
    offset: Option<i64>,
    limit: usize,
    timeout: u32,
    allowed_updates: &'static [AllowedUpdate],
}

impl Payload for GetUpdates {
    /// Each is left as raw JSON, so that a bad one spoils no other.
    type Output = Vec<Box<RawValue>>;
    const NAME: &'static str = "GetUpdates";
}

struct Updates<'a> {
    telegram: &'a Telegram,
    me: &'a Me,
    inbox: &'a dyn Inbox,
    /// Just past the last page. Numbers start anew after an idle week, so an empty page clears it.
    offset: Cell<Option<i64>>,
    failures: Cell<u32>,
}

pub async fn poll(telegram: &Telegram, me: &Me, inbox: &dyn Inbox) -> anyhow::Result<()> {
    let (offset, failures) = Default::default();
    match polling::poll(inbox, Updates { telegram, me, inbox, offset, failures }).await? {}
}

impl Feed for Updates<'_> {
    type Update = Box<RawValue>;
    const FULL_PAGE: usize = 100;

    async fn poll(&self, may_wait: bool) -> anyhow::Result<Option<Vec<Self::Update>>> {
        let Self { telegram, inbox, .. } = *self;
        let timeout = if may_wait { POLL_SECONDS } else { 0 };
        let request = GetUpdates {
            offset: self.offset.get(),
            limit: Self::FULL_PAGE,
            timeout,
            allowed_updates: &ALLOWED_UPDATES,
        };
        let page: Vec<Self::Update> = match telegram
            .api
            .call(&request, SECOND * (POLL_SECONDS + 5))
            .await
        {
            Ok(page) => page,
            Err(error) => {
                let error = explain_conflict(telegram, inbox, error).await?;
                self.failures.update(|failures| failures + 1);
                return telegram.ride_out(inbox, error, self.failures.get()).await.map(|()| None);
            }
        };
        let numbers =
            page.iter().filter_map(|update| serde_json::from_str::<Numbered>(update.get()).ok());
        self.offset.set(numbers.map(|update| update.update_id.saturating_add(1)).next_back());
        // A rival poller lets short polls through, so only a long one shows that all is well.
        if may_wait {
            self.failures.set(0);
        }
        Ok(Some(page))
    }

    async fn store(&self, inbox: &dyn Inbox, events: Vec<Event>) {
        presses::receive(self.telegram, inbox, events).await
    }

    async fn translate(&self, update: &Self::Update) -> Vec<Event> {
        updates::translate(self.telegram, self.me, self.inbox, update.get()).await
    }
}

/// Removes a webhook that this bot set itself, and says what to do about any other conflict.
async fn explain_conflict(
    telegram: &Telegram,
    inbox: &dyn Inbox,
    error: ApiError,
) -> anyhow::Result<ApiError> {
    match &error {
        ApiError::Refused(words) if words.contains("other getUpdates") => Ok(ApiError::Refused(
            "another program is polling with this token. Stop it; if it is another lullbot, give \
             both the same database and they will take turns"
                .into(),
        )),
        ApiError::Refused(words) if words.contains("webhook") => {
            let Ok(hook) = telegram.api.webhook().await else {
                return Ok(error);
            };
            if !webhook::is_ours(inbox, &hook.url).await {
                bail!("{}", webhook::LEFT_SET);
            }
            // Updates that were waiting for the hook go on waiting, for the poll.
            let removed =
                telegram.api.send(&DeleteWebhook { drop_pending_updates: Some(false) }).await;
            Ok(removed
                .err()
                .unwrap_or(ApiError::Refused("our own webhook was set, and is now removed".into())))
        }
        _ => Ok(error),
    }
}
