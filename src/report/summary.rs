//! What conflicts cost over a period, and whether it is getting worse.

use std::{collections::BTreeMap, time::Duration};

use jiff::tz::TimeZone;
use serde::Serialize;

use super::{View, count, period, range, ratio, seconds, trend::Trend};
use crate::{
    records::{
        ConflictKind,
        conflicts::Tally,
        reports::{
            Filter,
            totals::{
                Slice, Traffic, {self},
            },
        },
    },
    store::{Result, Tx},
    support::time::{DAY, SECOND, Time},
};

/// Reply times are those of the period's latest turns.
const TIMED_TURNS: u32 = 50_000;
pub const OUTSIDE_AGENTS: &str = "Outside agents";

#[derive(Serialize)]
pub struct Summary {
    pub since: Time,
    pub until: Time,
    pub total: Slice,
    pub kinds: BTreeMap<ConflictKind, Tally>,
    pub outside_agents: Tally,
    pub merged_messages: i64,
    pub platforms: BTreeMap<String, Traffic>,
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

/// By default, of the last seven days. The whole, each bar and each half of the trend are measured in the same way.
pub fn summarise(tx: &Tx, filter: &Filter, zone: &TimeZone) -> Result<Summary> {
    let until = filter.until.unwrap_or(Time::END).clamp(Time(0), Time(tx.now.0 + 1));
    let since = filter.since.unwrap_or(until - DAY * 7).clamp(Time(0), until);
    let filter = &Filter { since: Some(since), until: Some(until), ..filter.clone() };
    let measure = |span| totals::slice(tx, filter, span);
    let step = period::step_for(until.since(since));
    let slices: Vec<_> =
        period::bars(since..until, step, zone).into_iter().map(measure).collect::<Result<_>>()?;
    let (total, platforms) = (measure(since..until)?, totals::traffic(tx, filter)?);
    let (answered_at, took): (Vec<_>, _) =
        totals::answered_turns(tx, filter, TIMED_TURNS)?.into_iter().unzip();
    Ok(Summary {
        since,
        until,
        kinds: total.kinds.clone(),
        outside_agents: total.outside_agents,
        total,
        merged_messages: platforms.values().map(|traffic| traffic.merged).sum(),
        platforms,
        reply_time: ReplyTime::of(took),
        trend: Trend::of(&slices, &answered_at, |split| {
            Ok([measure(since..split)?, measure(split..until)?])
        })?,
        step,
        slices,
    })
}

/// The answer to one question: a figure, and beneath it what it rests on.
pub struct Figure {
    pub question: &'static str,
    pub answer: String,
    pub detail: String,
}

impl Summary {
    pub fn period_in_words(&self, view: &View) -> String {
        let period = format!("{} to {}", view.minute(self.since), view.minute(self.until));
        match view.retention.map(|kept_for| Time::now() - kept_for) {
            _ if self.since > Time::now() - SECOND && self.since == self.until => {
                "This period has not begun yet.".into()
            }
            Some(oldest) if oldest > self.since => format!(
                "{period}. Records from before {} are past their retention.",
                view.minute(oldest)
            ),
            _ => period,
        }
    }

    pub fn figures(&self, view: &View) -> Vec<Figure> {
        let figure = |question, answer, detail| Figure { question, answer, detail };
        let stale =
            self.kinds.get(&ConflictKind::StaleGeneration).map_or(0, |tally| tally.conflicts);
        let mut figures = vec![
            self.turns(),
            self.reply_time(),
            figure(
                "Trend",
                self.trend.direction.to_string(),
                self.trend.evidence(view).unwrap_or_default(),
            ),
            figure(
                "Merged",
                count(self.merged_messages),
                "messages needed no answer of their own".into(),
            ),
            figure("Caught", count(stale), "stale answers that nobody saw".into()),
            self.wasted_tokens(),
        ];
        figures.extend((self.total.work.tokens > 0).then(|| self.wasted_money(view)));
        figures.extend((self.outside_agents.conflicts > 0).then(|| {
            let Tally { conflicts, waste } = self.outside_agents;
            figure(
                OUTSIDE_AGENTS,
                count(conflicts),
                format!(
                    "lost races for notes, for {} tokens; counted apart",
                    waste.tokens_in_words()
                ),
            )
        }));
        figures
    }

    fn turns(&self) -> Figure {
        let Slice { work, failed_turns, .. } = self.total;
        let mut detail = format!("answered, and {} failed", count(failed_turns));
        if work.undelivered_turns > 0 {
            detail +=
                &format!("; {} more were refused by the platform", count(work.undelivered_turns));
        }
        Figure { question: "Turns", answer: count(work.turns), detail }
    }

    fn reply_time(&self) -> Figure {
        let (answer, mut detail) = match self.reply_time {
            Some(time) => (
                seconds(time.median_ms),
                format!("median; 95th percentile {}", seconds(time.p95_ms)),
            ),
            None => ("-".into(), String::new()),
        };
        if self.total.work.turns > TIMED_TURNS.into() {
            detail += &format!(", of the last {}", count(TIMED_TURNS.into()));
        }
        Figure { question: "Reply time", answer, detail }
    }

    fn wasted_tokens(&self) -> Figure {
        let (all, waste) = (self.total.work.tokens, self.total.tally.waste);
        let detail = match waste.tokens_max - waste.tokens {
            0 => format!("{} of {} tokens", waste.tokens_in_words(), count(all)),
            more => format!(
                "~{} of {} tokens, and up to {} more if hang-ups are billed",
                count(waste.tokens),
                count(all),
                count(more)
            ),
        };
        Figure { question: "Wasted", answer: share(waste.tokens, waste.tokens, all), detail }
    }

    fn wasted_money(&self, view: &View) -> Figure {
        let (question, work, waste) = ("Wasted money", self.total.work, self.total.tally.waste);
        if work.unpriced_calls > 0 && !work.cost.is_priced() {
            let detail = format!(
                "unpriced calls: {}; [prices] in the settings gives a model its price",
                count(work.unpriced_calls)
            );
            return Figure { question, answer: "unknown".into(), detail };
        }
        let all = view.money(work.cost..work.cost, work.estimated_calls > 0, work.unpriced_calls);
        let mut detail = format!("{} of {all}", share(waste.cost.0, waste.cost_max.0, work.cost.0));
        if waste.cost_max > waste.cost {
            detail =
                format!("up to {}, {detail}", view.money(waste.cost_max..waste.cost_max, false, 0));
        }
        Figure {
            question,
            answer: view.money(waste.cost..waste.cost, waste.estimated, waste.unpriced_calls),
            detail,
        }
    }
}

/// What a provider may have billed unseen belongs to the total as well.
fn share(least: i64, most: i64, all: i64) -> String {
    let percent = |share: f64| format!("{:.1}%", share.min(1.0) * 100.0);
    range(percent(ratio(least, all)), percent(ratio(most, all + most - least)), |words| words)
}
