//! Every generation, with its tokens, cost and outcome.

use std::time::Duration;

use strum::{EnumString, IntoStaticStr};

use super::conflicts::Waste;
use crate::{
    ids::{ConversationId, GenerationId},
    model::Usage,
    records::{LANES, Spent},
    settings::Money,
    store::{Result, Tx, from_row, params, text_column},
    support::time::{QUARTER, Time, millis},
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
    pub id: GenerationId,
    pub conversation: ConversationId,
    pub model: String,
    started_at: Time,
    pub finished_at: Option<Time>,
    pub prompt_tokens: i64,
    pub completion_tokens: i64,
    pub estimated: bool,
    pub cached_tokens: i64,
    pub cost: Money,
    outcome: GenerationOutcome,
    turn_ms: Option<i64>,
    is_unpriced: bool,
}

from_row!(ClosedGeneration: id, conversation, model, started_at, finished_at, prompt_tokens, completion_tokens,
    estimated, cached_tokens, cost, outcome, turn_ms, is_unpriced);

macro_rules! closed_columns {
    ($before:literal, $after:literal) => {
        concat!(
            $before,
            " id, conversation_id, model, started_at, finished_at, prompt_tokens, completion_tokens, estimated,
              cached_tokens, cost, outcome, turn_ms, is_unpriced ",
            $after
        )
    };
}

/// What some closed generations add up to. Its fields are the public JSON.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct Work {
    /// Turns that were answered.
    pub turns: i64,
    /// Turns whose reply the platform refused.
    pub undelivered_turns: i64,
    /// Of the answered ones.
    pub turn_ms: i64,
    pub tokens: i64,
    pub cost: Money,
    pub unpriced_calls: i64,
    pub estimated_calls: i64,
}

from_row!(Work: turns, undelivered_turns, turn_ms, tokens, cost, unpriced_calls, estimated_calls);

/// Returns nothing if the generation was closed before.
pub fn close(
    tx: &Tx,
    id: GenerationId,
    outcome: GenerationOutcome,
    turn_took: Option<Duration>,
) -> Result<Option<ClosedGeneration>> {
    let close = closed_columns!(
        "UPDATE generations SET outcome = ?2, closed_at = ?3, turn_ms = ?4 WHERE id = ?1 AND outcome = 'running' RETURNING",
        ""
    );
    tx.optional(close, params![id, outcome, tx.now, turn_took.map(millis)])
}

/// Saves a closed generation's cost, and adds it to the sums.
pub fn add_up(
    tx: &Tx,
    closed: &ClosedGeneration,
    Spent { tokens, cost, unpriced_calls }: Spent,
) -> Result<()> {
    let save = "UPDATE generations SET cost = ?2, is_unpriced = ?3 WHERE id = ?1";
    tx.write(save, params![closed.id, cost, unpriced_calls])?;
    let answered_in = closed.turn_ms.filter(|_| closed.outcome == GenerationOutcome::Used);
    let work = Work {
        turns: answered_in.is_some().into(),
        undelivered_turns: (closed.outcome == GenerationOutcome::Undeliverable).into(),
        turn_ms: answered_in.unwrap_or(0),
        tokens,
        cost,
        unpriced_calls,
        estimated_calls: closed.estimated.into(),
    };
    add_to_sums(tx, closed, work)
}

fn add_to_sums(tx: &Tx, of: &ClosedGeneration, work: Work) -> Result<()> {
    let Work { turns, undelivered_turns, turn_ms, tokens, cost, unpriced_calls, estimated_calls } =
        work;
    let (quarter, lane) = (of.started_at.start_of(QUARTER), of.conversation.0 % LANES);
    tx.write(
        "INSERT INTO generation_sums AS s VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9)
         ON CONFLICT (began_at, lane) DO UPDATE SET turns = s.turns + ?3, undelivered_turns = s.undelivered_turns + ?4,
             turn_ms = s.turn_ms + ?5, tokens = s.tokens + ?6, cost = s.cost + ?7,
             unpriced_calls = s.unpriced_calls + ?8, estimated_calls = s.estimated_calls + ?9",
        params![quarter, lane, turns, undelivered_turns, turn_ms, tokens, cost, unpriced_calls, estimated_calls],
    )
}

/// Books a generation as wasted, since its reply was refused after all. Returns what it had cost.
pub fn mark_undelivered(tx: &Tx, id: GenerationId) -> Result<Waste> {
    let mark = closed_columns!(
        "UPDATE generations SET outcome = 'undeliverable' WHERE id = ?1 AND outcome = 'used' RETURNING",
        ""
    );
    let Some(closed) = tx.optional::<ClosedGeneration>(mark, params![id])? else {
        return Ok(Waste::default());
    };
    let (turns, turn_ms) = closed.turn_ms.map_or((0, 0), |took| (-1, -took));
    add_to_sums(tx, &closed, Work { turns, turn_ms, undelivered_turns: 1, ..Work::default() })?;
    let ClosedGeneration { cost, estimated, is_unpriced, .. } = closed;
    let tokens = closed.prompt_tokens + closed.completion_tokens;
    Ok(Waste {
        tokens,
        tokens_max: tokens,
        cost,
        cost_max: cost,
        estimated,
        unpriced_calls: is_unpriced.into(),
    })
}

/// The share of their prompts that was cached, in the conversation's latest other calls of this model on
/// which the provider reported.
pub fn cached_share_beside(tx: &Tx, closed: &ClosedGeneration) -> Result<Option<f64>> {
    let mut latest: Vec<(i64, i64)> = tx.all(
        "SELECT cached_tokens, prompt_tokens FROM generations WHERE conversation_id = ?1 AND id <> ?2 AND model = ?3
         AND purpose = 'reply' AND estimated = 0 AND prompt_tokens > 0 ORDER BY started_at DESC LIMIT 10",
        params![closed.conversation, closed.id, closed.model],
    )?;
    // The oldest may have found the cache empty, which says nothing of the calls after it.
    latest.pop_if(|(cached, _)| *cached == 0);
    let (cached, all) = latest.iter().fold((0, 0), |sum, call| (sum.0 + call.0, sum.1 + call.1));
    Ok((all > 0).then(|| cached as f64 / all as f64))
}

/// The conversation's priced calls of this model on which the provider never reported.
pub fn unreported_beside(tx: &Tx, closed: &ClosedGeneration) -> Result<Vec<ClosedGeneration>> {
    let unreported = closed_columns!(
        "SELECT",
        "FROM generations WHERE conversation_id = ?1 AND model = ?2 AND estimated = 1 AND cost > 0 ORDER BY started_at"
    );
    tx.all(unreported, params![closed.conversation, closed.model])
}

pub fn reprice(tx: &Tx, closed: &ClosedGeneration, change: Money) -> Result<()> {
    tx.write("UPDATE generations SET cost = cost + ?2 WHERE id = ?1", params![closed.id, change])?;
    add_to_sums(tx, closed, Work { cost: change, ..Work::default() })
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
