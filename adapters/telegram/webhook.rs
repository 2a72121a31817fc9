//! Webhooks. Any process may receive any update, and answers 200 only once it is stored.

use anyhow::Context;
use axum::{body::Bytes, http::StatusCode, response::IntoResponse};
use teloxide_core::payloads::SetWebhook;

use super::{
    Telegram,
    api::ApiError,
    config::Hook,
    presses,
    updates::{self, ALLOWED_UPDATES},
    wire::Me,
};
use crate::{
    platform::{Hearing, Inbox},
    support::secret::digest,
};

pub const LEFT_SET: &str = "Telegram sends this bot's messages to a webhook that another program \
    set, so they cannot be polled. If that program is retired, open \
    https://api.telegram.org/bot<TOKEN>/deleteWebhook once, and start again";

const OWN_HOOK: &str = "webhook";

pub async fn serve(
    telegram: &Telegram,
    hook: &Hook,
    me: &Me,
    inbox: &dyn Inbox,
) -> anyhow::Result<()> {
    register(telegram, hook, inbox).await?;
    tracing::info!("the webhook is registered");
    inbox.report(Hearing::CaughtUp);
    let store = async |_, update: Bytes| {
        presses::receive(
            telegram,
            inbox,
            updates::translate(telegram, me, inbox, &String::from_utf8_lossy(&update)).await,
        )
        .await;
        StatusCode::OK.into_response()
    };
    hook.webhook.serve(inbox, store).await;
    Ok(())
}

/// Whether this bot's own settings once named this hook.
pub async fn is_ours(inbox: &dyn Inbox, url: &str) -> bool {
    inbox.recall(OWN_HOOK).await == Some(digest(url))
}

async fn register(telegram: &Telegram, hook: &Hook, inbox: &dyn Inbox) -> anyhow::Result<()> {
    let url = hook.url.0.as_str();
    inbox.remember(OWN_HOOK, digest(url)).await;
    let request = SetWebhook {
        secret_token: Some(hook.secret.expose().into()),
        allowed_updates: Some(ALLOWED_UPDATES.into()),
        ..SetWebhook::new(hook.url.0.clone())
    };
    let mut failures = 0;
    loop {
        failures += 1;
        match telegram.api.send(&request).await {
            Ok(_) => return Ok(()),
            // Telegram's own lookups fail now and then.
            Err(ApiError::Refused(words)) if words.contains("resolve host") => {
                let error = ApiError::Refused(format!(
                    "{words}; if that lasts, check telegram.webhook_url"
                ));
                telegram.ride_out(inbox, error, failures).await?;
            }
            Err(error @ ApiError::Refused(_)) => {
                return Err(error).context(
                    "telegram.webhook_url must be public HTTPS, on port 443, 80, 88 or 8443",
                );
            }
            Err(error) => telegram.ride_out(inbox, error, failures).await?,
        }
    }
}
