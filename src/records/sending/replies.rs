//! A staged reply: all that the steps after it need, so that a crash does not pay twice.

use super::bodies::Sections;
use crate::{
    ids::{ConversationId, GenerationId, HistoryId, MessageId, Version},
    store::{Result, Tx, from_row, params},
};

#[derive(Clone)]
pub struct Reply {
    pub generation: GenerationId,
    pub covers: Version,
    pub history: HistoryId,
    pub question: String,
    pub answer: String,
    /// The bot's own words below the answer.
    pub remarks: String,
    /// Set if it has more than text.
    pub sections: Option<Sections>,
    pub last_message: MessageId,
    /// What the generation wants done if it passes the gate, as JSON.
    pub held: Option<String>,
    /// The reason for the hand-off that begins when this reply ends.
    pub hand_off: Option<String>,
    /// The text of the parts that have left.
    pub seen: String,
    pub progress: Progress,
}

from_row!(Reply: generation, covers, history, question, answer, remarks, sections, last_message, held, hand_off, seen, progress);

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Progress {
    /// A part is delivered or in doubt.
    pub begun: bool,
    /// What it held is committed, so newer messages no longer drop it.
    pub held_is_committed: bool,
    /// It has passed the gate in spite of a newer message.
    pub sealed: bool,
    /// A part in doubt was given up.
    pub doubted: bool,
}

from_row!(Progress: begun, held_is_committed, sealed, doubted);

pub fn get(tx: &Tx, id: ConversationId) -> Result<Option<Reply>> {
    tx.optional(
        "SELECT generation_id, covers, history_id, question, answer, remarks, sections, last_message, held, hand_off, seen,
                begun, held_is_committed, sealed, doubted
         FROM replies WHERE conversation_id = ?1",
        params![id],
    )
}

pub fn insert(tx: &Tx, id: ConversationId, reply: &Reply) -> Result<()> {
    let Reply {
        generation,
        covers,
        history,
        question,
        answer,
        last_message,
        held,
        hand_off,
        sections,
        remarks,
        ..
    } = reply;
    tx.write(
        "INSERT INTO replies (conversation_id, generation_id, covers, history_id, question, answer, last_message, held, hand_off, sections, remarks)
         VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11)",
        params![id, generation, covers, history, question, answer, last_message, held, hand_off, sections, remarks],
    )
}

pub fn save_progress(tx: &Tx, id: ConversationId, progress: Progress) -> Result<()> {
    let Progress { begun, held_is_committed, sealed, doubted } = progress;
    let save = "UPDATE replies SET begun = ?2, held_is_committed = ?3, sealed = ?4, doubted = ?5
                WHERE conversation_id = ?1";
    tx.write(save, params![id, begun, held_is_committed, sealed, doubted])
}

pub fn clear_held(tx: &Tx, id: ConversationId) -> Result<()> {
    tx.write("UPDATE replies SET held = NULL WHERE conversation_id = ?1", params![id])
}

pub fn save_seen(tx: &Tx, id: ConversationId, seen: &str) -> Result<()> {
    tx.write("UPDATE replies SET seen = ?2 WHERE conversation_id = ?1", params![id, seen])
}

/// Deletes the reply and its unsent parts.
pub fn delete(tx: &Tx, id: ConversationId) -> Result<()> {
    tx.write("DELETE FROM outbox WHERE conversation_id = ?1 AND lane = 0", params![id])?;
    tx.write("DELETE FROM replies WHERE conversation_id = ?1", params![id])
}
