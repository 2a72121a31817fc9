//! The bytes of the files and pictures that the bot sends.

use crate::{
    ids::{ConversationId, Nonce},
    store::{Result, Tx, params},
};

pub fn add(tx: &Tx, id: ConversationId, key: &Nonce, bytes: &Vec<u8>) -> Result<()> {
    let add = "INSERT INTO uploads (nonce, conversation_id, at, bytes) VALUES (?1, ?2, ?3, ?4) ON CONFLICT (nonce) DO NOTHING";
    tx.write(add, params![key, id, tx.now, bytes])
}

pub fn get(tx: &Tx, key: &Nonce) -> Result<Option<Vec<u8>>> {
    tx.optional("SELECT bytes FROM uploads WHERE nonce = ?1", params![key])
}

/// Each with its size.
pub fn sizes(tx: &Tx, id: ConversationId, most: u32) -> Result<Vec<(Nonce, i64)>> {
    let sizes = "SELECT nonce, CAST(LENGTH(bytes) AS BIGINT) FROM uploads WHERE conversation_id = ?1 LIMIT ?2";
    tx.all(sizes, params![id, most])
}

pub fn delete(tx: &Tx, key: &Nonce) -> Result<()> {
    tx.write("DELETE FROM uploads WHERE nonce = ?1", params![key])
}
