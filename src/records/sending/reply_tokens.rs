//! Unused tokens, each for one free reply in a chat.

use crate::{
    ids::{BotId, ChatId},
    platform::{Incoming, ReplyToken},
    store::{Result, Tx, params},
    support::time::Time,
};

pub fn add(tx: &Tx, bot: &BotId, message: &Incoming, token: &str) -> Result<()> {
    let add =
        "INSERT INTO reply_tokens (bot, chat, token, sent_at, at) VALUES (?1, ?2, ?3, ?4, ?5)";
    tx.write(add, params![bot, message.room.chat, token, message.sent_at, tx.now])
}

/// That of the newest message, among those that were received since then.
pub fn take(tx: &Tx, bot: &BotId, chat: &ChatId, since: Time) -> Result<Option<ReplyToken>> {
    let taken = tx.optional(
        "DELETE FROM reply_tokens WHERE id = (
             SELECT id FROM reply_tokens WHERE chat = ?1 AND bot = ?2 AND at >= ?3 ORDER BY sent_at DESC, id DESC LIMIT 1)
         RETURNING token, at",
        params![chat, bot, since],
    )?;
    Ok(taken.map(|(token, received_at)| ReplyToken { token, received_at }))
}
