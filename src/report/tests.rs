//! Holds the summary to a plain recount of random traffic.

use std::{ops::Range, path::Path, sync::Arc, time::Duration};

use jiff::tz::TimeZone;
use parking_lot::Mutex;
use rusqlite::Connection;

use super::{conflicts, summary::summarise};
use crate::{
    bot::budget,
    ids::ConversationId,
    model::Usage,
    records::{
        Conflict, ConflictKind,
        ledger::{self, CallPurpose, GenerationOutcome},
        reports::{Filter, log::Page, totals::Slice},
    },
    settings::{Settings, Source},
    store::{Result, Tx, TxKind, sqlite},
    support::time::{DAY, HOUR, MINUTE, Time},
};

/// Each with a moment at which its clocks change, if they do.
const ZONES: [(&str, &str); 5] = [
    ("Asia/Kolkata", "2026-03-01T00:00Z"),
    ("Asia/Kathmandu", "2026-03-01T00:00Z"),
    ("Australia/Lord_Howe", "2026-04-04T15:00Z"),
    ("America/St_Johns", "2026-03-08T05:30Z"),
    ("Europe/Berlin", "2026-10-25T01:00Z"),
];

struct Books {
    connection: Connection,
    settings: Arc<Settings>,
}

#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Answered,
    Dropped,
    Refused,
    RefusedLater,
    Failed,
}

#[derive(Clone, Copy)]
struct Call {
    at: Time,
    conversation: i64,
    is_priced: bool,
    prompt: i64,
    fate: Fate,
}

impl Call {
    /// Its conflict comes a minute later, and so may be in the next period.
    fn ended_at(&self) -> Time {
        self.at + MINUTE
    }

    /// The provider caches three quarters of each prompt, at a tenth of the price. Money is in billionths.
    fn cost(&self) -> i64 {
        if self.is_priced {
            self.prompt / 4 * 1000 + self.prompt / 4 * 3 * 100 + 10 * 5000
        } else {
            0
        }
    }

    fn kind(&self) -> Option<ConflictKind> {
        match self.fate {
            Fate::Answered => None,
            Fate::Dropped => Some(ConflictKind::StaleGeneration),
            Fate::Refused | Fate::RefusedLater => Some(ConflictKind::Undeliverable),
            Fate::Failed => Some(ConflictKind::Failed),
        }
    }
}

impl Books {
    fn open() -> Self {
        let mut connection = sqlite::prepare(Connection::open_in_memory().unwrap()).unwrap();
        sqlite::upgrade::migrate(&mut connection).unwrap();
        let prices = "prices.priced = { input = 1, cached_input = 0.1, output = 5 }";
        let source = Source::new(Path::new("lullbot.toml"), prices, Vec::new());
        Self { connection, settings: Arc::new(Settings::from_source(source).unwrap()) }
    }

    fn at<T: Send + 'static>(
        &self,
        now: Time,
        work: impl Fn(&Tx, &Settings) -> Result<T> + Send + Sync + 'static,
    ) -> T {
        let (result, settings) = (Arc::new(Mutex::new(None)), self.settings.clone());
        let kept = result.clone();
        let job =
            Arc::new(move |tx: &Tx| work(tx, &settings).map(|value| *kept.lock() = Some(value)));
        sqlite::commit(&self.connection, &|| now, &[(TxKind::Write, job)])
            .unwrap()
            .remove(0)
            .unwrap();
        result.lock().take().unwrap()
    }

    fn record(&self, call: Call) {
        let (id, model) =
            (ConversationId(call.conversation), if call.is_priced { "priced" } else { "other" });
        let generation = self
            .at(call.at, move |tx, _| ledger::open(tx, id, CallPurpose::Reply, model, call.prompt));
        self.at(call.ended_at(), move |tx, settings| {
            let is_cut = call.fate == Fate::Dropped;
            let cached_tokens = if is_cut { 0 } else { call.prompt / 4 * 3 };
            let usage = Usage {
                prompt_tokens: call.prompt,
                cached_tokens,
                completion_tokens: 10,
                estimated: is_cut,
                unfinished: is_cut,
            };
            ledger::measure(tx, generation, &usage)?;
            let (outcome, took) = match call.fate {
                Fate::Answered | Fate::RefusedLater => (GenerationOutcome::Used, Some(MINUTE)),
                Fate::Refused => (GenerationOutcome::Undeliverable, Some(MINUTE)),
                Fate::Dropped => (GenerationOutcome::Stale, None),
                Fate::Failed => (GenerationOutcome::Error, None),
            };
            let mut waste = budget::book(tx, settings, generation, outcome, took)?;
            if call.fate == Fate::RefusedLater {
                waste = ledger::mark_undelivered(tx, generation)?;
            }
            call.kind().map_or(Ok(()), |kind| {
                Conflict::new(kind, id, "").of(generation).wasting(waste).log(tx)
            })
        });
    }
}

