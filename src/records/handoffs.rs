//! Each conversation's latest hand-off. The row stays when it ends, so that a late reply to one of
//! its relays still finds it.

use strum::{EnumString, IntoStaticStr};

use crate::{
    ids::{ConversationId, Version},
    store::{Result, Tx, from_row, params, text_column},
    time::Time,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Cause {
    /// By `/human`.
    Asked,
    /// The model or the agent called for a person.
    Responder,
    Takeover,
    /// The owner of the account wrote in the chat itself, and so needs no relays.
    AccountOwner,
    Budget,
    Failure,
}
text_column!(Cause);

#[derive(Clone, Copy)]
pub struct HandOff {
    pub is_open: bool,
    pub cause: Cause,
    pub began_at: Time,
    /// When an operator last took it or wrote.
    pub attended_at: Option<Time>,
    pub is_answered: bool,
    pub is_reminded: bool,
    /// Messages up to this version are on their way to the operators, or with them.
    pub relayed: Version,
}
from_row!(HandOff: is_open, cause, began_at, attended_at, is_answered, is_reminded, relayed);

pub fn latest(tx: &Tx, id: ConversationId) -> Result<Option<HandOff>> {
    tx.optional(
        "SELECT is_open, cause, began_at, attended_at, is_answered, is_reminded, relayed
         FROM handoffs WHERE conversation_id = ?1",
        params![id],
    )
}

pub fn open(tx: &Tx, id: ConversationId) -> Result<Option<HandOff>> {
    Ok(latest(tx, id)?.filter(|hand_off| hand_off.is_open))
}

pub fn save(tx: &Tx, id: ConversationId, hand_off: &HandOff) -> Result<()> {
    let HandOff { is_open, cause, began_at, attended_at, is_answered, is_reminded, relayed } =
        hand_off;
    tx.write(
        "INSERT INTO handoffs VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)
         ON CONFLICT (conversation_id) DO UPDATE SET is_open = ?2, cause = ?3, began_at = ?4,
             attended_at = ?5, is_answered = ?6, is_reminded = ?7, relayed = ?8",
        params![id, is_open, cause, began_at, attended_at, is_answered, is_reminded, relayed],
    )
}

pub fn delete(tx: &Tx, id: ConversationId) -> Result<()> {
    tx.write("DELETE FROM handoffs WHERE conversation_id = ?1", params![id])
}

/// The conversations that are with people, each with when its wait for an answer began, if one is
/// owed. The longest wait comes first.
pub fn all_open(tx: &Tx) -> Result<Vec<(ConversationId, Option<Time>)>> {
    tx.all(
        "SELECT h.conversation_id, CASE WHEN h.is_answered = 0 THEN h.began_at ELSE
             (SELECT MIN(stored_at) FROM messages m WHERE m.conversation_id = h.conversation_id AND m.turn IS NULL)
             END AS since
         FROM handoffs h WHERE h.is_open = 1 ORDER BY since NULLS LAST, h.began_at",
        params![],
    )
}
