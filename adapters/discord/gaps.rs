//! A new session replays nothing, so each known channel has a gap to fill from its history. Until
//! it is filled the bot does not speak there, and live events wait, so that none moves the cursor
//! past a message that is still missing.

use std::{
    collections::{BTreeSet, HashMap, VecDeque, hash_map::Entry},
    convert::Infallible,
    pin::pin,
};

use parking_lot::Mutex;
use serenity::http::Route;
use tokio::sync::Notify;

use super::{
    Discord,
    messages::{DiscordMessage, Member, first_id_at},
    rest::{RestError, id},
};
use crate::{
    ids::{ChatId, UserId},
    platform::{Address, Cursor, Event, Inbox, Incoming},
    support::time::{DAY, SECOND, Time, back_off},
};

const LATEST_CHATTER: usize = 8;
const UNKNOWN_MESSAGE: u32 = 10_008;
/// Past this, deferred events are let go, and the gap is filled again to find them.
const MOST_DEFERRED: usize = 1000;

#[derive(Default)]
pub struct Gaps {
    state: Mutex<State>,
    has_work: Notify,
}

#[derive(Default)]
struct State {
    shard_count: u32,
    own_shards: BTreeSet<u32>,
    open: HashMap<ChatId, Gap>,
    /// Those in which somebody is waiting come first.
    queue: VecDeque<ChatId>,
}

struct Gap {
    cursor: Cursor,
    deferred: Vec<Event>,
    is_taken: bool,
    /// More went missing while it was being filled.
    has_grown: bool,
}

pub fn shard_of(room: &Address, shard_count: u32) -> u32 {
    let server: u64 = room.server.as_ref().and_then(|server| server.parse().ok()).unwrap_or(0);
    ((server >> 22) % u64::from(shard_count.max(1))) as u32
}

impl Gaps {
    pub fn assign(&self, shard_count: u32, own_shards: &[u32]) {
        *self.state.lock() = State {
            shard_count,
            own_shards: own_shards.iter().copied().collect(),
            ..State::default()
        };
    }

    /// A room on another process's shard is never caught up here.
    pub fn has_caught_up(&self, room: &Address) -> bool {
        let state = self.state.lock();
        state.own_shards.contains(&shard_of(room, state.shard_count))
            && !state.open.contains_key(&room.chat)
    }

    pub fn open(&self, cursors: impl Iterator<Item = Cursor>) {
        let State { open, queue, .. } = &mut *self.state.lock();
        for cursor in cursors {
            let chat = cursor.room.chat.clone();
            if let Some(gap) = open.get_mut(&chat) {
                gap.has_grown = true;
                continue;
            }
            if cursor.waiting.is_empty() {
                queue.push_back(chat.clone())
            } else {
                queue.push_front(chat.clone())
            }
            open.insert(
                chat,
                Gap { cursor, deferred: Vec::new(), is_taken: false, has_grown: false },
            );
        }
        self.has_work.notify_waiters();
    }

    /// Returns the event, unless it must wait for its channel's gap.
    pub fn admit(&self, chat: &ChatId, event: Event) -> Option<Event> {
        let State { open, queue, .. } = &mut *self.state.lock();
        let Some(gap) = open.get_mut(chat) else { return Some(event) };
        if gap.deferred.len() >= MOST_DEFERRED {
            (gap.deferred, gap.has_grown) = (Vec::new(), true);
        }
        if gap.deferred.is_empty() && !gap.is_taken {
            queue.push_front(chat.clone());
        }
        gap.deferred.push(event);
        None
    }

    /// Has a channel filled next, because a command there waits for its response.
    pub fn hurry(&self, chat: ChatId) {
        let State { open, queue, .. } = &mut *self.state.lock();
        if open.contains_key(&chat) {
            queue.push_front(chat);
        }
    }

    fn take(&self) -> Option<Cursor> {
        let State { open, queue, .. } = &mut *self.state.lock();
        std::iter::from_fn(|| queue.pop_front()).find_map(|chat| {
            let gap = open.get_mut(&chat).filter(|gap| !gap.is_taken)?;
            (gap.is_taken, gap.has_grown) = (true, false);
            Some(gap.cursor.clone())
        })
    }

    /// The events deferred for a filled gap. With none left, the gap is closed.
    fn release(&self, chat: &ChatId) -> Option<Vec<Event>> {
        let State { open, queue, .. } = &mut *self.state.lock();
        let gap = open.get_mut(chat)?;
        if gap.has_grown {
            gap.is_taken = false;
            queue.push_front(chat.clone());
        } else if gap.deferred.is_empty() {
            open.remove(chat);
        } else {
            return Some(std::mem::take(&mut gap.deferred));
        }
        None
    }
}

