//! Deletions that came before their messages.

use crate::{
    ids::{BotId, ChatId, PlatformId},
    store::{Result, Tx, params},
};

pub fn add(tx: &Tx, bot: &BotId, chat: &ChatId, id: &PlatformId) -> Result<()> {
    tx.write(
        "INSERT INTO early_deletions (platform_id, bot, chat, at) VALUES (?1, ?2, ?3, ?4)",
        params![id, bot, chat, tx.now],
    )
}

pub fn has(tx: &Tx, bot: &BotId, chat: &ChatId, id: &PlatformId) -> Result<bool> {
    tx.one(
        "SELECT COUNT(*) FROM early_deletions WHERE platform_id = ?1 AND bot = ?2 AND chat = ?3",
        params![id, bot, chat],
    )
}
