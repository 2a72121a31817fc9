//! Webhooks. Any process may receive any update, and answers 200 only once it is stored.

use anyhow::Context;
use axum::{
    Router,
    body::{Bytes, to_bytes},
    extract::{Request, State},
    http::{Method, StatusCode},
};
use futures_util::StreamExt;
use teloxide_core::payloads::SetWebhook;
use tokio::{
    net::TcpListener,
    sync::oneshot,
    time::{Instant, timeout},
};

use super::{
    Telegram,
    api::ApiError,
    config::Webhook,
    updates::{self, ALLOWED_UPDATES},
    wire::Me,
};
use crate::{
    platform::{Hearing, Inbox},
    secret::{Secret, digest},
    time::SECOND,
};

pub const LEFT_SET: &str = "Telegram sends this bot's messages to a webhook that another program \
    set, so they cannot be polled. If that program is retired, open \
    https://api.telegram.org/bot<TOKEN>/deleteWebhook once, and start again";

const LARGEST_UPDATE: usize = 1 << 20;
const AT_ONCE: usize = 256;
const OWN_HOOK: &str = "webhook";

type Delivery = (Bytes, oneshot::Sender<()>);

pub async fn serve(
    telegram: &Telegram,
    hook: &Webhook,
    me: &Me,
    inbox: &dyn Inbox,
) -> anyhow::Result<()> {
    let listener = TcpListener::bind(hook.listen).await;
    let listener = listener
        .with_context(|| format!("telegram.webhook_listen: cannot listen on {}", hook.listen))?;
    let address = listener.local_addr()?;
    let (deliveries, delivered) = flume::bounded::<Delivery>(AT_ONCE);
    // A proxy may rewrite the path, so the secret alone decides.
    let app = Router::new().fallback(accept).with_state((hook.secret.clone(), deliveries));

    let store = delivered.into_stream().for_each_concurrent(AT_ONCE, async |(update, stored)| {
        let _behind = inbox.behind_since(Instant::now());
        let events =
            updates::translate(telegram, me, inbox, &String::from_utf8_lossy(&update)).await;
        inbox.receive(events).await;
        let _ = stored.send(());
    });
    let register = async {
        register(telegram, hook, inbox).await?;
        tracing::info!("the webhook is registered, and listens on {address}");
        inbox.report(Hearing::CaughtUp);
        store.await;
        Ok(())
    };
    tokio::select! {
        ended = register => ended,
        never = crate::http_server::serve(listener, app) => match never {},
    }
}

/// Whether this bot's own settings once named this hook.
pub async fn is_ours(inbox: &dyn Inbox, url: &str) -> bool {
    inbox.recall(OWN_HOOK).await == Some(digest(url))
}

async fn register(telegram: &Telegram, hook: &Webhook, inbox: &dyn Inbox) -> anyhow::Result<()> {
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

async fn accept(
    State((secret, deliveries)): State<(Secret, flume::Sender<Delivery>)>,
    request: Request,
) -> StatusCode {
    if request.method() != Method::POST {
        return StatusCode::NOT_FOUND;
    }
    let offered = request.headers().get("x-telegram-bot-api-secret-token");
    if !offered.is_some_and(|offered| secret.matches(offered.as_bytes())) {
        return StatusCode::UNAUTHORIZED;
    }
    let store = async {
        let update = to_bytes(request.into_body(), LARGEST_UPDATE)
            .await
            .map_err(|_| StatusCode::PAYLOAD_TOO_LARGE)?;
        let (stored, is_stored) = oneshot::channel();
        deliveries
            .send_async((update, stored))
            .await
            .map_err(|_| StatusCode::SERVICE_UNAVAILABLE)?;
        is_stored.await.map_err(|_| StatusCode::SERVICE_UNAVAILABLE)
    };
    // Telegram repeats whatever does not get a 200, and a repeat is harmless.
    timeout(SECOND * 10, store)
        .await
        .unwrap_or(Err(StatusCode::SERVICE_UNAVAILABLE))
        .err()
        .unwrap_or(StatusCode::OK)
}
