//! The worker's side of an adapter's inbox.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use tokio::time::{Instant, sleep, timeout};

use super::Worker;
use crate::{
    bot::{Bot, BotStore, access},
    ids::{Nonce, UserId},
    intake::{
        command, {self},
    },
    media::image,
    platform::{Cursor, Event, HearingMonitor, Inbox, Incoming, MenuEntry, Receipt},
    records::{self, rooms, uploads, values},
    store::{Signal, Tx},
    support::time::{SECOND, back_off},
};

/// How often an event's own transaction may fault before only its failure is recorded.
const TRIES: u32 = 2;

#[async_trait(?Send)]
impl Inbox for Worker {
    async fn receive(&self, events: Vec<Event>) -> Vec<Receipt> {
        let _behind = self.hearing.behind_since(Instant::now());
        if events.iter().any(command::names_a_model) {
            self.list_models().await;
        }
        self.wait_for_relay_ids(&events).await;
        let (mut receipts, mut events) = (Vec::new(), events.into_iter());
        while events.len() > 0 {
            let sharing = events
                .as_slice()
                .iter()
                .take_while(|event| intake::may_share_transaction(event))
                .count();
            let together = events.by_ref().take(sharing.max(1)).collect();
            receipts.extend(store_together(&self.store, together).await);
        }
        receipts
    }

    fn hearing(&self) -> &HearingMonitor {
        &self.hearing
    }

    fn wake(&self) {
        self.store.shared.signals.publish([Signal::Timers, Signal::Notices]);
    }

    async fn take_intake_lease(&self) -> Option<Duration> {
        let ttl = self.store.bot.settings.lease.ttl;
        let take = self
            .store
            .commit(move |tx, bot| records::intake::take_lease(tx, bot.id(), &bot.worker, ttl));
        take.await.ok()?.then_some(ttl)
    }

    async fn known_rooms(&self) -> Vec<Cursor> {
        self.store.read(|tx, bot| rooms::cursors(tx, bot.id())).await.unwrap_or_default()
    }

    async fn remember(&self, name: &str, value: String) {
        let name = format!("{} {name}", self.store.bot.id());
        let _ = self.store.commit(move |tx, _| values::set(tx, &name, &value)).await;
    }

    async fn recall(&self, name: &str) -> Option<String> {
        let name = format!("{} {name}", self.store.bot.id());
        self.store.read(move |tx, _| values::get(tx, &name)).await.ok()?
    }

    async fn is_busy(&self) -> bool {
        self.store.peek(|tx, bot| records::intake::has_work(tx, bot.id())).await.unwrap_or(true)
    }

    fn commands(&self, language: Option<&str>) -> Vec<MenuEntry> {
        command::listings(&self.store.bot.settings, &self.store.bot.phrases.book(language))
    }

    async fn picture(&self, key: Nonce) -> Option<Vec<u8>> {
        let file = self.store.read(move |tx, _| uploads::get(tx, &key)).await.ok()??;
        image::prepare(file).await.ok()?.ok()
    }

    async fn owners(&self) -> Vec<UserId> {
        let owners = self.store.read(access::owners).await.unwrap_or_default().into_iter();
        owners
            .filter(|owner| owner.platform() == self.store.bot.id().platform())
            .map(|owner| UserId(owner.id().into()))
            .collect()
    }

    fn languages(&self) -> Vec<String> {
        self.store.bot.phrases.languages()
    }

    fn needs_admin_status(&self, message: &Incoming) -> bool {
        command::needs_admin_status(message)
    }

    fn is_call(&self, message: &Incoming) -> bool {
        intake::is_call(&self.store.bot, message)
    }
}

impl Worker {
    /// An operator can reply to a relay before its sender has stored the relay's id. Such a reply
    /// waits up to two seconds for that.
    async fn wait_for_relay_ids(&self, events: &[Event]) {
        for event in events {
            let Event::Message(message) = event else { continue };
            if !intake::may_reply_to_relay(&self.store.bot, message) {
                continue;
            }
            let message = Arc::new(message.clone());
            let is_early = move |tx: &Tx, bot: &Bot| intake::awaits_relay_id(tx, bot, &message);
            let wait = async {
                while let Ok(true) = self.store.peek(is_early.clone()).await {
                    sleep(SECOND / 50).await;
                }
            };
            let _ = timeout(SECOND * 2, wait).await;
        }
    }

    /// Fetches the server's list of models for `/model`, since the command's transaction cannot.
    /// Other events wait meanwhile, so it has 2 s and is cached for 30 s.
    async fn list_models(&self) {
        let known = &self.store.bot.model_names;
        if known.lock().as_ref().is_none_or(|(_, at)| at.elapsed() > SECOND * 30) {
            let names = timeout(SECOND * 2, self.responder.model_names()).await;
            *known.lock() = Some((names.unwrap_or_default(), Instant::now()));
        }
    }
}

async fn store_together(store: &BotStore, events: Arc<[Event]>) -> Vec<Receipt> {
    let all = events.clone();
    if let Ok(receipts) = store.commit(move |tx, bot| intake::take_in(tx, bot, &all)).await {
        return receipts;
    }
    let mut receipts = Vec::new();
    for event in events.iter() {
        receipts.extend(store_alone(store, Arc::new([event.clone()])).await);
    }
    receipts
}

/// Stores one event. If that faults twice, the event is recorded as failed, so that it does not
/// block later ones. If even that faults, this keeps trying and nothing is acknowledged.
async fn store_alone(store: &BotStore, event: Arc<[Event; 1]>) -> Vec<Receipt> {
    let mut failures = 0;
    loop {
        let own = event.clone();
        let fault = match store.commit(move |tx, bot| intake::take_in(tx, bot, &*own)).await {
            Ok(receipts) => return receipts,
            Err(fault) => fault.to_string(),
        };
        failures += 1;
        let own = event.clone();
        let record = move |tx: &Tx, bot: &Bot| intake::record_fault(tx, bot, &own[0], &fault);
        if failures >= TRIES {
            match store.commit(record).await {
                Ok(receipt) => return vec![receipt],
                Err(_) => sleep(back_off(failures, SECOND * 2)).await,
            }
        }
    }
}
