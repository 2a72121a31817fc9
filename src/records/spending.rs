//! What each person has spent today and the bot this month, against the owner's budget.

use super::{
    LANES,
    alerts::{self, Alert},
};
use crate::{
    ids::{ConversationId, Subject},
    settings::{Budget, Money},
    store::{Result, Tx, from_row, params},
    time::Time,
};

#[derive(Clone, Copy, Default)]
pub struct Spent {
    pub tokens: i64,
    pub cost: Money,
}

from_row!(Spent: tokens, cost);

impl Spent {
    pub fn percent_of_allowance(self, budget: &Budget) -> Option<i64> {
        self.percent_of(budget.daily_tokens, budget.daily_money)
    }

    pub fn percent_of_cap(self, budget: &Budget) -> Option<i64> {
        self.percent_of(budget.monthly_tokens, budget.monthly_money)
    }

    /// Of whichever limit is nearer.
    fn percent_of(self, tokens: Option<i64>, money: Option<Money>) -> Option<i64> {
        let percent =
            |spent: i64, limit: i64| spent.saturating_mul(100).checked_div(limit).unwrap_or(100);
        let of_tokens = tokens.map(|limit| percent(self.tokens, limit));
        of_tokens.max(money.map(|limit| percent(self.cost.0, limit.0)))
    }
}

pub fn month_of(now: Time) -> i64 {
    i64::from(now.date().year()) * 10_000 + i64::from(now.date().month()) * 100
}

pub fn day_of(now: Time) -> i64 {
    month_of(now) + i64::from(now.date().day())
}

pub fn add(
    tx: &Tx,
    budget: &Budget,
    id: ConversationId,
    spent: Spent,
    is_charged: bool,
) -> Result<()> {
    if is_charged {
        tx.execute(
            "INSERT INTO spending AS s (period, payer, tokens, cost)
             SELECT ?1, person, ?3, ?4 FROM conversations WHERE id = ?2
             ON CONFLICT (period, payer) DO UPDATE SET tokens = s.tokens + ?3, cost = s.cost + ?4",
            params![day_of(tx.now), id, spent.tokens, spent.cost],
        )?;
    }
    tx.execute(
        "INSERT INTO spending AS s (period, payer, tokens, cost) VALUES (?1, ?2, ?3, ?4)
         ON CONFLICT (period, payer) DO UPDATE SET tokens = s.tokens + ?3, cost = s.cost + ?4",
        params![month_of(tx.now), (id.0 % LANES).to_string(), spent.tokens, spent.cost],
    )?;
    match percent_of_cap(tx, budget)? {
        Some(100..) => alerts::raise(tx, Alert::BudgetSpent),
        Some(80..) => alerts::raise(tx, Alert::BudgetLow),
        _ => Ok(()),
    }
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
    let today = "SELECT tokens, cost FROM spending WHERE period = ?1 AND payer = ?2";
    Ok(tx.optional(today, params![day_of(tx.now), person])?.unwrap_or_default())
}

pub fn this_month(tx: &Tx) -> Result<Spent> {
    tx.one(
        "SELECT CAST(COALESCE(SUM(tokens), 0) AS BIGINT), CAST(COALESCE(SUM(cost), 0) AS BIGINT)
         FROM spending WHERE period = ?1",
        params![month_of(tx.now)],
    )
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Exhausted {
    Allowance,
    Cap,
}

/// Which limit, if any, stops this person from spending more. Owners have no allowance.
pub fn exhausted(
    tx: &Tx,
    budget: &Budget,
    person: &Subject,
    is_owner: bool,
) -> Result<Option<Exhausted>> {
    if percent_of_cap(tx, budget)? >= Some(100) {
        return Ok(Some(Exhausted::Cap));
    }
    let has_allowance = !is_owner && Spent::default().percent_of_allowance(budget).is_some();
    let is_spent = has_allowance && today(tx, person)?.percent_of_allowance(budget) >= Some(100);
    Ok(is_spent.then_some(Exhausted::Allowance))
}

pub fn percent_of_cap(tx: &Tx, budget: &Budget) -> Result<Option<i64>> {
    if Spent::default().percent_of_cap(budget).is_none() {
        return Ok(None);
    }
    Ok(this_month(tx)?.percent_of_cap(budget))
}
