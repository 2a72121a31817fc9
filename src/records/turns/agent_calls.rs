//! Each call that may have reached the owner's agent, and the keys of what it has sent later.

use strum::{EnumString, IntoStaticStr};

use crate::{
    ids::{ConversationId, GenerationId, HistoryId, Revision, TurnKey, Version},
    records::GenerationOutcome,
    store::{Result, Signal, Tx, from_row, params, text_column},
};

/// Of the agent's request to commit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum CommitVerdict {
    Awaited,
    Granted,
    Refused,
}
text_column!(CommitVerdict);

#[derive(Clone)]
pub struct AgentCall {
    pub turn: TurnKey,
    pub conversation: ConversationId,
    pub generation: GenerationId,
    pub covers: Version,
    pub verdict: Option<CommitVerdict>,
}
from_row!(AgentCall: turn, conversation, generation, covers, verdict);

pub fn get(tx: &Tx, turn: &TurnKey) -> Result<Option<AgentCall>> {
    let get = "SELECT turn, conversation_id, generation_id, covers, verdict FROM agent_calls WHERE turn = ?1";
    tx.optional(get, params![turn])
}

/// The calls of the conversation's open turn, in order.
pub fn unanswered(tx: &Tx, id: ConversationId) -> Result<Vec<AgentCall>> {
    tx.all(
        "SELECT a.turn, a.conversation_id, a.generation_id, a.covers, a.verdict FROM versions v CROSS JOIN agent_calls a
         WHERE v.conversation_id = ?1 AND a.conversation_id = ?1 AND a.covers > v.answered ORDER BY a.id",
        params![id],
    )
}

/// Calls that the agent may remember and the history does not hold: nobody saw any of the answer, or
/// a message was deleted or asked again. One that committed is listed only after a deletion, since
/// what it did stands. Only the history's last 200 calls are looked at.
pub fn unreported(tx: &Tx, history: HistoryId) -> Result<Vec<TurnKey>> {
    tx.all(
        "SELECT turn FROM (
             SELECT a.id, a.turn, a.verdict, g.outcome,
                 (SELECT MAX(revision) FROM messages m WHERE m.conversation_id = a.conversation_id AND m.turn = a.covers) AS revision,
                 EXISTS (SELECT 1 FROM entries e WHERE e.conversation_id = a.conversation_id AND e.turn = a.covers
                     AND e.role = 'bot' AND e.history_id > 0) AS is_seen
             FROM (SELECT * FROM agent_calls WHERE history_id = ?1 ORDER BY id DESC LIMIT 200) AS a
             JOIN generations g ON g.id = a.generation_id WHERE a.is_reported = 0 AND g.outcome <> 'running') AS ended
         WHERE revision = ?2 OR (COALESCE(verdict, '') <> 'granted'
             AND (outcome NOT IN ('used', 'undeliverable') OR (NOT is_seen AND (revision IS NULL OR outcome <> 'used'))))
         ORDER BY id",
        params![history, Revision::ERASED],
    )
}

pub fn mark_reported(tx: &Tx, turn: &TurnKey) -> Result<()> {
    tx.write("UPDATE agent_calls SET is_reported = 1 WHERE turn = ?1", params![turn])
}

/// A call that is repeated keeps its verdict.
pub fn save(
    tx: &Tx,
    AgentCall { turn, conversation, generation, covers, verdict }: &AgentCall,
) -> Result<()> {
    tx.write(
        "INSERT INTO agent_calls (turn, conversation_id, generation_id, covers, verdict, at, history_id) VALUES (?1, ?2, ?3, ?4, ?5, ?6,
             (SELECT r.history_id FROM conversations c JOIN rooms r ON r.id = c.room_id WHERE c.id = ?2))
         ON CONFLICT (turn) DO UPDATE SET generation_id = ?3, is_reported = 0",
        params![turn, conversation, generation, covers, verdict, tx.now],
    )
}

/// Makes the call that committed at one version the unanswered call of another.
pub fn move_commit(tx: &Tx, id: ConversationId, from: Version, to: Version) -> Result<()> {
    let set = "UPDATE agent_calls SET covers = ?3 WHERE conversation_id = ?1 AND covers = ?2 AND verdict = 'granted'";
    tx.write(set, params![id, from, to])
}

pub fn delete(tx: &Tx, turn: &TurnKey) -> Result<()> {
    tx.write("DELETE FROM agent_calls WHERE turn = ?1", params![turn])
}

/// Changes nothing once the commit is granted or refused.
pub fn set_verdict(tx: &Tx, turn: &TurnKey, verdict: CommitVerdict) -> Result<()> {
    tx.signal(Signal::Commits);
    let set = "UPDATE agent_calls SET verdict = ?2 WHERE turn = ?1 AND COALESCE(verdict, 'awaited') = 'awaited'";
    tx.write(set, params![turn, verdict])
}

/// How a call's generation has ended.
pub struct CallEnding {
    pub fate: GenerationOutcome,
    pub is_sent: bool,
    pub is_silent: bool,
}

from_row!(CallEnding: fate, is_sent, is_silent);

pub fn ending(tx: &Tx, call: &AgentCall) -> Result<Option<CallEnding>> {
    tx.optional(
        "SELECT outcome, COALESCE(turn_ms + 1, 0),
             (SELECT COUNT(*) FROM messages WHERE conversation_id = ?2 AND turn = ?3 AND outcome = 'silent')
         FROM generations WHERE id = ?1",
        params![call.generation, call.conversation, call.covers],
    )
}

/// The digest of the message that was sent with this key.
pub fn sent_with(tx: &Tx, id: ConversationId, key: &str) -> Result<Option<String>> {
    tx.optional(
        "SELECT digest FROM later_keys WHERE conversation_id = ?1 AND idempotency_key = ?2",
        params![id, key],
    )
}

pub fn note_sent(tx: &Tx, id: ConversationId, key: &str, digest: &str) -> Result<()> {
    let note = "INSERT INTO later_keys (conversation_id, idempotency_key, digest, at) VALUES (?1, ?2, ?3, ?4)";
    tx.write(note, params![id, key, digest, tx.now])
}

/// Why a call's answer was of no use, as the conflict log has it.
pub fn error_of(tx: &Tx, turn: &TurnKey) -> Result<Option<String>> {
    tx.optional(
        "SELECT c.detail FROM agent_calls a CROSS JOIN generations g CROSS JOIN conflicts c
         WHERE a.turn = ?1 AND g.id = a.generation_id AND g.outcome = 'error'
             AND c.conversation_id = a.conversation_id AND c.at >= a.at AND c.generation_id = g.id
         LIMIT 1",
        params![turn],
    )
}
