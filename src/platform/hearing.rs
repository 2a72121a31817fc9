//! Whether this process hears everything that people say. A deaf process does not speak, because
//! the message that makes its answer stale may be the one it has not heard.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Hearing {
    CaughtUp,
    /// Another process has the intake.
    StandingBy,
    Deaf(String),
}

pub struct Ear(Mutex<State>);

struct State {
    reported: Hearing,
    /// Batches of events that are overdue at the store.
    backlogs: usize,
    /// When the intake lease runs out by this process's own clock, which a pause does not stop.
    leased_until: Option<Instant>,
    changed_at: Instant,
}

impl Default for Ear {
    fn default() -> Self {
        Self(Mutex::new(State {
            reported: Hearing::Deaf("not connected yet".into()),
            backlogs: 0,
            leased_until: None,
            changed_at: Instant::now(),
        }))
    }
}

impl Ear {
    pub fn hearing(&self) -> Hearing {
        let state = self.0.lock();
        match &state.reported {
            Hearing::CaughtUp if state.backlogs > 0 => {
                Hearing::Deaf("events are waiting to be stored".into())
            }
            Hearing::CaughtUp if state.leased_until.is_some_and(|end| end <= Instant::now()) => {
                Hearing::Deaf("the intake lease has run out".into())
            }
            reported => reported.clone(),
        }
    }

    pub fn is_caught_up(&self) -> bool {
        self.hearing() == Hearing::CaughtUp
    }

    /// How long the adapter has reported itself caught up, or the opposite.
    pub fn steady_for(&self) -> Duration {
        self.0.lock().changed_at.elapsed()
    }

    /// Returns whether this is news.
    pub(super) fn report(&self, hearing: Hearing) -> bool {
        let mut state = self.0.lock();
        if (state.reported == Hearing::CaughtUp) != (hearing == Hearing::CaughtUp) {
            state.changed_at = Instant::now();
        }
        std::mem::replace(&mut state.reported, hearing) != state.reported
    }

    pub(super) fn lease_until(&self, end: Instant) {
        self.0.lock().leased_until = Some(end);
    }

    /// Deafens until the guard is dropped.
    pub(super) fn backlog(&self) -> impl Drop {
        struct Backlog<'a>(&'a Ear);
        impl Drop for Backlog<'_> {
            fn drop(&mut self) {
                self.0.0.lock().backlogs -= 1;
            }
        }
        self.0.lock().backlogs += 1;
        Backlog(self)
    }
}
