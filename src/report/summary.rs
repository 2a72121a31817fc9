//! What conflicts cost over a period, and whether it is getting worse.

use std::{collections::BTreeMap, time::Duration};

use serde::Serialize;
use strum::IntoEnumIterator;

use super::{View, count, range, ratio, trend::Trend};
use crate::{
    records::{
        ConflictKind,
        reports::{
            Filter,
            totals::{
                Slice, Tally, sum, tally, work, {self},
            },
        },
    },
    store::{Result, Tx},
    support::time::{DAY, HOUR, Time},
};

/// Reply times are those of the period's latest turns.
const TIMED_TURNS: u32 = 50_000;

#[derive(Serialize)]
pub struct Summary {
    pub since: Time,
    pub until: Time,
    pub total: Slice,
    pub kinds: BTreeMap<ConflictKind, Tally>,
    /// The races for notes that they lost, which are in no other figure.
    pub outside_agents: Tally,
    pub merged_messages: i64,
    pub reply_time: Option<ReplyTime>,
    pub trend: Trend,
    #[serde(skip)]
    pub step: Duration,
    pub slices: Vec<Slice>,
}

#[derive(Clone, Copy, Serialize)]
pub struct ReplyTime {
    pub median_ms: i64,
    pub p95_ms: i64,
    /// How many turns were timed.
    pub turns: i64,
}

impl ReplyTime {
    fn of(mut times: Vec<i64>) -> Option<Self> {
        times.sort_unstable();
        let rank = |percent: usize| {
            times.get((times.len() * percent).div_ceil(100).checked_sub(1)?).copied()
        };
        Some(Self { median_ms: rank(50)?, p95_ms: rank(95)?, turns: times.len() as i64 })
    }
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
    let period = &Filter { since: Some(since), until: Some(until), ..filter.clone() };
    let outside_agents = match kinds.contains_key(&ConflictKind::NoteConflict) {
        true => totals::tally_of_outside_agents(tx, period)?,
        false => Tally::default(),
    };
    let merged_messages = totals::merged(tx, period)?;
    let reply_time = ReplyTime::of(totals::reply_times(tx, period, TIMED_TURNS)?);
    let trend = Trend::of(&slices);
    Ok(Summary {
        since,
        until,
        total,
        kinds,
        outside_agents,
        merged_messages,
        reply_time,
        trend,
        step,
        slices,
    })
}

impl Slice {
    pub fn all_turns(&self) -> i64 {
        self.turns + self.failed_turns
    }

    /// Conflicts a turn.
    pub fn rate(&self) -> f64 {
        ratio(self.tally.conflicts, self.all_turns().max(1))
    }
}

/// The answer to one question: a figure, and beneath it what it rests on.
pub struct Figure {
    pub question: &'static str,
    pub answer: String,
    pub detail: String,
}

impl Summary {
    pub fn figures(&self, view: &View) -> Vec<Figure> {
        let figure = |question, answer, detail| Figure { question, answer, detail };
        let (total, waste) = (&self.total, self.total.tally.waste);
        // What a provider may have billed unseen belongs to the total as well.
        let share = |least: i64, most: i64, all: i64| {
            let percent = |share: f64| format!("{:.1}%", share.min(1.0) * 100.0);
            range(percent(ratio(least, all)), percent(ratio(most, all + most - least)), |words| {
                words
            })
        };
        let stale =
            self.kinds.get(&ConflictKind::StaleGeneration).map_or(0, |tally| tally.conflicts);
        let mut figures = vec![
            figure(
                "Turns",
                count(total.turns),
                format!("answered, and {} failed", count(total.failed_turns)),
            ),
            figure(
                "Reply time",
                self.reply_time.map_or("-".into(), |time| super::seconds(time.median_ms)),
                self.reply_time.map_or_else(String::new, |time| {
                    let sample = if time.turns < TIMED_TURNS.into() {
                        String::new()
                    } else {
                        format!(", of the last {}", count(time.turns))
                    };
                    format!("median; 95th percentile {}{sample}", super::seconds(time.p95_ms))
                }),
            ),
            figure(
                "Trend",
                self.trend.direction.to_string(),
                self.trend.evidence().unwrap_or_default(),
            ),
            figure(
                "Merged",
                count(self.merged_messages),
                "messages needed no answer of their own".into(),
            ),
            figure("Caught", count(stale), "stale answers that nobody saw".into()),
            figure(
                "Wasted",
                share(waste.tokens, waste.tokens, total.tokens),
                match waste.tokens_max - waste.tokens {
                    0 => format!("{} of {} tokens", waste.tokens_in_words(), count(total.tokens)),
                    more => format!(
                        "~{} of {} tokens, and up to {} more if hang-ups are billed",
                        count(waste.tokens),
                        count(total.tokens),
                        count(more)
                    ),
                },
            ),
        ];
        figures.extend(total.cost.is_priced().then(|| {
            let most = if waste.cost_max > waste.cost {
                format!("up to {}, ", view.money(waste.cost_max, waste.cost_max))
            } else {
                String::new()
            };
            let share = share(waste.cost.0, waste.cost_max.0, total.cost.0);
            figure(
                "Wasted money",
                view.money(waste.cost, waste.cost),
                format!("{most}{share} of {}", view.money(total.cost, total.cost)),
            )
        }));
        figures.extend((self.outside_agents.conflicts > 0).then(|| {
            let Tally { conflicts, waste } = self.outside_agents;
            figure(
                "Outside agents",
                count(conflicts),
                format!(
                    "lost races for notes, for {} tokens; counted apart",
                    waste.tokens_in_words()
                ),
            )
        }));
        figures
    }
}
