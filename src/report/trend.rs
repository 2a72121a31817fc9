//! Whether things are getting worse: the earlier part of a period against the later.

use serde::Serialize;

use super::{View, ratio};
use crate::{records::reports::totals::Slice, store::Result, support::time::Time};

/// Fewer turns than this in either half show no trend.
const ENOUGH_TURNS: i64 = 20;
/// So many failed turns, with no answer since, are no accident.
const ENOUGH_FAILURES: i64 = 5;

#[derive(Clone, Copy, Default, Serialize)]
pub struct Trend {
    pub direction: Direction,
    /// Conflicts a turn.
    #[serde(flatten)]
    conflicts: Option<Halves>,
    /// What the direction is of.
    measure: Measure,
    measured: Option<Halves>,
    /// Where the earlier part ends and the later begins.
    pub split_at: Option<Time>,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Direction {
    #[default]
    #[strum(serialize = "too few turns to tell")]
    Unknown,
    Steady,
    Falling,
    Rising,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Measure {
    #[default]
    Conflicts,
    WastedTokens,
    WastedCost,
    FailedTurns,
}

#[derive(Clone, Copy, Serialize)]
struct Halves {
    earlier: f64,
    later: f64,
}

impl Trend {
    /// If every turn has failed since the last answer, the period is split there. Otherwise it is split in its middle, or
    /// at its middle answer if that leaves too few turns on one side. `answered_at` is newest first.
    pub fn of(
        bars: &[Slice],
        answered_at: &[Time],
        halves_at: impl Fn(Time) -> Result<[Slice; 2]>,
    ) -> Result<Self> {
        let Some((first, last)) = bars.first().zip(bars.last()) else { return Ok(Self::default()) };
        if let Some(failing) = bars
            .iter()
            .find(|bar| bar.unanswered_turns() > 0 && Some(&bar.until) > answered_at.first())
        {
            let halves = halves_at(
                answered_at.first().map_or(failing.since, |at| failing.since.max(Time(at.0 + 1))),
            )?;
            if halves[1].unanswered_turns() >= ENOUGH_FAILURES {
                return Ok(Self::new(Measure::FailedTurns, Direction::Rising, &halves));
            }
        }
        let middle = first.since + last.until.since(first.since) / 2;
        for split in [middle].into_iter().chain(answered_at.get(answered_at.len() / 2).copied()) {
            let halves = halves_at(split)?;
            if halves.iter().all(|half| half.all_turns() >= ENOUGH_TURNS) {
                return Ok(Self::worst_news(&halves));
            }
        }
        Ok(Self::default())
    }

    fn new(measure: Measure, direction: Direction, halves: &[Slice; 2]) -> Self {
        let (conflicts, measured) = (Some(Measure::Conflicts.of(halves)), Some(measure.of(halves)));
        Self { direction, conflicts, measure, measured, split_at: Some(halves[1].since) }
    }

    fn worst_news(halves: &[Slice; 2]) -> Self {
        [Measure::WastedTokens, Measure::WastedCost, Measure::Conflicts, Measure::FailedTurns]
            .into_iter()
            // Money cannot be compared while some calls have no price.
            .filter(|measure| {
                *measure != Measure::WastedCost
                    || halves.iter().all(|half| half.tally.waste.unpriced_calls == 0)
            })
            .map(|measure| Self::new(measure, measure.direction(halves), halves))
            .max_by_key(|trend| {
                (
                    trend.direction,
                    trend.direction != Direction::Steady || trend.measure == Measure::Conflicts,
                )
            })
            .unwrap_or_default()
    }

    /// The figures behind the direction.
    pub fn evidence(&self, view: &View) -> Option<String> {
        let Halves { earlier, later } = self.measured?;
        let words = match self.measure {
            Measure::Conflicts => format!("{earlier:.2} conflicts a turn at first, {later:.2}"),
            Measure::WastedTokens => {
                format!("{earlier:.0} wasted tokens a turn at first, {later:.0}")
            }
            Measure::WastedCost if earlier > 0.0 => {
                format!("wasted money a turn is {:.1} times what it was,", later / earlier)
            }
            Measure::WastedCost => "money has been wasted".into(),
            Measure::FailedTurns if later >= 1.0 => "every turn has failed".into(),
            Measure::FailedTurns => {
                format!("{:.0}% of turns failed at first, {:.0}%", earlier * 100.0, later * 100.0)
            }
        };
        Some(format!("{words} since {}", view.minute(self.split_at?)))
    }
}

impl Slice {
    pub fn unanswered_turns(&self) -> i64 {
        self.failed_turns + self.work.undelivered_turns
    }

    pub fn all_turns(&self) -> i64 {
        self.work.turns + self.unanswered_turns()
    }

    /// Conflicts a turn.
    pub fn rate(&self) -> f64 {
        ratio(self.tally.conflicts, self.all_turns().max(1))
    }
}

impl Measure {
    /// Its sum, and how many events make that up.
    fn total(self, slice: &Slice) -> (f64, i64) {
        let (conflicts, waste) = (slice.tally.conflicts, slice.tally.waste);
        match self {
            Self::Conflicts => (conflicts as f64, conflicts),
            Self::WastedTokens => (waste.tokens as f64, conflicts),
            Self::WastedCost => (waste.cost.units(), conflicts),
            Self::FailedTurns => (slice.unanswered_turns() as f64, slice.unanswered_turns()),
        }
    }

    fn a_turn(self, slice: &Slice) -> f64 {
        self.total(slice).0 * ratio(1, slice.all_turns())
    }

    fn of(self, [first, second]: &[Slice; 2]) -> Halves {
        Halves { earlier: self.a_turn(first), later: self.a_turn(second) }
    }

    /// A change must pass two standard errors, taking events to come at random. Waste must also
    /// change by half, since it swings with the length of people's histories.
    fn direction(self, halves: &[Slice; 2]) -> Direction {
        let Halves { earlier, later } = self.of(halves);
        let variance = |half: &Slice| self.a_turn(half).powi(2) * ratio(1, self.total(half).1);
        let least = if matches!(self, Self::WastedTokens | Self::WastedCost) { 0.5 } else { 0.1 };
        let noise = (2.0 * halves.iter().map(variance).sum::<f64>().sqrt()).max(earlier * least);
        match later - earlier {
            change if change > noise => Direction::Rising,
            change if change < -noise => Direction::Falling,
            _ => Direction::Steady,
        }
    }
}
