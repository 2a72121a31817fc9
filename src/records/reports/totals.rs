//! Sums of work and of conflicts over a span of time.

use serde::Serialize;

use super::Filter;
use crate::{
    records::conflicts::{ConflictKind, Waste},
    settings::Money,
    store::{Result, Tx, from_row, params},
    time::Time,
};

#[derive(Clone, Copy, Default, Serialize)]
pub struct Tally {
    pub conflicts: i64,
    #[serde(flatten)]
    pub waste: Waste,
}

from_row!(Tally: conflicts, waste);

/// Part of the period.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Slice {
    pub since: Time,
    pub turns: i64,
    pub turn_ms: i64,
    pub tokens: i64,
    pub cost: Money,
    #[serde(flatten)]
    pub tally: Tally,
}

pub fn work(tx: &Tx, filter: &Filter, since: Time, until: Time) -> Result<Slice> {
    let sums = sums(&["turns", "turn_ms", "tokens", "cost"]);
    let source = match filter.conversation {
        None => "hours",
        Some(_) => {
            "(SELECT conversation_id, started_at AS began_at, turn_ms, cost,
                     CASE WHEN turn_ms IS NULL THEN 0 ELSE 1 END AS turns,
                     prompt_tokens + completion_tokens AS tokens FROM generations) AS g"
        }
    };
    let select = format!(
        "SELECT {sums} FROM {source} WHERE {} AND began_at >= ?3 AND began_at < ?4",
        filter.conversation_sql()
    );
    let (turns, turn_ms, tokens, cost) =
        tx.one(&select, params![filter.person(), filter.conversation, since, until])?;
    Ok(Slice { since, turns, turn_ms, tokens, cost, tally: Tally::default() })
}

pub fn tally(
    tx: &Tx,
    filter: &Filter,
    kind: ConflictKind,
    since: Time,
    until: Time,
) -> Result<Tally> {
    let sums = sums(&[
        "wasted_tokens",
        "wasted_tokens_max",
        "wasted_cost",
        "wasted_cost_max",
        "estimated",
    ]);
    let select = format!(
        "SELECT COUNT(*), {sums} FROM conflicts WHERE {} AND at >= ?3 AND at < ?4 AND kind = ?5",
        filter.conversation_sql()
    );
    tx.one(&select, params![filter.person(), filter.conversation, since, until, kind])
}

fn sums(columns: &[&str]) -> String {
    columns
        .iter()
        .map(|column| format!("CAST(COALESCE(SUM({column}), 0) AS BIGINT)"))
        .collect::<Vec<_>>()
        .join(", ")
}

impl std::ops::Add for Tally {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { conflicts: self.conflicts + other.conflicts, waste: self.waste + other.waste }
    }
}
