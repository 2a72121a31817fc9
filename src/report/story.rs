//! One person's story: what became of each message, and what the bot was doing meanwhile.

use std::time::Duration;

use super::{
    View,
    who::{self, Places},
};
use crate::{
    ids::ConversationId,
    records::{
        CallPurpose, GenerationOutcome, HandOffCause, JournalKind, Outcome,
        intake::{self, HEARTBEAT},
        reports::{
            Filter,
            log::{ConflictRow, Page},
            timeline::{self, GenerationRow, JournalRow, MessageRow},
        },
    },
    settings::Agent,
    store::{Result, Tx},
    support::time::Time,
};

/// Of each kind of event, the latest so many.
const MOST: u32 = 1000;

pub struct Story {
    /// In order of time.
    pub events: Vec<StoryEvent>,
    pub places: Places,
    /// Set if there is more, before this time.
    pub cut_at: Option<Time>,
}

pub enum StoryEvent {
    Message(MessageRow),
    Generation(GenerationRow),
    Conflict(ConflictRow),
    Remark(JournalRow),
    Downtime { since: Time, until: Option<Time> },
}

impl StoryEvent {
    pub fn at(&self) -> Time {
        match self {
            Self::Message(MessageRow { at, .. })
            | Self::Generation(GenerationRow { at, .. })
            | Self::Remark(JournalRow { at, .. })
            | Self::Conflict(ConflictRow { at, .. }) => *at,
            Self::Downtime { since, .. } => *since,
        }
    }

    pub fn conversation(&self) -> Option<ConversationId> {
        match self {
            Self::Message(MessageRow { conversation, .. })
            | Self::Generation(GenerationRow { conversation, .. })
            | Self::Remark(JournalRow { conversation, .. }) => Some(*conversation),
            Self::Conflict(entry) => entry.conversation_id,
            Self::Downtime { .. } => None,
        }
    }
}

pub fn tell(tx: &Tx, filter: &Filter) -> Result<Story> {
    let (since, until) = (filter.since.unwrap_or_default(), filter.until.unwrap_or(Time::END));
    let kinds: [Vec<_>; 4] = [
        timeline::messages_sent_or_stored(tx, filter, MOST)?
            .into_iter()
            .map(StoryEvent::Message)
            .collect(),
        timeline::remarks(tx, filter, MOST)?.into_iter().map(StoryEvent::Remark).collect(),
        super::conflicts::page(tx, filter, Page::Before(None), MOST, false)?
            .into_iter()
            .map(StoryEvent::Conflict)
            .collect(),
        timeline::generations(tx, filter, MOST)?.into_iter().map(StoryEvent::Generation).collect(),
    ];
    let (mut events, cut_at) = super::transcript::interleave(kinds, MOST, StoryEvent::at);
    let who = filter.who.as_ref().map(ToString::to_string).unwrap_or_default();
    events.extend(downtime(tx, &who, cut_at.unwrap_or(since), until)?);
    events.sort_by_key(StoryEvent::at);
    Ok(Story {
        places: who::places(tx, events.iter().filter_map(StoryEvent::conversation))?,
        events,
        cut_at,
    })
}

/// The gaps in which no process could hear the person's platform.
fn downtime(tx: &Tx, person: &str, since: Time, until: Time) -> Result<Vec<StoryEvent>> {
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
    Ok(gaps.into_iter().map(|(since, until)| StoryEvent::Downtime { since, until }).collect())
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
            Self::Silent => "the bot stayed silent",
            Self::HandedOff => "answered by an operator",
            Self::ActedOn => "acted on by the agent, which then called for a person",
            Self::Operator => "an operator's reply",
            Self::InRoom => "an operator's answer to somebody in the room",
            Self::Deleted => "deleted by the person",
            Self::Unreadable => "of a kind that the bot cannot read",
            Self::Repeated => "a button that they had pressed already",
            Self::Standby => "left to another product, which had the chat",
            Self::Away => "too old by the time the bot was back",
        }
    }
}

impl GenerationRow {
    pub fn fate_in_words(&self) -> &'static str {
        match (self.purpose, self.fate) {
            (_, GenerationOutcome::Running) => "under way",
            (CallPurpose::Reply, GenerationOutcome::Used) if self.is_sent => "sent",
            (CallPurpose::Reply, GenerationOutcome::Used) => "ended its turn without a reply",
            (_, GenerationOutcome::Used) => "saved",
            (_, GenerationOutcome::Stale) => "dropped as stale",
            (_, GenerationOutcome::Stopped) => "stopped",
            (_, GenerationOutcome::Error) if self.model == Agent::NAME => "the agent failed",
            (_, GenerationOutcome::Error) => "model error",
            (_, GenerationOutcome::Crashed) => "lost in a crash",
            (_, GenerationOutcome::HandedOver) => "handed over",
            (_, GenerationOutcome::NoteConflict) => "lost a race for a note",
            (_, GenerationOutcome::Undeliverable) => "undeliverable",
        }
    }

    pub fn in_words(&self) -> String {
        let fate = self.fate_in_words();
        let (purpose, mark): (&str, _) =
            (self.purpose.into(), if self.estimated { "~" } else { "" });
        format!("{purpose} by {}, {mark}{} tokens: {fate}", self.model, super::count(self.tokens))
    }
}

impl HandOffCause {
    fn in_words(self) -> &'static str {
        match self {
            Self::Asked => "they asked for a person",
            Self::Responder => "the bot called for a person",
            Self::Takeover => "an operator took over",
            Self::AccountOwner => "the account's owner took over",
            Self::RoomOperator => "an operator answered in the room, so the bot stays out",
            Self::Budget => "a limit on spending was reached",
            Self::Failure => "no answer could be had",
        }
    }
}

impl JournalRow {
    pub fn in_words(&self) -> String {
        match self.kind {
            JournalKind::Edit => "a message was edited".into(),
            JournalKind::Deletion => "a message was deleted".into(),
            JournalKind::HandOff => {
                format!(
                    "handed off to people: {}",
                    self.detail.parse().map_or("", HandOffCause::in_words)
                )
            }
            JournalKind::Attended => {
                format!("an operator answered, after a wait of {}", self.detail)
            }
            JournalKind::Tool
            | JournalKind::Approval
            | JournalKind::Passages
            | JournalKind::Helped
            | JournalKind::Silence => self.detail.clone(),
            JournalKind::Notice if self.detail.is_empty() => "a notice".into(),
            JournalKind::Notice => format!("a notice: {}", self.detail),
            JournalKind::Answer => "an answer to a question that was deleted later".into(),
            JournalKind::Cut => "the answer was cut short, and its end was not sent".into(),
            JournalKind::Reminder => "the operators were reminded".into(),
            JournalKind::Resume => format!("given back to the bot {}", self.detail),
        }
    }
}

pub fn downtime_in_words(until: Option<Time>, view: &View) -> String {
    match until {
        Some(until) => format!("the bot was down or cut off until {}", view.second(until)),
        None => "the bot has been down or cut off since".into(),
    }
}