fn recount(calls: &[Call], span: &Range<Time>) -> [i64; 10] {
    let begun = || calls.iter().filter(|call| span.contains(&call.at));
    let wasted =
        || calls.iter().filter(|call| call.kind().is_some() && span.contains(&call.ended_at()));
    [
        begun().filter(|call| call.fate == Fate::Answered).count() as i64,
        begun().filter(|call| matches!(call.fate, Fate::Refused | Fate::RefusedLater)).count()
            as i64,
        wasted().filter(|call| call.fate == Fate::Failed).count() as i64,
        begun().map(|call| call.prompt + 10).sum(),
        begun().map(Call::cost).sum(),
        begun().filter(|call| !call.is_priced).count() as i64,
        wasted().count() as i64,
        wasted().map(|call| call.prompt + 10).sum(),
        wasted().map(Call::cost).sum(),
        wasted().filter(|call| !call.is_priced).count() as i64,
    ]
}

fn figures(Slice { work, failed_turns, tally, .. }: &Slice) -> [i64; 10] {
    let waste = tally.waste;
    [
        work.turns,
        work.undelivered_turns,
        *failed_turns,
        work.tokens,
        work.cost.0,
        work.unpriced_calls,
        tally.conflicts,
        waste.tokens,
        waste.cost.0,
        waste.unpriced_calls,
    ]
}

#[test]
fn every_figure_equals_a_recount() {
    for (seed, (zone, change)) in (0..10).zip(ZONES.iter().cycle()) {
        let (mut random, books, zone) =
            (fastrand::Rng::with_seed(seed), Books::open(), TimeZone::get(zone).unwrap());
        let start = Time(change.parse::<jiff::Timestamp>().unwrap().as_millisecond()) - DAY * 2;
        // Half of the moments are on a quarter, where an end that is off by one shows.
        let moment = |random: &mut fastrand::Rng| match random.bool() {
            true => start + MINUTE * 15 * random.u32(..384),
            false => start + Duration::from_millis(random.u64(..4 * 86_400_000)),
        };
        let fates = [
            Fate::Answered,
            Fate::Answered,
            Fate::Dropped,
            Fate::Refused,
            Fate::RefusedLater,
            Fate::Failed,
        ];
        let mut calls = Vec::from_iter((0..400).map(|_| Call {
            at: moment(&mut random),
            conversation: random.i64(1..=20),
            is_priced: random.u8(..5) > 0,
            prompt: random.i64(1..500) * 4,
            fate: fates[random.usize(..fates.len())],
        }));
        calls.sort_by_key(|call| call.at);
        calls.iter().for_each(|call| books.record(*call));

        for round in 0..12 {
            let ends = [moment(&mut random), moment(&mut random)];
            let span = if round == 0 {
                start - DAY * 20..start + DAY * 5
            } else {
                ends[0].min(ends[1])..ends[0].max(ends[1])
            };
            let (filter, own_zone) = (
                Filter { since: Some(span.start), until: Some(span.end), ..Filter::default() },
                zone.clone(),
            );
            let (summary, log) = books.at(start + DAY * 9, move |tx, _| {
                Ok((
                    summarise(tx, &filter, &own_zone)?,
                    conflicts::page(tx, &filter, Page::Before(None), 1000, true)?,
                ))
            });
            assert_eq!(figures(&summary.total), recount(&calls, &span), "seed {seed}");
            for (kind, tally) in &summary.kinds {
                let rows = Vec::from_iter(
                    log.iter().filter(|row| row.kind == *kind).map(|row| row.waste.cost.0),
                );
                assert_eq!(
                    (tally.conflicts, tally.waste.cost.0),
                    (rows.len() as i64, rows.iter().sum()),
                    "seed {seed}"
                );
            }

            let mut next = span.start;
            for bar in &summary.slices {
                assert_eq!(
                    (bar.since, figures(bar)),
                    (next, recount(&calls, &(bar.since..bar.until))),
                    "seed {seed}"
                );
                let format = if summary.step >= DAY { "%H:%M" } else { "00:%M" };
                let is_at_change = bar.since.since(start + DAY * 2 - HOUR) < HOUR * 2;
                assert!(
                    bar.since == span.start
                        || is_at_change
                        || bar.since.in_zone(&zone, format) == "00:00",
                    "seed {seed}"
                );
                next = bar.until;
            }
            assert_eq!(next, span.end);

            let trend = serde_json::to_value(summary.trend).unwrap();
            assert!(round > 0 || summary.trend.split_at.is_some());
            for (name, half) in
                summary.trend.split_at.iter().flat_map(|split| {
                    [("earlier", span.start..*split), ("later", *split..span.end)]
                })
            {
                let [answered, refused, failed, .., conflicts, _, _, _] = recount(&calls, &half);
                let rate = super::ratio(conflicts, answered + refused + failed);
                assert!(
                    (trend[name].as_f64().unwrap() - rate).abs() < 1e-9,
                    "seed {seed}: {trend}"
                );
            }
        }
    }
}

