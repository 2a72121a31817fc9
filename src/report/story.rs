//! One person's story: what became of each message, and what the bot was doing meanwhile.

use std::time::Duration;

use super::{View, who, who::Places};
use crate::{
    ids::ConversationId,
    records::{
        handoffs::Cause,
        intake,
        intake::HEARTBEAT,
        journal::Kind,
        ledger::{Fate, Purpose},
        messages::Outcome,
        reports::{
            Filter,
            log::{Entry, Page},
            timeline,
            timeline::{Generation, Message, Remark},
        },
    },
    settings::Agent,
    store::{Result, Tx},
    time::{DAY, Time},
};

/// Of each kind of event, the latest so many.
const MOST: u32 = 1000;

pub struct Story {
    /// In order of time.
    pub events: Vec<Event>,
    pub places: Places,
    /// Set if there is more, before this time.
    pub cut_at: Option<Time>,
}

pub enum Event {
    Message(Message),
    Generation(Generation),
    Conflict(Entry),
    Remark(Remark),
    Downtime { since: Time, until: Option<Time> },
}

impl Event {
    pub fn at(&self) -> Time {
        match self {
            Self::Message(Message { at, .. })
            | Self::Generation(Generation { at, .. })
            | Self::Remark(Remark { at, .. })
            | Self::Conflict(Entry { at, .. }) => *at,
            Self::Downtime { since, .. } => *since,
        }
    }

    pub fn conversation(&self) -> Option<ConversationId> {
        match self {
            Self::Message(Message { conversation, .. })
            | Self::Generation(Generation { conversation, .. })
            | Self::Remark(Remark { conversation, .. }) => Some(*conversation),
            Self::Conflict(entry) => entry.conversation_id,
            Self::Downtime { .. } => None,
        }
    }
}

/// By default, that of the last seven days.
pub fn tell(tx: &Tx, filter: &Filter) -> Result<Story> {
    let until = filter.until.unwrap_or(Time::END);
    let since = filter.since.unwrap_or(until.min(tx.now) - DAY * 7);
    let filter = &Filter { since: Some(since), ..filter.clone() };
    let kinds: [Vec<_>; 4] = [
        timeline::messages_sent_or_stored(tx, filter, MOST)?
            .into_iter()
            .map(Event::Message)
            .collect(),
        timeline::remarks(tx, filter, MOST)?.into_iter().map(Event::Remark).collect(),
        super::conflicts::page(tx, filter, Page::Before(None), MOST, false)?
            .into_iter()
            .map(Event::Conflict)
            .collect(),
        timeline::generations(tx, filter, MOST)?.into_iter().map(Event::Generation).collect(),
    ];
    let (mut events, cut_at) = super::transcript::interleave(kinds, MOST, Event::at);
    let who = filter.who.as_ref().map(ToString::to_string).unwrap_or_default();
    events.extend(downtime(tx, &who, cut_at.unwrap_or(since), until)?);
    events.sort_by_key(Event::at);
    Ok(Story {
        places: who::places(tx, events.iter().filter_map(Event::conversation))?,
        events,
        cut_at,
    })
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
            Self::Silent => "the bot chose to stay silent",
            Self::HandedOff => "answered by an operator",
            Self::ActedOn => "acted on by the agent, which then called for a person",
            Self::Operator => "an operator's reply",
            Self::Deleted => "deleted by the person",
            Self::Unreadable => "of a kind that the bot cannot read",
            Self::Away => "too old by the time the bot was back",
        }
    }
}

impl Generation {
    pub fn fate_in_words(&self) -> &'static str {
        match (self.purpose, self.fate) {
            (_, Fate::Running) => "under way",
            (Purpose::Reply, Fate::Used) if self.is_sent => "sent",
            (Purpose::Reply, Fate::Used) => "ended its turn without a reply",
            (_, Fate::Used) => "saved",
            (_, Fate::Stale) => "dropped as stale",
            (_, Fate::Stopped) => "stopped",
            (_, Fate::Error) if self.model == Agent::NAME => "the agent failed",
            (_, Fate::Error) => "model error",
            (_, Fate::Crashed) => "lost in a crash",
            (_, Fate::HandedOver) => "handed over",
            (_, Fate::NoteConflict) => "lost a race for a note",
            (_, Fate::Undeliverable) => "undeliverable",
        }
    }

    pub fn in_words(&self) -> String {
        let fate = self.fate_in_words();
        let (purpose, mark): (&str, _) =
            (self.purpose.into(), if self.estimated { "~" } else { "" });
        format!("{purpose} by {}, {mark}{} tokens: {fate}", self.model, super::count(self.tokens))
    }
}

impl Cause {
    fn in_words(self) -> &'static str {
        match self {
            Self::Asked => "they asked for a person",
            Self::Responder => "the bot called for a person",
            Self::Takeover => "an operator took over",
            Self::AccountOwner => "the account's owner took over",
            Self::Budget => "a limit on spending was reached",
            Self::Failure => "no answer could be had",
        }
    }
}

impl Remark {
    pub fn in_words(&self) -> String {
        match self.kind {
            Kind::Edit => "a message was edited".into(),
            Kind::Deletion => "a message was deleted".into(),
            Kind::HandOff => {
                format!("handed off to people: {}", self.detail.parse().map_or("", Cause::in_words))
            }
            Kind::Attended => format!("an operator answered, after a wait of {}", self.detail),
            Kind::Tool | Kind::Passages => self.detail.clone(),
            Kind::Cut => "the answer was cut short, and its end was not sent".into(),
            Kind::Reminder => "the operators were reminded".into(),
            Kind::Resume => format!("given back to the bot {}", self.detail),
        }
    }
}

pub fn downtime_in_words(until: Option<Time>, view: &View) -> String {
    match until {
        Some(until) => format!("the bot was down or cut off until {}", view.second(until)),
        None => "the bot has been down or cut off since".into(),
    }
}
