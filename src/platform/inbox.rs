//! An adapter's only door into the core.

use std::{pin::pin, sync::Arc, time::Duration};

use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::{Event, Hearing, Receipt};
use crate::{
    commands::{self, Listing},
    records::{facts, intake, rooms},
    store::Signal,
    turn,
    worker::{SWEEP, Worker},
};

const OVERDUE: Duration = Duration::from_millis(200);

pub struct Inbox<'a>(pub(crate) &'a Worker);

impl Inbox<'_> {
    /// Step 1 of a turn. Returns once the events are durable, however long the store takes to
    /// allow that; only then may they be acknowledged.
    pub async fn receive(&self, events: Vec<Event>) -> Vec<Receipt> {
        if events.is_empty() {
            return Vec::new();
        }
        self.while_events_wait(self.store(events.into())).await
    }

    /// Runs work that events are waiting for. If that drags on, the process is deaf meanwhile.
    pub async fn while_events_wait<T>(&self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        if let Ok(done) = timeout(OVERDUE, &mut work).await {
            return done;
        }
        let _deaf = self.0.ear.backlog();
        work.await
    }

    async fn store(&self, events: Arc<[Event]>) -> Vec<Receipt> {
        let store = |range: std::ops::Range<usize>| {
            let events = events.clone();
            self.0.commit(move |tx, rules| {
                events[range.clone()].iter().map(|event| turn::receive(tx, rules, event)).collect()
            })
        };
        if let Ok(receipts) = store(0..events.len()).await {
            return receipts;
        }
        // An event that can never be stored must not stop those after it.
        let mut receipts = Vec::new();
        for at in 0..events.len() {
            receipts.extend(store(at..at + 1).await.unwrap_or(vec![Receipt::Quiet]));
        }
        receipts
    }

    pub fn report(&self, hearing: Hearing) {
        if self.0.ear.report(hearing) {
            self.wake();
        }
    }

    /// Says that a room has caught up.
    pub fn wake(&self) {
        self.0.store.signals.publish([Signal::Timers, Signal::Notices]);
    }

    /// Runs `listen` while this process is the only one that does, and stands by otherwise.
    pub async fn exclusively<T, F: Future<Output = T>>(&self, listen: impl Fn() -> F) -> T {
        let ttl = self.0.rules.settings.lease.ttl;
        loop {
            let mut trusted_until = loop {
                match self.hold_intake().await {
                    Some(until) => break until,
                    None => sleep(SWEEP).await,
                }
            };
            self.report(Hearing::Deaf("catching up".into()));
            let renew = async {
                loop {
                    let renewal = async {
                        sleep(ttl / 3).await;
                        self.hold_intake().await
                    };
                    tokio::select! {
                        biased;
                        () = sleep_until(trusted_until) => return,
                        renewed = renewal => match renewed {
                            Some(until) => trusted_until = until,
                            None => return,
                        }
                    }
                }
            };
            tokio::select! {
                biased;
                () = renew => self.report(Hearing::Deaf("the intake lease was lost".into())),
                ended = listen() => return ended,
            }
        }
    }

    /// Takes or renews the intake lease. We trust it from before we asked and for a little less
    /// than its time, so that we have let go before anyone else can take it.
    async fn hold_intake(&self) -> Option<Instant> {
        let asked_at = Instant::now();
        if !self.0.commit(intake::hold).await.unwrap_or(false) {
            if self.0.ear.report(Hearing::StandingBy) {
                tracing::info!("another process holds the intake; standing by");
            }
            return None;
        }
        let until = asked_at + self.0.rules.settings.lease.ttl.mul_f64(0.9);
        self.0.ear.lease_until(until);
        Some(until)
    }

    /// The rooms in which messages may have been missed, most recently used first.
    pub async fn known_rooms(&self) -> Vec<rooms::Cursor> {
        self.0.commit(|tx, rules| rooms::cursors(tx, rules.bot())).await.unwrap_or_default()
    }

    /// Keeps one line of the adapter's own state. No secrets.
    pub async fn remember(&self, name: &str, value: String) {
        let name = format!("{} {name}", self.0.rules.bot());
        let _ = self.0.commit(move |tx, _| facts::set(tx, &name, &value)).await;
    }

    pub async fn recall(&self, name: &str) -> Option<String> {
        let name = format!("{} {name}", self.0.rules.bot());
        self.0.commit(move |tx, _| facts::get(tx, &name)).await.ok()?
    }

    /// Whether this bot owes anyone a reply or a notice.
    pub async fn is_busy(&self) -> bool {
        self.0.peek(|tx, rules| intake::has_work(tx, rules.bot())).await.unwrap_or(true)
    }

    /// The commands to offer in the platform's menu, in the given or the owner's language.
    pub fn commands(&self, language: Option<&str>) -> Vec<Listing> {
        commands::listings(&self.0.rules.phrases.voice(language))
    }

    pub fn languages(&self) -> Vec<String> {
        self.0.rules.phrases.languages()
    }
}
