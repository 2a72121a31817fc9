//! What a call has cost, as its provider bills it.
//!
//! A provider reports what it had cached only at the end of a call. For one that was dropped, that share is
//! taken from the conversation's other calls.

use crate::{
    records::{
        conflicts::{self, Waste},
        ledger::{self, ClosedGeneration},
        spending::{self, Spent},
    },
    settings::{Money, Price, Settings},
    store::{Result, Tx},
};

/// The length of an answer that nobody saw the end of, until there are answers to go by.
const USUAL_ANSWER: i64 = 300;

/// Prices a generation that has just been closed, and saves that in the ledger.
pub fn settle(tx: &Tx, settings: &Settings, closed: &ClosedGeneration) -> Result<Waste> {
    let ClosedGeneration { prompt_tokens: prompt, completion_tokens: seen, estimated, .. } =
        *closed;
    let known = settings.prices.get(&closed.model).copied();
    let price = known.unwrap_or_default();
    let mut cached = closed.cached_tokens;
    if price.cached_input.is_some() {
        match ledger::cached_share_beside(tx, closed)? {
            Some(share) if estimated => cached = cached_at(share, closed),
            None if !estimated && cached > 0 => reprice_earlier(tx, closed, price)?,
            _ => {}
        }
    }
    // Some providers bill a whole answer after a hang-up, so an unfinished one has a range.
    let whole = match closed.finished_at {
        Some(_) => seen,
        None => ledger::mean_answer(tx)?.unwrap_or(USUAL_ANSWER).max(seen),
    };
    let is_unpriced = (prompt > 0 && known.is_none()) || (seen > 0 && price.output.is_none());
    let cost = Waste {
        tokens: prompt + seen,
        tokens_max: prompt + whole,
        cost: price.of(prompt, cached, seen),
        cost_max: price.of(prompt, cached, whole),
        estimated,
        unpriced_calls: is_unpriced.into(),
    };
    ledger::add_up(tx, closed, cost.into()).map(|()| cost)
}

fn cached_at(share: f64, call: &ClosedGeneration) -> i64 {
    call.cached_tokens.max((call.prompt_tokens as f64 * share).round() as i64)
}

/// Calls that were dropped before the conversation's `first` report of a cache had no share to go by.
fn reprice_earlier(tx: &Tx, first: &ClosedGeneration, price: Price) -> Result<()> {
    let share = first.cached_tokens as f64 / first.prompt_tokens as f64;
    for call in ledger::unreported_beside(tx, first)? {
        let cost = |cached| price.of(call.prompt_tokens, cached, call.completion_tokens);
        // It was booked at another price, or has its share already.
        if cost(call.cached_tokens) != call.cost {
            continue;
        }
        let change = Money(cost(cached_at(share, &call)).0 - call.cost.0);
        ledger::reprice(tx, &call, change)?;
        conflicts::reprice(tx, call.conversation, call.id, change)?;
        spending::add_to_month(tx, call.conversation, Spent { cost: change, ..Spent::default() })?;
    }
    Ok(())
}

impl From<Waste> for Spent {
    fn from(Waste { tokens, cost, unpriced_calls, .. }: Waste) -> Self {
        Self { tokens, cost, unpriced_calls }
    }
}
