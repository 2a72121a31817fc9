//! What is known of servers and channels. The gateway fills it, and REST fills its gaps.

use std::collections::{HashMap, HashSet};

use parking_lot::Mutex;
use serde::Deserialize;
use serenity::{
    http::{LightMethod, Route},
    model::Permissions,
};

use super::{
    Discord,
    messages::Member,
    rest::{RestError, id},
};
use crate::ids::{ChatId, UserId};

const THREAD_TYPES: [u8; 3] = [10, 11, 12];
const FORUM_TYPES: [u8; 2] = [15, 16];

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Channel {
    pub id: String,
    pub guild_id: Option<String>,
    r#type: u8,
    parent_id: Option<String>,
    name: Option<String>,
    owner_id: Option<String>,
    permission_overwrites: Vec<Overwrite>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Overwrite {
    id: String,
    allow: String,
    deny: String,
}

impl Channel {
    pub fn is_forum(&self) -> bool {
        FORUM_TYPES.contains(&self.r#type)
    }

    pub fn thread_parent(&self) -> Option<ChatId> {
        self.parent_id.clone().filter(|_| THREAD_TYPES.contains(&self.r#type)).map(ChatId)
    }
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Guild {
    id: String,
    owner_id: String,
    roles: Vec<Role>,
    channels: Vec<Channel>,
    threads: Vec<Channel>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Role {
    id: String,
    pub name: String,
    pub mentionable: bool,
    permissions: String,
    tags: Option<Tags>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Tags {
    bot_id: Option<String>,
}

impl Guild {
    /// Whether one of these roles is the one that Discord made for the bot.
    pub fn has_role_of(&self, bot: &str, roles: &[String]) -> bool {
        let is_managed = |role: &&Role| {
            role.tags.as_ref().is_some_and(|tags| tags.bot_id.as_deref() == Some(bot))
        };
        self.roles.iter().filter(is_managed).any(|role| roles.contains(&role.id))
    }

    pub fn role(&self, id: &str) -> Option<&Role> {
        self.roles.iter().find(|role| role.id == id)
    }

    /// Those of a member's roles, changed by the channel's overwrites: for everyone, for the roles, and for the member.
    pub fn permissions_in(&self, channel: &Channel, user: &str, roles: &[String]) -> Permissions {
        let own = self.roles.iter().filter(|role| role.id == self.id || roles.contains(&role.id));
        let mut granted: Permissions = own.map(|role| permissions(&role.permissions)).collect();
        if granted.administrator() {
            return Permissions::all();
        }
        for ids in [std::slice::from_ref(&self.id), roles, &[user.to_owned()]] {
            let overwrites = || {
                channel.permission_overwrites.iter().filter(|overwrite| ids.contains(&overwrite.id))
            };
            granted -= overwrites().map(|overwrite| permissions(&overwrite.deny)).collect();
            granted |= overwrites().map(|overwrite| permissions(&overwrite.allow)).collect();
        }
        granted
    }

    pub fn is_admin(&self, user: &str, roles: &[String]) -> bool {
        self.owner_id == user
            || self
                .roles
                .iter()
                .any(|role| roles.contains(&role.id) && administers(&role.permissions))
    }
}

fn permissions(bits: &str) -> Permissions {
    Permissions::from_bits_truncate(bits.parse().unwrap_or(0))
}

pub fn administers(granted: &str) -> bool {
    permissions(granted).intersects(
        Permissions::ADMINISTRATOR | Permissions::MANAGE_GUILD | Permissions::MANAGE_CHANNELS,
    )
}

#[derive(Default)]
pub struct Directory {
    servers: Mutex<HashMap<String, Guild>>,
    channels: Mutex<HashMap<String, Channel>>,
    without_replies: Mutex<HashSet<ChatId>>,
}

impl Directory {
    pub fn learn_server(&self, mut server: Guild) {
        let channels = [std::mem::take(&mut server.channels), std::mem::take(&mut server.threads)];
        channels.iter().flatten().for_each(|channel| self.learn_channel(channel));
        if !server.roles.is_empty() {
            self.servers.lock().insert(server.id.clone(), server);
        }
    }

    pub fn forget_server(&self, id: &str) {
        self.servers.lock().remove(id);
    }

    pub fn learn_channel(&self, channel: &Channel) {
        self.channels.lock().insert(channel.id.clone(), channel.clone());
    }

    pub fn title_of(&self, channel: &str) -> Option<String> {
        self.channels.lock().get(channel)?.name.clone().filter(|title| !title.is_empty())
    }

    pub fn may_reply_in(&self, channel: &ChatId) -> bool {
        !self.without_replies.lock().contains(channel)
    }

    pub fn forbid_replies_in(&self, channel: &ChatId) {
        self.without_replies.lock().insert(channel.clone());
    }
}

impl Discord {
    pub async fn server(&self, server: &str) -> Guild {
        if !self.directory.servers.lock().contains_key(server)
            && let Ok(fetched) = self.rest.get(Route::Guild { guild_id: id(server) }).await
        {
            self.directory.learn_server(fetched);
        }
        self.directory.servers.lock().get(server).cloned().unwrap_or_default()
    }

    async fn channel(&self, channel: &str) -> Result<Channel, RestError> {
        if !self.directory.channels.lock().contains_key(channel) {
            self.directory
                .learn_channel(&self.rest.get(Route::Channel { channel_id: id(channel) }).await?);
        }
        Ok(self.directory.channels.lock().get(channel).cloned().unwrap_or_default())
    }

    /// The channel that a thread belongs to.
    pub async fn parent_of(&self, channel: &str) -> Result<Option<ChatId>, RestError> {
        Ok(self.channel(channel).await?.thread_parent())
    }

    /// Nothing, unless the thread is in a forum.
    pub async fn author_of_post(&self, thread: &str) -> Option<UserId> {
        let thread = self.channel(thread).await.ok()?;
        let parent = self.channel(&thread.thread_parent()?.0).await.ok()?;
        thread.owner_id.filter(|_| parent.is_forum()).map(UserId)
    }

    /// An id does not show whether it is a channel's or a person's, so both are tried.
    pub async fn channel_or_private_chat(&self, of: &str) -> Result<Channel, RestError> {
        match self.rest.get::<Channel>(Route::Channel { channel_id: id(of) }).await {
            Err(RestError::Refused { status: 404, .. }) => self.open_private_chat(of).await,
            found => found,
        }
    }

    pub async fn open_private_chat(&self, person: &str) -> Result<Channel, RestError> {
        let recipient = serde_json::json!({ "recipient_id": person });
        self.rest.call(LightMethod::Post, Route::UserMeDmChannels, Some(recipient)).await
    }

    /// Nothing, for somebody who has left.
    pub async fn member(&self, server: &str, user: &str) -> Result<Option<Member>, RestError> {
        match self.rest.get(Route::GuildMember { guild_id: id(server), user_id: id(user) }).await {
            Err(RestError::Refused { .. }) => Ok(None),
            found => found.map(Some),
        }
    }
}
