//! Sums of work and of conflicts over a span of time.

use std::ops::Range;

use serde::Serialize;

use super::Filter;
use crate::{
    records::{ConflictKind, Waste},
    settings::Money,
    store::{Result, Tx, from_row, params},
    support::time::Time,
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
    /// Turns that ended without an answer. They are not among `turns`.
    pub failed_turns: i64,
    pub turn_ms: i64,
    pub tokens: i64,
    pub cost: Money,
    #[serde(flatten)]
    pub tally: Tally,
}

pub fn work(tx: &Tx, filter: &Filter, since: Time, until: Time) -> Result<Slice> {
    let sums = sums(&["turns", "turn_ms", "tokens", "cost"]);
    let source = match filter.who {
        None => "hours",
        Some(_) => {
            "(SELECT conversation_id, started_at AS began_at, turn_ms, cost,
                     CASE WHEN turn_ms IS NULL THEN 0 ELSE 1 END AS turns,
                     prompt_tokens + completion_tokens AS tokens FROM generations) AS g"
        }
    };
    let (about, first, second) = filter.about();
    let select =
        format!("SELECT {sums} FROM {source} WHERE {about} AND began_at >= ?3 AND began_at < ?4");
    let (turns, turn_ms, tokens, cost) = tx.one(&select, params![first, second, since, until])?;
    let failed_turns =
        tally_where(tx, filter, IN_A_CHAT, ConflictKind::Failed, since..until)?.conflicts;
    Ok(Slice { since, turns, failed_turns, turn_ms, tokens, cost, tally: Tally::default() })
}

/// How long the latest `most` turns took, in milliseconds.
pub fn reply_times(tx: &Tx, filter: &Filter, most: u32) -> Result<Vec<i64>> {
    let std::ops::Range { start: since, end: until } = filter.span();
    let (about, first, second) = filter.about();
    let select = format!(
        "SELECT turn_ms FROM generations WHERE {about} AND started_at >= ?3 AND started_at < ?4
            AND turn_ms IS NOT NULL ORDER BY started_at DESC LIMIT ?5"
    );
    tx.all(&select, params![first, second, since, until, most])
}

/// Messages that shared their answer with a later one.
pub fn merged(tx: &Tx, filter: &Filter) -> Result<i64> {
    let std::ops::Range { start: since, end: until } = filter.span();
    let (about, first, second) = filter.about();
    let select = format!(
        "SELECT COUNT(*) FROM messages WHERE {about} AND stored_at >= ?3 AND stored_at < ?4 AND outcome = 'merged'"
    );
    tx.one(&select, params![first, second, since, until])
}

const IN_A_CHAT: &str = "AND conversation_id IS NOT NULL";

/// The races for notes that outside agents lost. They belong to no turn.
pub fn tally_of_outside_agents(tx: &Tx, filter: &Filter) -> Result<Tally> {
    tally_where(
        tx,
        filter,
        "AND conversation_id IS NULL",
        ConflictKind::NoteConflict,
        filter.span(),
    )
}

pub fn tally(
    tx: &Tx,
    filter: &Filter,
    kind: ConflictKind,
    since: Time,
    until: Time,
) -> Result<Tally> {
    // Without the condition, an index alone has the answer.
    let condition = if kind == ConflictKind::NoteConflict { IN_A_CHAT } else { "" };
    tally_where(tx, filter, condition, kind, since..until)
}

fn tally_where(
    tx: &Tx,
    filter: &Filter,
    condition: &str,
    kind: ConflictKind,
    Range { start: since, end: until }: Range<Time>,
) -> Result<Tally> {
    let (about, first, second) = filter.about();
    let sums = sums(&[
        "wasted_tokens",
        "wasted_tokens_max",
        "wasted_cost",
        "wasted_cost_max",
        "estimated",
    ]);
    let select = format!(
        "SELECT COUNT(*), {sums} FROM conflicts WHERE {about} AND at >= ?3 AND at < ?4 AND kind = ?5 {condition}"
    );
    tx.one(&select, params![first, second, since, until, kind])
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

pub fn sum(slices: &[Slice]) -> Slice {
    slices.iter().fold(Slice::default(), |sum, slice| Slice {
        since: sum.since,
        turns: sum.turns + slice.turns,
        failed_turns: sum.failed_turns + slice.failed_turns,
        turn_ms: sum.turn_ms + slice.turn_ms,
        tokens: sum.tokens + slice.tokens,
        cost: sum.cost + slice.cost,
        tally: sum.tally + slice.tally,
    })
}
