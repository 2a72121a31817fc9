//! A platform that repeats and reorders events, and refuses, loses or silently delivers sends.

use std::{cell::RefCell, pin::pin, sync::Arc};

use async_trait::async_trait;

use super::world::{PlatformKind, Send, World, opaque_id, pass};
use crate::{
    ids::{BotId, ChatId, PlatformId, UserId},
    platform::{
        Activity, Adapter, Address, Buttons, Capabilities, Content, DownloadError, Envelope, Event,
        Hearing, Inbox, Priority, Sent,
        polling::{self, Feed},
    },
    render::{self, Dialect, Run},
    support::time::SECOND,
};

pub struct Simulated {
    pub world: Arc<World>,
    pub process: usize,
}

/// One process's polls. What it has not confirmed is delivered again to the next.
struct Polls<'a> {
    platform: &'a Simulated,
    last_page: RefCell<Vec<usize>>,
}

impl Feed for Polls<'_> {
    type Update = usize;
    const FULL_PAGE: usize = 6;

    async fn poll(&self, may_wait: bool) -> anyhow::Result<Option<Vec<usize>>> {
        let (world, stored) = (&self.platform.world, self.last_page.take());
        self.platform.note_stored(&stored);
        self.travel().await;
        let confirmed = stored.iter().map(|at| at + 1).fold(world.state().confirmed, usize::max);
        world.state().confirmed = confirmed;
        let news = pin!(world.has_news.notified());
        if may_wait && world.state().events.len() == confirmed {
            let _ = tokio::time::timeout(SECOND * 10, news).await;
        }
        let mut page: Vec<_> =
            (confirmed..world.state().events.len()).take(Self::FULL_PAGE).collect();
        self.platform.disorder(&mut page);
        self.travel().await;
        self.last_page.replace(page.clone());
        Ok(Some(page))
    }

    /// A slow one is like a command whose sender's rights must be looked up.
    async fn translate(&self, at: &usize) -> Vec<Event> {
        if self.platform.world.misbehaves() && fastrand::bool() {
            pass(fastrand::u64(..1500)).await;
        }
        vec![self.platform.offer(*at)]
    }
}

impl Polls<'_> {
    async fn travel(&self) {
        let least = self.platform.world.state().latency_ms;
        if least > 0 {
            pass(fastrand::u64(least..=least * 2)).await;
        }
    }
}

impl Simulated {
    async fn hear(&self, inbox: &dyn Inbox) -> anyhow::Result<()> {
        let world = &self.world;
        let mut next =
            world.state().events.iter().take_while(|event| event.stored_at.is_some()).count();
        loop {
            let news = pin!(world.has_news.notified());
            let mut batch: Vec<_> = (next..world.state().events.len()).collect();
            if batch.is_empty() {
                inbox.report(Hearing::CaughtUp);
                news.await;
                if world.misbehaves() {
                    pass(fastrand::u64(..150)).await;
                }
                continue;
            }
            next += batch.len();
            self.disorder(&mut batch);
            inbox.receive(batch.iter().map(|at| self.offer(*at)).collect()).await;
            self.note_stored(&batch);
        }
    }

    /// Sometimes repeats an old event, or shuffles the batch.
    fn disorder(&self, batch: &mut Vec<usize>) {
        let Some(&first) = batch.first() else { return };
        let (repeats, reorders) = (self.world.misbehaves(), self.world.misbehaves());
        let events = &self.world.state().events;
        if repeats {
            batch.push(fastrand::usize(..=first));
        }
        // No platform lets a deletion overtake its message, or a poll's messages overtake a move.
        let keeps_order =
            |at: &usize| matches!(events[*at].event, Event::Deletion { .. } | Event::Moved { .. });
        if reorders && !batch.iter().any(keeps_order) {
            fastrand::shuffle(batch);
        }
    }

    fn offer(&self, at: usize) -> Event {
        let happening = &mut self.world.state().events[at];
        happening.offered_at.get_or_insert(self.world.elapsed());
        happening.event.clone()
    }

    fn note_stored(&self, batch: &[usize]) {
        for &at in batch {
            self.world.state().events[at].stored_at.get_or_insert(self.world.elapsed());
        }
    }

    /// What the sender is told, and whether the message arrives.
    fn fate(&self) -> (Sent, bool) {
        if let Some(forced) = self.world.state().send_faults.pop() {
            return forced;
        }
        match fastrand::u8(..10) {
            _ if !self.world.misbehaves() => (Sent::Delivered(Vec::new()), true),
            0..2 if self.world.kind == PlatformKind::Reporting => {
                (Sent::Delivered(Vec::new()), false)
            }
            0..4 => (Sent::RefusedForNow("busy".into()), false),
            4..6 => (Sent::Unknown("cut off".into()), true),
            6..8 => (Sent::Unknown("lost".into()), false),
            8 => (Sent::RefusedMarkup, false),
            _ => (Sent::RefusedForGood("blocked".into()), false),
        }
    }
}

