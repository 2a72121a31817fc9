//! Whether one model is down. Only a probe decides that, so one turn's bad prompt cannot.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::{
    sync::Notify,
    time::{Instant, sleep, timeout},
};

use super::{ErrorKind, ModelError};
use crate::support::time::HOUR;

/// Between probes while a turn waits for the model, and while none does.
const PROBE_SOON: Duration = Duration::from_secs(3);
const PROBE_SELDOM: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DownReason {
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
    has_probed: Notify,
}

struct Down {
    reason: DownReason,
    found_at: Instant,
    /// The wait that the server named.
    retry_after: Duration,
    wanted_at: Instant,
    is_awaited: bool,
}

impl Health {
    pub fn down_reason(&self) -> Option<DownReason> {
        let mut down = self.down.lock();
        down.as_mut()?.wanted_at = Instant::now();
        down.as_ref().map(|down| down.reason)
    }

    /// Has the next probe come soon.
    pub fn await_return(&self) {
        self.down.lock().iter_mut().for_each(|down| down.is_awaited = true);
    }

    pub fn set(&self, name: &str, reason: Option<DownReason>, retry_after: Option<Duration>) {
        let (mut down, now) = (self.down.lock(), Instant::now());
        match (&*down, reason) {
            (None, Some(_)) => tracing::warn!(model = name, "the model is down; probing it"),
            (Some(_), None) => tracing::info!(model = name, "the model is back"),
            _ => {}
        }
        let wanted_at = down.as_ref().map_or(now, |down| down.wanted_at);
        let retry_after = retry_after.unwrap_or_default();
        *down = reason.map(|reason| Down {
            reason,
            found_at: now,
            retry_after,
            wanted_at,
            is_awaited: false,
        });
    }

    /// A model that no turn has asked for in an hour is left alone.
    pub fn is_probe_due(&self) -> bool {
        self.down.lock().as_ref().is_some_and(|down| {
            let is_urgent = down.is_awaited && down.reason == DownReason::Outage;
            let interval = if is_urgent { PROBE_SOON } else { PROBE_SELDOM };
            down.found_at.elapsed() >= interval.max(down.retry_after)
                && down.wanted_at.elapsed() < HOUR
        })
    }

    /// Probes after `wait`, unless another caller does so first. Returns whether there is an outage.
    pub async fn probe(
        &self,
        name: &str,
        wait: Duration,
        ask: impl AsyncFn() -> Option<ModelError>,
    ) -> bool {
        let asked_at = Instant::now();
        if !wait.is_zero() {
            let _ = timeout(wait, self.has_probed.notified()).await;
        }
        let mut probed_at = self.probed_at.lock().await;
        if probed_at.is_none_or(|at| at < asked_at) {
            let error = first_to_answer(ask).await;
            let reason = match error.as_ref().map(|error| error.kind) {
                Some(ErrorKind::Outage) => Some(DownReason::Outage),
                Some(kind) if kind.needs_owner() => Some(DownReason::Refusing),
                _ => None,
            };
            self.set(name, reason, error.and_then(|error| error.retry_after));
            *probed_at = Some(Instant::now());
            self.has_probed.notify_waiters();
        }
        self.down.lock().as_ref().is_some_and(|down| down.reason == DownReason::Outage)
    }
}

/// A silent probe may be loading the model, which hanging up would cancel, or may have been lost by
/// a server that is now well. So it stays open, and short ones are tried beside it.
async fn first_to_answer<T>(ask: impl AsyncFn() -> T) -> T {
    let short_ones = async {
        sleep(PROBE_SOON).await;
        loop {
            if let Ok(answer) = timeout(PROBE_SOON, ask()).await {
                return answer;
            }
        }
    };
    tokio::select! {
        biased;
        answer = ask() => answer,
        answer = short_ones => answer,
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn neither_a_lost_probe_nor_a_slow_server_hides_its_return() {
        // How long each call takes, and when the probe should end.
        for (seconds, expected) in [([600, 1, 1], 4), ([20, 20, 20], 20)] {
            let (calls, began) = (Cell::new(0), Instant::now());
            let ask = async || {
                sleep(Duration::from_secs(seconds[calls.replace(calls.get() + 1).min(2)])).await;
                None
            };
            assert!(!Health::default().probe("model", Duration::ZERO, ask).await);
            assert_eq!(began.elapsed().as_secs(), expected);
        }
    }
}
