//! Sums of work, conflicts and messages over a filter's period.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use serde::Serialize;

use super::Filter;
use crate::{
    ids::BotId,
    records::{
        conflicts::{ConflictKind, Tally},
        ledger::Work,
    },
    store::{FromRow, Result, Tx, params},
    support::time::{QUARTER, Time},
};

/// The figures of a period. Its fields are the public JSON.
#[derive(Clone, Default, Serialize)]
pub struct Slice {
    pub since: Time,
    pub until: Time,
    #[serde(flatten)]
    pub work: Work,
    /// Turns for which no answer could be had.
    pub failed_turns: i64,
    /// All of `kinds`.
    #[serde(flatten)]
    pub tally: Tally,
    #[serde(skip)]
    pub kinds: BTreeMap<ConflictKind, Tally>,
    /// The races for notes that they lost, which are in no other figure.
    #[serde(skip)]
    pub outside_agents: Tally,
}

pub fn slice(tx: &Tx, filter: &Filter, span: Range<Time>) -> Result<Slice> {
    let work = GENERATIONS.add_up(tx, filter, &span)?.pop().unwrap_or_default();
    let mut slice = Slice { since: span.start, until: span.end, work, ..Slice::default() };
    let wanted = <ConflictKind as strum::IntoEnumIterator>::iter()
        .filter(|kind| filter.kinds.is_empty() || filter.kinds.contains(kind));
    slice.kinds.extend(wanted.map(|kind| (kind, Tally::default())));
    for (kind, is_in_chat, tally) in CONFLICTS.add_up::<(_, bool, Tally)>(tx, filter, &span)? {
        if kind == ConflictKind::Failed && is_in_chat {
            slice.failed_turns += tally.conflicts;
        }
        match slice.kinds.get_mut(&kind) {
            Some(_) if kind == ConflictKind::NoteConflict && !is_in_chat => {
                slice.outside_agents += tally
            }
            Some(of_kind) => {
                *of_kind += tally;
                slice.tally += tally;
            }
            None => {}
        }
    }
    Ok(slice)
}

/// A table that is also kept summed by the quarter of an hour.
struct Summed {
    /// The columns to group by, each with a comma.
    groups: &'static str,
    /// The columns to add up.
    figures: &'static str,
    /// Selects both from the sums.
    of_sums: &'static str,
    /// Selects the same from single rows.
    of_rows: &'static str,
    time: &'static str,
}

const GENERATIONS: Summed = Summed {
    groups: "",
    figures: "turns, undelivered_turns, turn_ms, tokens, cost, unpriced_calls, estimated_calls",
    of_sums: "turns, undelivered_turns, turn_ms, tokens, cost, unpriced_calls, estimated_calls FROM generation_sums",
    of_rows: "CASE WHEN outcome = 'used' AND turn_ms IS NOT NULL THEN 1 ELSE 0 END,
        CASE outcome WHEN 'undeliverable' THEN 1 ELSE 0 END, CASE outcome WHEN 'used' THEN turn_ms END,
        prompt_tokens + completion_tokens, cost, is_unpriced, estimated FROM generations WHERE outcome <> 'running' AND",
    time: "started_at",
};

const CONFLICTS: Summed = Summed {
    groups: "kind, is_in_chat,",
    figures: "conflicts, wasted_tokens, wasted_tokens_max, wasted_cost, wasted_cost_max, estimated, unpriced_calls",
    of_sums: "kind, CASE lane WHEN -1 THEN 0 ELSE 1 END AS is_in_chat, conflicts, wasted_tokens, wasted_tokens_max,
        wasted_cost, wasted_cost_max, estimated, unpriced_calls FROM conflict_sums",
    of_rows: "kind, CAST(CASE WHEN conversation_id IS NULL THEN 0 ELSE 1 END AS BIGINT), 1, wasted_tokens, wasted_tokens_max,
        wasted_cost, wasted_cost_max, estimated, unpriced_calls FROM conflicts WHERE",
    time: "at",
};

impl Summed {
    /// Whole quarters come from the sums, and only the period's two ends from rows. The sums do not know whose they are.
    fn add_up<T: FromRow>(&self, tx: &Tx, filter: &Filter, span: &Range<Time>) -> Result<Vec<T>> {
        let Self { groups, figures, of_sums, of_rows, time } = self;
        let whole =
            Some(Time(span.start.0 - 1).start_of(QUARTER) + QUARTER..span.end.start_of(QUARTER))
                .filter(|whole| filter.who.is_none() && !whole.is_empty())
                .unwrap_or(span.end..span.end);
        let (about, first, second) = filter.about();
        let sum = |figure| format!("CAST(COALESCE(SUM({figure}), 0) AS BIGINT)");
        let sums = Vec::from_iter(figures.split(", ").map(sum)).join(", ");
        let group_by =
            groups.strip_suffix(',').map(|groups| format!("GROUP BY {groups}")).unwrap_or_default();
        let select = format!(
            "SELECT {groups} {sums} FROM (SELECT {of_sums} WHERE began_at >= ?4 AND began_at < ?5
                 UNION ALL SELECT {of_rows} {about} AND {time} >= ?3 AND {time} < ?4
                 UNION ALL SELECT {of_rows} {about} AND {time} >= ?5 AND {time} < ?6) AS parts {group_by}"
        );
        tx.all(&select, params![first, second, span.start, whole.start, whole.end, span.end])
    }
}

/// When each of the latest `most` answered turns began, and how many milliseconds it took. Newest first.
pub fn answered_turns(tx: &Tx, filter: &Filter, most: u32) -> Result<Vec<(Time, i64)>> {
    let (span, (about, first, second)) = (filter.span(), filter.about());
    let select = format!(
        "SELECT started_at, turn_ms FROM generations WHERE {about} AND started_at >= ?3 AND started_at < ?4
         AND turn_ms IS NOT NULL AND outcome = 'used' ORDER BY started_at DESC LIMIT ?5"
    );
    tx.all(&select, params![first, second, span.start, span.end, most])
}

/// One platform's messages. Its fields are the public JSON.
#[derive(Clone, Copy, Serialize)]
pub struct Traffic {
    /// Without groups' chatter.
    pub received: i64,
    /// Those that shared their answer with a later one.
    pub merged: i64,
    pub paid_sent: i64,
}

/// By platform, for those that had any.
pub fn traffic(tx: &Tx, filter: &Filter) -> Result<BTreeMap<String, Traffic>> {
    let (span, (about, first, second)) = (filter.span(), filter.about());
    let select = format!(
        "SELECT COUNT(*), COUNT(CASE outcome WHEN 'merged' THEN 1 END),
             (SELECT COUNT(*) FROM sends WHERE {about} AND is_paid = 1 AND at >= ?3 AND at < ?4 AND bot LIKE ?5)
         FROM messages WHERE {about} AND stored_at >= ?3 AND stored_at < ?4 AND outcome <> 'overheard'
             AND input <> 'decision' AND +room_id IN (SELECT id FROM rooms WHERE bot LIKE ?5)"
    );
    let bots: Vec<BotId> = tx.all("SELECT DISTINCT bot FROM rooms", params![])?;
    let mut all = BTreeMap::new();
    for platform in BTreeSet::from_iter(bots.iter().map(BotId::platform)) {
        let (received, merged, paid_sent) =
            tx.one(&select, params![first, second, span.start, span.end, format!("{platform}:%")])?;
        if received + paid_sent > 0 {
            all.insert(platform.into(), Traffic { received, merged, paid_sent });
        }
    }
    Ok(all)
}
