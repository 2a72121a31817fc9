//! What a platform has reported of a part that is still in the outbox, and the part's reply token.

use crate::{
    ids::{ConversationId, Nonce, PartId, PlatformId},
    platform::ReplyToken,
    store::{Result, Tx, from_row, params},
};

#[derive(Default)]
pub struct Status {
    pub failure: Option<String>,
    pub arrived_as: Option<PlatformId>,
    pub is_free: bool,
    pub is_token_refused: bool,
}
from_row!(Status: failure, arrived_as, is_free, is_token_refused);

pub fn get(tx: &Tx, id: PartId) -> Result<Status> {
    let get = "SELECT failure, arrived_as, is_free, is_token_refused FROM outbox WHERE id = ?1";
    Ok(tx.optional(get, params![id])?.unwrap_or_default())
}

pub fn note_failure(tx: &Tx, nonce: &Nonce, cause: &str) -> Result<()> {
    tx.write("UPDATE outbox SET failure = ?2 WHERE nonce = ?1", params![nonce, cause])
}

/// Fails the reply's parts that have yet to be tried. Returns whether there were any.
pub fn fail_rest_of_reply(tx: &Tx, id: ConversationId, cause: &str) -> Result<bool> {
    let fail = "UPDATE outbox SET failure = ?2 WHERE conversation_id = ?1 AND lane = 0 AND state = 'ready' AND doubts = 0 AND failure IS NULL";
    Ok(tx.execute(fail, params![id, cause])? > 0)
}

pub fn note_arrival(tx: &Tx, nonce: &Nonce, id: &PlatformId, is_free: bool) -> Result<()> {
    let note = "UPDATE outbox SET arrived_as = ?2, is_free = CASE is_free WHEN 1 THEN 1 ELSE ?3 END WHERE nonce = ?1";
    tx.write(note, params![nonce, id, is_free])
}

pub fn set_token(tx: &Tx, id: PartId, token: &ReplyToken) -> Result<()> {
    tx.write("UPDATE outbox SET reply_token = ?2 WHERE id = ?1", params![id, token])
}

/// Makes the part ready for a try without one.
pub fn drop_token(tx: &Tx, id: PartId) -> Result<()> {
    tx.write(
        "UPDATE outbox SET state = 'ready', reply_token = NULL, is_token_refused = 1 WHERE id = ?1",
        params![id],
    )
}
