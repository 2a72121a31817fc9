//! What exists outside the bot, and the record of all that happened there.

use std::{fmt::Write, path::Path, sync::Arc, time::Duration};

use parking_lot::{Mutex, MutexGuard};
use tokio::{sync::Notify, time::Instant};

use super::{
    agent::Commit,
    faults::{Fault, FaultKind},
    model::Script,
    shop::{Act, Refund},
    store::Disk,
};
use crate::{
    ids::{ChatId, IdForm, Nonce, PlatformId, Revision, Sequence, UserId},
    platform::{Address, Event, Incoming, Sent},
    settings::{Settings, Source},
    store::{FromRow, Tx},
    support::time::Time,
};

/// Noon on a day in the middle of a month.
const EPOCH: Time = Time(1_773_576_000_000);

pub struct World {
    pub settings: Arc<Settings>,
    pub kind: PlatformKind,
    pub script: Script,
    pub disk: Disk,
    pub has_news: Notify,
    began: Instant,
    state: Mutex<State>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PlatformKind {
    /// One process listens at a time, and a repeated send arrives twice.
    Polled,
    /// Every process hears everything, and a nonce makes a repeated send harmless.
    Broadcast,
    /// Every process hears everything. A send may fail after it was accepted, and its status comes later, or never.
    Reporting,
}

#[derive(Default)]
pub struct State {
    pub events: Vec<Happening>,
    pub generations: Vec<Generation>,
    pub sends: Vec<Send>,
    pub acts: Vec<Act>,
    pub refunds: Vec<Refund>,
    pub commits: Vec<Commit>,
    pub faults: Vec<Fault>,
    /// The outside writer's lines in the note that were acknowledged.
    pub outside_writes: Vec<String>,
    /// A file's reference, once for each download of it that failed or was dropped.
    pub unfinished_downloads: Vec<String>,
    /// Outcomes forced on the next sends.
    pub send_faults: Vec<(Sent, bool)>,
    /// How often the platform and the store misbehave.
    pub flakiness: f64,
    /// The least time that a poll, or its answer, is under way. The most is twice that.
    pub latency_ms: u64,
    /// How many events a poll has confirmed.
    pub confirmed: usize,
    pub agent_writes_later: bool,
    pub group_has_moved: bool,
    pub clock_step: i64,
    pub is_store_down: bool,
    pub is_model_down: bool,
    pub timeline: String,
}

pub struct Happening {
    pub event: Event,
    pub person: u8,
    pub posted_at: Duration,
    /// When a process first began to store it, and when one first had.
    pub offered_at: Option<Duration>,
    pub stored_at: Option<Duration>,
}

/// Numbered by its place in the list. Its answer names that number.
#[derive(Default)]
pub struct Generation {
    pub at: Duration,
    pub question: String,
    /// All else that it was shown.
    pub past: String,
    /// What its tools have returned.
    pub results: Vec<String>,
    /// An agent's call: its key, its session, and the calls that it lists as dropped.
    pub turn: String,
    pub session: String,
    pub dropped: Vec<String>,
    pub is_probe: bool,
    pub is_by_agent: bool,
    pub writes_note: bool,
    /// Both are `None` if it failed, or the bot hung up on it.
    pub choice: Option<Choice>,
    pub ended_at: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Choice {
    Answer,
    Silence,
    HandOff { has_words: bool },
}

impl Generation {
    /// Whether it taught a fact or asked for an approval, which is committed at its first gate.
    pub fn has_held_something(&self) -> bool {
        self.results.iter().any(|result| {
            ["It is saved", "Not run yet"].iter().any(|start| result.starts_with(start))
        })
    }

    pub fn new(world: &World, question: &str) -> Self {
        let is_by_agent = world.settings.agent.is_some();
        Self { at: world.elapsed(), question: question.into(), is_by_agent, ..Self::default() }
    }
}

pub struct Send {
    pub at: Duration,
    pub process: usize,
    pub chat: ChatId,
    pub text: String,
    pub nonce: Nonce,
    pub id: PlatformId,
    pub has_arrived: bool,
    pub has_buttons: bool,
    pub outcome: Sent,
}

impl World {
    pub fn new(settings: &str, kind: PlatformKind, script: Script) -> Arc<Self> {
        let settings = Settings::from_source(Source::new(
            Path::new("simulated.toml"),
            settings,
            vec![IdForm::numeric("terminal")],
        ))
        .unwrap()
        .into();
        let (has_news, state) = Default::default();
        Arc::new(Self {
            settings,
            kind,
            script,
            disk: Disk::blank(),
            has_news,
            began: Instant::now(),
            state,
        })
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    /// True time, which no step of the clock changes.
    pub fn elapsed(&self) -> Duration {
        self.began.elapsed()
    }

    pub fn clock(&self) -> Time {
        Time((EPOCH + self.elapsed()).0 + self.state().clock_step)
    }

    pub fn misbehaves(&self) -> bool {
        let flakiness = self.state().flakiness;
        flakiness > 0.0 && fastrand::f64() < flakiness
    }

    pub fn log(&self, line: impl std::fmt::Display) {
        writeln!(self.state().timeline, "{:6.2}  {line}", self.elapsed().as_secs_f64()).unwrap();
    }

    /// For a fault that begins now.
    pub fn note_fault(&self, kind: FaultKind, millis: u64) {
        let span = self.elapsed()..=self.elapsed() + Duration::from_millis(millis);
        self.state().faults.push(Fault { kind, span });
    }

    /// Returns its number.
    pub fn begin_generation(&self, by: &str, generation: Generation) -> usize {
        let (number, question) =
            (self.state().generations.len(), generation.question.replace('\n', " / "));
        self.log(format_args!("    generation {number} by {by} on: {question}"));
        self.state().generations.push(generation);
        number
    }

    pub fn end_generation(&self, number: usize, choice: Choice) {
        if choice != Choice::Answer {
            self.log(format_args!("    generation {number} chooses {choice:?}"));
        }
        let generation = &mut self.state().generations[number];
        (generation.choice, generation.ended_at) = (Some(choice), Some(self.elapsed()));
    }

    pub fn query<T: FromRow + std::marker::Send + 'static>(&self, sql: &'static str) -> Vec<T> {
        self.disk.look(self.clock(), move |tx: &Tx| tx.all(sql, &[]))
    }

