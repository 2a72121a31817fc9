//! Sends all that is not a turn's reply: notices, relays and operators' messages. They need no
//! lease: each is marked `sending` by itself.

use std::{cell::OnceCell, convert::Infallible, pin::pin, sync::Arc};

use tokio::{
    sync::Semaphore,
    time::{Instant, sleep, timeout},
};

use super::{
    SWEEP,
    dispatch::{self, Queue},
    operators_chat,
};
use crate::{
    bot::Bot,
    ids::{ChatId, PartId},
    layout::Arranger,
    notices::MOST_REFUSALS,
    platform::{Adapter, Address, Pacer, Priority, Rate, Sent},
    records::{Body, FileReference, Lane, Part, Purpose, Section, outbox, uploads},
    store::{Result, Tx},
    support::{
        jobs::Jobs,
        time::{MINUTE, SECOND, back_off},
    },
    turn::Context,
};

/// Strangers get a small share of the platform's rate limit.
const REFUSALS: Rate = Rate { sends: 5, per: SECOND };
/// A file is in memory from its download until it is sent. One of these may be for the operators.
const FILES_AT_ONCE: usize = 3;

/// The queues that are being sent, each with where it leads.
pub type Queues = Jobs<Queue, Address>;

struct Courier<'a> {
    context: Context<'a>,
    /// This process's adapters, from which files are fetched.
    neighbours: &'a [Arc<dyn Adapter>],
    /// The operators' chat, once it is found, if it is on this platform.
    operators: OnceCell<Address>,
    refusals: Pacer,
    files: Semaphore,
}

pub async fn run(
    context: Context<'_>,
    sending: &Queues,
    neighbours: &[Arc<dyn Adapter>],
) -> ((), Infallible, Infallible) {
    let courier = Courier {
        context,
        neighbours,
        operators: OnceCell::new(),
        refusals: Pacer::new(REFUSALS),
        files: Semaphore::new(FILES_AT_ONCE),
    };
    let find_operators = async {
        operators_chat::find(context).await.map(|room| courier.operators.get_or_init(|| room));
    };
    let deliver = async |queue, room| drop(courier.deliver(queue, room).await);
    futures_util::join!(find_operators, courier.find_notices(sending), sending.work(deliver))
}

