//! The models of one process: which takes an attempt, and how many may run at once.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::{
    sync::{Notify, Semaphore},
    time::Instant,
};

use super::{
    Failure, Meter, Model, Rehearsal,
    health::{Health, Trouble},
    openai::OpenAi,
};
use crate::{
    settings::{Endpoint, Settings},
    time::HOUR,
};

pub const ATTEMPTS: u32 = 5;
const ATTEMPTS_BEFORE_FALLBACK: u32 = 3;

pub struct Models {
    pub first: Server,
    fallback: Option<Server>,
    pub transcriber: Option<OpenAi>,
    pub slots: Arc<Semaphore>,
    /// Asks background work to give up its slot to a turn.
    pub slot_wanted: Notify,
    health: Mutex<BTreeMap<Candidate, Arc<Health>>>,
}

/// One model by name, on the first server or on the fallback's.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Candidate {
    pub rank: Rank,
    pub name: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    First,
    Fallback,
}

pub struct Server {
    pub model: Arc<dyn Model>,
    pub endpoint: Endpoint,
    /// A lower limit on the prompt, learned from an overflow, and when.
    shrunk: Mutex<Option<(i64, Instant)>>,
}

impl Models {
    pub fn new(settings: &Settings, model: impl Fn(&Endpoint) -> Arc<dyn Model>) -> Self {
        let first = settings.model.endpoint();
        let server =
            |endpoint: Endpoint| Server { model: model(&endpoint), endpoint, shrunk: None.into() };
        Self {
            fallback: settings.model.fallback.as_ref().map(|table| server(table.over(&first))),
            transcriber: settings
                .transcription
                .as_ref()
                .map(|table| OpenAi::new(table.over(&first), settings)),
            first: server(first),
            slots: Arc::new(Semaphore::new(settings.model.slots())),
            slot_wanted: Notify::new(),
            health: Mutex::default(),
        }
    }

    pub fn from_settings(settings: &Settings) -> Self {
        Self::new(settings, |endpoint| Arc::new(OpenAi::new(endpoint.clone(), settings)))
    }

    pub fn rehearsal(settings: &Settings) -> Self {
        let mut models = Self::new(settings, |_| Arc::new(Rehearsal));
        models.first.endpoint.name = Rehearsal::NAME.into();
        models
    }

    /// Who takes a turn's `attempt`, counted from one. Nobody does while it must wait out an outage.
    pub fn choose(&self, attempt: u32, of_room: Option<&str>) -> Option<Candidate> {
        let mut candidates = self.candidates(of_room);
        if attempt > ATTEMPTS_BEFORE_FALLBACK {
            candidates.reverse();
        }
        let troubles: Vec<_> =
            candidates.iter().map(|model| self.health(model).trouble()).collect();
        let sound = troubles.iter().position(Option::is_none);
        if sound.is_none() && troubles.contains(&Some(Trouble::Outage)) {
            candidates.iter().for_each(|model| self.health(model).await_return());
            return None;
        }
        candidates.into_iter().nth(sound.unwrap_or(0))
    }

    pub fn server(&self, rank: Rank) -> &Server {
        self.fallback.as_ref().filter(|_| rank == Rank::Fallback).unwrap_or(&self.first)
    }

    /// Returns the number of attempts that the turn has spent after a failure of its own, and
    /// remembers what that says of the model, so that later turns need not find out.
    pub fn spend(
        &self,
        model: &Candidate,
        of_room: Option<&str>,
        attempt: u32,
        failure: Failure,
    ) -> u32 {
        let other = self.candidates(of_room).into_iter().find(|other| other != model);
        let is_first = model.rank == Rank::First;
        let keeps_failing =
            failure == Failure::Outage && is_first && attempt >= ATTEMPTS_BEFORE_FALLBACK;
        if other.is_some() && (failure.alert().is_some() || keeps_failing) {
            self.health(model).set(&model.name, Some(Trouble::Refusing), None);
        }
        let has_other =
            other.is_some_and(|other| self.health(&other).trouble() != Some(Trouble::Refusing));
        match failure {
            _ if failure.is_transient() || (has_other && failure.alert().is_some()) => attempt,
            Failure::Overflow | Failure::Refused if has_other && is_first => {
                attempt.max(ATTEMPTS_BEFORE_FALLBACK)
            }
            _ => ATTEMPTS,
        }
    }

    /// Whether a probe shares the outage that a turn has met. `wait` is what the server asked for.
    pub async fn is_in_outage(&self, model: &Candidate, wait: Duration, meter: &Meter) -> bool {
        self.health(model).trouble() == Some(Trouble::Outage)
            || self.probe(model, wait, meter).await
    }

    pub async fn probe(&self, model: &Candidate, wait: Duration, meter: &Meter) -> bool {
        self.health(model).probe(&*self.server(model.rank).model, &model.name, wait, meter).await
    }

    pub fn due_for_a_probe(&self) -> Vec<Candidate> {
        let all = self.health.lock();
        all.iter()
            .filter(|(_, health)| health.is_probe_due())
            .map(|(model, _)| model.clone())
            .collect()
    }

    pub fn note_answer(&self, model: &Candidate) {
        self.health(model).set(&model.name, None, None);
    }

    fn candidates(&self, of_room: Option<&str>) -> Vec<Candidate> {
        let first = (Rank::First, of_room.unwrap_or(&self.first.endpoint.name));
        let fallback = self.fallback.iter().map(|server| (Rank::Fallback, &*server.endpoint.name));
        [first]
            .into_iter()
            .chain(fallback)
            .map(|(rank, name)| Candidate { rank, name: name.into() })
            .collect()
    }

    fn health(&self, model: &Candidate) -> Arc<Health> {
        self.health.lock().entry(model.clone()).or_default().clone()
    }
}

impl Server {
    pub fn prompt_limit(&self) -> i64 {
        let shrunk = self.shrunk.lock().filter(|(_, at)| at.elapsed() < HOUR);
        shrunk.map_or_else(|| self.endpoint.prompt_limit(), |(limit, _)| limit)
    }

    /// Keeps to a size that worked after a larger one overflowed.
    pub fn shrink_to(&self, limit: i64) {
        tracing::warn!(limit, "the prompt overflowed; if that recurs, lower model.context_tokens");
        *self.shrunk.lock() = Some((limit, Instant::now()));
    }
}
