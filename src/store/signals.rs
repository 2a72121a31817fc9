//! Wakes whoever waits for a committed change. Only a short cut: each waiter also looks for itself
//! now and then, so a lost signal costs time and nothing else.

use std::{
    collections::BTreeMap,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use parking_lot::Mutex;
use tokio::{sync::Notify, time::Instant};

use crate::{
    ids::ConversationId,
    support::metrics::{Measurement, Metrics},
};

#[derive(Debug)]
pub enum Signal {
    /// The conversation's version or fence has risen.
    Overtaken(ConversationId),
    Timers,
    Notices,
    Media,
    Alerts,
    /// An agent has asked to commit, or has its verdict.
    Commits,
    /// A `/forget` has more to erase.
    Erasures,
    Errands,
    /// An owner has taught or removed something.
    Lessons,
    /// Text was erased, and no copy of it should linger.
    Erased,
    /// Much was written that will not be read soon, so it need not stay cached.
    Bulk,
    Measured(Measurement),
}

#[derive(Default)]
pub struct Signals {
    pub timers: Notify,
    pub notices: Notify,
    pub media: Notify,
    pub alerts: Notify,
    pub commits: Notify,
    pub erasures: Notify,
    pub errands: Notify,
    pub lessons: Notify,
    pub metrics: Metrics,
    /// Whether other processes' new messages are announced here.
    pub(super) is_relayed: AtomicBool,
    first_beat: OnceLock<Instant>,
    turns: Mutex<BTreeMap<ConversationId, Arc<Notify>>>,
}

impl Signals {
    /// How long to wait for a signal before looking anyway. All who look keep one beat, and so
    /// share a waking. With nothing under way, a database server is asked seldom.
    pub fn patience(&self, usual: Duration, is_idle: bool) -> Duration {
        let beat = if is_idle && self.is_relayed.load(Ordering::Relaxed) {
            Duration::from_secs(5)
        } else {
            usual
        };
        let elapsed = self.first_beat.get_or_init(Instant::now).elapsed();
        beat - Duration::from_nanos_u128(elapsed.as_nanos() % beat.as_nanos())
    }

    pub fn publish(&self, signals: impl IntoIterator<Item = Signal>) {
        for signal in signals {
            match signal {
                Signal::Overtaken(conversation) => {
                    if let Some(turn) = self.turns.lock().get(&conversation) {
                        turn.notify_one();
                    }
                }
                Signal::Timers => self.timers.notify_waiters(),
                Signal::Notices => self.notices.notify_waiters(),
                Signal::Media => self.media.notify_waiters(),
                Signal::Alerts => self.alerts.notify_waiters(),
                Signal::Commits => self.commits.notify_waiters(),
                Signal::Erasures => self.erasures.notify_waiters(),
                Signal::Errands => self.errands.notify_waiters(),
                Signal::Lessons => self.lessons.notify_waiters(),
                Signal::Erased | Signal::Bulk => {}
                Signal::Measured(measurement) => self.metrics.record(measurement),
            }
        }
    }

    pub fn watch(&self, conversation: ConversationId) -> TurnWatch<'_> {
        let nudge = self.turns.lock().entry(conversation).or_default().clone();
        TurnWatch { signals: self, conversation, nudge }
    }
}

/// Hears [`Signal::Overtaken`] for one conversation, until dropped.
pub struct TurnWatch<'a> {
    signals: &'a Signals,
    conversation: ConversationId,
    pub nudge: Arc<Notify>,
}

impl Drop for TurnWatch<'_> {
    fn drop(&mut self) {
        self.signals.turns.lock().remove(&self.conversation);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn those_who_begin_to_wait_at_different_times_look_together() {
        let (signals, ms) = (Signals::default(), Duration::from_millis);
        assert_eq!(signals.patience(ms(250), false), ms(250));
        tokio::time::advance(ms(290)).await;
        assert_eq!([250, 500].map(|usual| signals.patience(ms(usual), true)), [ms(210); 2]);
        signals.is_relayed.store(true, Ordering::Relaxed);
        assert_eq!(signals.patience(ms(250), true), ms(4710));
    }
}
