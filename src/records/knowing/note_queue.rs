//! Turns that wait to write a note, in order. A note is named as `scope/name`.

use crate::{
    ids::ConversationId,
    store::{Result, Tx, params},
    support::time::Time,
};

/// A turn that is already in the queue keeps its place.
pub fn insert(tx: &Tx, id: ConversationId, note: &str) -> Result<()> {
    let insert = "INSERT INTO note_queue (conversation_id, note, moved_at) VALUES (?1, ?2, ?3)
                  ON CONFLICT (conversation_id) DO UPDATE SET moved_at = ?3";
    tx.write(insert, params![id, note, tx.now])
}

pub fn delete(tx: &Tx, id: ConversationId) -> Result<()> {
    tx.write("DELETE FROM note_queue WHERE conversation_id = ?1", params![id])
}

pub fn mark_moved(tx: &Tx, note: &str) -> Result<()> {
    tx.write("UPDATE note_queue SET moved_at = ?2 WHERE note = ?1", params![note, tx.now])
}

pub fn note_of(tx: &Tx, id: ConversationId) -> Result<Option<String>> {
    tx.optional("SELECT note FROM note_queue WHERE conversation_id = ?1", params![id])
}

/// The first of those that last moved within the span.
pub fn first(tx: &Tx, note: &str, since: Time, until: Time) -> Result<Option<ConversationId>> {
    let first = "SELECT conversation_id FROM note_queue
                 WHERE note = ?1 AND moved_at BETWEEN ?2 AND ?3 ORDER BY id LIMIT 1";
    tx.optional(first, params![note, since, until])
}