impl Courier<'_> {
    async fn find_notices(&self, sending: &Queues) -> Infallible {
        let (store, mut warned_at) = (self.context.store, None::<Instant>);
        loop {
            let changed = pin!(store.shared.signals.notices.notified());
            let mut is_idle = false;
            if self.context.hearing.is_caught_up() {
                let operators = self.operators.get().cloned();
                let waiting = store.peek(move |tx, bot| {
                    let queues = waiting_queues(tx, bot, operators.as_ref())?;
                    let refusals =
                        if queues.is_empty() { 0 } else { outbox::waiting_refusals(tx)? };
                    Ok((queues, refusals))
                });
                let (queues, refusals) = waiting.await.unwrap_or_default();
                is_idle = queues.is_empty();
                queues.into_iter().for_each(|(queue, room)| sending.offer(queue, room));
                if refusals >= MOST_REFUSALS && warned_at.is_none_or(|at| at.elapsed() > MINUTE) {
                    tracing::warn!(
                        "{refusals} strangers wait to be told that the bot is private; more are refused in silence for now"
                    );
                    warned_at = Some(Instant::now());
                }
            }
            let _ = timeout(store.shared.signals.patience(SWEEP * 2, is_idle), changed).await;
        }
    }

    /// Sends one queue's notices, in order.
    async fn deliver(&self, queue: Queue, room: Address) -> Result<()> {
        let (Context { store, adapter, stopping, .. }, mut failures) = (self.context, 0);
        while self.context.hears(&room) {
            let Some(mut next) =
                store.commit(move |tx, bot| dispatch::next_free(tx, bot, queue)).await?
            else {
                break;
            };
            next.envelope.room = room.clone();
            let wait = async {
                if failures > 0 {
                    sleep(back_off(failures, SECOND * 30)).await;
                }
                if next.purpose == Purpose::Refusal {
                    self.refusals.wait_overall().await;
                }
                let file = match &next.body {
                    Body::File { file, .. } => {
                        Some((self.files.acquire().await, self.fetch(file).await))
                    }
                    _ => None,
                };
                adapter.wait_to_send(&room, self.priority(&next, &room)).await;
                file
            };
            let Some(file) = stopping.run_until_cancelled(wait).await else { break };
            if let Some((_, Ok(bytes))) =
                file.as_ref().filter(|_| !store.bot.capabilities.takes_uploads)
            {
                self.keep_for_fetching(&next, bytes.clone()).await?;
            }
            let (rendered, nonce) = (self.render(&next), next.envelope.nonce.clone());
            let start =
                store.commit(move |tx, bot| dispatch::start_sending(tx, bot, &next, &rendered));
            let Some(mut outgoing) = start.await? else { continue };
            let (_room_in_memory, fetched) = file.unzip();
            let (id, failure) = (
                outgoing.part.id,
                fetched.as_ref().and_then(|fetched| fetched.as_ref().err().cloned()),
            );
            outgoing.files.extend(fetched.and_then(Result::ok).map(|bytes| (nonce, bytes)));
            let send = async {
                match failure {
                    Some(cause) => Sent::RefusedForGood(cause),
                    None => outgoing.send(self.context).await,
                }
            };
            let sent = tokio::select! {
                biased;
                sent = send => sent,
                never = self.keep_sending(id) => match never {},
            };
            let has_failed = matches!(sent, Sent::RefusedForNow(_) | Sent::Unknown(_));
            failures = if has_failed { failures + 1 } else { 0 };
            let part = outgoing.part;
            store.commit(move |tx, bot| dispatch::record(tx, bot, &part, &sent)).await?;
        }
        Ok(())
    }

    /// Operators' words and responses in their chat go at the priority of replies, ahead of queued
    /// relays.
    fn priority(&self, part: &Part, room: &Address) -> Priority {
        let is_to_operators = self.operators.get().is_some_and(|own| own.chat == room.chat);
        match part.lane {
            Lane::Relay => Priority::Relay,
            Lane::RelayedFile => Priority::RelayedFile,
            _ if is_to_operators || matches!(part.purpose, Purpose::Operator { .. }) => {
                Priority::Reply
            }
            _ => Priority::Notice,
        }
    }

    /// Returns nothing for a part that is rendered already.
    fn render(&self, part: &Part) -> Vec<Body> {
        let bot = &self.context.store.bot;
        let arranger = Arranger {
            platform: &bot.capabilities,
            book: &bot.phrases.book(None),
            is_headed: part.lane != Lane::Notice,
        };
        match &part.body {
            Body::Unrendered { text, syntax } => {
                arranger.parts(&[Section::text(text, *syntax)], Vec::new())
            }
            Body::Unarranged { sections, .. } => arranger.parts(&sections.0, Vec::new()),
            _ => Vec::new(),
        }
    }

    /// A platform that takes no uploads fetches a picture later, from any of our processes.
    async fn keep_for_fetching(&self, part: &Part, bytes: Vec<u8>) -> Result<()> {
        let (id, key) = (part.conversation, part.envelope.nonce.clone());
        self.context.store.commit(move |tx, _| uploads::add(tx, id, &key, &bytes)).await
    }

    /// Downloads a file from the platform that it was sent on.
    async fn fetch(&self, file: &FileReference) -> Result<Vec<u8>, String> {
        let neighbours = self.neighbours.iter().map(|adapter| &**adapter);
        let mut adapters = [self.context.adapter].into_iter().chain(neighbours);
        let source =
            adapters.find(|adapter| adapter.capabilities().bot.platform() == file.platform);
        let source = source.ok_or(format!("this process has no token for {}", file.platform))?;
        let limit = self.context.store.bot.settings.limits.file_bytes();
        let bytes = crate::media::download(source, &file.reference, limit)
            .await
            .map_err(|error| error.to_string())?;
        if self.context.store.bot.capabilities.takes_uploads {
            return Ok(bytes);
        }
        let picture = crate::media::image::prepare(bytes).await.ok().and_then(Result::ok);
        picture.ok_or("this platform takes only pictures".into())
    }

    /// Renews `sender_seen_at` during a send, so that other processes do not take the part for
    /// abandoned.
    async fn keep_sending(&self, id: PartId) -> Infallible {
        let store = self.context.store;
        loop {
            sleep(store.bot.settings.lease.ttl / 3).await;
            let _ = store.commit(move |tx, bot| outbox::renew_sending(tx, &bot.worker, id)).await;
        }
    }
}

/// Each queue that has something to send, with the room that it leads to.
fn waiting_queues(
    tx: &Tx,
    bot: &Bot,
    operators: Option<&Address>,
) -> Result<Vec<(Queue, Address)>> {
    let mut queues = Vec::new();
    for (id, lane, room) in outbox::with_notices(tx, bot.id())? {
        let owner = room.account.clone().filter(|_| lane == Lane::AccountOwner);
        queues.push((
            Queue::Of(id, lane),
            owner.map_or(room, |owner| Address::private(ChatId(owner.0))),
        ));
    }
    let Some(operators) = operators else { return Ok(queues) };
    for lane in [Lane::Relay, Lane::RelayedFile] {
        let next = outbox::next_to_relay(tx, bot.id(), lane)?;
        queues.extend(next.map(|_| (Queue::ToOperators(lane), operators.clone())));
    }
    Ok(queues)
}
