//! Wall-clock time as the store keeps it. Decisions take it as an argument.

use std::{
    fmt,
    ops::{Add, Sub},
    time::Duration,
};

use jiff::{
    Timestamp,
    civil::{Date, DateTime},
    tz::TimeZone,
};

pub const SECOND: Duration = Duration::from_secs(1);
pub const MINUTE: Duration = Duration::from_mins(1);
pub const QUARTER: Duration = Duration::from_mins(15);
pub const HOUR: Duration = Duration::from_hours(1);
pub const DAY: Duration = Duration::from_hours(24);

/// Milliseconds since the Unix epoch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(pub i64);

impl Time {
    pub const END: Self = Self(i64::MAX);

    pub fn now() -> Self {
        Self(Timestamp::now().as_millisecond())
    }

    pub fn from_seconds(seconds: i64) -> Self {
        Self(seconds.saturating_mul(1000))
    }

    /// Zero if `earlier` is in fact later.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0).try_into().unwrap_or(0))
    }

    /// Rounds down to a whole number of such spans since 1970.
    pub fn start_of(self, span: Duration) -> Self {
        Self(self.0.saturating_sub(self.0.rem_euclid(millis(span))))
    }

    /// What the clocks show there.
    pub fn on_clock(self, zone: &TimeZone) -> DateTime {
        zone.to_datetime(self.timestamp())
    }

    pub fn from_clock(shown: DateTime, zone: &TimeZone) -> Option<Self> {
        Some(Self(shown.to_zoned_datetime(zone.clone()).ok()?.timestamp().as_millisecond()))
    }

    /// The calendar day in UTC, on which all processes agree.
    pub fn date(self) -> Date {
        self.on_clock(&TimeZone::UTC).date()
    }

    /// As `strftime` writes it.
    pub fn in_zone(self, zone: &TimeZone, format: &str) -> String {
        self.timestamp().to_zoned_datetime(zone.clone()).strftime(format).to_string()
    }

    fn timestamp(self) -> Timestamp {
        Timestamp::from_millisecond(self.0).unwrap_or(Timestamp::MAX)
    }
}

pub fn millis(duration: Duration) -> i64 {
    duration.as_millis().try_into().unwrap_or(i64::MAX)
}

impl Add<Duration> for Time {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(millis(duration)))
    }
}

impl Sub<Duration> for Time {
    type Output = Self;

    fn sub(self, duration: Duration) -> Self {
        Self(self.0.saturating_sub(millis(duration)))
    }
}

/// RFC 3339, in UTC.
impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:.3}", self.timestamp())
    }
}

impl serde::Serialize for Time {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// The wait after the given number of failures in a row: about half a second, doubling up to
/// `longest`, with jitter so that those who failed together do not return together.
pub fn back_off(failures: u32, longest: Duration) -> Duration {
    let doubled = Duration::from_millis(500) * (1 << failures.saturating_sub(1).min(16));
    doubled.min(longest).mul_f64(0.75 + fastrand::f64() / 2.0)
}
