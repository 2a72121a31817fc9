//! Owners' commands that need a download or a model, and so outlast the transaction that stores them.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{
    ids::{BotId, ConversationId, ErrandId, MessageId},
    records::{CLOCK_SLACK, FileReference},
    store::{Result, Signal, Tx, from_row, json_column, params},
};

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Task {
    /// `words` are those after the command, by which a picture is found.
    Teach {
        file: FileReference,
        words: String,
    },
    Try {
        question: String,
    },
}
json_column!(Task);

#[derive(Clone)]
pub struct Errand {
    pub id: ErrandId,
    pub conversation: ConversationId,
    pub reply_to: Option<MessageId>,
    pub task: Task,
    pub attempts: u32,
}
from_row!(Errand: id, conversation, reply_to, task, attempts);

pub fn add(tx: &Tx, id: ConversationId, reply_to: Option<MessageId>, task: &Task) -> Result<()> {
    tx.signal(Signal::Errands);
    tx.write(
        "INSERT INTO errands (conversation_id, reply_to, task) VALUES (?1, ?2, ?3)",
        params![id, reply_to, task],
    )
}

/// This bot's oldest errand.
pub fn first(tx: &Tx, bot: &BotId) -> Result<Option<Errand>> {
    tx.optional(
        "SELECT e.id, e.conversation_id, e.reply_to, e.task, e.attempts FROM errands e CROSS JOIN conversations c CROSS JOIN rooms r
         WHERE c.id = e.conversation_id AND r.id = c.room_id AND r.bot = ?1 ORDER BY e.id LIMIT 1",
        params![bot],
    )
}

/// Counts an attempt, unless a live process is running it.
pub fn start(tx: &Tx, id: ErrandId, ttl: Duration) -> Result<bool> {
    let start = "UPDATE errands SET attempts = attempts + 1, runner_seen_at = ?2 WHERE id = ?1 AND runner_seen_at NOT BETWEEN ?3 AND ?4";
    Ok(tx.execute(start, params![id, tx.now, tx.now - ttl, tx.now + CLOCK_SLACK])? > 0)
}

pub fn renew(tx: &Tx, id: ErrandId) -> Result<()> {
    tx.write("UPDATE errands SET runner_seen_at = ?2 WHERE id = ?1", params![id, tx.now])
}

/// Returns false if another process has finished it.
pub fn finish(tx: &Tx, id: ErrandId) -> Result<bool> {
    Ok(tx.execute("DELETE FROM errands WHERE id = ?1", params![id])? > 0)
}
