//! `handoff.hours`, in OpenStreetMap's syntax.

use chrono::{DateTime, NaiveDateTime};
use jiff::{Timestamp, tz::TimeZone};
use opening_hours::OpeningHours;

use crate::support::time::Time;

pub struct Hours(OpeningHours);

impl std::str::FromStr for Hours {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // These need a country or a place, and would never match.
        if let Some(word) = ["PH", "SH", "sunrise", "sunset", "dawn", "dusk"]
            .iter()
            .find(|word| text.contains(*word))
        {
            return Err(format!(
                "the bot does not know when `{word}` is; write dates and times, as in \"Mo-Fr 09:00-18:00; Dec 25 off\""
            ));
        }
        let text = text.replace(['–', '—'], "-").replace(" - ", "-");
        let tight = Vec::from_iter(text.split('-').map(str::trim)).join("-");
        if let Some(span) = tight.split([' ', ',', ';']).find(|span| is_on_a_12_hour_clock(span)) {
            return Err(format!(
                "`{span}` would end the next morning; use the 24-hour clock, as in 09:00-17:00, or 18:00-02:00 for a night"
            ));
        }
        let hours = text.parse::<OpeningHours>().map(Self);
        hours.map_err(|_| format!("`{text}` are no opening hours; write them as in \"Mo-Fr 09:00-18:00; Sa 10:00-14:00\""))
    }
}

/// As `9:00-5:00`: it begins in the morning, and ends at an earlier hour of one digit.
fn is_on_a_12_hour_clock(span: &str) -> bool {
    let hours = || {
        let (from, to) = span.split_once('-')?;
        let (from, to) = (from.split_once(':')?.0, to.split_once(':')?.0);
        Some((from.parse::<u8>().ok()?, to.parse::<u8>().ok().filter(|_| to.len() == 1)?))
    };
    hours().is_some_and(|(from, to)| from <= 12 && (1..from).contains(&to))
}

impl Hours {
    /// `now` if it is within the hours, and nothing if they never begin again.
    pub fn next_open(&self, now: Time, zone: &TimeZone) -> Option<Time> {
        let local = wall_clock(now, zone)?;
        let open = self
            .0
            .iter_range(local, local + chrono::Days::new(400))
            .find(|span| span.kind == opening_hours::RuleKind::Open)?;
        if open.range.start <= local {
            return Some(now);
        }
        let start = TimeZone::UTC
            .to_datetime(Timestamp::from_second(open.range.start.and_utc().timestamp()).ok()?);
        Some(Time(start.to_zoned_datetime(zone.clone()).ok()?.timestamp().as_millisecond()))
    }
}

fn wall_clock(time: Time, zone: &TimeZone) -> Option<NaiveDateTime> {
    let offset = zone.to_offset(Timestamp::from_millisecond(time.0).ok()?).seconds();
    Some(DateTime::from_timestamp_millis(time.0 + i64::from(offset) * 1000)?.naive_utc())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_next_opening_is_by_the_shops_clock_across_a_change_of_daylight_saving() {
        let (hours, zone) = (
            "Mo-Fr 09:00-18:00".parse::<Hours>().unwrap(),
            TimeZone::get("Europe/Berlin").unwrap(),
        );
        let next = |now: &str| {
            hours
                .next_open(Time(now.parse::<Timestamp>().unwrap().as_millisecond()), &zone)
                .unwrap()
                .to_string()
        };
        assert_eq!(next("2026-03-27T16:59:00Z"), "2026-03-27T16:59:00.000Z");
        assert_eq!(next("2026-03-27T17:00:00Z"), "2026-03-30T07:00:00.000Z");
        for night in ["Mo-Fr 18:00-2:00", "10:00-02:00", "9:00-17:00", "Mo - Fr 9:00 - 17:00"] {
            assert!(night.parse::<Hours>().is_ok(), "{night}");
        }
        for bad in [
            "Mo-Fr 9:00–5:00",
            "Mo - Fr 9:00 - 5:00",
            "weekdays, nine to six",
            "Mo-Fr 09:00-18:70",
            "Mo-Fr 09:00-18:00; PH off",
        ] {
            assert!(bad.parse::<Hours>().is_err(), "{bad}");
        }
    }
}
