//! Which records an admin asks about, as they write it.

use jiff::{
    Timestamp, ZonedDateTime,
    civil::{Date, DateTime},
    tz::TimeZone,
};
use strum::VariantNames;

use crate::{records::conflicts::ConflictKind, settings::values::parse_duration, time::Time};

pub fn parse_kind(written: &str) -> Result<ConflictKind, String> {
    let kind = written.trim().to_lowercase().replace('-', "_").parse();
    kind.map_err(|_| format!("the kinds are {}", ConflictKind::VARIANTS.join(", ")))
}

/// Until means the start of its day, unless Since names the same day.
pub fn parse_until(written: &str, since: &str) -> Result<Time, String> {
    match (parse_day(written), parse_day(since)) {
        (Ok(day), Ok(same)) if day == same && !written.contains(':') && !since.contains(':') => {
            Ok(day.1)
        }
        _ => parse_time(written),
    }
}

/// An age, a day or a moment. Without an offset, it is in this machine's time zone.
pub fn parse_time(written: &str) -> Result<Time, String> {
    let written = written.trim();
    if written.eq_ignore_ascii_case("now") {
        return Ok(Time::now());
    }
    let local = || {
        written
            .parse::<DateTime>()
            .ok()?
            .to_zoned_datetime(TimeZone::system())
            .ok()
            .map(|at| at.timestamp())
    };
    let moment =
        written.parse::<Timestamp>().ok().or_else(local).map(|at| Time(at.as_millisecond()));
    let age = || parse_duration(written.trim_end_matches(" ago")).ok().map(|age| Time::now() - age);
    moment.or_else(age).or_else(|| parse_day(written).ok().map(|(start, _)| start)).ok_or_else(
        || "write an age (2h, 7d), a day (tuesday, 2026-03-01) or a time (2026-03-01T14:30)".into(),
    )
}

/// The start and end of a date, of `today` or `yesterday`, or of the latest such weekday.
pub fn parse_day(written: &str) -> Result<(Time, Time), String> {
    let (written, today) = (written.trim().to_lowercase(), ZonedDateTime::now().date());
    let mut last_week = std::iter::successors(Some(today), |day| day.yesterday().ok()).take(7);
    let day = match written.as_str() {
        "today" => Some(today),
        "yesterday" => today.yesterday().ok(),
        name => last_week
            .find(|day| day.strftime("%A").to_string().to_lowercase() == name)
            .or(name.parse().ok()),
    };
    let start = |day: Date| {
        Some(Time(day.to_zoned_datetime(TimeZone::system()).ok()?.timestamp().as_millisecond()))
    };
    day.and_then(|day| start(day).zip(start(day.tomorrow().ok()?)))
        .ok_or_else(|| "write a weekday, `today`, `yesterday` or a date such as 2026-03-01".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_same_day_twice_is_that_whole_day() {
        let (start, end) = parse_day("2026-03-01").unwrap();
        assert_eq!(parse_until("2026-03-01", " 2026-03-01"), Ok(end));
        assert_eq!(parse_until("2026-03-01", "2026-02-28"), Ok(start));
        assert_eq!(parse_until("2026-03-01T00:00", "2026-03-01"), Ok(start));
        assert!(parse_until("Now", "") >= parse_time("1s"));
    }
}