/// Fills one gap after another. Several of these run side by side.
pub async fn fill(discord: &Discord, inbox: &dyn Inbox) -> Infallible {
    loop {
        let opened = pin!(discord.gaps.has_work.notified());
        let Some(cursor) = discord.gaps.take() else {
            opened.await;
            continue;
        };
        let mut failures = 0;
        loop {
            match fetch_missed(discord, inbox, &cursor).await {
                Ok(()) => break,
                Err(error @ RestError::Refused { .. }) => {
                    tracing::info!(channel = %cursor.room.chat, "its history cannot be read: {error}");
                    break;
                }
                Err(_) => failures += 1,
            }
            tokio::time::sleep(back_off(failures, SECOND * 30)).await;
        }
        while let Some(deferred) = discord.gaps.release(&cursor.room.chat) {
            inbox.receive(deferred).await;
        }
        inbox.wake();
    }
}

/// History names no roles either, and each person's cost a request. So this keeps only the messages
/// of people who called the bot, and the latest chatter, which is all that a prompt would show.
async fn with_roles(
    discord: &Discord,
    inbox: &dyn Inbox,
    said: &mut Vec<Incoming>,
    is_latest: bool,
    members: &mut HashMap<UserId, Member>,
) -> Result<Vec<Incoming>, RestError> {
    let latest = said.iter().rev().take(if is_latest { LATEST_CHATTER } else { 0 });
    let wanted = said.iter().filter(|message| inbox.is_call(message)).chain(latest);
    for Incoming { room, sender, .. } in wanted {
        if let Entry::Vacant(new) = members.entry(sender.clone()) {
            new.insert(match &room.server {
                Some(server) => discord.member(server, &sender.0).await?.unwrap_or_default(),
                None => Member::default(),
            });
        }
    }
    let mut kept: Vec<_> =
        said.extract_if(.., |message| members.contains_key(&message.sender)).collect();
    // The rest wait for the next page, on which their senders may call.
    said.drain(..said.len().saturating_sub(MOST_DEFERRED));
    for message in &mut kept {
        discord.add_member(&members[&message.sender], message).await;
    }
    Ok(kept)
}

async fn fetch_missed(
    discord: &Discord,
    inbox: &dyn Inbox,
    cursor: &Cursor,
) -> Result<(), RestError> {
    let (room, mut unseen) = (&cursor.room, cursor.waiting.clone());
    // Waiting messages are read again, for they may have been edited.
    let before_waiting =
        unseen.iter().filter_map(|id| id.0.parse().ok()).map(|number: i64| number - 1);
    let mut after = before_waiting.fold(cursor.after.0, i64::min);
    if room.is_group {
        after = after.max(first_id_at(Time::now() - DAY));
    }
    if cursor.restored {
        // What came before the bot's latest message was answered after the backup was taken.
        let latest = discord.rest.history(&room.chat, None).await?;
        after = latest
            .iter()
            .filter_map(|raw| DiscordMessage::read(raw))
            .filter(|message| message.author.id == discord.config.me)
            .fold(after, |after, own| after.max(own.number().0));
    }
    let (mut members, mut said) = (HashMap::new(), Vec::new());
    loop {
        let raw = discord.rest.history(&room.chat, Some(after)).await?;
        let mut page: Vec<_> = raw.iter().filter_map(|raw| DiscordMessage::read(raw)).collect();
        page.sort_by_key(DiscordMessage::number);
        let is_last = raw.len() < 100 || page.is_empty();
        let mut events = vec![Event::Garbled; raw.len() - page.len()];

        for mut message in page {
            after = after.max(message.number().0);
            unseen.retain(|id| id.0 != message.id);
            // History does not name the server, and access may rest on it and on the parent.
            if room.server.is_some() && !message.author.bot {
                discord.parent_of(&room.chat.0).await?;
                message.guild_id.clone_from(&room.server);
            }
            said.extend(message.translate(discord).await);
        }
        let kept = with_roles(discord, inbox, &mut said, is_last, &mut members).await?;
        events.extend(kept.into_iter().map(Event::Message));
        inbox.receive(events).await;
        if is_last {
            break;
        }
    }
    // Without the permission to read history pages are empty, so absence alone proves nothing.
    for missing in unseen {
        let route = Route::ChannelMessage {
            channel_id: id(&room.chat.0),
            message_id: id(&missing.to_string()),
        };
        match discord.rest.get::<DiscordMessage>(route).await {
            Err(RestError::Refused { code: UNKNOWN_MESSAGE, .. }) => {
                inbox.receive(vec![Event::Deletion { room: room.clone(), id: missing }]).await;
            }
            outcome => drop(outcome?),
        }
    }
    Ok(())
}
