//! Each conversation's latest hand-off. The row stays when it ends, so that a late reply to one of
//! its relays still finds it.

use strum::{EnumString, IntoStaticStr};

use crate::{
    ids::{ConversationId, Subject, Version},
    store::{Result, Tx, from_row, params, text_column},
    support::time::Time,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum HandOffCause {
    /// By `/human`.
    Asked,
    /// The model or the agent called for a person.
    Responder,
    Takeover,
    /// The owner of the account wrote in the chat itself, and so needs no relays.
    AccountOwner,
    /// One of the room's operators answered there.
    RoomOperator,
    Budget,
    Failure,
}
text_column!(HandOffCause);

impl HandOffCause {
    /// Whether a person has come, as against being called for.
    pub fn is_by_operator(self) -> bool {
        matches!(self, Self::Takeover | Self::AccountOwner | Self::RoomOperator)
    }
}

#[derive(Clone, Copy)]
pub struct HandOff {
    pub is_open: bool,
    pub cause: HandOffCause,
    pub began_at: Time,
    /// When an operator last took it or wrote.
    pub attended_at: Option<Time>,
    pub is_answered: bool,
    pub is_reminded: bool,
    /// Messages up to this version are on their way to the operators, or with them.
    pub relayed: Version,
    /// When its first relay left.
    pub told_at: Option<Time>,
    /// When a person was asked for. It stays set after the hand-off, until an operator answers or
    /// dismisses the request.
    pub requested_at: Option<Time>,
    /// Its operators are the room's own. They read it there, and get no relays.
    pub is_in_room: bool,
}
from_row!(HandOff: is_open, cause, began_at, attended_at, is_answered, is_reminded, relayed, told_at, requested_at, is_in_room);

pub fn latest(tx: &Tx, id: ConversationId) -> Result<Option<HandOff>> {
    tx.optional(
        "SELECT is_open, cause, began_at, attended_at, is_answered, is_reminded, relayed, told_at, requested_at, is_in_room
         FROM handoffs WHERE conversation_id = ?1",
        params![id],
    )
}

pub fn open(tx: &Tx, id: ConversationId) -> Result<Option<HandOff>> {
    Ok(latest(tx, id)?.filter(|hand_off| hand_off.is_open))
}

pub fn save(tx: &Tx, id: ConversationId, hand_off: &HandOff) -> Result<()> {
    let HandOff {
        is_open,
        cause,
        began_at,
        attended_at,
        is_answered,
        is_reminded,
        relayed,
        told_at,
        requested_at,
        is_in_room,
    } = hand_off;
    tx.write(
        "INSERT INTO handoffs (conversation_id, is_open, cause, began_at, attended_at, is_answered, is_reminded, relayed,
             told_at, requested_at, is_in_room)
         VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11)
         ON CONFLICT (conversation_id) DO UPDATE SET is_open = ?2, cause = ?3, began_at = ?4,
             attended_at = ?5, is_answered = ?6, is_reminded = ?7, relayed = ?8, told_at = ?9, requested_at = ?10, is_in_room = ?11",
        params![id, is_open, cause, began_at, attended_at, is_answered, is_reminded, relayed, told_at, requested_at, is_in_room],
    )
}

pub fn delete(tx: &Tx, id: ConversationId) -> Result<()> {
    tx.write("DELETE FROM handoffs WHERE conversation_id = ?1", params![id])
}

pub fn all_open(tx: &Tx) -> Result<Vec<ConversationId>> {
    tx.all("SELECT conversation_id FROM handoffs WHERE is_open = 1", params![])
}

/// When the operators were last told of a hand-off that is still open.
pub fn last_told_at(tx: &Tx) -> Result<Option<Time>> {
    tx.one("SELECT MAX(told_at) FROM handoffs WHERE is_open = 1", params![])
}

/// A conversation that is with people, or whose request for a person is still open.
pub struct WaitingEntry {
    pub conversation: ConversationId,
    pub person: Subject,
    pub is_with_people: bool,
    /// When its wait for an answer began, if one is owed.
    pub since: Option<Time>,
}
from_row!(WaitingEntry: conversation, person, is_with_people, since);

/// Those that are with people come first, since nobody else answers them. Then the longest wait.
pub fn list(tx: &Tx) -> Result<Vec<WaitingEntry>> {
    tx.all(
        "SELECT c.id, c.person, h.is_open,
             COALESCE(h.requested_at, CASE WHEN h.is_answered = 0 THEN h.began_at ELSE
                 (SELECT MIN(stored_at) FROM messages m WHERE m.conversation_id = c.id AND m.turn IS NULL)
             END) AS since
         FROM handoffs h JOIN conversations c ON c.id = h.conversation_id
         WHERE h.is_open = 1 OR h.requested_at IS NOT NULL
         ORDER BY h.is_open DESC, since NULLS LAST, h.began_at",
        params![],
    )
}

pub fn set_reminder(tx: &Tx, id: ConversationId, at: Time) -> Result<()> {
    tx.write("UPDATE handoffs SET remind_at = ?2 WHERE conversation_id = ?1", params![id, at])
}

pub fn due_for_reminder(tx: &Tx) -> Result<Vec<ConversationId>> {
    tx.all(
        "SELECT conversation_id FROM handoffs WHERE remind_at <= ?1 ORDER BY requested_at",
        params![tx.now],
    )
}

/// Returns false if another process has taken it.
pub fn take_reminder(tx: &Tx, id: ConversationId) -> Result<bool> {
    let take =
        "UPDATE handoffs SET remind_at = NULL WHERE conversation_id = ?1 AND remind_at <= ?2";
    Ok(tx.execute(take, params![id, tx.now])? > 0)
}
