//! What conflicts cost over a period, and whether it is getting worse.

use std::{collections::BTreeMap, time::Duration};

use serde::Serialize;
use strum::IntoEnumIterator;

use super::{count, range, ratio};
use crate::{
    records::{
        conflicts::ConflictKind,
        reports::{
            Filter,
            totals::{Slice, Tally, tally, work},
        },
    },
    settings::Money,
    store::{Result, Tx},
    time::{DAY, HOUR, Time},
};

/// Fewer turns than this in either half of a period show no trend.
const ENOUGH_TURNS: i64 = 20;

#[derive(Serialize)]
pub struct Summary {
    pub since: Time,
    pub until: Time,
    pub total: Slice,
    pub kinds: BTreeMap<ConflictKind, Tally>,
    pub trend: Trend,
    #[serde(skip)]
    pub step: Duration,
    pub slices: Vec<Slice>,
}

/// Conflicts a turn, in the period's two halves.
#[derive(Clone, Copy, Serialize)]
#[serde(tag = "direction", rename_all = "snake_case")]
pub enum Trend {
    Unknown,
    Steady { earlier: f64, later: f64 },
    Rising { earlier: f64, later: f64 },
    Falling { earlier: f64, later: f64 },
}

/// Covers whole hours, by default those of the last seven days.
pub fn summarise(tx: &Tx, filter: &Filter) -> Result<Summary> {
    let until = filter.until.unwrap_or(Time::END).min(tx.now + Duration::from_millis(1));
    let since = filter.since.unwrap_or(until - DAY * 7).clamp(Time(0), until.max(Time(0)));
    let since = since.start_of_hour();
    let span = until.since(since);
    let step = [HOUR, HOUR * 6, DAY].into_iter().find(|step| span <= *step * 50);
    let step = step.unwrap_or(DAY * (span.as_secs() / DAY.as_secs() / 45 + 1) as u32);

    let wanted =
        ConflictKind::iter().filter(|kind| filter.kinds.is_empty() || filter.kinds.contains(kind));
    let mut kinds: BTreeMap<_, _> = wanted.map(|kind| (kind, Tally::default())).collect();
    let mut slices = Vec::new();
    for start in std::iter::successors(Some(since), |start| Some(*start + step))
        .take_while(|start| *start < until)
    {
        let end = until.min(start + step);
        let mut slice = work(tx, filter, start, end)?;
        for (kind, total) in &mut kinds {
            let tally = tally(tx, filter, *kind, start, end)?;
            (*total, slice.tally) = (*total + tally, slice.tally + tally);
        }
        slices.push(slice);
    }
    let total = Slice { since, ..sum(&slices) };
    Ok(Summary { since, until, total, kinds, trend: trend(&slices), step, slices })
}

fn sum(slices: &[Slice]) -> Slice {
    slices.iter().fold(Slice::default(), |sum, slice| Slice {
        since: sum.since,
        turns: sum.turns + slice.turns,
        turn_ms: sum.turn_ms + slice.turn_ms,
        tokens: sum.tokens + slice.tokens,
        cost: sum.cost + slice.cost,
        tally: sum.tally + slice.tally,
    })
}

fn trend(slices: &[Slice]) -> Trend {
    let active = &slices[slices.iter().position(|slice| slice.turns > 0).unwrap_or(0)..];
    let (first, second) = active.split_at(active.len() / 2);
    let (first, second) = (sum(first), sum(second));
    let (earlier, later) = (first.rate(), second.rate());
    // Two standard errors of the difference, taking conflicts to come at random.
    let noise =
        2.0 * (earlier / first.turns.max(1) as f64 + later / second.turns.max(1) as f64).sqrt();
    let is_change = (later - earlier).abs() > noise.max(earlier * 0.1);
    match () {
        () if first.turns.min(second.turns) < ENOUGH_TURNS => Trend::Unknown,
        () if !is_change => Trend::Steady { earlier, later },
        () if later > earlier => Trend::Rising { earlier, later },
        () => Trend::Falling { earlier, later },
    }
}

impl Slice {
    /// Conflicts a turn.
    pub fn rate(&self) -> f64 {
        ratio(self.tally.conflicts, self.turns.max(1))
    }

    /// What a provider may have billed unseen belongs to the total as well.
    pub fn waste_in_words(&self) -> String {
        let share = |least: i64, most: i64, total: i64| {
            let percent = |share: f64| format!("{:.1}%", share.min(1.0) * 100.0);
            range(
                percent(ratio(least, total)),
                percent(ratio(most, total + most - least)),
                |words| words,
            )
        };
        let waste = self.tally.waste;
        let tokens = share(waste.tokens, waste.tokens_max, self.tokens);
        let all_tokens = range(self.tokens, self.tokens + waste.tokens_max - waste.tokens, count);
        let mut words = format!("{} of {all_tokens} tokens ({tokens})", waste.tokens_in_words());
        if self.cost.is_priced() {
            let money = share(waste.cost.0, waste.cost_max.0, self.cost.0);
            let all_money =
                range(self.cost, self.cost + Money(waste.cost_max.0 - waste.cost.0), |cost| {
                    cost.to_string()
                });
            words += &format!(", and {} of {all_money} in money ({money})", waste.cost_in_words());
        }
        words
    }
}

impl std::fmt::Display for Trend {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let (word, earlier, later) = match *self {
            Self::Unknown => return f.write_str("too few turns to tell"),
            Self::Steady { earlier, later } => ("steady", earlier, later),
            Self::Rising { earlier, later } => ("rising", earlier, later),
            Self::Falling { earlier, later } => ("falling", earlier, later),
        };
        write!(
            f,
            "{word}: {earlier:.2} conflicts a turn in the first half, {later:.2} in the second"
        )
    }
}
