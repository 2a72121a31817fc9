//! Who is charged for a generation, and when the owner's limits are reached.

use std::time::Duration;

use super::pricing;
use crate::{
    bot::alerts,
    ids::{ConversationId, GenerationId, Subject},
    model::Usage,
    records::{Alert, CallPurpose, GenerationOutcome, Spent, Waste, conflicts, ledger, spending},
    settings::{Budget, Money, Settings},
    store::{Result, Signal, Tx},
    support::metrics::Measurement,
};

/// Correcting oneself is free, but not as a way to spend without end.
const FREE_DROPS_A_DAY: u32 = 3;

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
    let is_spent = !is_owner && percent_of_allowance(tx, budget, person)? >= Some(100);
    Ok(is_spent.then_some(Exhausted::Allowance))
}

pub fn percent_of_allowance(tx: &Tx, budget: &Budget, person: &Subject) -> Result<Option<i64>> {
    percent(budget.daily_tokens, budget.daily_money, || spending::today(tx, person))
}

pub fn percent_of_cap(tx: &Tx, budget: &Budget) -> Result<Option<i64>> {
    percent(budget.monthly_tokens, budget.monthly_money, || spending::this_month(tx))
}

/// Of whichever limit is nearer. With no limit, nothing is read.
fn percent(
    tokens: Option<i64>,
    money: Option<Money>,
    read: impl Fn() -> Result<Spent>,
) -> Result<Option<i64>> {
    if tokens.is_none() && money.is_none() {
        return Ok(None);
    }
    let spent = read()?;
    let percent =
        |spent: i64, limit: i64| spent.saturating_mul(100).checked_div(limit).unwrap_or(100);
    let of_tokens = tokens.map(|limit| percent(spent.tokens, limit));
    Ok(of_tokens.max(money.map(|limit| percent(spent.cost.0, limit.0))))
}

/// Closes a generation, once, and returns what it cost. `turn_took` is set if it ended a turn.
pub fn book(
    tx: &Tx,
    settings: &Settings,
    id: GenerationId,
    outcome: GenerationOutcome,
    turn_took: Option<Duration>,
) -> Result<Waste> {
    let Some(closed) = ledger::close(tx, id, outcome, turn_took)? else {
        return Ok(Waste::default());
    };
    let cost = pricing::settle(tx, settings, &closed)?;
    let spent = Spent::from(cost);
    if is_charged(tx, closed.conversation, outcome)? {
        spending::add_to_day(tx, closed.conversation, spent)?;
    }
    spending::add_to_month(tx, closed.conversation, spent)?;
    match percent_of_cap(tx, &settings.budget)? {
        Some(100..) => alerts::raise(tx, Alert::BudgetSpent)?,
        Some(80..) => alerts::raise(tx, Alert::BudgetLow)?,
        _ => {}
    }
    tx.signal(Signal::Measured(Measurement::Generation {
        outcome: outcome.into(),
        tokens: spent.tokens,
    }));
    Ok(cost)
}

/// Books the vectors of documents. They count towards no limit, so a large folder cannot use up the
/// budget for answers.
pub fn book_documents(tx: &Tx, settings: &Settings, model: &str, usage: &Usage) -> Result<()> {
    let id = ledger::open(tx, ConversationId(0), CallPurpose::Documents, model, 0)?;
    ledger::measure(tx, id, usage)?;
    let Some(closed) = ledger::close(tx, id, GenerationOutcome::Used, None)? else { return Ok(()) };
    spending::add_to_documents(tx, pricing::settle(tx, settings, &closed)?.into())
}

/// Books a call that no turn was waiting for, after the fact.
pub fn book_aside(
    tx: &Tx,
    settings: &Settings,
    conversation: ConversationId,
    purpose: CallPurpose,
    model: &str,
    usage: &Usage,
    outcome: GenerationOutcome,
) -> Result<()> {
    let id = ledger::open(tx, conversation, purpose, model, 0)?;
    ledger::measure(tx, id, usage)?;
    let waste = book(tx, settings, id, outcome, None)?;
    match outcome {
        GenerationOutcome::Used => Ok(()),
        _ => conflicts::log_discarded(
            tx,
            conversation,
            Some(id),
            "a summary failed, or was given up",
            waste,
        ),
    }
}

/// Whether a generation counts against the person's allowance. Everything counts against the cap.
fn is_charged(tx: &Tx, id: ConversationId, outcome: GenerationOutcome) -> Result<bool> {
    Ok(match outcome {
        GenerationOutcome::Stale => !spending::forgive_drop(tx, id, FREE_DROPS_A_DAY)?,
        GenerationOutcome::Crashed | GenerationOutcome::HandedOver => false,
        _ => true,
    })
}