#[test]
fn the_trend_names_the_worst_news() {
    let start = Time(1_800_000_000_000);
    for (later, words) in [
        (vec![(Fate::Dropped, 400)], "steady: 1.00 conflicts a turn at first, 1.00 since"),
        (vec![(Fate::Dropped, 4000)], "rising: wasted money a turn is"),
        (vec![], "falling: 1.00 conflicts a turn at first, 0.00 since"),
        (
            vec![(Fate::Dropped, 400), (Fate::Refused, 4)],
            "rising: 0% of turns failed at first, 50% since",
        ),
    ] {
        let books = Books::open();
        for (day, others) in [(1, vec![(Fate::Dropped, 400)]), (5, later)] {
            for (minute, (fate, prompt)) in
                (0..).zip([[(Fate::Answered, 400)].to_vec(), others].concat().repeat(40))
            {
                books.record(Call {
                    at: start + DAY * day + MINUTE * minute,
                    conversation: 1,
                    is_priced: true,
                    prompt,
                    fate,
                });
            }
        }
        let trend = books
            .at(start + DAY * 7, |tx, _| summarise(tx, &Filter::default(), &TimeZone::UTC))
            .trend;
        let said = format!(
            "{}: {}",
            trend.direction,
            trend.evidence(&super::View::of(&books.settings)).unwrap()
        );
        assert!(said.starts_with(words), "{said}");
    }
}

#[test]
fn failures_since_the_last_answer_show_within_minutes() {
    let (books, start) = (Books::open(), Time(1_800_000_000_000));
    for (minute, fate) in (0..).zip([Fate::Answered].into_iter().chain([Fate::Failed; 5])) {
        books.record(Call {
            at: start + MINUTE * minute,
            conversation: 1,
            is_priced: true,
            prompt: 4,
            fate,
        });
    }
    let trend = books
        .at(start + MINUTE * 9, |tx, _| summarise(tx, &Filter::default(), &TimeZone::UTC))
        .trend;
    assert_eq!(
        (trend.direction.to_string(), trend.split_at),
        ("rising".into(), Some(Time(start.0 + 1)))
    );
}

#[test]
fn a_cold_first_call_sets_no_share_for_the_drops_after_it() {
    let (books, start, id) = (Books::open(), Time(1_800_000_000_000), ConversationId(1));
    let cold = Usage { prompt_tokens: 400, ..Usage::default() };
    books.at(start, move |tx, settings| {
        budget::book_aside(
            tx,
            settings,
            id,
            CallPurpose::Reply,
            "priced",
            &cold,
            GenerationOutcome::Used,
        )
    });
    let calls =
        [(1, Fate::Dropped), (2, Fate::Answered), (3, Fate::Dropped)].map(|(minute, fate)| Call {
            at: start + MINUTE * minute,
            conversation: 1,
            is_priced: true,
            prompt: 400,
            fate,
        });
    calls.iter().for_each(|call| books.record(*call));
    let summary = books.at(start + HOUR, |tx, _| summarise(tx, &Filter::default(), &TimeZone::UTC));
    assert_eq!(summary.total.tally.waste.cost.0, calls[0].cost() * 2);
}
