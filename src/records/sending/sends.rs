//! The parts that platforms have accepted. A reply to a relay, or a late failure, finds its
//! conversation here.

use crate::{
    ids::{
        BotId, ChatId, ConversationId, EntryId, GenerationId, Nonce, PlatformId, TurnId, Version,
    },
    records::{Part, Purpose},
    store::{Result, Tx, from_row, params},
    support::time::Time,
};

pub struct SentPart {
    pub conversation: ConversationId,
    pub purpose: Purpose,
    /// For a part of a reply: the version that the reply covered.
    pub turn: Option<Version>,
}
from_row!(SentPart: conversation, purpose, turn);

/// One message of a part.
pub struct NewSend<'a> {
    pub id: &'a PlatformId,
    pub text: &'a str,
    pub is_paid: bool,
}

pub fn add(
    tx: &Tx,
    bot: &BotId,
    part: &Part,
    NewSend { id, text, is_paid }: NewSend,
) -> Result<()> {
    let Part { envelope, conversation, purpose, lane, .. } = part;
    tx.write(
        "INSERT INTO sends (bot, chat, platform_id, nonce, conversation_id, purpose, at, text, is_paid, turn, generation_id)
         VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?9, ?10, (SELECT covers FROM replies WHERE conversation_id = ?5 AND ?8 = 0),
             (SELECT generation_id FROM replies WHERE conversation_id = ?5 AND ?8 = 0))",
        params![bot, envelope.room.chat, id, envelope.nonce, conversation, purpose.without_text(), tx.now, *lane as u32, text, is_paid],
    )
}

pub fn link_entry(tx: &Tx, nonce: &Nonce, entry: EntryId) -> Result<()> {
    tx.write("UPDATE sends SET entry_id = ?2 WHERE nonce = ?1", params![nonce, entry])
}

/// For a send that was given up before its status came.
pub fn name_late(tx: &Tx, nonce: &Nonce, id: &PlatformId) -> Result<()> {
    let name = "UPDATE sends SET platform_id = ?2, is_paid = 1 - has_failed WHERE nonce = ?1 AND platform_id = ''";
    tx.write(name, params![nonce, id])
}

/// Whether a message of ours may be in the chat, since then, whose id we never learnt.
pub fn has_unnamed(tx: &Tx, bot: &BotId, chat: &ChatId, since: Time) -> Result<bool> {
    let unnamed =
        "SELECT COUNT(*) FROM sends WHERE platform_id = '' AND bot = ?1 AND chat = ?2 AND at >= ?3";
    tx.one(unnamed, params![bot, chat, since])
}

pub fn mark_free(tx: &Tx, nonce: &Nonce) -> Result<()> {
    tx.write("UPDATE sends SET is_paid = 0 WHERE nonce = ?1", params![nonce])
}

pub fn text_of(tx: &Tx, bot: &BotId, chat: &ChatId, id: &PlatformId) -> Result<Option<String>> {
    tx.optional(
        "SELECT text FROM sends WHERE platform_id = ?1 AND bot = ?2 AND chat = ?3 LIMIT 1",
        params![id, bot, chat],
    )
}

/// Those that still have their text, each with its size.
pub fn unerased(tx: &Tx, id: ConversationId, most: u32) -> Result<Vec<(Nonce, i64)>> {
    let unerased = "SELECT nonce, CAST(LENGTH(text) AS BIGINT) FROM sends WHERE conversation_id = ?1 AND text <> '' LIMIT ?2";
    tx.all(unerased, params![id, most])
}

pub fn erase(tx: &Tx, nonce: &Nonce) -> Result<()> {
    tx.write("UPDATE sends SET text = '' WHERE nonce = ?1", params![nonce])
}

/// A send to a chat that has moved is on record under the id that it was addressed to.
pub fn find(
    tx: &Tx,
    bot: &BotId,
    chat: &ChatId,
    former_chat: Option<&ChatId>,
    id: &PlatformId,
) -> Result<Option<SentPart>> {
    tx.optional(
        "SELECT conversation_id, purpose, turn FROM sends
         WHERE platform_id = ?1 AND bot = ?2 AND chat IN (?3, ?4) ORDER BY id DESC LIMIT 1",
        params![id, bot, chat, former_chat],
    )
}

/// The conversation of the part with this nonce, whether it is sent or still in the outbox.
pub fn conversation_of(tx: &Tx, nonce: &Nonce) -> Result<Option<ConversationId>> {
    let find = "SELECT conversation_id FROM sends WHERE nonce = ?1 UNION ALL SELECT conversation_id FROM outbox WHERE nonce = ?1";
    tx.optional(find, params![nonce])
}

pub struct FailedSend {
    pub part: SentPart,
    pub generation: Option<GenerationId>,
    pub entry: Option<EntryId>,
    pub at: Time,
}

from_row!(FailedSend: part, generation, entry, at);

/// Returns nothing if it was marked before.
pub fn mark_failed(tx: &Tx, nonce: &Nonce) -> Result<Option<FailedSend>> {
    let mark = "UPDATE sends SET has_failed = 1, is_paid = 0 WHERE nonce = ?1 AND has_failed = 0
        RETURNING conversation_id, purpose, turn, generation_id, entry_id, at";
    tx.optional(mark, params![nonce])
}

/// The text of each part of a turn's reply, in order, or nothing for one that has failed.
pub fn arrived_of(tx: &Tx, turn: TurnId) -> Result<Vec<Option<String>>> {
    let parts = "SELECT CASE has_failed WHEN 0 THEN text END FROM sends WHERE conversation_id = ?1 AND turn = ?2 ORDER BY id";
    tx.all(parts, params![turn.conversation, turn.version])
}
