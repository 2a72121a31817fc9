//! Rooms: a platform, bot, chat and topic.

use crate::{
    ids::{BotId, ChatId, PlatformId, RoomId, Sequence, UserId},
    platform::{Address, Cursor},
    records::history,
    store::{Result, Tx, params},
    support::time::Time,
};

pub fn find(tx: &Tx, bot: &BotId, address: &Address) -> Result<Option<RoomId>> {
    let find = "SELECT id FROM rooms WHERE bot = ?1 AND chat = ?2 AND topic = ?3 AND account = COALESCE(?4, '')";
    tx.optional(find, params![bot, address.chat, address.topic, address.account])
}

pub fn open(tx: &Tx, bot: &BotId, address: &Address) -> Result<RoomId> {
    if let Some(room) = find(tx, bot, address)? {
        return Ok(room);
    }
    let room = tx.insert(
        "INSERT INTO rooms (bot, chat, topic, server, is_group, account, history_id) VALUES (?1, ?2, ?3, ?4, ?5, COALESCE(?6, ''), 0)",
        params![bot, address.chat, address.topic, address.server, address.is_group, address.account],
    )?;
    history::begin(tx, room).map(|()| room)
}

pub fn set_parent(tx: &Tx, room: RoomId, parent: &ChatId) -> Result<()> {
    let set = "UPDATE rooms SET parent_chat = ?2 WHERE id = ?1 AND parent_chat IS NULL";
    tx.write(set, params![room, parent])
}

/// An event out of the room's sequence may lie past a gap, so it can only give a first cursor.
pub fn advance_cursor(tx: &Tx, room: RoomId, to: Sequence, is_in_sequence: bool) -> Result<()> {
    let advance = "UPDATE rooms SET caught_up_to = ?2, restored = 0
                   WHERE id = ?1 AND (caught_up_to IS NULL OR (caught_up_to < ?2 AND ?3 = 1))";
    tx.write(advance, params![room, to, is_in_sequence])
}

pub fn cursors(tx: &Tx, bot: &BotId) -> Result<Vec<Cursor>> {
    let rooms: Vec<(RoomId, Address, Sequence, bool)> = tx.all(
        "SELECT id, chat, topic, server, is_group, via, NULLIF(account, ''), caught_up_to, restored FROM rooms
         WHERE bot = ?1 AND caught_up_to IS NOT NULL ORDER BY caught_up_to DESC",
        params![bot],
    )?;
    let waiting: Vec<(RoomId, PlatformId)> = tx.all(
        "SELECT m.room_id, m.platform_id FROM timers t
         JOIN messages m ON m.conversation_id = t.conversation_id AND m.turn IS NULL AND m.input = 'words'
        ",
        params![],
    )?;
    let cursor = |(id, room, after, restored)| {
        let waiting =
            waiting.iter().filter(|(of, _)| *of == id).map(|(_, id)| id.clone()).collect();
        Cursor { room, after, restored, waiting }
    };
    Ok(rooms.into_iter().map(cursor).collect())
}

/// The id that this chat had before its platform moved it, which settings may still name.
pub fn former_chat(tx: &Tx, bot: &BotId, chat: &ChatId) -> Result<Option<ChatId>> {
    let former = "SELECT former_chat FROM rooms
                  WHERE bot = ?1 AND chat = ?2 AND former_chat IS NOT NULL LIMIT 1";
    tx.optional(former, params![bot, chat])
}

/// The id that this chat's messages were moved to.
pub fn moved_to(tx: &Tx, bot: &BotId, chat: &ChatId) -> Result<Option<ChatId>> {
    tx.optional(
        "SELECT chat FROM rooms WHERE bot = ?1 AND former_chat = ?2
             AND NOT EXISTS (SELECT 1 FROM rooms WHERE bot = ?1 AND chat = ?2) LIMIT 1",
        params![bot, chat],
    )
}

/// Gives a chat's rooms their new id. The new chat numbers its messages afresh, so the old ones
/// are marked as moved.
pub fn move_chat(tx: &Tx, bot: &BotId, from: &ChatId, to: &ChatId) -> Result<()> {
    if former_chat(tx, bot, to)?.is_none() {
        // The new chat numbers its messages afresh, so an old relay's id would match a new message.
        let retire =
            "UPDATE sends SET platform_id = ?3 || platform_id WHERE bot = ?1 AND chat = ?2";
        tx.write(retire, params![bot, from, PlatformId::MOVED])?;
    }
    let rooms: Vec<(RoomId, String)> =
        tx.all("SELECT id, topic FROM rooms WHERE bot = ?1 AND chat = ?2", params![bot, from])?;
    if rooms.is_empty() {
        // Nobody has written there yet, but rules may name its old id.
        let room =
            open(tx, bot, &Address { chat: to.clone(), is_group: true, ..Address::default() })?;
        let name = "UPDATE rooms SET former_chat = ?2 WHERE id = ?1 AND former_chat IS NULL";
        tx.write(name, params![room, from])?;
    }
    for (room, topic) in rooms {
        if let Some(newer) =
            find(tx, bot, &Address { chat: to.clone(), topic, ..Address::default() })?
        {
            // A message of the new chat came before the news of the move.
            tx.execute(
                "UPDATE rooms SET (history_id, persona, model, former_chat) =
                     (SELECT history_id, persona, model, chat FROM rooms WHERE id = ?2)
                 WHERE id = ?1 AND former_chat IS NULL",
                params![newer, room],
            )?;
            continue;
        }
        tx.write(
            "UPDATE rooms SET former_chat = chat, chat = ?2 WHERE id = ?1",
            params![room, to],
        )?;
        tx.write(
            "UPDATE messages SET platform_id = ?2 || platform_id WHERE room_id = ?1",
            params![room, PlatformId::MOVED],
        )?;
    }
    Ok(())
}

/// Whether this room has yet to hear that the bot was away when a message was sent.
pub fn note_absence(tx: &Tx, room: RoomId, sent_at: Time) -> Result<bool> {
    let tell =
        "UPDATE rooms SET away_told_at = ?2 WHERE id = ?1 AND COALESCE(away_told_at, 0) < ?3";
    Ok(tx.execute(tell, params![room, tx.now, sent_at])? > 0)
}

pub fn set_persona(tx: &Tx, room: RoomId, persona: Option<&str>) -> Result<()> {
    tx.write("UPDATE rooms SET persona = ?2 WHERE id = ?1", params![room, persona])
}

pub fn set_model(tx: &Tx, room: RoomId, model: Option<&str>) -> Result<()> {
    tx.write("UPDATE rooms SET model = ?2 WHERE id = ?1", params![room, model])
}

pub fn set_title(tx: &Tx, room: RoomId, title: &str) -> Result<()> {
    tx.write("UPDATE rooms SET title = ?2 WHERE id = ?1 AND title <> ?2", params![room, title])
}

pub fn set_via(tx: &Tx, room: RoomId, via: &str) -> Result<()> {
    let set = "UPDATE rooms SET via = ?2 WHERE id = ?1 AND COALESCE(via, '') <> ?2";
    tx.write(set, params![room, via])
}

pub fn set_via_of_account(tx: &Tx, bot: &BotId, account: &UserId, via: &str) -> Result<()> {
    let set =
        "UPDATE rooms SET via = ?3 WHERE bot = ?1 AND account = ?2 AND COALESCE(via, '') <> ?3";
    tx.write(set, params![bot, account, via])
}

pub fn title(tx: &Tx, room: RoomId) -> Result<String> {
    tx.one("SELECT title FROM rooms WHERE id = ?1", params![room])
}
