//! Whether this process hears everything that people say. A deaf process does not speak, because
//! the message that makes its answer stale may be the one it has not heard.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

/// A reply passes the gate only if all that the platform held this long ago is stored.
pub const MOST_LAG: Duration = Duration::from_millis(200);
/// Past this the process counts as deaf: it starts no turns, and fails its health check.
const DEAFENING_LAG: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Hearing {
    CaughtUp,
    /// Another process has the intake.
    StandingBy,
    Deaf(String),
}

pub struct HearingMonitor(Mutex<State>);

struct State {
    reported: Hearing,
    /// For each open [`HearingMonitor::behind_since`], the moment from which events may not be stored yet.
    behind_since: Vec<Instant>,
    /// When the intake lease runs out by this process's own clock, which a pause does not stop.
    leased_until: Option<Instant>,
    changed_at: Instant,
}

impl Default for HearingMonitor {
    fn default() -> Self {
        Self(Mutex::new(State {
            reported: Hearing::Deaf("not connected yet".into()),
            behind_since: Vec::new(),
            leased_until: None,
            changed_at: Instant::now(),
        }))
    }
}

impl State {
    fn lag(&self) -> Duration {
        self.behind_since.iter().min().map_or(Duration::ZERO, Instant::elapsed)
    }
}

impl HearingMonitor {
    pub fn status(&self) -> Hearing {
        let state = self.0.lock();
        match &state.reported {
            Hearing::CaughtUp if state.lag() > DEAFENING_LAG => {
                Hearing::Deaf("events are waiting to be stored".into())
            }
            Hearing::CaughtUp if state.leased_until.is_some_and(|end| end <= Instant::now()) => {
                Hearing::Deaf("the intake lease has run out".into())
            }
            reported => reported.clone(),
        }
    }

    pub fn is_caught_up(&self) -> bool {
        self.status() == Hearing::CaughtUp
    }

    pub fn is_lagging(&self) -> bool {
        self.0.lock().lag() > MOST_LAG
    }

    /// How long the adapter has reported itself caught up, or the opposite.
    pub fn steady_for(&self) -> Duration {
        self.0.lock().changed_at.elapsed()
    }

    /// Returns whether this is news.
    pub fn report(&self, hearing: Hearing) -> bool {
        let mut state = self.0.lock();
        if (state.reported == Hearing::CaughtUp) != (hearing == Hearing::CaughtUp) {
            state.changed_at = Instant::now();
        }
        std::mem::replace(&mut state.reported, hearing) != state.reported
    }

    pub fn lease_until(&self, end: Instant) {
        self.0.lock().leased_until = Some(end);
    }

    pub fn behind_since(&self, since: Instant) -> impl Drop {
        struct Behind<'a>(&'a HearingMonitor, Instant);
        impl Drop for Behind<'_> {
            fn drop(&mut self) {
                let all = &mut self.0.0.lock().behind_since;
                if let Some(own) = all.iter().position(|since| *since == self.1) {
                    all.swap_remove(own);
                }
            }
        }
        self.0.lock().behind_since.push(since);
        Behind(self, since)
    }
}
