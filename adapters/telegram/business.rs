//! Telegram Business: the chats of people's own accounts, which they have connected to the bot.

use std::collections::HashMap;

use parking_lot::Mutex;
use teloxide_core::{payloads::GetBusinessConnection, types::BusinessConnectionId};

use super::{
    Telegram,
    api::ApiError,
    wire::{Connection, Deleted},
};
use crate::{
    ids::{ChatId, PlatformId, UserId},
    platform::{Address, Event},
    support::time::{SECOND, back_off},
};

/// Anybody can connect a bot, so the memory of connections is emptied at this size.
const MOST_CONNECTIONS: usize = 10_000;

#[derive(Default)]
pub struct Connections(Mutex<HashMap<String, Connection>>);

impl Connections {
    pub fn learn(&self, connection: &Connection) {
        let mut known = self.0.lock();
        if known.len() >= MOST_CONNECTIONS {
            known.clear();
        }
        known.insert(connection.id.clone(), connection.clone());
    }
}

/// Asks Telegram, however long that takes, since a message cannot be stored without its account.
/// Returns nothing if Telegram does not know the connection.
pub async fn connection(telegram: &Telegram, id: &str) -> Option<Connection> {
    // Another process may have had the news that replying is allowed.
    if let Some(known) = telegram.connections.0.lock().get(id).filter(|known| known.may_reply()) {
        return Some(known.clone());
    }
    let (ask, mut failures) = (GetBusinessConnection::new(BusinessConnectionId(id.into())), 0);
    loop {
        failures += 1;
        match telegram.api.call(&ask, SECOND * 5).await {
            Ok(connection) => {
                return Some(connection)
                    .inspect(|connection| telegram.connections.learn(connection));
            }
            Err(error @ (ApiError::Refused(_) | ApiError::BadToken)) => {
                tracing::warn!(
                    "a business account's update is left out, as its connection is unknown: {error}"
                );
                return None;
            }
            Err(ApiError::Flood(wait)) => tokio::time::sleep(wait).await,
            Err(_) => tokio::time::sleep(back_off(failures, SECOND * 5)).await,
        }
    }
}

impl Connection {
    pub fn may_reply(&self) -> bool {
        self.rights.as_ref().is_some_and(|rights| rights.can_reply)
    }

    /// One that is switched off needs no word to its owner.
    pub fn to_event(&self) -> Option<Event> {
        self.is_enabled.then(|| Event::Connected {
            account: self.account(),
            via: self.id.clone(),
            may_reply: self.may_reply(),
        })
    }

    pub fn room(&self, chat: ChatId) -> Address {
        Address {
            account: Some(self.account()),
            via: Some(self.id.clone()),
            ..Address::private(chat)
        }
    }

    pub fn deletions(&self, deleted: &Deleted) -> Vec<Event> {
        let room = self.room(ChatId(deleted.chat.id.to_string()));
        deleted
            .message_ids
            .iter()
            .map(|id| Event::Deletion { room: room.clone(), id: PlatformId(id.to_string()) })
            .collect()
    }

    fn account(&self) -> UserId {
        UserId(self.user.id.to_string())
    }
}
