//! Removes old records in small batches, and never what a pending turn or deduplication needs.

use std::{convert::Infallible, pin::pin, time::Duration};

use tokio::time::{sleep, timeout};

use super::{Bot, Worker};
use crate::{
    commands,
    ids::MediaId,
    records::{erasures, spending},
    store::{Batch, Result, Tx, params},
    time::{DAY, HOUR, SECOND},
};

/// Between batches, so that turns get the database.
const PAUSE: Duration = Duration::from_millis(20);
/// Longer than any platform goes on redelivering. Chatter and images are kept no longer.
const SHORT: Duration = Duration::from_hours(48);

/// Tables, and which of their rows are past retention.
const EXPIRED: [(&str, &str); 5] = [
    ("conflicts", "at < ?1"),
    ("generations", "started_at < ?1 AND outcome <> 'running'"),
    ("exchanges", "at < ?1"),
    ("uptime", "seen_at < ?1"),
    ("note_queue", "moved_at < ?1"),
];

pub async fn run(worker: &Worker) -> (Infallible, Infallible) {
    futures_util::join!(prune_hourly(worker), finish_forgetting(worker))
}

async fn finish_forgetting(worker: &Worker) -> Infallible {
    loop {
        let begun = pin!(worker.store.signals.erasures.notified());
        for person in worker.peek(|tx, _| erasures::people(tx)).await.unwrap_or_default() {
            let next_batch = move |tx: &Tx, bot: &Bot| commands::go_on_forgetting(tx, bot, &person);
            while let Ok(true) = worker.commit(next_batch.clone()).await {
                sleep(PAUSE).await;
            }
        }
        let _ = timeout(SECOND * 30, begun).await;
    }
}

async fn prune_hourly(worker: &Worker) -> Infallible {
    sleep(SECOND).await;
    loop {
        let mut has_pruned = false;
        while let Ok(true) = worker.commit(|tx, bot| prune(tx, bot.settings.retention)).await {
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
fn prune(tx: &Tx, retention: Option<Duration>) -> Result<bool> {
    let images: Vec<(MediaId, i64)> = tx.all(
        "SELECT f.id, CAST(LENGTH(f.image) AS BIGINT) FROM media f CROSS JOIN messages m
         WHERE f.image IS NOT NULL AND m.id = f.stored_id AND m.stored_at < ?1 AND m.turn IS NOT NULL
         LIMIT ?2",
        params![tx.now - SHORT, Batch::ROWS],
    )?;
    if !images.is_empty() {
        let clear =
            |id| tx.execute("UPDATE media SET image = NULL WHERE id = ?1", params![id]).map(drop);
        return Batch::default().erase(images, clear).map(|()| true);
    }
    let mut removed = remove_messages(tx, "outcome = 'overheard' AND sent_at < ?1", SHORT)?;
    let Some(retention) = retention else { return Ok(removed > 0) };
    let cutoff = tx.now - retention;
    removed += remove_messages(tx, "stored_at < ?1 AND turn IS NOT NULL", retention)?;
    for (table, is_expired) in EXPIRED {
        let remove = format!(
            "DELETE FROM {table} WHERE id IN (SELECT id FROM {table} WHERE {is_expired} LIMIT ?2)"
        );
        removed += tx.execute(&remove, params![cutoff, Batch::ROWS])?;
    }
    if removed == 0 {
        tx.execute("DELETE FROM hours WHERE began_at < ?1", params![cutoff - HOUR])?;
        tx.execute(
            "DELETE FROM spending WHERE period < ?1",
            params![spending::month_of(cutoff.min(tx.now - DAY * 31))],
        )?;
        tx.execute(
            "UPDATE histories SET summary = '', version = version + 1
             WHERE summary <> '' AND NOT EXISTS (SELECT 1 FROM exchanges WHERE history_id = histories.id)",
            params![],
        )?;
    }
    Ok(removed > 0)
}

fn remove_messages(tx: &Tx, is_expired: &str, age: Duration) -> Result<u64> {
    let remove = format!(
        "DELETE FROM messages WHERE id IN (SELECT id FROM messages WHERE {is_expired} LIMIT ?2) RETURNING id"
    );
    let entries: Vec<i64> = tx.all(&remove, params![tx.now - age, Batch::ROWS])?;
    for row in &entries {
        tx.execute("DELETE FROM media WHERE stored_id = ?1", params![row])?;
    }
    Ok(entries.len() as u64)
}
