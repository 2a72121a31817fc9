//! Every generation, with its tokens, cost and fate.

use std::time::Duration;

use strum::{EnumString, IntoStaticStr};

use super::{LANES, conflicts::Waste, spending};
use crate::{
    ids::{ConversationId, GenerationId},
    metrics::Measurement,
    model::Usage,
    settings::{Price, Settings},
    store::{Result, Signal, Tx, from_row, params, text_column},
    time::{HOUR, Time, millis},
};

/// The length of an answer that nobody saw the end of, until there are answers to go by.
const USUAL_ANSWER: i64 = 300;
/// Correcting oneself is free, but not as a way to spend without end.
const FREE_DROPS_A_DAY: u32 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Purpose {
    Reply,
    Summary,
    Transcript,
    /// A question to a model that was down, to see whether it is back.
    Probe,
}

text_column!(Purpose);

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Fate {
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

text_column!(Fate);

/// Whether a generation counts against the person's allowance. Everything counts against the cap.
fn is_charged(tx: &Tx, id: ConversationId, fate: Fate) -> Result<bool> {
    Ok(match fate {
        Fate::Stale => !spending::forgive_drop(tx, id, FREE_DROPS_A_DAY)?,
        Fate::Crashed | Fate::HandedOver => false,
        _ => true,
    })
}

/// Records the prompt before it is sent, so that a crash cannot hide its cost.
pub fn open(
    tx: &Tx,
    id: ConversationId,
    purpose: Purpose,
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
    let Usage { prompt_tokens, completion_tokens, estimated, unfinished } = usage;
    tx.execute(
        "UPDATE generations SET prompt_tokens = ?2, completion_tokens = ?3, estimated = ?4, finished_at = ?5
         WHERE id = ?1 AND outcome = 'running' AND finished_at IS NULL",
        params![id, prompt_tokens, completion_tokens, estimated, (!unfinished).then_some(tx.now)],
    )
    .map(drop)
}

struct Closed {
    conversation: ConversationId,
    model: String,
    started_at: Time,
    finished_at: Option<Time>,
    prompt_tokens: i64,
    completion_tokens: i64,
    estimated: bool,
}

from_row!(Closed: conversation, model, started_at, finished_at, prompt_tokens, completion_tokens, estimated);

/// Books a generation, once, and returns what it cost. `turn_took` is set if it ended a turn.
pub fn close(
    tx: &Tx,
    settings: &Settings,
    id: GenerationId,
    fate: Fate,
    turn_took: Option<Duration>,
) -> Result<Waste> {
    let turn_ms = turn_took.map(millis);
    let closed: Option<Closed> = tx.optional(
        "UPDATE generations SET outcome = ?2, closed_at = ?3, turn_ms = ?4
         WHERE id = ?1 AND outcome = 'running'
         RETURNING conversation_id, model, started_at, finished_at, prompt_tokens,
                   completion_tokens, estimated",
        params![id, fate, tx.now, turn_ms],
    )?;
    let Some(closed) = closed else { return Ok(Waste::default()) };
    let price = settings.prices.get(&closed.model).copied().unwrap_or_default();
    let waste = spent(tx, &closed, price)?;
    let Waste { tokens, cost, .. } = waste;
    if cost.is_priced() {
        tx.execute("UPDATE generations SET cost = ?2 WHERE id = ?1", params![id, cost])?;
    }
    let hour = closed.started_at.0 - closed.started_at.0.rem_euclid(millis(HOUR));
    tx.execute(
        "INSERT INTO hours AS h VALUES (?1, ?2, 1, ?3, ?4, ?5, ?6)
         ON CONFLICT (began_at, lane) DO UPDATE SET generations = h.generations + 1,
             tokens = h.tokens + ?3, cost = h.cost + ?4, turns = h.turns + ?5, turn_ms = h.turn_ms + ?6",
        params![hour, closed.conversation.0 % LANES, tokens, cost, turn_ms.is_some(), turn_ms.unwrap_or(0)],
    )?;
    let spent = spending::Spent { tokens, cost };
    let is_charged = is_charged(tx, closed.conversation, fate)?;
    spending::add(tx, &settings.budget, closed.conversation, spent, is_charged)?;
    tx.signal(Signal::Measured(Measurement::Generation { fate, tokens }));
    Ok(waste)
}

/// Records a generation that no turn is waiting for, after the fact.
pub fn record(
    tx: &Tx,
    settings: &Settings,
    (conversation, purpose, model): (ConversationId, Purpose, &str),
    usage: &Usage,
    fate: Fate,
) -> Result<()> {
    let id = open(tx, conversation, purpose, model, 0)?;
    measure(tx, id, usage)?;
    close(tx, settings, id, fate, None).map(drop)
}

pub fn tokens_of(tx: &Tx, id: GenerationId) -> Result<i64> {
    tx.one("SELECT prompt_tokens + completion_tokens FROM generations WHERE id = ?1", params![id])
}

/// Some providers bill a whole answer after a hang-up, so an unfinished one has a range.
fn spent(tx: &Tx, closed: &Closed, price: Price) -> Result<Waste> {
    let Closed { prompt_tokens: prompt, completion_tokens: seen, .. } = *closed;
    let whole = if closed.finished_at.is_some() { seen } else { usual_answer(tx)?.max(seen) };
    Ok(Waste {
        tokens: prompt + seen,
        tokens_max: prompt + whole,
        cost: price.of(prompt, seen),
        cost_max: price.of(prompt, whole),
        estimated: closed.estimated,
    })
}

fn usual_answer(tx: &Tx) -> Result<i64> {
    let mean: Option<i64> = tx.one(
        "SELECT CAST(AVG(completion_tokens) AS BIGINT)
         FROM (SELECT * FROM generations ORDER BY id DESC LIMIT 100) AS recent
         WHERE purpose = 'reply' AND outcome = 'used'",
        params![],
    )?;
    Ok(mean.unwrap_or(USUAL_ANSWER))
}
