//! One person's story: what became of each message, and what the bot was doing meanwhile.

use std::time::Duration;

use super::{
    Filter,
    log::{self, Entry, Page},
};
use crate::{
    debounce::Reason,
    ids::{BotId, Subject},
    records::{
        intake::HEARTBEAT,
        ledger::{Fate, Purpose},
        messages::Outcome,
    },
    store::{Result, Tx, from_row, params},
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

pub struct Message {
    pub at: Time,
    pub sent_at: Time,
    pub conversation: String,
    pub outcome: Outcome,
    pub window_ms: Option<i64>,
    pub window_reason: Option<Reason>,
    pub text: String,
}

from_row!(Message: at, sent_at, conversation, outcome, window_ms, window_reason, text);

pub struct Generation {
    pub at: Time,
    pub finished_at: Option<Time>,
    /// When its lease was released.
    pub closed_at: Option<Time>,
    pub purpose: Purpose,
    pub fate: Fate,
    pub model: String,
    pub tokens: i64,
    pub estimated: bool,
}

from_row!(Generation: at, finished_at, closed_at, purpose, fate, model, tokens, estimated);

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
pub fn find_people(tx: &Tx, written: &str) -> Result<Vec<(Subject, String)>> {
    let ids = crate::adapters::names().into_iter().map(|platform| format!("{platform}:{written}"));
    let mut people = Vec::new();
    for id in ids.chain([written.to_lowercase()]) {
        people.extend(tx.all("SELECT id, name FROM people WHERE id = ?1", params![id])?);
    }
    if people.is_empty() {
        let by_name =
            "SELECT id, name FROM people WHERE name <> '' AND LOWER(name) = LOWER(?1) LIMIT 20";
        people = tx.all(by_name, params![written.trim_start_matches('@')])?;
    }
    Ok(people)
}

/// Those who wrote last, latest first.
pub fn recent_people(tx: &Tx) -> Result<Vec<(Subject, String)>> {
    tx.all(
        "SELECT p.id, p.name FROM (SELECT id, conversation_id FROM messages ORDER BY id DESC LIMIT 5000) AS m
         JOIN conversations c ON c.id = m.conversation_id JOIN people p ON p.id = c.person
         GROUP BY p.id, p.name ORDER BY MAX(m.id) DESC LIMIT 100",
        params![],
    )
}

/// In order of time, by default for the last seven days.
pub fn tell(tx: &Tx, filter: &Filter) -> Result<Vec<Event>> {
    let until = filter.until.unwrap_or(Time::END);
    let since = filter.since.unwrap_or(until.min(tx.now) - DAY * 7);
    let (person, label, theirs) =
        (filter.person(), &filter.conversation, filter.conversation_sql());
    let messages = format!(
        "SELECT stored_at, sent_at, (SELECT label FROM conversations c WHERE c.id = conversation_id),
                outcome, window_ms, window_reason, text
         FROM messages WHERE {theirs} AND ((+stored_at >= ?3 AND +stored_at < ?4) OR (sent_at >= ?3 AND sent_at < ?4))
         ORDER BY +id DESC LIMIT ?5"
    );
    let generations = format!(
        "SELECT started_at, finished_at, closed_at, purpose, outcome, model,
                prompt_tokens + completion_tokens, estimated
         FROM generations WHERE {theirs} AND started_at >= ?3 AND started_at < ?4
         ORDER BY started_at DESC LIMIT ?5"
    );
    let mut events = downtime(tx, filter.person().unwrap_or_default(), since, until)?;
    events.extend(
        tx.all(&messages, params![person, label, since, until, MOST])?
            .into_iter()
            .rev()
            .map(Event::Message),
    );
    let conflicts =
        log::page(tx, &Filter { since: Some(since), ..filter.clone() }, Page::Before(None), MOST)?;
    events.extend(conflicts.into_iter().rev().map(Event::Conflict));
    events.extend(
        tx.all(&generations, params![person, label, since, until, MOST])?
            .into_iter()
            .rev()
            .map(Event::Generation),
    );
    events.sort_by_key(Event::at);
    Ok(events)
}

/// The gaps in which no process could hear the person's platform.
fn downtime(tx: &Tx, person: &str, since: Time, until: Time) -> Result<Vec<Event>> {
    let spans: Vec<(BotId, Time, Time)> =
        tx.all("SELECT bot, began_at, seen_at FROM uptime ORDER BY began_at", params![])?;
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
