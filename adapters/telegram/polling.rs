//! Long polling. teloxide's own loop confirms updates before they are stored, so this one is ours.

use std::cell::Cell;

use anyhow::bail;
use serde_json::{json, value::RawValue};

use super::{
    Telegram,
    api::{self, ApiError, POLL_SECONDS},
    updates::{self, ALLOWED_UPDATES, Me, Numbered},
    webhook,
};
use crate::platform::{
    Event, Inbox,
    polling::{self, Feed},
};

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
        let mut request = json!({ "timeout": timeout, "limit": Self::FULL_PAGE, "allowed_updates": ALLOWED_UPDATES });
        if let Some(offset) = self.offset.get() {
            request["offset"] = json!(offset);
        }
        let page = match telegram.api.poll(&request).await {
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

    async fn translate(&self, update: &Self::Update) -> Option<Event> {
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
            let Ok(hook) = telegram.api.call::<api::GetWebhookInfo>(json!({})).await else {
                return Ok(error);
            };
            if !webhook::is_ours(inbox, &hook.url).await {
                bail!("{}", webhook::LEFT_SET);
            }
            // Updates that were waiting for the hook go on waiting, for the poll.
            let removed = telegram
                .api
                .call::<api::DeleteWebhook>(json!({ "drop_pending_updates": false }))
                .await;
            Ok(removed
                .err()
                .unwrap_or(ApiError::Refused("our own webhook was set, and is now removed".into())))
        }
        _ => Ok(error),
    }
}