    pub fn is_idle(&self) -> bool {
        let owed = self.query::<i64>(
            "SELECT conversation_id FROM timers UNION ALL SELECT id FROM outbox
             UNION ALL SELECT id FROM effects WHERE outcome = 'begun'
             UNION ALL SELECT id FROM approvals WHERE state IN ('approved', 'called')",
        );
        owed.is_empty() && self.state().events.iter().all(|event| event.stored_at.is_some())
    }

    /// A person's next message in their private chat.
    pub fn draft(&self, person: u8, text: &str) -> Incoming {
        let number = self.state().events.len() + 1;
        Incoming {
            room: Address::private(ChatId(person.to_string())),
            id: opaque_id(number),
            sequence: Sequence(number as i64),
            sent_at: self.clock(),
            sender: UserId(person.to_string()),
            sender_name: format!("person {person}"),
            addressed: true,
            text: text.into(),
            ..Incoming::default()
        }
    }

    /// A person's next message in the group.
    pub fn draft_in_group(&self, person: u8, text: &str) -> Incoming {
        Incoming { room: self.group(), ..self.draft(person, text) }
    }

    /// The group becomes another chat, as a group does that grows.
    pub fn move_group(&self) {
        self.log("the group moves");
        let from = self.group().chat;
        self.state().group_has_moved = true;
        self.push(0, Event::Moved { from, to: self.group().chat });
    }

    fn group(&self) -> Address {
        let chat = ChatId(if self.state().group_has_moved { "19" } else { "9" }.into());
        Address { chat, is_group: true, ..Address::default() }
    }

    pub fn say(&self, person: u8, text: &str) -> Incoming {
        self.post(person, self.draft(person, text))
    }

    pub fn post(&self, person: u8, message: Incoming) -> Incoming {
        self.log(format_args!("person {person}: {}", message.text));
        self.push(person, Event::Message(message.clone()));
        message
    }

    pub fn edit(&self, person: u8, message: &Incoming, text: &str) {
        self.log(format_args!("person {person} edits \"{}\" to: {text}", message.text));
        let revision = Revision(self.state().events.len() as i64 + 1);
        self.push(person, Event::Edit(Incoming { text: text.into(), revision, ..message.clone() }));
    }

    pub fn delete(&self, person: u8, message: &Incoming) {
        self.log(format_args!("person {person} deletes \"{}\"", message.text));
        self.push(person, Event::Deletion { room: message.room.clone(), id: message.id.clone() });
    }

    pub fn start_typing(&self, person: u8) {
        self.log(format_args!("person {person} is typing"));
        let Incoming { room, sender, .. } = self.draft(person, "");
        self.push(person, Event::Typing { room, person: sender });
    }

    /// The platform reports that its latest send has failed after all.
    pub fn fail_last_send(&self) {
        self.log("the last send fails after all");
        let nonce = self.state().sends.last().unwrap().nonce.clone();
        self.push(0, Event::SendFailed { nonce, cause: "expired".into() });
    }

    /// The platform's word on a send, some time after it.
    pub fn report_later(self: &Arc<Self>, status: Event) {
        let (world, delay) = (self.clone(), fastrand::u64(..2500));
        tokio::spawn(async move {
            pass(delay).await;
            if let Event::SendFailed { nonce, .. } = &status {
                let text = world
                    .state()
                    .sends
                    .iter()
                    .rfind(|send| send.nonce == *nonce)
                    .unwrap()
                    .text
                    .clone();
                world.log(format_args!("a send fails after all: {text:.20}"));
            }
            world.push(0, status);
        });
    }

    fn push(&self, person: u8, event: Event) {
        let posted_at = self.elapsed();
        self.state().events.push(Happening {
            event,
            person,
            posted_at,
            offered_at: None,
            stored_at: None,
        });
        self.has_news.notify_waiters();
    }
}

/// Neither a number nor in order, as many platforms' ids are not.
pub fn opaque_id(number: usize) -> PlatformId {
    PlatformId(format!("{:x}-{number}", (number * 40_503) % 65_536))
}

pub async fn pass(millis: u64) {
    tokio::time::sleep(Duration::from_millis(millis)).await;
}

pub fn holds(text: &str, word: &str) -> bool {
    text.split_whitespace().any(|own| own == word)
}
