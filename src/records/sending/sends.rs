//! The parts that platforms have accepted. A reply to a relay, or a late failure, finds its
//! conversation here.

use crate::{
    ids::{BotId, ChatId, ConversationId, Nonce, PlatformId, Version},
    records::{Part, Purpose},
    store::{Result, Tx, from_row, params},
};

pub struct SentPart {
    pub conversation: ConversationId,
    pub purpose: Purpose,
    /// For a part of a reply: the version that the reply covered.
    pub turn: Option<Version>,
}
from_row!(SentPart: conversation, purpose, turn);

pub fn add(tx: &Tx, bot: &BotId, part: &Part, id: &PlatformId) -> Result<()> {
    tx.write(
        "INSERT INTO sends (bot, chat, platform_id, nonce, conversation_id, purpose, at, turn)
         VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, (SELECT covers FROM replies WHERE conversation_id = ?5 AND ?8 = 0))",
        params![bot, part.envelope.room.chat, id, part.envelope.nonce, part.conversation, part.purpose.without_text(), tx.now, part.lane as u32],
    )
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

/// Returns nothing if it was marked before.
pub fn mark_failed(tx: &Tx, nonce: &Nonce) -> Result<Option<SentPart>> {
    let mark = "UPDATE sends SET has_failed = 1 WHERE nonce = ?1 AND has_failed = 0 RETURNING conversation_id, purpose, turn";
    tx.optional(mark, params![nonce])
}

pub fn has_any_arrived(tx: &Tx, id: ConversationId, turn: Version) -> Result<bool> {
    tx.one(
        "SELECT COUNT(*) FROM sends WHERE conversation_id = ?1 AND turn = ?2 AND has_failed = 0",
        params![id, turn],
    )
}
