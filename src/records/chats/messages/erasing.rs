//! Taking a message's words back, from it and from those that quote it.

use super::{Message, select_where};
use crate::{
    ids::{ConversationId, MessageId, PlatformId, Revision, RoomId, Version},
    store::{Result, Tx, params},
};

pub fn is_erased(tx: &Tx, row: MessageId) -> Result<bool> {
    Ok(tx.optional(select_where!("id = ?1"), params![row])?.as_ref().is_none_or(Message::is_erased))
}

/// Those that hold a copy of this message's words, because they reply to it.
pub fn quoting(tx: &Tx, room: RoomId, id: &PlatformId) -> Result<Vec<Message>> {
    tx.all(
        select_where!("quoted_id = ?2 AND +room_id = ?1 AND context <> '' ORDER BY id"),
        params![room, id],
    )
}

const DELETED_QUOTE: &str = "[Replying to a message that was deleted]";

pub fn erase_quote(tx: &Tx, row: MessageId) -> Result<()> {
    tx.write("DELETE FROM media WHERE stored_id = ?1 AND is_quoted = 1", params![row])?;
    tx.write(
        "UPDATE messages SET context = ?2, quoted_id = NULL WHERE id = ?1",
        params![row, DELETED_QUOTE],
    )
}

/// Keeps only what deduplication needs. No later edit brings the text back.
pub fn erase(tx: &Tx, row: MessageId) -> Result<()> {
    tx.write("DELETE FROM media WHERE stored_id = ?1", params![row])?;
    tx.write(
        "UPDATE messages SET text = '', context = '', revision = ?2, turn = COALESCE(turn, 0),
             outcome = CASE WHEN outcome IN ('waiting', 'overheard') THEN 'deleted' ELSE outcome END
         WHERE id = ?1",
        params![row, Revision::ERASED],
    )
}

/// Messages up to `through` that still have their text, each with the size of that and its files.
pub fn unerased(
    tx: &Tx,
    id: ConversationId,
    through: MessageId,
    most: u32,
) -> Result<Vec<(MessageId, i64)>> {
    tx.all(
        "SELECT id, CAST(LENGTH(text) + COALESCE(
             (SELECT SUM(LENGTH(f.text) + COALESCE(LENGTH(f.image), 0)) FROM media f WHERE f.stored_id = m.id), 0) AS BIGINT)
         FROM messages m WHERE conversation_id = ?1 AND +id <= ?2 AND revision <> ?3 LIMIT ?4",
        params![id, through, Revision::ERASED, most],
    )
}

/// Whether a message of the turn under way, or one that it quotes, may have been deleted since it was read.
pub fn has_deletion_within(tx: &Tx, id: ConversationId, covers: Version) -> Result<bool> {
    let deleted = "SELECT m.id FROM versions v CROSS JOIN messages m
                   WHERE v.conversation_id = ?1 AND v.current > ?2 AND m.conversation_id = ?1 AND m.turn = 0
                       AND m.outcome = 'deleted' AND m.version > v.answered AND m.version <= ?2
        UNION ALL SELECT id FROM messages WHERE conversation_id = ?1 AND turn IS NULL AND context = ?3 LIMIT 1";
    Ok(tx.optional::<MessageId>(deleted, params![id, covers, DELETED_QUOTE])?.is_some())
}
