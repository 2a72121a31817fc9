//! The models of one process: which takes an attempt, and how many may run at once.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use parking_lot::Mutex;
use tokio::{
    sync::{Notify, Semaphore},
    time::Instant,
};

use super::{Failure, Model, Rehearsal, openai::OpenAi};
use crate::{
    settings::{Endpoint, Settings},
    time::HOUR,
};

pub const ATTEMPTS: u32 = 5;
const ATTEMPTS_BEFORE_FALLBACK: u32 = 3;

pub struct Lineup {
    pub first: Seat,
    fallback: Option<Seat>,
    pub transcriber: Option<OpenAi>,
    pub slots: Arc<Semaphore>,
    /// Asks background work to give up its slot to a turn.
    pub slot_wanted: Notify,
    first_is_down: AtomicBool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rank {
    First,
    Fallback,
}

pub struct Seat {
    pub model: Arc<dyn Model>,
    pub endpoint: Endpoint,
    /// A smaller room for the prompt, learned from an overflow, and when.
    shrunk: Mutex<Option<(i64, Instant)>>,
}

impl Lineup {
    pub fn new(settings: &Settings, model: impl Fn(&Endpoint) -> Arc<dyn Model>) -> Self {
        let first = settings.model.endpoint();
        let seat =
            |endpoint: Endpoint| Seat { model: model(&endpoint), endpoint, shrunk: None.into() };
        Self {
            fallback: settings.model.fallback.as_ref().map(|table| seat(table.over(&first))),
            transcriber: settings
                .transcription
                .as_ref()
                .map(|table| OpenAi::new(table.over(&first), settings)),
            first: seat(first),
            slots: Arc::new(Semaphore::new(settings.model.slots())),
            slot_wanted: Notify::new(),
            first_is_down: false.into(),
        }
    }

    pub fn from_settings(settings: &Settings) -> Self {
        Self::new(settings, |endpoint| Arc::new(OpenAi::new(endpoint.clone(), settings)))
    }

    pub fn rehearsal(settings: &Settings) -> Self {
        let mut lineup = Self::new(settings, |_| Arc::new(Rehearsal));
        lineup.first.endpoint.name = Rehearsal::NAME.into();
        lineup
    }

    /// Who takes a turn's `attempt`, counted from one.
    pub fn rank(&self, attempt: u32) -> Rank {
        let is_spent = attempt > ATTEMPTS_BEFORE_FALLBACK || self.first_is_down();
        if is_spent && self.fallback.is_some() { Rank::Fallback } else { Rank::First }
    }

    pub fn seat(&self, rank: Rank) -> &Seat {
        self.fallback.as_ref().filter(|_| rank == Rank::Fallback).unwrap_or(&self.first)
    }

    /// The number of attempts that a turn has spent after this failure. One that no retry can cure
    /// spends all that are left for its model.
    pub fn attempts_spent(&self, rank: Rank, attempt: u32, failure: Failure) -> u32 {
        let has_heir =
            rank == Rank::First && self.fallback.is_some() && failure != Failure::TooLong;
        match (failure.may_pass(), has_heir) {
            (true, _) => attempt,
            (false, true) => attempt.max(ATTEMPTS_BEFORE_FALLBACK),
            (false, false) => ATTEMPTS,
        }
    }

    /// Remembers what a failure says about the first model, so that later turns need not find out.
    pub fn note_failure(&self, rank: Rank, attempt: u32, failure: Failure) {
        let is_down = match failure {
            Failure::Outage => attempt >= ATTEMPTS_BEFORE_FALLBACK,
            _ => failure.alert().is_some(),
        };
        match rank {
            Rank::First if is_down && self.fallback.is_some() => self.set_first_down(true),
            // With both failing, neither is the better bet.
            Rank::Fallback if failure == Failure::Outage || is_down => self.set_first_down(false),
            _ => {}
        }
    }

    pub fn first_is_down(&self) -> bool {
        self.first_is_down.load(Ordering::Relaxed)
    }

    pub fn set_first_down(&self, is_down: bool) {
        match (self.first_is_down.swap(is_down, Ordering::Relaxed), is_down) {
            (false, true) => tracing::warn!("the first model is down; the fallback takes over"),
            (true, false) => tracing::info!("turns go to the first model again"),
            _ => {}
        }
    }
}

impl Seat {
    pub fn prompt_room(&self) -> i64 {
        let shrunk = self.shrunk.lock().filter(|(_, at)| at.elapsed() < HOUR);
        shrunk.map_or_else(|| self.endpoint.prompt_room(), |(room, _)| room)
    }

    /// Keeps to a size that worked after a larger one overflowed.
    pub fn shrink_to(&self, room: i64) {
        tracing::warn!(room, "the prompt overflowed; if that recurs, lower model.context_tokens");
        *self.shrunk.lock() = Some((room, Instant::now()));
    }
}