#[async_trait(?Send)]
impl Adapter for Simulated {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            resends_in_doubt: self.world.kind == PlatformKind::Broadcast,
            fails_late: true,
            status_wait: (self.world.kind == PlatformKind::Reporting).then_some(SECOND * 2),
            buttons: Buttons { most: 3, longest_label: 20, longest_text: 200 },
            ..Capabilities::new(BotId("terminal:simulated".into()), &Short)
        }
    }

    async fn listen(&self, inbox: &dyn Inbox) -> anyhow::Result<()> {
        match self.world.kind {
            PlatformKind::Polled => {
                let polls = || Polls { platform: self, last_page: RefCell::default() };
                match inbox.exclusively(|| polling::poll(inbox, polls())).await? {}
            }
            PlatformKind::Broadcast | PlatformKind::Reporting => self.hear(inbox).await,
        }
    }

    async fn wait_to_send(&self, _: &Address, _: Priority) {
        if self.world.misbehaves() {
            pass(fastrand::u64(..1500)).await;
        }
    }

    async fn send(&self, part: &Envelope, content: Content<'_>) -> Sent {
        let world = &self.world;
        let text = match content {
            Content::Text(piece) | Content::Choices { piece, .. } => piece.plain.clone(),
            Content::File(file) => format!("{}\n{}", file.caption, file.name).trim().into(),
            Content::Bundle(_) => unreachable!(),
            Content::Ping { text, whom } => format!("@{} {text}", whom[0].id),
        };
        let (mut outcome, mut has_arrived) = self.fate();
        let id = match world.kind {
            PlatformKind::Broadcast => PlatformId(part.nonce.0.clone()),
            PlatformKind::Polled | PlatformKind::Reporting => {
                opaque_id(1000 + world.state().sends.len())
            }
        };
        if let Sent::Delivered(ids) = &mut outcome {
            ids.push(id.clone());
        }
        let is_known =
            world.state().sends.iter().any(|send| send.has_arrived && send.nonce == part.nonce);
        has_arrived &= !(is_known && world.kind == PlatformKind::Broadcast);
        let aside = match (&outcome, &part.reply_to) {
            (Sent::Delivered(_), Some(message))
                if has_arrived || world.kind != PlatformKind::Reporting =>
            {
                format!("  (a reply to message {})", message.0.rsplit('-').next().unwrap())
            }
            (Sent::Delivered(_), None) if has_arrived => String::new(),
            _ => format!(
                "  ({outcome:?}, and it {})",
                if has_arrived { "arrives" } else { "does not arrive" }
            ),
        };
        world.log(format_args!(
            "bot {} to {}: {}{aside}",
            self.process,
            part.room.chat,
            text.replace('\n', " / ")
        ));
        let (chat, nonce) = (part.room.chat.clone(), part.nonce.clone());
        match (world.kind, &outcome, has_arrived) {
            (PlatformKind::Reporting, _, true) => world.report_later(Event::SendArrived {
                nonce: nonce.clone(),
                id: id.clone(),
                is_free: false,
            }),
            (PlatformKind::Reporting, Sent::Delivered(_), false) => world
                .report_later(Event::SendFailed { nonce: nonce.clone(), cause: "expired".into() }),
            _ => {}
        }
        world.state().sends.push(Send {
            at: world.elapsed(),
            process: self.process,
            chat,
            text,
            nonce,
            id,
            has_buttons: !content.buttons().is_empty(),
            has_arrived,
            outcome: outcome.clone(),
        });
        pass(if world.misbehaves() { fastrand::u64(..1000) } else { 50 }).await;
        outcome
    }

    async fn show(&self, _: &Address, _: Activity<'_>) {}

    /// A file holds its own reference.
    async fn download(&self, reference: &str, _: usize) -> Result<Vec<u8>, DownloadError> {
        self.world.state().unfinished_downloads.push(reference.into());
        pass(fastrand::u64(..800)).await;
        if self.world.misbehaves() {
            return Err(DownloadError::Failed("gone".into()));
        }
        let unfinished = &mut self.world.state().unfinished_downloads;
        unfinished.remove(unfinished.iter().position(|own| own == reference).unwrap());
        Ok(reference.into())
    }

    async fn private_chat(&self, person: &UserId) -> Option<ChatId> {
        Some(ChatId(person.0.clone()))
    }
}

/// Short messages, so that replies have several parts.
struct Short;

impl Dialect for Short {
    fn limit(&self) -> usize {
        200
    }

    fn markup(&self, runs: &[Run]) -> String {
        render::unformatted(runs)
    }

    fn accepts(&self, _: &str) -> bool {
        true
    }
}
