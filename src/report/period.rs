//! Which time an admin asks about, as they write it.

use std::{collections::BTreeSet, ops::Range, time::Duration};

use jiff::{
    Timestamp,
    civil::{Date, DateTime},
    tz::TimeZone,
};

use crate::{
    records::reports::Filter,
    settings::values::parse_duration,
    support::time::{DAY, HOUR, Time},
};

/// Either end may be blank. Until means the start of its day, unless Since names the same day.
pub fn between(since: &str, until: &str, zone: &TimeZone) -> Result<Filter, String> {
    let end = |name: &str, written: &str| {
        match written.trim() {
        "" => Ok(None),
        written => time(written, zone).map(Some).ok_or(format!(
            "{name}: write an age (2h, 7d), a day (tuesday, 2026-03-01) or a time (2026-03-01T14:30)"
        )),
    }
    };
    let (since, until) = match (day(since, zone), day(until, zone)) {
        (Some((start, end)), Some((same, _))) if start == same => (Some(start), Some(end)),
        _ => (end("since", since)?, end("until", until)?),
    };
    if let Some((since, until)) = since.zip(until).filter(|(since, until)| since > until) {
        let [since, until] = [since, until].map(|at| at.in_zone(zone, "%a %Y-%m-%d %H:%M"));
        return Err(format!(
            "the period ends ({until}) before it starts ({since}); swap since and until"
        ));
    }
    Ok(Filter { since, until, ..Filter::default() })
}

/// What to say of a period in which there is nothing.
pub fn nothing_in(filter: &Filter) -> &'static str {
    if filter.since > Some(Time::now()) {
        "This period has not begun yet."
    } else {
        "Nothing in this period."
    }
}

/// The length of a bar that gives a chart at most about 50.
pub fn step_for(span: Duration) -> Duration {
    let step = [HOUR, HOUR * 6, DAY].into_iter().find(|step| span <= *step * 50);
    step.unwrap_or(DAY * (span.as_secs() / DAY.as_secs() / 45 + 1) as u32)
}

/// Cuts a period where the zone's clocks show a whole step since midnight, so a day's bar is that day.
pub fn bars(period: Range<Time>, step: Duration, zone: &TimeZone) -> Vec<Range<Time>> {
    let midnight = DateTime::from(period.start.on_clock(zone).date());
    let clocks = std::iter::successors(Some(midnight), |clock| clock.checked_add(step).ok());
    let cuts =
        clocks.filter_map(|clock| Time::from_clock(clock, zone)).take_while(|at| *at < period.end);
    let cuts =
        BTreeSet::from_iter(cuts.filter(|at| *at > period.start).chain([period.start, period.end]));
    cuts.iter().zip(cuts.iter().skip(1)).map(|(since, until)| *since..*until).collect()
}

pub fn on(written: &str, zone: &TimeZone) -> Result<Filter, String> {
    let fix = "write a weekday, `today`, `yesterday` or a date such as 2026-03-01";
    let (since, until) =
        day(written.split(['T', ' ']).next().unwrap_or_default(), zone).ok_or(fix)?;
    Ok(Filter { since: Some(since), until: Some(until), ..Filter::default() })
}

/// An age, a day or a moment.
fn time(written: &str, zone: &TimeZone) -> Option<Time> {
    if written.eq_ignore_ascii_case("now") {
        return Some(Time::now());
    }
    let local = || Time::from_clock(written.parse().ok()?, zone);
    let moment =
        written.parse::<Timestamp>().ok().map(|at| Time(at.as_millisecond())).or_else(local);
    let age = || parse_duration(written.trim_end_matches(" ago")).ok().map(|age| Time::now() - age);
    moment.or_else(age).or_else(|| Some(day(written, zone)?.0))
}

/// The start and end of a date, of `today` or `yesterday`, or of the latest such weekday.
fn day(written: &str, zone: &TimeZone) -> Option<(Time, Time)> {
    let (written, today) =
        (written.trim().to_lowercase(), zone.to_datetime(Timestamp::now()).date());
    let mut last_week = std::iter::successors(Some(today), |day| day.yesterday().ok()).take(7);
    let day = match written.as_str() {
        "today" => today,
        "yesterday" => today.yesterday().ok()?,
        moment if moment.contains(':') => return None,
        name => last_week
            .find(|day| day.strftime("%A").to_string().to_lowercase() == name)
            .or(name.parse().ok())?,
    };
    let start = |day: Date| Time::from_clock(day.into(), zone);
    start(day).zip(start(day.tomorrow().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn until_is_the_start_of_its_day_in_the_owners_zone_unless_since_names_the_same() {
        let zone = TimeZone::get("Asia/Bangkok").unwrap();
        for (since, until, end) in [
            ("2026-03-01", "2026-03-01", "2026-03-01T17:00:00.000Z"),
            ("2026-02-28", "2026-03-01", "2026-02-28T17:00:00.000Z"),
            ("2026-03-01T08:00", "2026-03-01T09:00", "2026-03-01T02:00:00.000Z"),
        ] {
            assert_eq!(between(since, until, &zone).unwrap().until.unwrap().to_string(), end);
        }
    }
}
