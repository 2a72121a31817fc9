//! The models of one process: which takes an attempt.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::time::{Instant, timeout};

use crate::{
    ids::HistoryId,
    model::{
        ErrorKind, Meter, Model, PromptMessage, Rehearsal, Request,
        health::{DownReason, Health},
        openai::OpenAi,
    },
    settings::{Endpoint, Settings},
    support::time::HOUR,
    turn::ATTEMPTS,
};

const ATTEMPTS_BEFORE_FALLBACK: u32 = 3;
/// How long a turn waits for a probe, or sits out a named wait, while another model could answer.
const PATIENCE_WITH_ANOTHER: Duration = Duration::from_secs(3);

pub struct Models {
    first: ModelServer,
    fallback: Option<ModelServer>,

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

pub struct ModelServer {
    pub model: Arc<dyn Model>,
    pub endpoint: Endpoint,
    /// For each history that has overflowed lately, the limit that worked, and when.
    shrunk: Mutex<BTreeMap<HistoryId, (i64, Instant)>>,
}

impl Models {
    pub fn new(settings: &Settings, model: impl Fn(&Endpoint) -> Arc<dyn Model>) -> Self {
        let first = settings.model.endpoint();
        let server = |endpoint: Endpoint| ModelServer {
            model: model(&endpoint),
            endpoint,
            shrunk: Mutex::default(),
        };
        Self {
            fallback: settings.model.fallback.as_ref().map(|table| server(table.over(&first))),
            first: server(first),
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
        let reasons: Vec<_> =
            candidates.iter().map(|model| self.health(model).down_reason()).collect();
        let sound = reasons.iter().position(Option::is_none);
        if sound.is_none() && reasons.contains(&Some(DownReason::Outage)) {
            candidates.iter().for_each(|model| self.health(model).await_return());
            return None;
        }
        candidates.into_iter().nth(sound.unwrap_or(0))
    }

    pub fn server(&self, rank: Rank) -> &ModelServer {
        self.fallback.as_ref().filter(|_| rank == Rank::Fallback).unwrap_or(&self.first)
    }

    /// Returns the number of attempts that the turn has spent after a failure of its own, and
    /// remembers what that says of the model, so that later turns need not find out.
    pub fn spend(
        &self,
        model: &Candidate,
        of_room: Option<&str>,
        attempt: u32,
        kind: ErrorKind,
    ) -> u32 {
        let other = self.candidates(of_room).into_iter().find(|other| other != model);
        let is_first = model.rank == Rank::First;
        let keeps_failing =
            kind == ErrorKind::Outage && is_first && attempt >= ATTEMPTS_BEFORE_FALLBACK;
        if other.is_some() && (kind.needs_owner() || keeps_failing) {
            self.health(model).set(&model.name, Some(DownReason::Refusing), None);
        }
        let fallback_is_up = other
            .is_some_and(|other| self.health(&other).down_reason() != Some(DownReason::Refusing));
        match kind {
            _ if kind.is_transient() || (fallback_is_up && kind.needs_owner()) => attempt,
            ErrorKind::Overflow | ErrorKind::Refused | ErrorKind::NoRoomToAnswer
                if fallback_is_up && is_first =>
            {
                attempt.max(ATTEMPTS_BEFORE_FALLBACK)
            }
            _ => ATTEMPTS,
        }
    }

    /// Whether a probe shares the outage that a turn has met, after the wait that the server named.
    /// If that is slow to find out and another model is up, this one counts as down until it is known.
    pub async fn is_down(
        &self,
        model: &Candidate,
        of_room: Option<&str>,
        wait: Option<Duration>,
        meter: &Meter,
    ) -> bool {
        let health = self.health(model);
        if health.down_reason() == Some(DownReason::Outage) {
            return true;
        }
        let probe = self.probe(model, wait.unwrap_or_default(), meter);
        let is_up =
            |other: &Candidate| other != model && self.health(other).down_reason().is_none();
        if !self.candidates(of_room).iter().any(is_up) {
            return probe.await;
        }
        timeout(PATIENCE_WITH_ANOTHER, probe).await.unwrap_or_else(|_| {
            health.set(&model.name, Some(DownReason::Outage), wait);
            true
        })
    }

    pub async fn probe(&self, model: &Candidate, wait: Duration, meter: &Meter) -> bool {
        let messages = &[PromptMessage::user("Say OK.")];
        let request = Request { most_tokens: Some(16), ..Request::plain(&model.name, messages) };
        let ask = async || {
            let own = Meter::default();
            let outcome = self.server(model.rank).model.complete(&request, &own).await;
            meter.add(own.usage());
            outcome.err()
        };
        self.health(model).probe(&model.name, wait, ask).await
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

    pub async fn names(&self) -> Vec<String> {
        self.first.model.names().await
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

impl ModelServer {
    pub fn prompt_limit(&self, history: HistoryId) -> i64 {
        let shrunk =
            self.shrunk.lock().get(&history).copied().filter(|(_, at)| at.elapsed() < HOUR);
        shrunk.map_or_else(|| self.endpoint.prompt_limit(), |(limit, _)| limit)
    }

    /// Keeps to a size that worked after a larger one overflowed.
    pub fn shrink_to(&self, history: HistoryId, limit: i64) {
        tracing::warn!(limit, "the prompt overflowed; if that recurs, lower model.context_tokens");
        let mut shrunk = self.shrunk.lock();
        shrunk.retain(|_, (_, at)| at.elapsed() < HOUR);
        shrunk.insert(history, (limit, Instant::now()));
    }
}
