//! One person's messages and generations. Each query returns the latest `most`, newest first.

use super::Filter;
use crate::{
    debounce::Reason,
    records::{
        ledger::{Fate, Purpose},
        messages::Outcome,
    },
    store::{Result, Tx, from_row, params},
    time::Time,
};

pub struct Message {
    pub at: Time,
    pub sent_at: Time,
    pub conversation: String,
    pub outcome: Outcome,
    pub window_ms: Option<i64>,
    pub window_reason: Option<Reason>,
    pub text: String,
}

from_row!(Message: at, sent_at, conversation, outcome, window_ms, window_reason, text);

pub struct Generation {
    pub at: Time,
    pub finished_at: Option<Time>,
    /// When its lease was released.
    pub closed_at: Option<Time>,
    pub purpose: Purpose,
    pub fate: Fate,
    pub model: String,
    pub tokens: i64,
    pub estimated: bool,
}

from_row!(Generation: at, finished_at, closed_at, purpose, fate, model, tokens, estimated);

pub fn messages(
    tx: &Tx,
    filter: &Filter,
    since: Time,
    until: Time,
    most: u32,
) -> Result<Vec<Message>> {
    let select = format!(
        "SELECT stored_at, sent_at, (SELECT label FROM conversations c WHERE c.id = conversation_id),
                outcome, window_ms, window_reason, text
         FROM messages WHERE {} AND ((+stored_at >= ?3 AND +stored_at < ?4) OR (sent_at >= ?3 AND sent_at < ?4))
         ORDER BY +id DESC LIMIT ?5",
        filter.conversation_sql()
    );
    tx.all(&select, params![filter.person(), filter.conversation, since, until, most])
}

pub fn generations(
    tx: &Tx,
    filter: &Filter,
    since: Time,
    until: Time,
    most: u32,
) -> Result<Vec<Generation>> {
    let select = format!(
        "SELECT started_at, finished_at, closed_at, purpose, outcome, model,
                prompt_tokens + completion_tokens, estimated
         FROM generations WHERE {} AND started_at >= ?3 AND started_at < ?4
         ORDER BY started_at DESC LIMIT ?5",
        filter.conversation_sql()
    );
    tx.all(&select, params![filter.person(), filter.conversation, since, until, most])
}
