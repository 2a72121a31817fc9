//! Long polling. teloxide's own loop confirms updates before they are stored, so this one is ours.

use anyhow::bail;
use futures_util::future::join_all;
use serde_json::json;

use super::{
    Telegram,
    api::{self, ApiError, POLL_SECONDS},
    updates::{self, ALLOWED_UPDATES, Me, Numbered},
    webhook,
};
use crate::platform::{Hearing, Inbox};

const PAGE: usize = 100;

pub async fn poll(telegram: &Telegram, me: &Me, inbox: &Inbox<'_>) -> anyhow::Result<()> {
    let (mut offset, mut failures, mut is_caught_up) = (None, 0, false);
    loop {
        // Until we have caught up, an empty page is worth having at once.
        let timeout = if is_caught_up { POLL_SECONDS } else { 0 };
        let mut request =
            json!({ "timeout": timeout, "limit": PAGE, "allowed_updates": ALLOWED_UPDATES });
        if let Some(offset) = offset {
            request["offset"] = json!(offset);
        }
        let page = match telegram.api.poll(&request).await {
            Ok(page) => page,
            Err(error) => {
                is_caught_up = false;
                let error = explain_conflict(telegram, inbox, error).await?;
                telegram.ride_out(inbox, error, &mut failures).await?;
                continue;
            }
        };
        let is_full = page.len() >= PAGE;
        if is_full {
            inbox.report(Hearing::Deaf("catching up".into()));
        }
        let events = join_all(
            page.iter().map(|update| updates::translate(telegram, me, update.get().as_bytes())),
        );
        inbox.receive(inbox.while_events_wait(events).await.into_iter().flatten().collect()).await;

        // Only now may the next request confirm them. Numbers start anew after an idle week, so an
        // offset is never kept for longer than it is needed.
        let numbers =
            page.iter().filter_map(|update| serde_json::from_str::<Numbered>(update.get()).ok());
        offset = numbers.map(|update| update.update_id.saturating_add(1)).next_back();
        if timeout > 0 {
            failures = 0;
        }
        is_caught_up = !is_full;
        if is_caught_up {
            inbox.report(Hearing::CaughtUp);
        }
    }
}

/// Removes a webhook that this bot set itself, and says what to do about any other conflict.
async fn explain_conflict(
    telegram: &Telegram,
    inbox: &Inbox<'_>,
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
