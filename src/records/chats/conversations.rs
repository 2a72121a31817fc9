//! Conversations: one person in one room.

use crate::{
    ids::{BotId, ChatId, ConversationId, HistoryId, Label, Place, RoomId, Scope, Subject},
    platform::Address,
    records::rooms,
    store::{Result, Tx, from_row, params},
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
    roles: String,
    /// The person's `/forget` is still under way.
    pub is_being_erased: bool,
    /// It is handed off.
    pub is_with_people: bool,
}

from_row!(Conversation: id, person, name, language, room, address, former_chat, parent_chat, history, persona, model, roles, is_being_erased, is_with_people);

impl Conversation {
    /// How the model is told who is speaking. A private chat has only one speaker.
    pub fn speaker(&self) -> Option<&str> {
        self.address.is_group.then_some(&self.name)
    }

    /// Where the chat's own notes are.
    pub fn scope(&self) -> Scope {
        match &self.address.account {
            Some(_) => Scope(label(&self.person, &self.address).to_string()),
            None => self.person.beside(&self.address.chat.0).into(),
        }
    }

    /// The chats, server and roles that rules may name, the most particular first.
    pub fn places(&self) -> Vec<Subject> {
        let chats =
            [Some(&self.address.chat), self.former_chat.as_ref(), self.parent_chat.as_ref()];
        let chats = chats.into_iter().flatten().map(|chat| chat.0.as_str());
        let ids = chats.chain(self.address.server.as_deref()).chain(self.roles.split_whitespace());
        ids.map(|id| self.person.beside(id)).collect()
    }
}

pub fn get(tx: &Tx, id: ConversationId) -> Result<Conversation> {
    tx.one(
        "SELECT c.id, c.person, COALESCE(p.name, ''), p.language, r.id, r.chat, r.topic, r.server,
                r.is_group, r.via, NULLIF(r.account, ''), r.former_chat, r.parent_chat, r.history_id,
                COALESCE(r.persona, up.persona), COALESCE(r.model, up.model), c.roles,
                (SELECT COUNT(*) FROM erasures e WHERE e.person = c.person),
                (SELECT COUNT(*) FROM handoffs h WHERE h.conversation_id = c.id AND h.is_open = 1)
         FROM conversations c JOIN rooms r ON r.id = c.room_id LEFT JOIN people p ON p.id = c.person
         LEFT JOIN rooms up ON up.bot = r.bot AND up.chat = r.parent_chat AND up.topic = ''
         WHERE c.id = ?1",
        params![id],
    )
}

pub fn find(tx: &Tx, room: RoomId, person: &Subject) -> Result<Option<ConversationId>> {
    let find = "SELECT id FROM conversations WHERE person = ?1 AND room_id = ?2";
    tx.optional(find, params![person, room])
}

/// Of the room's member whose full name ends with this `@username`.
pub fn with_username(tx: &Tx, room: RoomId, username: &str) -> Result<Option<ConversationId>> {
    let members: Vec<(ConversationId, String)> = tx.all(
        "SELECT c.id, p.known_as FROM conversations c JOIN people p ON p.id = c.person
         WHERE c.room_id = ?1 AND LOWER(p.known_as) LIKE '% ' || ?2 ORDER BY p.seen_at DESC",
        params![room, username.to_lowercase()],
    )?;
    // In a pattern, the `_` of a username stands for any letter.
    let is_it =
        |name: &str| name.rsplit(' ').next().is_some_and(|own| own.eq_ignore_ascii_case(username));
    Ok(members.into_iter().find(|(_, name)| is_it(name)).map(|(id, _)| id))
}

/// Finds or makes the conversation.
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
        None => tx.insert(create, params![room, person, label(person, address).to_string()])?,
    };
    Ok((room, id))
}

pub fn set_roles(tx: &Tx, id: ConversationId, roles: &[String]) -> Result<()> {
    let set = "UPDATE conversations SET roles = ?2 WHERE id = ?1 AND roles <> ?2";
    tx.write(set, params![id, roles.join(" ")])
}

/// Those with a turn pending, whose person, chat, server or role this is.
pub fn pending_under(tx: &Tx, subject: &Subject) -> Result<Vec<ConversationId>> {
    tx.all(
        "SELECT c.id FROM timers t CROSS JOIN conversations c CROSS JOIN rooms r
         WHERE c.id = t.conversation_id AND r.id = c.room_id AND r.bot LIKE ?2 || ':%'
             AND (c.person = ?1 OR ?3 IN (r.chat, r.former_chat, r.parent_chat, r.server)
                  OR ' ' || c.roles || ' ' LIKE '% ' || ?3 || ' %')",
        params![subject, subject.platform(), subject.id()],
    )
}

pub fn in_chat(tx: &Tx, bot: &BotId, chat: &ChatId) -> Result<Vec<ConversationId>> {
    tx.all(
        "SELECT c.id FROM conversations c JOIN rooms r ON r.id = c.room_id
         WHERE r.bot = ?1 AND r.chat = ?2",
        params![bot, chat],
    )
}

pub fn newest_of(tx: &Tx, bot: &BotId) -> Result<Option<ConversationId>> {
    let newest =
        "SELECT MAX(c.id) FROM conversations c JOIN rooms r ON r.id = c.room_id WHERE r.bot = ?1";
    tx.one(newest, params![bot])
}

pub fn of_person(tx: &Tx, person: &Subject) -> Result<Vec<ConversationId>> {
    tx.all("SELECT id FROM conversations WHERE person = ?1 ORDER BY id", params![person])
}

/// Its label, and the fullest name that is known of its person.
pub fn label_and_name(tx: &Tx, id: ConversationId) -> Result<(String, String)> {
    tx.one(
        "SELECT c.label, COALESCE(NULLIF(p.known_as, ''), p.name, '')
         FROM conversations c LEFT JOIN people p ON p.id = c.person WHERE c.id = ?1",
        params![id],
    )
}

/// Two bots on one platform may each have a conversation with this label. The one that is handed off
/// is taken, or else the newer.
pub fn with_label(tx: &Tx, label: &Label) -> Result<Option<ConversationId>> {
    tx.optional(
        "SELECT c.id FROM conversations c LEFT JOIN handoffs h ON h.conversation_id = c.id
         WHERE c.person = ?1 AND c.label = ?2 ORDER BY COALESCE(h.is_open, 0) DESC, c.id DESC LIMIT 1",
        params![label.person, label.to_string()],
    )
}

fn label(person: &Subject, address: &Address) -> Label {
    let place = match &address.account {
        Some(account) => Place::Account(account.clone()),
        None if !address.is_group && address.topic.is_empty() => Place::Private,
        None => Place::Chat { chat: address.chat.0.clone(), topic: address.topic.clone() },
    };
    Label { person: person.clone(), place }
}
