//! The fields of an update that matter. No others are typed, so that nothing new can hide its text.

use serde::Deserialize;
use serde_json::{Map, Value};

#[derive(Deserialize)]
pub struct Me {
    pub id: i64,
    pub username: String,
    #[serde(default)]
    pub can_read_all_group_messages: bool,
}

#[derive(Deserialize)]
pub struct Numbered {
    pub update_id: i64,
}

#[derive(Deserialize)]
pub struct Update {
    #[serde(default)]
    pub update_id: i64,
    pub message: Option<Box<TelegramMessage>>,
    pub edited_message: Option<Box<TelegramMessage>>,
    pub channel_post: Option<Box<TelegramMessage>>,
    pub edited_channel_post: Option<Box<TelegramMessage>>,
    pub business_connection: Option<Connection>,
    pub business_message: Option<Box<TelegramMessage>>,
    pub edited_business_message: Option<Box<TelegramMessage>>,
    pub deleted_business_messages: Option<Deleted>,
    pub callback_query: Option<Press>,
}

#[derive(Deserialize)]
pub struct Press {
    pub id: String,
    pub from: Party,
    pub message: Option<Box<TelegramMessage>>,
    #[serde(default)]
    pub data: String,
}

#[derive(Clone, Deserialize)]
pub struct Connection {
    pub id: String,
    pub user: Party,
    #[serde(default)]
    pub is_enabled: bool,
    pub rights: Option<Rights>,
}

#[derive(Clone, Deserialize)]
pub struct Rights {
    #[serde(default)]
    pub can_reply: bool,
}

#[derive(Deserialize)]
pub struct Deleted {
    pub business_connection_id: String,
    pub chat: Party,
    pub message_ids: Vec<i64>,
}

#[derive(Deserialize)]
pub struct TelegramMessage {
    pub message_id: i64,
    pub chat: Party,
    #[serde(default)]
    pub date: i64,
    pub direct_messages_topic: Option<DirectTopic>,
    pub edit_date: Option<i64>,
    pub business_connection_id: Option<String>,
    /// Set on what a bot has sent for the account.
    pub sender_business_bot: Option<Party>,
    /// An account's own automatic message, such as a greeting.
    #[serde(default)]
    pub is_from_offline: bool,
    pub from: Option<Party>,
    pub sender_chat: Option<Party>,
    pub text: Option<String>,
    pub caption: Option<String>,
    #[serde(default)]
    pub entities: Vec<Entity>,
    #[serde(default)]
    pub caption_entities: Vec<Entity>,
    pub message_thread_id: Option<i64>,
    #[serde(default)]
    pub is_topic_message: bool,
    #[serde(default)]
    pub is_automatic_forward: bool,
    pub reply_to_message: Option<Box<TelegramMessage>>,
    pub quote: Option<Quoted>,
    pub forward_origin: Option<Origin>,
    /// A reply to a message in another chat.
    pub external_reply: Option<Map<String, Value>>,
    #[serde(default)]
    pub photo: Vec<TelegramFile>,
    pub live_photo: Option<LivePhoto>,
    pub voice: Option<TelegramFile>,
    pub audio: Option<TelegramFile>,
    pub document: Option<TelegramFile>,
    pub video: Option<TelegramFile>,
    pub video_note: Option<TelegramFile>,
    pub migrate_to_chat_id: Option<i64>,
    pub migrate_from_chat_id: Option<i64>,
    #[serde(flatten)]
    pub rest: Map<String, Value>,
}

/// One person's messages to a channel.
#[derive(Deserialize)]
pub struct DirectTopic {
    pub topic_id: i64,
}

#[derive(Deserialize)]
pub struct LivePhoto {
    #[serde(default)]
    pub photo: Vec<TelegramFile>,
}

/// A user or a chat.
#[derive(Clone, Deserialize)]
pub struct Party {
    pub id: i64,
    pub r#type: Option<String>,
    #[serde(default)]
    pub is_bot: bool,
    pub title: Option<String>,
    pub first_name: Option<String>,
    pub last_name: Option<String>,
    pub username: Option<String>,
    pub language_code: Option<String>,
}

impl Party {
    pub fn known_as(&self) -> String {
        let username = self.username.as_ref().map(|name| format!("@{name}"));
        let parts = [Some(self.name()), self.last_name.clone(), username];
        parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
    }

    pub fn name(&self) -> String {
        self.title.clone().or(self.first_name.clone()).unwrap_or_default()
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Entity {
    pub r#type: String,
    pub offset: usize,
    pub length: usize,
    pub url: Option<String>,
    pub user: Option<Party>,
}

#[derive(Deserialize)]
pub struct Quoted {
    pub text: String,
}

#[derive(Deserialize)]
pub struct Origin {
    pub sender_user: Option<Party>,
    pub sender_chat: Option<Party>,
    pub chat: Option<Party>,
    pub sender_user_name: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct TelegramFile {
    pub file_id: String,
    pub file_size: Option<u64>,
    pub file_name: Option<String>,
    pub mime_type: String,
    pub width: u64,
}
