//! One person's story: what became of each message, and what the bot was doing meanwhile.

use std::time::Duration;

use crate::{
    ids::{Platforms, Subject},
    records::{
        intake::{self, HEARTBEAT},
        ledger::{Fate, Purpose},
        messages::Outcome,
        people,
        reports::{
            Filter,
            log::{self, Entry, Page},
            timeline::{self, Generation, Message},
        },
    },
    store::{Result, Tx},
    time::{DAY, Time},
};

/// Of each kind of event, the latest so many.
pub const MOST: u32 = 1000;

pub enum Event {
    Message(Message),
    Generation(Generation),
    Conflict(Entry),
    Downtime { since: Time, until: Option<Time> },
}

impl Event {
    pub fn at(&self) -> Time {
        match self {
            Self::Message(Message { at, .. })
            | Self::Generation(Generation { at, .. })
            | Self::Conflict(Entry { at, .. }) => *at,
            Self::Downtime { since, .. } => *since,
        }
    }
}

/// The people whom an id, a bare number or a name may mean, with their names.
pub fn find_people(tx: &Tx, platforms: Platforms, written: &str) -> Result<Vec<(Subject, String)>> {
    let ids = platforms.iter().map(|platform| format!("{platform}:{written}"));
    let mut found = Vec::new();
    for id in ids.chain([written.to_lowercase()]) {
        found.extend(people::with_id(tx, &id)?);
    }
    if found.is_empty() { people::named(tx, written.trim_start_matches('@')) } else { Ok(found) }
}

/// In order of time, by default for the last seven days.
pub fn tell(tx: &Tx, filter: &Filter) -> Result<Vec<Event>> {
    let until = filter.until.unwrap_or(Time::END);
    let since = filter.since.unwrap_or(until.min(tx.now) - DAY * 7);
    let mut events = downtime(tx, filter.person().unwrap_or_default(), since, until)?;
    events.extend(
        timeline::messages(tx, filter, since, until, MOST)?.into_iter().rev().map(Event::Message),
    );
    let conflicts =
        log::page(tx, &Filter { since: Some(since), ..filter.clone() }, Page::Before(None), MOST)?;
    events.extend(conflicts.into_iter().rev().map(Event::Conflict));
    events.extend(
        timeline::generations(tx, filter, since, until, MOST)?
            .into_iter()
            .rev()
            .map(Event::Generation),
    );
    events.sort_by_key(Event::at);
    Ok(events)
}

/// The gaps in which no process could hear the person's platform.
fn downtime(tx: &Tx, person: &str, since: Time, until: Time) -> Result<Vec<Event>> {
    let spans = intake::uptime(tx)?;
    let (mut gaps, mut heard_until) = (Vec::new(), None::<Time>);
    for (_, began_at, seen_at) in
        spans.into_iter().filter(|(bot, ..)| person.split(':').next() == Some(bot.platform()))
    {
        if let Some(last) =
            heard_until.filter(|last| began_at.since(*last) > Duration::from_secs(2))
        {
            gaps.push((last, Some(began_at)));
        }
        heard_until = heard_until.max(Some(seen_at));
    }
    gaps.extend(
        heard_until.filter(|last| tx.now.since(*last) > HEARTBEAT * 2).map(|last| (last, None)),
    );
    gaps.retain(|(start, end)| *start < until && end.is_none_or(|end| end > since));
    Ok(gaps.into_iter().map(|(since, until)| Event::Downtime { since, until }).collect())
}

impl Outcome {
    pub fn in_words(self) -> &'static str {
        match self {
            Self::Waiting => "waiting for its answer",
            Self::Answered => "answered",
            Self::Merged => "merged into one answer with the next",
            Self::Stopped => "stopped by the person",
            Self::Denied => "denied: no access",
            Self::OverLimit => "over a limit on messages",
            Self::OverBudget => "over a limit on spending",
            Self::Failed => "failed: no answer could be had",
            Self::Undeliverable => "undeliverable: the platform refused the answer",
            Self::InDoubt => "in doubt: the answer may not have arrived",
            Self::Command => "a command",
            Self::Overheard => "not addressed to the bot",
            Self::Silent => "not addressed to the bot, and the model chose to stay silent",
            Self::Deleted => "deleted by the person",
            Self::Unreadable => "of a kind that the bot cannot read",
            Self::Away => "too old by the time the bot was back",
        }
    }
}

impl Generation {
    pub fn in_words(&self) -> String {
        let fate = match (self.purpose, self.fate) {
            (_, Fate::Running) => "under way",
            (Purpose::Reply, Fate::Used) => "sent",
            (_, Fate::Used) => "saved",
            (_, Fate::Stale) => "dropped as stale",
            (_, Fate::Stopped) => "stopped",
            (_, Fate::Error) => "model error",
            (_, Fate::Crashed) => "lost in a crash",
            (_, Fate::HandedOver) => "handed over",
            (_, Fate::NoteConflict) => "lost a race for a note",
            (_, Fate::Undeliverable) => "undeliverable",
        };
        let (purpose, mark): (&str, _) =
            (self.purpose.into(), if self.estimated { "~" } else { "" });
        format!("{purpose} by {}, {mark}{} tokens: {fate}", self.model, super::count(self.tokens))
    }
}

pub fn downtime_in_words(until: Option<Time>) -> String {
    match until {
        Some(until) => format!("the bot was down or cut off until {}", until.local("%a %H:%M:%S")),
        None => "the bot has been down or cut off since".into(),
    }
}
