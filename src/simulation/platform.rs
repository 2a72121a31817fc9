//! A platform that repeats and reorders events, and refuses, loses or silently delivers sends.

use std::{pin::pin, sync::Arc};

use async_trait::async_trait;

use super::world::{PlatformKind, Send, World, pass};
use crate::{
    ids::{BotId, ChatId, UserId},
    platform::{
        Activity, Adapter, Address, Capabilities, Event, Hearing, Inbox, Outgoing, Priority, Sent,
    },
    render::{self, Dialect, Run},
    time::HOUR,
};

pub struct Simulated {
    pub world: Arc<World>,
    pub process: usize,
}

impl Simulated {
    async fn hear(&self, inbox: &Inbox<'_>) -> anyhow::Result<()> {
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
            let events = self.take_up(&mut batch);
            inbox.receive(events).await;
            for at in batch {
                world.state().events[at].stored_at.get_or_insert(world.elapsed());
            }
        }
    }

    fn take_up(&self, batch: &mut Vec<usize>) -> Vec<Event> {
        let (repeats, reorders) = (self.world.misbehaves(), self.world.misbehaves());
        let events = &mut self.world.state().events;
        if repeats {
            batch.push(fastrand::usize(..=batch[0]));
        }
        // No platform that reports deletions lets one overtake its message.
        if reorders && !batch.iter().any(|at| matches!(events[*at].event, Event::Deletion { .. })) {
            fastrand::shuffle(batch);
        }
        let take = |at: &usize| {
            events[*at].offered_at.get_or_insert(self.world.elapsed());
            events[*at].event.clone()
        };
        batch.iter().map(take).collect()
    }

    /// What the sender is told, and whether the message arrives.
    fn fate(&self) -> (Sent, bool) {
        if let Some(forced) = self.world.state().send_faults.pop() {
            return forced;
        }
        match fastrand::u8(..10) {
            _ if !self.world.misbehaves() => (Sent::Delivered, true),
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
            bot: BotId("terminal:simulated".into()),
            dialect: &Short,
            resends_in_doubt: self.world.kind == PlatformKind::Broadcast,
            needs_cursors: false,
            trusts_everyone: false,
            previews: false,
            typing_interval: HOUR,
        }
    }

    async fn listen(&self, inbox: &Inbox) -> anyhow::Result<()> {
        match self.world.kind {
            PlatformKind::Polled => inbox.exclusively(|| self.hear(inbox)).await,
            PlatformKind::Broadcast => self.hear(inbox).await,
        }
    }

    async fn wait_to_send(&self, _: &Address, _: Priority) {
        if self.world.misbehaves() {
            pass(fastrand::u64(..1500)).await;
        }
    }

    async fn send(&self, part: &Outgoing) -> Sent {
        let world = &self.world;
        let (outcome, mut has_arrived) = self.fate();
        let is_known =
            world.state().sends.iter().any(|send| send.has_arrived && send.nonce == part.nonce);
        has_arrived &= !(is_known && world.kind == PlatformKind::Broadcast);
        let aside = match (&outcome, part.reply_to) {
            (Sent::Delivered, Some(message)) => format!("  (a reply to message {message})"),
            (Sent::Delivered, None) if has_arrived => String::new(),
            _ => format!(
                "  ({outcome:?}, and it {})",
                if has_arrived { "arrives" } else { "does not arrive" }
            ),
        };
        world.log(format_args!(
            "bot {} to {}: {}{aside}",
            self.process,
            part.room.chat,
            part.plain.replace('\n', " / ")
        ));
        let (chat, text, nonce) = (part.room.chat.clone(), part.plain.clone(), part.nonce.clone());
        world.state().sends.push(Send {
            at: world.elapsed(),
            chat,
            text,
            nonce,
            has_arrived,
            outcome: outcome.clone(),
        });
        pass(if world.misbehaves() { fastrand::u64(..1000) } else { 50 }).await;
        outcome
    }

    async fn show(&self, _: &Address, _: Activity<'_>) {}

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
