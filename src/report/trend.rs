//! Whether things are getting worse: the first half of a period against the second.

use std::fmt;

use serde::Serialize;

use super::ratio;
use crate::records::reports::totals::{Slice, sum};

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
    /// The worst news among the measures.
    pub fn of(slices: &[Slice]) -> Self {
        let active: Vec<_> = slices.iter().copied().filter(|slice| slice.all_turns() > 0).collect();
        let since_last_answer =
            active.iter().rposition(|slice| slice.turns > 0).map_or(0, |at| at + 1);
        let is_failing = sum(&active[since_last_answer..]).failed_turns >= ENOUGH_FAILURES;
        let (first, second) =
            active.split_at(if is_failing { since_last_answer } else { active.len() / 2 });
        let halves = [sum(first), sum(second)];
        let trend = |measure: Measure, direction| {
            let (conflicts, measured) =
                (Some(Measure::Conflicts.of(&halves)), Some(measure.of(&halves)));
            Self { direction, conflicts, measure, measured }
        };
        if is_failing {
            return trend(Measure::FailedTurns, Direction::Rising);
        }
        if halves.iter().any(|half| half.all_turns() < ENOUGH_TURNS) {
            return Self::default();
        }
        [Measure::WastedTokens, Measure::WastedCost, Measure::Conflicts, Measure::FailedTurns]
            .map(|measure| trend(measure, measure.direction(&halves)))
            .into_iter()
            .max_by_key(|trend| {
                (
                    trend.direction,
                    trend.direction != Direction::Steady || trend.measure == Measure::Conflicts,
                )
            })
            .unwrap_or_default()
    }

    /// The figures behind the direction.
    pub fn evidence(&self) -> Option<String> {
        let Halves { earlier, later } = self.measured?;
        Some(match self.measure {
            Measure::Conflicts => {
                format!("{earlier:.2} conflicts a turn at first, {later:.2} lately")
            }
            Measure::WastedTokens => {
                format!("{earlier:.0} wasted tokens a turn at first, {later:.0} lately")
            }
            Measure::WastedCost if earlier > 0.0 => {
                format!("wasted money a turn is {:.1} times what it was", later / earlier)
            }
            Measure::WastedCost => "money has begun to be wasted".into(),
            Measure::FailedTurns if later >= 1.0 => "lately every turn has failed".into(),
            Measure::FailedTurns => format!(
                "{:.0}% of turns failed at first, {:.0}% lately",
                earlier * 100.0,
                later * 100.0
            ),
        })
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
            Self::FailedTurns => (slice.failed_turns as f64, slice.failed_turns),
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

impl fmt::Display for Trend {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.direction.fmt(f)?;
        self.evidence().map_or(Ok(()), |evidence| write!(f, ": {evidence}"))
    }
}
