//! What each person has spent today and the bot this month.

use crate::{
    ids::{ConversationId, Subject},
    records::LANES,
    settings::Money,
    store::{Result, Tx, from_row, params},
    support::time::Time,
};

#[derive(Clone, Copy, Default)]
pub struct Spent {
    pub tokens: i64,
    pub cost: Money,
    /// They are in the tokens, and not in the cost.
    pub unpriced_calls: i64,
}

from_row!(Spent: tokens, cost, unpriced_calls);

pub fn month_of(now: Time) -> i64 {
    i64::from(now.date().year()) * 10_000 + i64::from(now.date().month()) * 100
}

pub fn day_of(now: Time) -> i64 {
    month_of(now) + i64::from(now.date().day())
}

pub fn add_to_day(tx: &Tx, id: ConversationId, spent: Spent) -> Result<()> {
    tx.write(
        "INSERT INTO spending AS s (period, payer, tokens, cost)
         SELECT ?1, person, ?3, ?4 FROM conversations WHERE id = ?2
         ON CONFLICT (period, payer) DO UPDATE SET tokens = s.tokens + ?3, cost = s.cost + ?4",
        params![day_of(tx.now), id, spent.tokens, spent.cost],
    )
}

pub fn add_to_month(tx: &Tx, id: ConversationId, spent: Spent) -> Result<()> {
    add(tx, month_of(tx.now), &(id.0 % LANES).to_string(), spent)
}

fn add(tx: &Tx, period: i64, payer: &str, spent: Spent) -> Result<()> {
    tx.write(
        "INSERT INTO spending AS s (period, payer, tokens, cost, unpriced_calls) VALUES (?1, ?2, ?3, ?4, ?5)
         ON CONFLICT (period, payer) DO UPDATE
         SET tokens = s.tokens + ?3, cost = s.cost + ?4, unpriced_calls = s.unpriced_calls + ?5", params![period, payer, spent.tokens, spent.cost, spent.unpriced_calls],
    )
}

/// Counts a dropped generation, and returns whether it is among the person's first `most` today.
pub fn forgive_drop(tx: &Tx, id: ConversationId, most: u32) -> Result<bool> {
    let forgiven = tx.execute(
        "INSERT INTO spending AS s (period, payer, tokens, cost, forgiven_drops)
         SELECT ?1, person, 0, 0, 1 FROM conversations WHERE id = ?2
         ON CONFLICT (period, payer) DO UPDATE SET forgiven_drops = s.forgiven_drops + 1
             WHERE s.forgiven_drops < ?3",
        params![day_of(tx.now), id, most],
    )?;
    Ok(forgiven > 0)
}

pub fn today(tx: &Tx, person: &Subject) -> Result<Spent> {
    let today =
        "SELECT tokens, cost, unpriced_calls FROM spending WHERE period = ?1 AND payer = ?2";
    Ok(tx.optional(today, params![day_of(tx.now), person])?.unwrap_or_default())
}

pub fn this_month(tx: &Tx) -> Result<Spent> {
    sum(tx, month_of(tx.now))
}

fn sum(tx: &Tx, period: i64) -> Result<Spent> {
    tx.one(
        "SELECT CAST(COALESCE(SUM(tokens), 0) AS BIGINT), CAST(COALESCE(SUM(cost), 0) AS BIGINT),
             CAST(COALESCE(SUM(unpriced_calls), 0) AS BIGINT) FROM spending WHERE period = ?1",
        params![period],
    )
}

/// What embedding the documents costs has a period of its own, since no limit counts it.
fn documents_month(now: Time) -> i64 {
    month_of(now) + 99
}

pub fn add_to_documents(tx: &Tx, spent: Spent) -> Result<()> {
    add(tx, documents_month(tx.now), "", spent)
}

pub fn on_documents_this_month(tx: &Tx) -> Result<Spent> {
    sum(tx, documents_month(tx.now))
}
