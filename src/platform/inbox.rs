//! An adapter's only door into the core.

use std::sync::Arc;

use tokio::time::{Instant, sleep, sleep_until};

use super::{Event, Hearing, Receipt};
use crate::{
    commands::{self, Listing},
    records::{facts, intake, rooms},
    store::{Signal, Tx},
    time::{SECOND, back_off},
    turn::receive::{may_share_transaction, receive, record_fault},
    worker::{Bot, SWEEP, Worker},
};

/// How often an event's own transaction may fault before only its failure is recorded.
const TRIES: u32 = 2;

pub struct Inbox<'a>(pub(crate) &'a Worker);

impl Inbox<'_> {
    /// Step 1 of a turn. Returns once the events are durable, however long the store takes to
    /// allow that; only then may they be acknowledged.
    pub async fn receive(&self, events: Vec<Event>) -> Vec<Receipt> {
        let _behind = self.behind_since(Instant::now());
        let (mut receipts, mut events) = (Vec::new(), events.into_iter().peekable());
        while let Some(first) = events.next() {
            let is_shared = may_share_transaction(&first);
            let others = std::iter::from_fn(|| {
                events.next_if(|next| is_shared && may_share_transaction(next))
            });
            receipts.extend(self.store([first].into_iter().chain(others).collect()).await);
        }
        receipts
    }

    /// Says that what the platform has had since then may not be stored, until the guard is dropped.
    pub fn behind_since(&self, since: Instant) -> impl Drop {
        self.0.hearing.behind_since(since)
    }

    async fn store(&self, events: Arc<[Event]>) -> Vec<Receipt> {
        let all = events.clone();
        if let Ok(receipts) = self.0.commit(move |tx, bot| receive(tx, bot, &all)).await {
            return receipts;
        }
        let mut receipts = Vec::new();
        for event in events.iter() {
            receipts.extend(self.store_alone(Arc::new([event.clone()])).await);
        }
        receipts
    }

    /// An event that keeps faulting must not stop those after it, so it is stored as failed. While
    /// even that faults, nothing is acknowledged.
    async fn store_alone(&self, event: Arc<[Event; 1]>) -> Vec<Receipt> {
        let mut failures = 0;
        loop {
            let own = event.clone();
            let fault = match self.0.commit(move |tx, bot| receive(tx, bot, &*own)).await {
                Ok(receipts) => return receipts,
                Err(fault) => fault.to_string(),
            };
            failures += 1;
            let own = event.clone();
            let record = move |tx: &Tx, bot: &Bot| record_fault(tx, bot, &own[0], &fault);
            if failures >= TRIES {
                match self.0.commit(record).await {
                    Ok(receipt) => return vec![receipt],
                    Err(_) => sleep(back_off(failures, SECOND * 2)).await,
                }
            }
        }
    }

    pub fn report(&self, hearing: Hearing) {
        if self.0.hearing.report(hearing) {
            self.wake();
        }
    }

    /// Says that a room has caught up.
    pub fn wake(&self) {
        self.0.store.signals.publish([Signal::Timers, Signal::Notices]);
    }

    /// Runs `listen` while this process is the only one that does, and stands by otherwise.
    pub async fn exclusively<T, F: Future<Output = T>>(&self, listen: impl Fn() -> F) -> T {
        let ttl = self.0.bot.settings.lease.ttl;
        loop {
            let mut trusted_until = loop {
                match self.take_intake_lease().await {
                    Some(until) => break until,
                    None => sleep(SWEEP).await,
                }
            };
            self.report(Hearing::Deaf("catching up".into()));
            let renew = async {
                loop {
                    let renewal = async {
                        sleep(ttl / 3).await;
                        self.take_intake_lease().await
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
    async fn take_intake_lease(&self) -> Option<Instant> {
        let asked_at = Instant::now();
        if !self.0.commit(intake::take_lease).await.unwrap_or(false) {
            if self.0.hearing.report(Hearing::StandingBy) {
                tracing::info!("another process holds the intake; standing by");
            }
            return None;
        }
        let until = asked_at + self.0.bot.settings.lease.ttl.mul_f64(0.9);
        self.0.hearing.lease_until(until);
        Some(until)
    }

    /// The rooms in which messages may have been missed, most recently used first.
    pub async fn known_rooms(&self) -> Vec<rooms::Cursor> {
        self.0.commit(|tx, bot| rooms::cursors(tx, bot.id())).await.unwrap_or_default()
    }

    /// Keeps one line of the adapter's own state. No secrets.
    pub async fn remember(&self, name: &str, value: String) {
        let name = format!("{} {name}", self.0.bot.id());
        let _ = self.0.commit(move |tx, _| facts::set(tx, &name, &value)).await;
    }

    pub async fn recall(&self, name: &str) -> Option<String> {
        let name = format!("{} {name}", self.0.bot.id());
        self.0.commit(move |tx, _| facts::get(tx, &name)).await.ok()?
    }

    /// Whether this bot owes anyone a reply or a notice.
    pub async fn is_busy(&self) -> bool {
        self.0.peek(|tx, bot| intake::has_work(tx, bot.id())).await.unwrap_or(true)
    }

    /// The commands to offer in the platform's menu, in the given or the owner's language.
    pub fn commands(&self, language: Option<&str>) -> Vec<Listing> {
        commands::listings(&self.0.bot.phrases.voice(language))
    }

    pub fn languages(&self) -> Vec<String> {
        self.0.bot.phrases.languages()
    }
}
