//! Removes what is older than a given time, a batch at a time. Each returns how many rows it changed.

use crate::{
    ids::{MediaId, MessageId},
    records::spending,
    store::{Batch, Result, Tx, params},
    support::time::Time,
};

/// Tables, and which of their rows are past retention.
const EXPIRED: [(&str, &str); 14] = [
    ("early_deletions", "at < ?1"),
    ("offers", "at < ?1"),
    ("approvals", "at < ?1"),
    ("askings", "at < ?1"),
    ("sends", "at < ?1 AND id IN (SELECT id FROM sends ORDER BY id LIMIT ?2)"),
    ("agent_calls", "at < ?1 AND conversation_id NOT IN (SELECT conversation_id FROM timers)"),
    ("later_keys", "at < ?1"),
    ("effects", "began_at < ?1 AND turn IS NOT NULL"),
    ("journal", "at < ?1"),
    ("conflicts", "at < ?1"),
    ("generations", "started_at < ?1 AND outcome <> 'running'"),
    ("entries", "at < ?1"),
    ("uptime", "seen_at < ?1"),
    ("note_queue", "moved_at < ?1"),
];

/// Not those of messages that still wait.
pub fn images(tx: &Tx, before: Time) -> Result<u64> {
    let images: Vec<(MediaId, i64)> = tx.all(
        "SELECT f.id, CAST(LENGTH(f.image) AS BIGINT) FROM media f CROSS JOIN messages m
         WHERE f.image IS NOT NULL AND m.id = f.stored_id AND m.stored_at < ?1 AND m.turn IS NOT NULL
         LIMIT ?2",
        params![before, Batch::ROWS],
    )?;
    let found = images.len() as u64;
    let clear = |id| tx.write("UPDATE media SET image = NULL WHERE id = ?1", params![id]);
    Batch::default().erase(images, clear).map(|()| found)
}

/// One at a time, since each may be large. Not while their conversation has anything to send.
pub fn uploads(tx: &Tx, before: Time) -> Result<u64> {
    tx.execute(
        "DELETE FROM uploads WHERE id IN (SELECT id FROM uploads WHERE at < ?1 AND conversation_id NOT IN (SELECT conversation_id FROM outbox) LIMIT 1)",
        params![before],
    )
}

pub fn reply_tokens(tx: &Tx, before: Time) -> Result<u64> {
    tx.execute(
        "DELETE FROM reply_tokens WHERE id IN (SELECT id FROM reply_tokens WHERE at < ?1 LIMIT ?2)",
        params![before, Batch::ROWS],
    )
}

pub fn chatter(tx: &Tx, before: Time) -> Result<u64> {
    messages_where(tx, "outcome = 'overheard' AND sent_at < ?1", before)
}

/// Everything but notes, access rules, sums and what a pending turn needs.
pub fn records(tx: &Tx, before: Time) -> Result<u64> {
    let mut removed = messages_where(tx, "stored_at < ?1 AND turn IS NOT NULL", before)?;
    for (table, is_expired) in EXPIRED {
        let remove = format!(
            "DELETE FROM {table} WHERE id IN (SELECT id FROM {table} WHERE {is_expired} LIMIT ?2)"
        );
        removed += tx.execute(&remove, params![before, Batch::ROWS])?;
    }
    Ok(removed)
}

/// Sums, spending, and summaries and full names of which nothing else is left.
pub fn sums(tx: &Tx, before: Time, spending_before: Time) -> Result<()> {
    tx.write(
        "UPDATE people SET known_as = '' WHERE known_as <> '' AND seen_at < ?1",
        params![before],
    )?;
    tx.write(
        "UPDATE rooms SET title = '' WHERE title <> '' AND NOT EXISTS (SELECT 1 FROM messages WHERE room_id = rooms.id)",
        params![],
    )?;
    tx.write("DELETE FROM generation_sums WHERE began_at < ?1", params![before])?;
    tx.write("DELETE FROM conflict_sums WHERE began_at < ?1", params![before])?;
    tx.write(
        "DELETE FROM spending WHERE period < ?1",
        params![spending::month_of(spending_before)],
    )?;
    tx.write(
        "UPDATE histories SET summary = '', version = version + 1
         WHERE summary <> '' AND NOT EXISTS (SELECT 1 FROM entries WHERE history_id = histories.id)",
        params![],
    )
}

fn messages_where(tx: &Tx, is_expired: &str, before: Time) -> Result<u64> {
    let remove = format!(
        "DELETE FROM messages WHERE id IN (SELECT id FROM messages WHERE {is_expired} LIMIT ?2) RETURNING id"
    );
    let rows: Vec<MessageId> = tx.all(&remove, params![before, Batch::ROWS])?;
    for row in &rows {
        tx.write("DELETE FROM media WHERE stored_id = ?1", params![row])?;
    }
    Ok(rows.len() as u64)
}
