//! Spaces sends out to fit a platform's rate limits: one overall, and one for each chat.

use std::{collections::HashMap, time::Duration};

use parking_lot::Mutex;
use tokio::{
    sync::Semaphore,
    time::{Instant, sleep_until},
};

use crate::{ids::ChatId, support::time::DAY};

#[derive(Clone, Copy)]
pub struct Rate {
    pub sends: u32,
    pub per: Duration,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Priority {
    Reply,
    /// Only a few of these stand in the queue at once, so a reply never waits behind many.
    Notice,
    /// Lets the replies and notices that wait for the same chat go first.
    Relay,
    /// Lets relays go first too.
    RelayedFile,
}

impl Priority {
    /// How long after a chat's pause it asks again. Whoever asks first gets the chat's next send.
    fn deference(self) -> Duration {
        match self {
            Self::Reply | Self::Notice => Duration::ZERO,
            Self::Relay => GRAIN * 4,
            Self::RelayedFile => GRAIN * 8,
        }
    }
}

pub struct Pacer {
    gap: Duration,
    state: Mutex<State>,
    /// A fair queue for the overall limit. A chat joins it only once its own wait is over.
    queue: tokio::sync::Mutex<()>,
    notices_in_queue: Semaphore,
}

struct State {
    next: Instant,
    paused_until: Instant,
    chats: HashMap<ChatId, Instant>,
}

/// Timers are no finer than this, so a high rate is kept in small bunches.
const GRAIN: Duration = Duration::from_millis(5);

impl Pacer {
    pub fn new(overall: Rate) -> Self {
        let now = Instant::now();
        let state = State { next: now, paused_until: now, chats: HashMap::new() };
        Self {
            gap: overall.per / overall.sends,
            state: state.into(),
            queue: ().into(),
            notices_in_queue: Semaphore::new(2),
        }
    }

    /// Returns when a request may leave for this chat, and delays the chat's next for `chat_gap`.
    pub async fn wait(&self, chat: &ChatId, chat_gap: Duration, priority: Priority) {
        // A notice that waits for the same chat is most likely the older, so a reply defers once.
        let mut once = (priority == Priority::Reply).then_some(GRAIN);
        loop {
            while let Some(until) = self.chat_paused_until(chat) {
                sleep_until(until + once.take().unwrap_or(priority.deference())).await;
            }
            let _place = match priority {
                Priority::Reply => None,
                _ => Some(self.notices_in_queue.acquire().await),
            };
            self.wait_overall().await;
            if self.chat_paused_until(chat).is_none() {
                return self.pause(Some(chat), chat_gap);
            }
        }
    }

    pub async fn wait_overall(&self) {
        let _head = self.queue.lock().await;
        while let Some(until) = self.book() {
            sleep_until(until).await;
        }
    }

    /// Keeps one chat, or all, quiet for a while.
    pub fn pause(&self, chat: Option<&ChatId>, wait: Duration) {
        let (now, mut state) = (Instant::now(), self.state.lock());
        if state.chats.len() == state.chats.capacity() {
            state.chats.retain(|_, until| *until > now);
        }
        let until = match chat {
            Some(chat) => state.chats.entry(chat.clone()).or_insert(now),
            None => &mut state.paused_until,
        };
        *until = (now + wait.min(DAY)).max(*until);
    }

    pub fn is_paused(&self, chat: &ChatId) -> bool {
        self.chat_paused_until(chat).is_some()
    }

    fn chat_paused_until(&self, chat: &ChatId) -> Option<Instant> {
        self.state.lock().chats.get(chat).copied().filter(|until| *until > Instant::now())
    }

    /// Books a place under the overall limit, or returns when to ask again.
    fn book(&self) -> Option<Instant> {
        let (now, mut state) = (Instant::now(), self.state.lock());
        if state.paused_until > now || state.next > now + GRAIN {
            return Some(state.next.max(state.paused_until));
        }
        state.next = state.next.max(now) + self.gap;
        None
    }
}

#[cfg(test)]
mod tests {
    use futures_util::future::join_all;

    use super::*;
    use crate::support::time::SECOND;

    async fn departures(pacer: &Pacer, chats: &[&str]) -> Vec<u128> {
        let began = Instant::now();
        let depart = async |chat: &&str| {
            let priority =
                if chat.starts_with("notice") { Priority::Notice } else { Priority::Reply };
            pacer.wait(&ChatId(chat.to_string()), SECOND, priority).await;
            began.elapsed().as_millis()
        };
        join_all(chats.iter().map(depart)).await
    }

    #[tokio::test(start_paused = true)]
    async fn both_limits_are_kept() {
        let pacer = Pacer::new(Rate { sends: 10, per: SECOND });
        assert_eq!(departures(&pacer, &["a", "a", "b", "c"]).await, [0, 1005, 100, 200]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_reply_passes_waiting_notices() {
        let pacer = Pacer::new(Rate { sends: 10, per: SECOND });
        let chats = ["notice 1", "notice 2", "notice 3", "notice 4", "notice 5", "reply"];
        assert_eq!(departures(&pacer, &chats).await, [0, 100, 200, 400, 500, 300]);
    }

    async fn places_in_one_chat<const N: usize>(priorities: [Priority; N]) -> Vec<u64> {
        let (pacer, began) = (Pacer::new(Rate { sends: 10, per: SECOND }), Instant::now());
        let chat = ChatId("one".into());
        pacer.pause(Some(&chat), SECOND);
        let depart = async |priority| {
            pacer.wait(&chat, SECOND, priority).await;
            began.elapsed().as_secs()
        };
        join_all(priorities.map(depart)).await
    }

    #[tokio::test(start_paused = true)]
    async fn in_one_chat_a_response_passes_a_relay_and_a_relay_passes_a_file() {
        for response in [Priority::Notice, Priority::Reply] {
            let priorities = [Priority::RelayedFile, Priority::Relay, response];
            assert_eq!(places_in_one_chat(priorities).await, [3, 2, 1]);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn in_one_chat_a_reply_lets_a_waiting_notice_go_first() {
        assert_eq!(places_in_one_chat([Priority::Reply, Priority::Notice]).await, [2, 1]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_paused_chat_delays_no_other() {
        let pacer = Pacer::new(Rate { sends: 10, per: SECOND });
        pacer.pause(Some(&ChatId("a".into())), SECOND * 30);
        assert_eq!(departures(&pacer, &["a", "b"]).await, [30_005, 0]);
    }
}
