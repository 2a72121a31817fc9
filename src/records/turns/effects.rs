//! Actions in the outside world. One is *open* until its turn has ended and it has entered the history.

use std::time::Duration;

use strum::{EnumString, IntoStaticStr};

use crate::{
    ids::{ConversationId, EffectId, EntryId, GenerationId, HistoryId, Nonce, Version},
    records::CLOCK_SLACK,
    store::{Result, Tx, from_row, params, text_column},
    support::time::Time,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum EffectOutcome {
    Begun,
    Done,
    /// Its server answered with an error.
    Failed,
    /// It is known not to have reached its server.
    Unsent,
    InDoubt,
    /// An agent was told to go ahead. What it then did is its own affair.
    Committed,
}
text_column!(EffectOutcome);

#[derive(Clone)]
pub struct Effect {
    pub id: EffectId,
    pub conversation: ConversationId,
    pub history: HistoryId,
    pub generation: Option<GenerationId>,
    pub nonce: Nonce,
    pub covers: Version,
    pub entry: Option<EntryId>,
    pub tool: String,
    /// `None` after `/forget`.
    pub arguments: Option<String>,
    pub outcome: EffectOutcome,
    pub result: String,
    pub began_at: Time,
    /// Its deadline, while it is under way.
    pub ends_at: Time,
}
from_row!(Effect: id, conversation, history, generation, nonce, covers, entry, tool, arguments, outcome, result, began_at, ends_at);

macro_rules! select_where {
    ($condition:literal) => {
        concat!(
            "SELECT id, conversation_id, history_id, generation_id, nonce, covers, entry_id, tool, arguments,
                 outcome, result, began_at, ends_at FROM effects WHERE ",
            $condition,
            " ORDER BY id"
        )
    };
}

pub fn get(tx: &Tx, id: EffectId) -> Result<Option<Effect>> {
    tx.optional(select_where!("id = ?1"), params![id])
}

pub fn open(tx: &Tx, id: ConversationId) -> Result<Vec<Effect>> {
    tx.all(select_where!("conversation_id = ?1 AND turn IS NULL"), params![id])
}

pub fn with_nonce(tx: &Tx, id: ConversationId, nonce: &Nonce) -> Result<Option<Effect>> {
    tx.optional(select_where!("conversation_id = ?1 AND nonce = ?2"), params![id, nonce])
}

pub fn of_turn(tx: &Tx, id: ConversationId, turn: Version) -> Result<Vec<Effect>> {
    tx.all(select_where!("conversation_id = ?1 AND turn = ?2"), params![id, turn])
}

pub fn under_way(tx: &Tx, id: ConversationId) -> Result<Vec<Effect>> {
    tx.all(select_where!("conversation_id = ?1 AND outcome = 'begun'"), params![id])
}

/// Those whose deadline is `slack` in the past, or that began before the clock stepped back.
pub fn overdue(tx: &Tx, slack: Duration) -> Result<Vec<Effect>> {
    let overdue = select_where!("outcome = 'begun' AND (ends_at < ?1 OR began_at > ?2)");
    tx.all(overdue, params![tx.now - slack, tx.now + CLOCK_SLACK])
}

/// What is about to be done.
#[derive(Clone)]
pub struct NewEffect {
    pub nonce: Nonce,
    pub tool: String,
    pub arguments: String,
    /// `Begun`, or `Committed` for what has no result to wait for.
    pub outcome: EffectOutcome,
    pub most_time: Duration,
}

pub fn insert(
    tx: &Tx,
    id: ConversationId,
    generation: Option<GenerationId>,
    covers: Version,
    action: &NewEffect,
) -> Result<EffectId> {
    let NewEffect { nonce, tool, arguments, outcome, most_time } = action;
    tx.insert(
        "INSERT INTO effects (conversation_id, history_id, generation_id, covers, nonce, tool, arguments, outcome, began_at, ends_at)
         VALUES (?1, (SELECT r.history_id FROM conversations c JOIN rooms r ON r.id = c.room_id WHERE c.id = ?1),
             ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9)",
        params![id, generation, covers, nonce, tool, arguments, outcome, tx.now, tx.now + *most_time],
    )
}

pub fn delete(tx: &Tx, id: EffectId) -> Result<()> {
    tx.write("DELETE FROM effects WHERE id = ?1", params![id])
}

pub fn end(tx: &Tx, id: EffectId, outcome: EffectOutcome, result: &str) -> Result<()> {
    let end = "UPDATE effects SET outcome = ?2, result = ?3, ends_at = ?4 WHERE id = ?1";
    tx.write(end, params![id, outcome, result, tx.now])
}

/// Records that the question at this version wants the effect too.
pub fn set_covers(tx: &Tx, id: EffectId, covers: Version) -> Result<()> {
    tx.write("UPDATE effects SET covers = ?2 WHERE id = ?1", params![id, covers])
}

pub fn close(tx: &Tx, id: EffectId, turn: Version, entry: EntryId) -> Result<()> {
    tx.write("UPDATE effects SET turn = ?2, entry_id = ?3 WHERE id = ?1", params![id, turn, entry])
}

/// Makes a turn's effects those of its `/retry`.
pub fn reopen(tx: &Tx, id: ConversationId, turn: Version) -> Result<()> {
    let reopen =
        "UPDATE effects SET turn = NULL, entry_id = NULL WHERE conversation_id = ?1 AND turn = ?2";
    tx.write(reopen, params![id, turn])
}

/// Those that still have their arguments, each with the size of its texts.
pub fn unerased(tx: &Tx, id: ConversationId, most: u32) -> Result<Vec<(EffectId, i64)>> {
    tx.all(
        "SELECT id, CAST(LENGTH(arguments) + LENGTH(result) AS BIGINT) FROM effects
         WHERE conversation_id = ?1 AND arguments IS NOT NULL LIMIT ?2",
        params![id, most],
    )
}

pub fn erase(tx: &Tx, id: EffectId) -> Result<()> {
    tx.write("UPDATE effects SET arguments = NULL, result = '' WHERE id = ?1", params![id])
}
