//! Removes old records, and goes on with any `/forget`, in small batches.

use std::{convert::Infallible, pin::pin, time::Duration};

use tokio::time::{sleep, timeout};

use crate::{
    bot::{Bot, BotStore},
    intake::commands,
    records::{erasures, retention},
    store::{Result, Tx},
    support::time::{DAY, HOUR, QUARTER, SECOND},
};

/// Between batches, so that turns get the database.
const PAUSE: Duration = Duration::from_millis(20);
/// Longer than any platform goes on redelivering. Chatter, images and sent files are kept no longer.
const SHORT: Duration = Duration::from_hours(48);

pub async fn run(store: &BotStore) -> (Infallible, Infallible) {
    futures_util::join!(prune_hourly(store), finish_forgetting(store))
}

async fn finish_forgetting(store: &BotStore) -> Infallible {
    loop {
        let begun = pin!(store.shared.signals.erasures.notified());
        for person in store.peek(|tx, _| erasures::people(tx)).await.unwrap_or_default() {
            let next_batch = move |tx: &Tx, bot: &Bot| commands::go_on_forgetting(tx, bot, &person);
            while let Ok(true) = store.commit(next_batch.clone()).await {
                sleep(PAUSE).await;
            }
        }
        let _ = timeout(SECOND * 30, begun).await;
    }
}

async fn prune_hourly(store: &BotStore) -> Infallible {
    sleep(SECOND).await;
    loop {
        let mut has_pruned = false;
        while let Ok(true) = store.commit(prune).await {
            has_pruned = true;
            sleep(PAUSE).await;
        }
        if has_pruned {
            tracing::info!("pruned old records");
        }
        sleep(HOUR).await;
    }
}

/// Returns whether there may be more.
fn prune(tx: &Tx, bot: &Bot) -> Result<bool> {
    if retention::images(tx, tx.now - SHORT)? > 0
        || retention::uploads(tx, tx.now - SHORT)? > 0
        || retention::reply_tokens(tx, tx.now - HOUR)? > 0
        || retention::chatter(tx, tx.now - SHORT)? > 0
    {
        return Ok(true);
    }
    // On a quarter, so that rows and their sums go together.
    let Some(cutoff) = bot.settings.retention.map(|kept_for| (tx.now - kept_for).start_of(QUARTER))
    else {
        return Ok(false);
    };
    if retention::records(tx, cutoff)? > 0 {
        return Ok(true);
    }
    // The month's cap needs the whole month.
    retention::sums(tx, cutoff, cutoff.min(tx.now - DAY * 31)).map(|()| false)
}
