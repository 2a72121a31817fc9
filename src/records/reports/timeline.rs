//! What happened in some conversations. Each query returns the latest `most`, newest first.

use super::{Filter, WRITTEN_AT};
use crate::{
    debounce::Reason,
    ids::{ConversationId, MediaId, MessageId, Revision, Version},
    records::{CallPurpose, GenerationOutcome, Input, Outcome, Role, journal},
    store::{FromRow, Result, Tx, from_row, params},
    support::time::Time,
};

pub struct MessageRow {
    pub row: MessageId,
    pub at: Time,
    pub sent_at: Time,
    /// `sent_at`, but in order with what the bot did within the same second.
    pub written_at: Time,
    pub turn: Option<Version>,
    revision: Revision,
    pub conversation: ConversationId,
    pub input: Input,
    pub outcome: Outcome,
    pub window_ms: Option<i64>,
    pub window_reason: Option<Reason>,
    pub context: String,
    pub text: String,
    pub has_files: bool,
}
from_row!(MessageRow: row, at, sent_at, written_at, turn, revision, conversation, input, outcome, window_ms, window_reason, context, text, has_files);

impl MessageRow {
    /// After it had its outcome.
    pub fn is_erased_later(&self) -> bool {
        self.revision == Revision::ERASED && self.outcome != Outcome::Deleted
    }
}

pub struct GenerationRow {
    pub at: Time,
    pub conversation: ConversationId,
    pub finished_at: Option<Time>,
    /// When its lease was released.
    pub closed_at: Option<Time>,
    pub purpose: CallPurpose,
    pub fate: GenerationOutcome,
    pub model: String,
    pub tokens: i64,
    pub estimated: bool,
    pub unseen: Option<String>,
    pub is_sent: bool,
}
from_row!(GenerationRow: at, conversation, finished_at, closed_at, purpose, fate, model, tokens, estimated, unseen, is_sent);

pub struct AnswerRow {
    pub at: Time,
    pub conversation: ConversationId,
    pub role: Role,
    pub text: String,
    pub is_undelivered: bool,
    /// It is the whole of an answer whose start was sent.
    pub is_cut: bool,
}

from_row!(AnswerRow: at, conversation, role, text, is_undelivered, is_cut);

pub struct JournalRow {
    pub at: Time,
    pub conversation: ConversationId,
    pub kind: journal::JournalKind,
    pub detail: String,
    pub text: String,
}
from_row!(JournalRow: at, conversation, kind, detail, text);

#[derive(serde::Serialize)]
pub struct FileRow {
    #[serde(skip)]
    pub id: MediaId,
    pub name: String,
    /// What was said in it, if it is a voice message.
    pub spoken: Option<String>,
    #[serde(skip)]
    pub has_image: bool,
}
from_row!(FileRow: id, name, spoken, has_image);

/// A message counts where it was sent too, since it may have been stored after a long downtime.
pub fn messages_sent_or_stored(tx: &Tx, filter: &Filter, most: u32) -> Result<Vec<MessageRow>> {
    let within = "((+stored_at >= ?3 AND +stored_at < ?4) OR (sent_at >= ?3 AND sent_at < ?4))";
    latest(tx, filter, &message_columns(), within, "+stored_at", most)
}

pub fn messages_written(tx: &Tx, filter: &Filter, most: u32) -> Result<Vec<MessageRow>> {
    let within = format!("{WRITTEN_AT} >= ?3 AND {WRITTEN_AT} < ?4");
    latest(tx, filter, &message_columns(), &within, WRITTEN_AT, most)
}

fn message_columns() -> String {
    format!(
        "id, stored_at, sent_at, {WRITTEN_AT}, turn, revision, conversation_id, input, outcome, window_ms, window_reason, context,
         text, (SELECT COUNT(*) FROM media WHERE stored_id = messages.id) FROM messages"
    )
}

pub fn generations(tx: &Tx, filter: &Filter, most: u32) -> Result<Vec<GenerationRow>> {
    let source = "started_at, conversation_id, finished_at, closed_at, purpose, outcome, model,
        prompt_tokens + completion_tokens, estimated, unseen, COALESCE(turn_ms + 1, 0) FROM generations";
    latest(tx, filter, source, "started_at >= ?3 AND started_at < ?4", "started_at", most)
}

/// What the bot and the operators have said.
pub fn answers(tx: &Tx, filter: &Filter, most: u32) -> Result<Vec<AnswerRow>> {
    let within = "role IN ('bot', 'operator') AND +at >= ?3 AND +at < ?4";
    latest(
        tx,
        filter,
        "at, conversation_id, role, text, is_undelivered, (SELECT COUNT(*) FROM entries seen WHERE entries.is_undelivered = 1
             AND seen.conversation_id = entries.conversation_id AND seen.turn = entries.turn AND seen.turn > 0
             AND seen.at = entries.at AND seen.role = 'bot' AND seen.is_undelivered = 0) FROM entries",
        within,
        "+at",
        most,
    )
}

pub fn remarks(tx: &Tx, filter: &Filter, most: u32) -> Result<Vec<JournalRow>> {
    let source = "at, conversation_id, kind, detail, text FROM journal";
    latest(tx, filter, source, "at >= ?3 AND at < ?4", "at", most)
}

pub fn files(tx: &Tx, row: MessageId) -> Result<Vec<FileRow>> {
    tx.all(
        "SELECT id, name, CASE kind WHEN 'audio' THEN NULLIF(text, '') END, CAST(COALESCE(LENGTH(image), 0) AS BIGINT)
         FROM media WHERE stored_id = ?1 AND is_quoted = 0 ORDER BY id",
        params![row],
    )
}

fn latest<T: FromRow>(
    tx: &Tx,
    filter: &Filter,
    source: &str,
    within: &str,
    time: &str,
    most: u32,
) -> Result<Vec<T>> {
    let std::ops::Range { start: since, end: until } = filter.span();
    let (about, first, second) = filter.about();
    let select = format!(
        "SELECT {source} WHERE {about} AND {within} ORDER BY {time} DESC, id DESC LIMIT ?5"
    );
    tx.all(&select, params![first, second, since, until, most])
}
