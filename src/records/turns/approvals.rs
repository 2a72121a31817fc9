//! Requests for approval: calls of tools that wait for an operator's yes.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use strum::{EnumString, IntoStaticStr};

use crate::{
    ids::{ApprovalId, ConversationId, EffectId, JournalId, MessageId},
    store::{Result, Tx, from_row, json_column, params, text_column},
    support::time::Time,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum ApprovalState {
    Open,
    /// Its call waits for a turn, and for the gate.
    Approved,
    /// Its effect has begun.
    Called,
    /// The person's turn has been given the result.
    Done,
    Refused,
    Lapsed,
}
text_column!(ApprovalState);

#[derive(Clone, Serialize, Deserialize)]
pub struct WantedCall {
    pub server: String,
    pub tool: String,
    /// The tool as the model knows it.
    pub name: String,
    pub arguments: Map<String, Value>,
    pub meta: Value,
}
json_column!(WantedCall);

/// How far a person has written. Unlike a version, it moves with all that they do, such as a command or an edit of an
/// answered message, and with nothing that the bot does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Seen {
    pub message: MessageId,
    /// Their last edit or deletion.
    pub change: JournalId,
}
json_column!(Seen);

/// A request as one message showed it to the operators.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shown {
    pub approval: ApprovalId,
    pub seen: Seen,
}

#[derive(Clone)]
pub struct Approval {
    pub id: ApprovalId,
    pub conversation: ConversationId,
    pub state: ApprovalState,
    pub wanted: WantedCall,
    pub seen: Seen,
    pub effect: Option<EffectId>,
    pub at: Time,
}
from_row!(Approval: id, conversation, state, wanted, seen, effect, at);

impl WantedCall {
    pub fn written_arguments(&self) -> String {
        Value::Object(self.arguments.clone()).to_string()
    }

    pub fn is_same_as(&self, other: &Self) -> bool {
        self.name == other.name && self.arguments == other.arguments
    }
}

macro_rules! select_where {
    ($condition:literal) => {
        concat!(
            "SELECT id, conversation_id, state, wanted, seen, effect_id, at FROM approvals WHERE ",
            $condition,
            " ORDER BY id"
        )
    };
}

pub fn get(tx: &Tx, id: ApprovalId) -> Result<Option<Approval>> {
    tx.optional(select_where!("id = ?1"), params![id])
}

pub fn of(tx: &Tx, id: ConversationId) -> Result<Vec<Approval>> {
    tx.all(select_where!("conversation_id = ?1"), params![id])
}

/// Those whose person has yet to learn how they end.
pub fn unfinished(tx: &Tx) -> Result<Vec<Approval>> {
    tx.all(select_where!("state IN ('open', 'approved', 'called')"), params![])
}

pub fn add(tx: &Tx, id: ConversationId, wanted: &WantedCall) -> Result<Approval> {
    let (state, seen) = (ApprovalState::Open, seen_now(tx, id)?);
    let add = "INSERT INTO approvals (conversation_id, state, wanted, seen, at) VALUES (?1, ?2, ?3, ?4, ?5)";
    let number = tx.insert(add, params![id, state, wanted, seen, tx.now])?;
    Ok(Approval {
        id: number,
        conversation: id,
        state,
        wanted: wanted.clone(),
        seen,
        effect: None,
        at: tx.now,
    })
}

pub fn save(tx: &Tx, Approval { id, state, seen, effect, .. }: &Approval) -> Result<()> {
    tx.write(
        "UPDATE approvals SET state = ?2, seen = ?3, effect_id = ?4 WHERE id = ?1",
        params![id, state, seen, effect],
    )
}

/// In a terminal the person is their own operator, so their decisions do not count.
pub fn seen_now(tx: &Tx, id: ConversationId) -> Result<Seen> {
    let (message, change) = tx.one(
        "SELECT COALESCE((SELECT MAX(id) FROM messages WHERE conversation_id = ?1 AND input <> 'decision' AND outcome <> 'repeated'
                 AND NOT (input = 'command' AND text IN ('/approve', '/refuse', '/waiting'))), 0),
             COALESCE((SELECT MAX(id) FROM journal WHERE conversation_id = ?1 AND kind IN ('edit', 'deletion')), 0)",
        params![id],
    )?;
    Ok(Seen { message, change })
}

pub fn delete_of(tx: &Tx, id: ConversationId) -> Result<()> {
    tx.write("DELETE FROM approvals WHERE conversation_id = ?1", params![id])
}
