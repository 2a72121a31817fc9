//! Every generation, with its tokens, cost and outcome.

use std::time::Duration;

use strum::{EnumString, IntoStaticStr};

use super::conflicts::Waste;
use crate::{
    ids::{ConversationId, GenerationId},
    model::Usage,
    records::{LANES, Spent},
    store::{Result, Tx, from_row, params, text_column},
    support::time::{Time, millis},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum CallPurpose {
    Reply,
    Summary,
    Transcript,
    /// A question to a model that was down, to see whether it is back.
    Probe,
    /// The vector of a question.
    Search,
    /// The vectors of the owner's documents.
    Documents,
    /// An owner's `/try`, or a row of `lullbot quiz`.
    Trial,
}

text_column!(CallPurpose);

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum GenerationOutcome {
    Running,
    Used,
    Stale,
    Stopped,
    Error,
    Crashed,
    /// Its process was stopped, or went deaf.
    HandedOver,
    NoteConflict,
    Undeliverable,
}

text_column!(GenerationOutcome);

/// Records the prompt before it is sent, so that a crash cannot hide its cost.
pub fn open(
    tx: &Tx,
    id: ConversationId,
    purpose: CallPurpose,
    model: &str,
    prompt_tokens: i64,
) -> Result<GenerationId> {
    tx.insert(
        "INSERT INTO generations (conversation_id, purpose, model, started_at, prompt_tokens)
         VALUES (?1, ?2, ?3, ?4, ?5)",
        params![id, purpose, model, tx.now, prompt_tokens],
    )
}

/// Brings a generation's tokens up to date, until its model has finished.
pub fn measure(tx: &Tx, id: GenerationId, usage: &Usage) -> Result<()> {
    let Usage { prompt_tokens, cached_tokens, completion_tokens, estimated, unfinished } = usage;
    tx.write(
        "UPDATE generations SET prompt_tokens = ?2, completion_tokens = ?3, estimated = ?4, finished_at = ?5,
             cached_tokens = ?6
         WHERE id = ?1 AND outcome = 'running' AND finished_at IS NULL",
        params![id, prompt_tokens, completion_tokens, estimated, (!unfinished).then_some(tx.now), cached_tokens],
    )
}

pub struct ClosedGeneration {
    pub conversation: ConversationId,
    pub model: String,
    started_at: Time,
    pub finished_at: Option<Time>,
    pub prompt_tokens: i64,
    pub completion_tokens: i64,
    pub estimated: bool,
    pub cached_tokens: i64,
}

from_row!(ClosedGeneration: conversation, model, started_at, finished_at, prompt_tokens, completion_tokens, estimated, cached_tokens);

/// Returns nothing if the generation was closed before.
pub fn close(
    tx: &Tx,
    id: GenerationId,
    outcome: GenerationOutcome,
    turn_took: Option<Duration>,
) -> Result<Option<ClosedGeneration>> {
    tx.optional(
        "UPDATE generations SET outcome = ?2, closed_at = ?3, turn_ms = ?4
         WHERE id = ?1 AND outcome = 'running'
         RETURNING conversation_id, model, started_at, finished_at, prompt_tokens,
                   completion_tokens, estimated, cached_tokens",
        params![id, outcome, tx.now, turn_took.map(millis)],
    )
}

/// Saves a closed generation's cost, and adds it to its hour.
pub fn add_up(
    tx: &Tx,
    id: GenerationId,
    closed: &ClosedGeneration,
    spent: Spent,
    turn_took: Option<Duration>,
) -> Result<()> {
    let Spent { tokens, cost } = spent;
    if cost.is_priced() {
        tx.write("UPDATE generations SET cost = ?2 WHERE id = ?1", params![id, cost])?;
    }
    let hour = closed.started_at.start_of_hour();
    let lane = closed.conversation.0 % LANES;
    tx.write(
        "INSERT INTO hours AS h (began_at, lane, generations, tokens, cost, turns, turn_ms)
         VALUES (?1, ?2, 1, ?3, ?4, ?5, ?6)
         ON CONFLICT (began_at, lane) DO UPDATE SET generations = h.generations + 1,
             tokens = h.tokens + ?3, cost = h.cost + ?4, turns = h.turns + ?5, turn_ms = h.turn_ms + ?6",
        params![hour, lane, tokens, cost, turn_took.is_some(), turn_took.map_or(0, millis)],
    )
}

/// Books a generation as wasted, since none of its reply has arrived after all. Returns what it had cost.
pub fn mark_undelivered(tx: &Tx, id: GenerationId) -> Result<Waste> {
    let marked = tx.optional(
        "UPDATE generations SET outcome = 'undeliverable' WHERE id = ?1 AND outcome = 'used'
         RETURNING prompt_tokens + completion_tokens, cost, estimated",
        params![id],
    )?;
    Ok(marked
        .map(|(tokens, cost, estimated)| Waste {
            tokens,
            tokens_max: tokens,
            cost,
            cost_max: cost,
            estimated,
        })
        .unwrap_or_default())
}

/// Keeps what a generation had written, if it was not used.
pub fn keep_unseen(tx: &Tx, id: GenerationId, text: &str) -> Result<()> {
    let keep =
        "UPDATE generations SET unseen = ?2 WHERE id = ?1 AND outcome NOT IN ('running', 'used')";
    tx.write(keep, params![id, text])
}

pub fn erase_unseen(tx: &Tx, id: ConversationId, since: Time, until: Time) -> Result<()> {
    tx.write(
        "UPDATE generations SET unseen = NULL
         WHERE conversation_id = ?1 AND started_at BETWEEN ?2 AND ?3 AND unseen IS NOT NULL",
        params![id, since, until],
    )
}

/// Those whose unseen answer is kept, each with its size.
pub fn with_unseen(tx: &Tx, id: ConversationId, most: u32) -> Result<Vec<(GenerationId, i64)>> {
    tx.all(
        "SELECT id, CAST(LENGTH(unseen) AS BIGINT) FROM generations
         WHERE conversation_id = ?1 AND unseen IS NOT NULL LIMIT ?2",
        params![id, most],
    )
}

pub fn erase_unseen_of(tx: &Tx, id: GenerationId) -> Result<()> {
    tx.write("UPDATE generations SET unseen = NULL WHERE id = ?1", params![id])
}

pub fn tokens_of(tx: &Tx, id: GenerationId) -> Result<i64> {
    tx.one("SELECT prompt_tokens + completion_tokens FROM generations WHERE id = ?1", params![id])
}

/// The mean tokens of the latest answers that were sent.
pub fn mean_answer(tx: &Tx) -> Result<Option<i64>> {
    tx.one(
        "SELECT CAST(AVG(completion_tokens) AS BIGINT)
         FROM (SELECT * FROM generations ORDER BY id DESC LIMIT 100) AS recent
         WHERE purpose = 'reply' AND outcome = 'used'",
        params![],
    )
}
