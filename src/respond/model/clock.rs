//! What the model is told of the time. Each user turn ends with when it was sent. That never
//! changes, so one prompt is the start of the next, and providers can cache it.

use jiff::tz::TimeZone;

use crate::support::time::{DAY, HOUR, MINUTE, Time};

const IN_FULL: &str = "%A %Y-%m-%d %H:%M, UTC%:z";

pub struct Clock {
    pub now: Time,
    pub zone: TimeZone,
}

impl Default for Clock {
    fn default() -> Self {
        Self { now: Time::default(), zone: TimeZone::UTC }
    }
}

impl Clock {
    pub fn date(&self) -> String {
        self.day_of(self.now)
    }

    /// For a turn that follows one at `last`.
    pub fn stamp(&self, last: Option<Time>, at: Time) -> String {
        let count =
            |gap: std::time::Duration, unit: std::time::Duration| gap.as_secs() / unit.as_secs();
        let in_full = at.in_zone(&self.zone, IN_FULL);
        let when = match last.map(|last| (at.since(last), self.day_of(last) == self.day_of(at))) {
            Some((gap, _)) if gap >= DAY * 2 => {
                format!("{in_full}, {} days later", count(gap, DAY))
            }
            Some((gap, _)) if gap >= DAY => format!("{in_full}, a day later"),
            Some((gap, _)) if gap >= HOUR * 2 => {
                format!("{in_full}, {} hours later", count(gap, HOUR))
            }
            Some((_, true)) => at.in_zone(&self.zone, "%H:%M"),
            _ => in_full,
        };
        format!("\n\n[Time: {when}]")
    }

    /// Empty, unless the question has waited: through an outage, or for a `/retry`.
    pub fn delay(&self, asked_at: Time) -> String {
        match self.now.since(asked_at) > MINUTE * 5 {
            true => format!("\n[It is now {}]", self.now.in_zone(&self.zone, IN_FULL)),
            false => String::new(),
        }
    }

    fn day_of(&self, time: Time) -> String {
        time.in_zone(&self.zone, "%A, %Y-%m-%d")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_date_is_repeated_after_midnight_or_a_long_gap() {
        let clock = Clock {
            now: Time(0) + HOUR * 41 + MINUTE * 5,
            zone: TimeZone::get("Asia/Bangkok").unwrap(),
        };
        let after = |gap| clock.stamp(Some(clock.now - gap), clock.now);
        assert_eq!(after(MINUTE).trim(), "[Time: 00:05]");
        assert_eq!(after(MINUTE * 10).trim(), "[Time: Saturday 1970-01-03 00:05, UTC+07:00]");
        assert!(after(HOUR * 26).ends_with("a day later]"));
        assert!(clock.delay(clock.now).is_empty() && clock.delay(Time(0)).contains("00:05"));
    }
}
