//! How far a conversation has come, how far it is answered, and what its turn has spent.

use crate::{
    ids::{ConversationId, Version},
    store::{Result, Signal, Tx, from_row, params},
    support::time::Time,
};

#[derive(Default)]
pub struct Versions {
    pub current: Version,
    pub attempts: u32,
    pub drops: u32,
    pub raised_at: Time,
}

from_row!(Versions: current, attempts, drops, raised_at);

pub fn get(tx: &Tx, id: ConversationId) -> Result<Versions> {
    let get = "SELECT current, attempts, drops, raised_at FROM versions WHERE conversation_id = ?1";
    Ok(tx.optional(get, params![id])?.unwrap_or_default())
}

/// Something new is to be answered, so the count of attempts starts again.
pub fn raise(tx: &Tx, id: ConversationId) -> Result<Version> {
    tx.signal(Signal::Overtaken(id));
    let raise = "INSERT INTO versions (conversation_id, current, raised_at) VALUES (?1, 1, ?2)
                 ON CONFLICT (conversation_id) DO UPDATE SET current = versions.current + 1, attempts = 0, raised_at = ?2";
    // For a `RETURNING`, SQLite would build a temporary table each time.
    tx.write(raise, params![id, tx.now])?;
    Ok(get(tx, id)?.current)
}

pub fn set_attempts(tx: &Tx, id: ConversationId, attempts: u32) -> Result<()> {
    let set = "UPDATE versions SET attempts = ?2 WHERE conversation_id = ?1";
    tx.write(set, params![id, attempts])
}

/// Sets the count, unless a newer message has started it again.
pub fn count_attempt(tx: &Tx, id: ConversationId, covers: Version, attempts: u32) -> Result<()> {
    let set = "UPDATE versions SET attempts = ?3 WHERE conversation_id = ?1 AND current = ?2";
    tx.write(set, params![id, covers, attempts])
}

pub fn count_drop(tx: &Tx, id: ConversationId) -> Result<()> {
    let count = "UPDATE versions SET drops = drops + 1 WHERE conversation_id = ?1";
    tx.write(count, params![id])
}

/// Ends a turn, and returns whether newer messages are waiting for the next.
pub fn mark_answered(tx: &Tx, id: ConversationId, covers: Version) -> Result<bool> {
    let mark =
        "UPDATE versions SET answered = ?2, attempts = 0, drops = 0 WHERE conversation_id = ?1";
    tx.write(mark, params![id, covers])?;
    Ok(get(tx, id)?.current > covers)
}
