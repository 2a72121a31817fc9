//! What was said around a message in a group, to the bot or past it.

use std::time::Duration;

use super::NewMessage;
use crate::{
    ids::{ConversationId, MessageId, RoomId},
    store::{Result, Tx, params},
    support::time::Time,
};

/// Whether a message to the bot is waiting that was sent within `span` of `at`.
pub fn is_near_open_turn(tx: &Tx, id: ConversationId, at: Time, span: Duration) -> Result<bool> {
    let near = "SELECT id FROM messages WHERE conversation_id = ?1 AND turn IS NULL
                AND addressed = 1 AND sent_at BETWEEN ?2 AND ?3 LIMIT 1";
    Ok(tx.optional::<MessageId>(near, params![id, at - span, at + span])?.is_some())
}

/// Whether the person has asked the bot something within `span` before `at`.
pub fn has_just_asked(tx: &Tx, id: ConversationId, at: Time, span: Duration) -> Result<bool> {
    let asked = "SELECT id FROM messages WHERE conversation_id = ?1 AND addressed = 1
                     AND outcome <> 'stopped' AND sent_at BETWEEN ?2 AND ?3 AND id IN (
                         SELECT id FROM messages WHERE conversation_id = ?1 AND turn IS NULL UNION ALL
                         SELECT id FROM (SELECT id FROM messages WHERE conversation_id = ?1 AND turn > 0
                                         ORDER BY turn DESC LIMIT 50) AS latest)
                 LIMIT 1";
    Ok(tx.optional::<MessageId>(asked, params![id, at - span, at])?.is_some())
}

/// The person's own chatter within `span` of this message, and their files from `file_span` before.
pub fn overheard_near(
    tx: &Tx,
    new: &NewMessage,
    span: Duration,
    file_span: Duration,
) -> Result<Vec<MessageId>> {
    let at = new.message.sent_at;
    tx.all(
        "SELECT id FROM messages m WHERE room_id = ?1 AND outcome IN ('overheard', 'silent') AND +addressed = 0
             AND is_acted_on = 0 AND sent_at BETWEEN ?5 AND ?4 AND +conversation_id = ?2
             AND (sent_at >= ?3 OR EXISTS (SELECT 1 FROM media WHERE stored_id = m.id AND is_quoted = 0))",
        params![new.room, new.conversation, at - span, at + span, at - span.max(file_span)],
    )
}

/// The room's chatter, as name and text, newest first.
pub fn overheard(
    tx: &Tx,
    room: RoomId,
    stored_since: Time,
    sent_since: Time,
    most: u32,
) -> Result<Vec<(String, String)>> {
    tx.all(
        "SELECT p.name, CASE WHEN m.context LIKE '[Forwarded%' THEN '[Forwarded] ' ELSE '' END || m.text
         FROM messages m
         JOIN conversations c ON c.id = m.conversation_id JOIN people p ON p.id = c.person
         WHERE m.room_id = ?1 AND m.outcome IN ('overheard', 'silent') AND m.sent_at >= ?4
             AND +m.stored_at >= ?2 AND m.text <> ''
         ORDER BY m.sent_at DESC, m.sequence DESC, m.id DESC LIMIT ?3",
        params![room, stored_since, most, sent_since],
    )
}
