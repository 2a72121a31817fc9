//! Conversations: one person in one room.

use super::rooms;
use crate::{
    ids::{BotId, ChatId, ConversationId, HistoryId, RoomId, Subject},
    platform::Address,
    store::{Lock, Result, Tx, from_row, params},
};

#[derive(Clone, Debug)]
pub struct Conversation {
    pub id: ConversationId,
    pub person: Subject,
    pub name: String,
    pub language: Option<String>,
    pub room: RoomId,
    pub address: Address,
    pub former_chat: Option<ChatId>,
    pub parent_chat: Option<ChatId>,
    pub history: HistoryId,
    pub persona: Option<String>,
    pub model: Option<String>,
}

from_row!(Conversation: id, person, name, language, room, address, former_chat, parent_chat, history, persona, model);

impl Conversation {
    /// How the model is told who is speaking. A private chat has only one speaker.
    pub fn speaker(&self) -> Option<&str> {
        self.address.is_group.then_some(&self.name)
    }
}

pub fn get(tx: &Tx, id: ConversationId) -> Result<Conversation> {
    tx.one(
        "SELECT c.id, c.person, COALESCE(p.name, ''), p.language, r.id, r.chat, r.topic, r.server,
                r.is_group, r.former_chat, r.parent_chat, r.history_id, r.persona, r.model
         FROM conversations c JOIN rooms r ON r.id = c.room_id LEFT JOIN people p ON p.id = c.person
         WHERE c.id = ?1",
        params![id],
    )
}

pub fn find(tx: &Tx, room: RoomId, person: &Subject) -> Result<Option<ConversationId>> {
    let find = "SELECT id FROM conversations WHERE person = ?1 AND room_id = ?2";
    tx.optional(find, params![person, room])
}

/// Finds or makes the conversation, and locks it.
pub fn open(
    tx: &Tx,
    bot: &BotId,
    address: &Address,
    person: &Subject,
) -> Result<(RoomId, ConversationId)> {
    let room = rooms::open(tx, bot, address)?;
    let create = "INSERT INTO conversations (room_id, person, label) VALUES (?1, ?2, ?3)";
    let id = match find(tx, room, person)? {
        Some(id) => id,
        None => tx.insert(create, params![room, person, label(person, address)])?,
    };
    tx.lock(Lock::Conversation(id))?;
    Ok((room, id))
}

pub fn of_person(tx: &Tx, person: &Subject) -> Result<Vec<ConversationId>> {
    tx.all("SELECT id FROM conversations WHERE person = ?1 ORDER BY id", params![person])
}

/// The name by which admins know it.
fn label(person: &Subject, address: &Address) -> String {
    match (address.is_group, address.topic.as_str()) {
        (false, "") => person.to_string(),
        (true, "") => format!("{person}@{}", address.chat),
        (_, topic) => format!("{person}@{}/{topic}", address.chat),
    }
}
