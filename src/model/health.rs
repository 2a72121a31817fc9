//! Whether one model is down. Only a probe decides that, so one turn's bad prompt cannot.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use super::{Failure, Message, Meter, Model, Request};
use crate::time::HOUR;

/// Between probes while a turn waits for the model, and while none does.
const PROBE_SOON: Duration = Duration::from_secs(3);
const PROBE_SELDOM: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trouble {
    /// It will pass by itself, so turns wait for it.
    Outage,
    /// It needs the owner, so turns go to another model or fail.
    Refusing,
}

#[derive(Default)]
pub struct Health {
    down: Mutex<Option<Down>>,
    /// When the latest probe ended. Held during one, so that there is one at a time.
    probed_at: tokio::sync::Mutex<Option<Instant>>,
}

struct Down {
    trouble: Trouble,
    found_at: Instant,
    /// The wait that the server named.
    retry_after: Duration,
    wanted_at: Instant,
    is_awaited: bool,
}

impl Health {
    pub fn trouble(&self) -> Option<Trouble> {
        let mut down = self.down.lock();
        down.as_mut()?.wanted_at = Instant::now();
        down.as_ref().map(|down| down.trouble)
    }

    /// Has the next probe come soon.
    pub fn await_return(&self) {
        self.down.lock().iter_mut().for_each(|down| down.is_awaited = true);
    }

    pub fn set(&self, name: &str, trouble: Option<Trouble>, retry_after: Option<Duration>) {
        let (mut down, now) = (self.down.lock(), Instant::now());
        match (&*down, trouble) {
            (None, Some(_)) => tracing::warn!(model = name, "the model is down; probing it"),
            (Some(_), None) => tracing::info!(model = name, "the model is back"),
            _ => {}
        }
        let wanted_at = down.as_ref().map_or(now, |down| down.wanted_at);
        let retry_after = retry_after.unwrap_or_default();
        *down = trouble.map(|trouble| Down {
            trouble,
            found_at: now,
            retry_after,
            wanted_at,
            is_awaited: false,
        });
    }

    /// A model that no turn has asked for in an hour is left alone.
    pub fn is_probe_due(&self) -> bool {
        self.down.lock().as_ref().is_some_and(|down| {
            let is_urgent = down.is_awaited && down.trouble == Trouble::Outage;
            let interval = if is_urgent { PROBE_SOON } else { PROBE_SELDOM };
            down.found_at.elapsed() >= interval.max(down.retry_after)
                && down.wanted_at.elapsed() < HOUR
        })
    }

    /// Probes after `wait`, unless another caller does so first. Returns whether there is an outage.
    pub async fn probe(
        &self,
        model: &dyn Model,
        name: &str,
        wait: Duration,
        meter: &Meter,
    ) -> bool {
        let asked_at = Instant::now();
        if !wait.is_zero() {
            sleep(wait).await;
        }
        let mut probed_at = self.probed_at.lock().await;
        if probed_at.is_none_or(|at| at < asked_at) {
            let messages = &[Message::user("Say OK.")];
            let request = Request { most_tokens: Some(16), ..Request::plain(name, messages) };
            let error = model.complete(&request, meter).await.err();
            let trouble = match error.as_ref().map(|error| error.failure) {
                Some(Failure::Outage) => Some(Trouble::Outage),
                Some(failure) if failure.alert().is_some() => Some(Trouble::Refusing),
                _ => None,
            };
            self.set(name, trouble, error.and_then(|error| error.retry_after));
            *probed_at = Some(Instant::now());
        }
        self.down.lock().as_ref().is_some_and(|down| down.trouble == Trouble::Outage)
    }
}
