//! Carries a shard's events to the inbox, in order.

use serde::{Deserialize, de::DeserializeOwned};

use super::{
    Discord,
    gaps::shard_of,
    gateway::Dispatch,
    messages::{DiscordMessage, address},
};
use crate::{
    ids::{PlatformId, UserId},
    platform::{Address, Event, Inbox, json},
};

/// The fields of deletions, typing and changes to roles.
#[derive(Default, Deserialize)]
#[serde(default)]
struct EventFields {
    channel_id: String,
    guild_id: Option<String>,
    id: Option<String>,
    ids: Vec<String>,
    user_id: String,
}

/// Stores one shard's events in order. `mark_live` is given each connection whose replay is stored.
pub async fn pump(
    discord: &Discord,
    inbox: &dyn Inbox,
    [shard, shard_count]: [u32; 2],
    queued: flume::Receiver<(u64, Dispatch)>,
    mark_live: impl Fn(u64),
) {
    while let Ok(first) = queued.recv_async().await {
        let (mut batch, _behind) = (Vec::new(), inbox.behind_since(first.1.arrived_at));
        for (connection, dispatch) in [first].into_iter().chain(queued.drain()).collect::<Vec<_>>()
        {
            if !matches!(dispatch.name.as_str(), "READY" | "RESUMED") {
                let events = translate(discord, &dispatch).await.unwrap_or_default();
                let admit = |(room, event): (Address, _)| discord.gaps.admit(&room.chat, event);
                batch.extend(events.into_iter().filter_map(admit));
                continue;
            }
            inbox.receive(std::mem::take(&mut batch)).await;
            if dispatch.name == "READY" {
                let rooms = inbox.known_rooms().await.into_iter();
                discord
                    .gaps
                    .open(rooms.filter(|cursor| shard_of(&cursor.room, shard_count) == shard));
            }
            mark_live(connection);
        }
        inbox.receive(batch).await;
    }
}

/// Returns each event with the room whose gap it must wait for.
async fn translate(discord: &Discord, dispatch: &Dispatch) -> Option<Vec<(Address, Event)>> {
    match dispatch.name.as_str() {
        name @ ("MESSAGE_CREATE" | "MESSAGE_UPDATE") => {
            let is_edit = name == "MESSAGE_UPDATE";
            let incoming = match DiscordMessage::read(&dispatch.data) {
                // One with no time of editing is only a link's preview arriving.
                Some(message) if is_edit && message.edited_timestamp.is_none() => return None,
                Some(message) => {
                    discord.openings.forget(&message.id);
                    message.translate(discord).await?
                }
                None => return Some(vec![(Address::default(), Event::Garbled)]),
            };
            let event = if is_edit { Event::Edit } else { Event::Message };
            return Some(vec![(incoming.room.clone(), event(incoming))]);
        }
        "MESSAGE_DELETE" | "MESSAGE_DELETE_BULK" => {
            let EventFields { channel_id, guild_id, id, ids, .. } = read(dispatch)?;
            let room = address(&channel_id, guild_id);
            let ids = ids.into_iter().chain(id).inspect(|id| discord.openings.forget(id));
            let ids = ids.map(PlatformId);
            return Some(
                ids.map(|id| (room.clone(), Event::Deletion { room: room.clone(), id })).collect(),
            );
        }
        "TYPING_START" => {
            let EventFields { channel_id, guild_id, user_id, .. } = read(dispatch)?;
            let room = address(&channel_id, guild_id);
            return Some(vec![(room.clone(), Event::Typing { room, person: UserId(user_id) })]);
        }
        "GUILD_CREATE" | "GUILD_UPDATE" => discord.directory.learn_server(read(dispatch)?),
        "CHANNEL_CREATE" | "THREAD_CREATE" | "THREAD_UPDATE" => {
            discord.directory.learn_channel(&read(dispatch)?)
        }
        "GUILD_ROLE_CREATE" | "GUILD_ROLE_UPDATE" => {
            discord.directory.forget_server(&read::<EventFields>(dispatch)?.guild_id?)
        }
        _ => {}
    }
    None
}

pub fn read<T: DeserializeOwned>(dispatch: &Dispatch) -> Option<T> {
    let read = json::read(dispatch.data.get());
    if read.is_none() {
        tracing::warn!(event = dispatch.name, "an event could not be understood");
    }
    Some(read?.value)
}
