//! Answers to an admin's questions, for the commands and the admin page alike.

pub mod conflicts;
pub mod period;
pub mod story;
pub mod summary;
pub mod transcript;
pub mod trend;
pub mod who;

use std::ops::Range;

use jiff::tz::TimeZone;
use strum::VariantNames;

use crate::{
    records::{ConflictKind, Waste},
    settings::{Money, Settings},
    support::time::Time,
};

pub const ABOUT_ESTIMATES: &str = "~ marks an estimate. A range runs from what was seen to what a provider may bill after a hang-up. \
    Unpriced calls are of a model with no price, and are in no sum of money.";

pub const ERASED_LATER: &str = "deleted by the person later, or erased by /forget";

/// How the owner wants things shown.
#[derive(Clone)]
pub struct View {
    pub zone: TimeZone,
    pub shows_text: bool,
    currency: String,
    retention: Option<std::time::Duration>,
}

impl View {
    pub fn of(settings: &Settings) -> Self {
        Self {
            zone: settings.time_zone(),
            shows_text: settings.admin.show_text,
            currency: settings.currency.clone(),
            retention: settings.retention,
        }
    }

    pub fn second(&self, at: Time) -> String {
        at.in_zone(&self.zone, "%a %Y-%m-%d %H:%M:%S %Z")
    }

    pub fn minute(&self, at: Time) -> String {
        at.in_zone(&self.zone, "%Y-%m-%d %H:%M %Z")
    }

    /// A sum, or a range of sums, with how many calls it leaves out.
    pub fn money(
        &self,
        Range { start: least, end: most }: Range<Money>,
        is_estimate: bool,
        unpriced_calls: i64,
    ) -> String {
        let mark = if is_estimate && most.is_priced() { "~" } else { "" };
        let priced =
            format!("{mark}{} {}", range(least, most, |cost| cost.to_string()), self.currency);
        match unpriced_calls {
            0 => priced,
            calls if most.is_priced() => format!("{priced} + {} unpriced", count(calls)),
            calls => format!("{} unpriced", count(calls)),
        }
    }
}

pub fn parse_kind(written: &str) -> Result<ConflictKind, String> {
    let kind = written.trim().to_lowercase().replace('-', "_").parse();
    kind.map_err(|_| format!("the kinds are {}", ConflictKind::VARIANTS.join(", ")))
}

/// With commas between thousands.
pub fn count(number: i64) -> String {
    let digits = number.unsigned_abs().to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    format!("{}{}", if number < 0 { "-" } else { "" }, groups.join(","))
}

pub fn range<T: PartialEq>(least: T, most: T, show: impl Fn(T) -> String) -> String {
    if least == most { show(least) } else { format!("{}–{}", show(least), show(most)) }
}

pub fn ratio(part: i64, whole: i64) -> f64 {
    if whole == 0 { 0.0 } else { part as f64 / whole as f64 }
}

pub fn seconds(millis: i64) -> String {
    format!("{:.1} s", millis as f64 / 1000.0)
}

impl Waste {
    /// A tilde marks an estimate.
    pub fn tokens_in_words(&self) -> String {
        format!(
            "{}{}",
            if self.estimated { "~" } else { "" },
            range(self.tokens, self.tokens_max, count)
        )
    }

    pub fn cost_in_words(&self, view: &View) -> String {
        match self.tokens_max {
            0 => "-".into(),
            _ => view.money(self.cost..self.cost_max, self.estimated, self.unpriced_calls),
        }
    }
}

impl ConflictKind {
    /// What happened, and whether to act.
    pub fn meaning(self) -> &'static str {
        match self {
            Self::StaleGeneration => {
                "A newer message overtook an answer before it was sent, which is normal; if it costs too much, lengthen the window with debounce.patience."
            }
            Self::Sealed => {
                "An answer went out although newer messages had come, because an agent had committed, a note was written or the person never paused; no need to act."
            }
            Self::LeaseExpired => {
                "A process crashed or froze in a turn and the turn was taken over; if you did not cause it, look at that process's log."
            }
            Self::Fenced => {
                "A process that had frozen woke up and was stopped from answering twice; if it recurs, raise lease.ttl or find what stalls the machine."
            }
            Self::InDoubt => {
                "Nobody can say whether a message arrived, or whether a tool or an agent acted; for an action, check what it did, and for frequent messages, the network."
            }
            Self::Undeliverable => {
                "The platform refused a message for good; act if the detail shows a missing permission rather than a person blocking the bot."
            }
            Self::Stopped => {
                "An answer under way was stopped, by a command such as /stop or by an operator who took over; no need to act."
            }
            Self::Failed => {
                "A turn ran out of attempts, and the person was told or handed off; act on the cause in the detail."
            }
            Self::Discarded => {
                "A call was paid for and not used, because it failed or its process was stopping, and the turn went on; if frequent, act on the cause in the detail."
            }
            Self::NoteConflict => {
                "A write to a note was refused because another came first, and nothing was lost; if frequent, have writers append or merge."
            }
        }
    }
}

#[cfg(test)]
mod tests;
