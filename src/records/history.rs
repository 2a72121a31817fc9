//! A room's history: exchanges of a question and its answer, and a summary of the older ones.

use crate::{
    ids::{ConversationId, ExchangeId, HistoryId, HistoryVersion, RoomId, Version},
    store::{Lock, Result, Tx, from_row, params},
    time::Time,
};

#[derive(Clone)]
pub struct History {
    pub id: HistoryId,
    pub began_at: Time,
    pub version: HistoryVersion,
    pub summary: String,
    pub summarised_through: ExchangeId,
}

from_row!(History: id, began_at, version, summary, summarised_through);

#[derive(Clone)]
pub struct Exchange {
    pub id: ExchangeId,
    pub conversation: ConversationId,
    pub turn: Version,
    pub question: String,
    /// Empty if the turn failed.
    pub answer: String,
}

from_row!(Exchange: id, conversation, turn, question, answer);

/// Gives the room an empty history. Turns under way still settle into the old one.
pub fn begin(tx: &Tx, room: RoomId) -> Result<()> {
    let create = "INSERT INTO histories (room_id, began_at) VALUES (?1, ?2)";
    let id: HistoryId = tx.insert(create, params![room, tx.now])?;
    tx.execute("UPDATE rooms SET history_id = ?2 WHERE id = ?1", params![room, id]).map(drop)
}

pub fn get(tx: &Tx, id: HistoryId) -> Result<History> {
    let get =
        "SELECT id, began_at, version, summary, summarised_through FROM histories WHERE id = ?1";
    tx.one(get, params![id])
}

/// Exchanges that the summary does not cover, newest first, from before `before`.
pub fn page(tx: &Tx, history: &History, before: ExchangeId, most: u32) -> Result<Vec<Exchange>> {
    tx.all(
        "SELECT id, conversation_id, turn, question, answer FROM exchanges
         WHERE history_id = ?1 AND id > ?2 AND id < ?3 ORDER BY id DESC LIMIT ?4",
        params![history.id, history.summarised_through, before, most],
    )
}

pub fn append(
    tx: &Tx,
    id: HistoryId,
    (conversation, turn): (ConversationId, Version),
    question: &str,
    answer: &str,
) -> Result<()> {
    tx.lock(Lock::History(id))?;
    tx.execute(
        "INSERT INTO exchanges (history_id, conversation_id, turn, at, question, answer)
         VALUES (?1, ?2, ?3, ?4, ?5, ?6)",
        params![id, conversation, turn, tx.now, question, answer],
    )
    .map(drop)
}

pub fn last_answer(tx: &Tx, id: ConversationId) -> Result<Option<String>> {
    let last = "SELECT answer FROM exchanges WHERE conversation_id = ?1 AND answer <> ''
                ORDER BY turn DESC LIMIT 1";
    tx.optional(last, params![id])
}

/// Removes the conversation's failed questions since its last answer.
pub fn drop_unanswered(tx: &Tx, id: ConversationId) -> Result<()> {
    tx.execute(
        "DELETE FROM exchanges WHERE conversation_id = ?1 AND turn > COALESCE(
             (SELECT MAX(turn) FROM exchanges WHERE conversation_id = ?1 AND answer <> ''), 0)",
        params![id],
    )
    .map(drop)
}

/// Changes a past question. With `None`, the whole exchange goes.
pub fn correct(tx: &Tx, id: ConversationId, turn: Version, question: Option<&str>) -> Result<()> {
    let find = "SELECT id, history_id FROM exchanges WHERE conversation_id = ?1 AND turn = ?2 AND history_id > 0";
    for (exchange, history) in tx.all::<(ExchangeId, HistoryId)>(find, params![id, turn])? {
        tx.lock(Lock::History(history))?;
        match question {
            Some(text) => tx.execute(
                "UPDATE exchanges SET question = ?2 WHERE id = ?1",
                params![exchange, text],
            )?,
            None => tx.execute("DELETE FROM exchanges WHERE id = ?1", params![exchange])?,
        };
        let is_summarised = exchange <= get(tx, history)?.summarised_through;
        mark_rewritten(tx, history, is_summarised)?;
    }
    Ok(())
}

/// Takes an exchange out of its history, but keeps its answer for `/resend`.
pub fn withdraw(tx: &Tx, id: ConversationId, turn: Version, history: HistoryId) -> Result<()> {
    tx.lock(Lock::History(history))?;
    let withdraw = "UPDATE exchanges SET history_id = 0 WHERE conversation_id = ?1 AND turn = ?2";
    tx.execute(withdraw, params![id, turn])?;
    mark_rewritten(tx, history, false)
}

fn mark_rewritten(tx: &Tx, id: HistoryId, voids_summary: bool) -> Result<()> {
    if voids_summary {
        tx.execute(
            "UPDATE histories SET summary = '', summarised_through = 0 WHERE id = ?1",
            params![id],
        )?;
    }
    tx.execute("UPDATE histories SET version = version + 1 WHERE id = ?1", params![id]).map(drop)
}

/// Saves a summary of `read`, unless that history has been summarised or rewritten since.
pub fn save_summary(tx: &Tx, read: &History, summary: &str, through: ExchangeId) -> Result<bool> {
    tx.lock(Lock::History(read.id))?;
    let save = "UPDATE histories SET summary = ?3, summarised_through = ?4, version = version + 1
                WHERE id = ?1 AND version = ?2";
    Ok(tx.execute(save, params![read.id, read.version, summary, through])? > 0)
}

/// The histories whose summaries may have drawn on a conversation.
pub fn touched_by(tx: &Tx, id: ConversationId) -> Result<Vec<HistoryId>> {
    tx.all(
        "SELECT h.id FROM conversations c JOIN histories h ON h.room_id = c.room_id WHERE c.id = ?1
         UNION SELECT history_id FROM exchanges WHERE conversation_id = ?1",
        params![id],
    )
}

pub fn void_summary(tx: &Tx, id: HistoryId) -> Result<()> {
    tx.lock(Lock::History(id))?;
    mark_rewritten(tx, id, true)
}

/// A conversation's exchanges, each with the size of its text.
pub fn sizes(tx: &Tx, id: ConversationId, most: u32) -> Result<Vec<(ExchangeId, i64)>> {
    tx.all(
        "SELECT id, CAST(LENGTH(question) + LENGTH(answer) AS BIGINT) FROM exchanges
         WHERE conversation_id = ?1 LIMIT ?2",
        params![id, most],
    )
}

pub fn delete(tx: &Tx, id: ExchangeId) -> Result<()> {
    tx.execute("DELETE FROM exchanges WHERE id = ?1", params![id]).map(drop)
}
