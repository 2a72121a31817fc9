//! Each `/forget` that the owner's agent has yet to confirm.

use std::time::Duration;

use crate::{
    ids::{ErasureId, Subject},
    store::{Result, Signal, Tx, from_row, params},
    support::time::Time,
};

pub struct AgentErasure {
    pub id: ErasureId,
    pub person: Subject,
    /// With spaces between them.
    pub sessions: String,
    pub tries: u32,
    pub began_at: Time,
}
from_row!(AgentErasure: id, person, sessions, tries, began_at);

pub fn add(tx: &Tx, person: &Subject, sessions: &[String]) -> Result<()> {
    tx.signal(Signal::Erasures);
    let add = "INSERT INTO agent_erasures (person, sessions, tries, began_at, due_at) VALUES (?1, ?2, 0, ?3, ?3)";
    tx.write(add, params![person, sessions.join(" "), tx.now])
}

pub fn due(tx: &Tx) -> Result<Vec<AgentErasure>> {
    let due = "SELECT id, person, sessions, tries, began_at FROM agent_erasures WHERE due_at <= ?1 ORDER BY id";
    tx.all(due, params![tx.now])
}

/// Counts a try and schedules the next. Returns false if another process has just done so.
pub fn claim(tx: &Tx, id: ErasureId, tries: u32, next_after: Duration) -> Result<bool> {
    let claim =
        "UPDATE agent_erasures SET tries = tries + 1, due_at = ?3 WHERE id = ?1 AND tries = ?2";
    Ok(tx.execute(claim, params![id, tries, tx.now + next_after])? > 0)
}

pub fn delete(tx: &Tx, id: ErasureId) -> Result<()> {
    tx.write("DELETE FROM agent_erasures WHERE id = ?1", params![id])
}
