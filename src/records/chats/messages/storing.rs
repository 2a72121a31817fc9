//! Storing a message, and what changes in it until its turn has an outcome.

use super::{Input, Outcome, find};
use crate::{
    debounce::ChosenWindow,
    ids::{ApprovalId, ConversationId, MessageId, Revision, RoomId, Version},
    platform::{EntryPoint, Incoming},
    store::{Result, Signal, Tx, params},
    support::{
        metrics::Measurement,
        time::{Time, millis},
    },
};

#[derive(Clone, Copy)]
pub struct NewMessage<'a> {
    pub room: RoomId,
    pub conversation: ConversationId,
    pub message: &'a Incoming,
    pub addressed: bool,
    pub is_follow_up: bool,
    pub has_head_start: bool,
}

impl NewMessage<'_> {
    /// What a notice about this message replies to, once it is stored. In a private chat, nothing.
    pub fn to_reply_to(self, tx: &Tx) -> Result<Option<MessageId>> {
        if !self.message.room.is_group && !self.message.is_slash_command() {
            return Ok(None);
        }
        Ok(find(tx, self.room, &self.message.id)?.map(|stored| stored.id))
    }

    /// Stores a message that has no turn to wait for.
    pub fn record(&self, tx: &Tx, outcome: Outcome, text: &str) -> Result<MessageId> {
        self.insert(tx, outcome, text, "", None)
    }

    pub fn enqueue(
        &self,
        tx: &Tx,
        context: &str,
        version: Version,
        window: ChosenWindow,
    ) -> Result<MessageId> {
        self.insert(tx, Outcome::Waiting, &self.message.text, context, Some((version, window)))
    }

    pub fn insert(
        &self,
        tx: &Tx,
        outcome: Outcome,
        text: &str,
        context: &str,
        waiting: Option<(Version, ChosenWindow)>,
    ) -> Result<MessageId> {
        let Incoming { id, sequence, sent_at, revision, entry_point, .. } = self.message;
        let is_private = *entry_point == EntryPoint::SlashCommand { is_private: true };
        let input = match outcome {
            Outcome::Command => Input::Command,
            Outcome::Operator => Input::Operator,
            Outcome::InRoom => Input::InRoom,
            _ if *entry_point == EntryPoint::Choice => Input::Choice,
            _ => Input::Words,
        };
        let (version, window) = waiting.unzip();
        let quoted = self
            .message
            .quote
            .as_ref()
            .filter(|quote| quote.author.is_some())
            .and_then(|quote| quote.id.clone());
        tx.signal(Signal::Measured(Measurement::Message { outcome: outcome.into() }));
        tx.insert(
            "INSERT INTO messages (room_id, platform_id, conversation_id, outcome, version, turn,
                 sent_at, stored_at, revision, addressed, text, context, window_ms, window_reason,
                 is_follow_up, is_private, sequence, input, has_head_start, quoted_id)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16, ?17, ?18, ?19, ?20)",
            params![
                self.room,
                id,
                self.conversation,
                outcome,
                version.unwrap_or_default(),
                waiting.is_none().then_some(Version(0)),
                sent_at,
                tx.now,
                revision,
                self.addressed,
                text,
                context,
                window.map(|window| millis(window.length)),
                window.map(|window| window.reason),
                self.is_follow_up, is_private, sequence, input, self.has_head_start, quoted],
        )
    }
}

/// Stores the bot's word on a request for approval, as a message that waits for the turn at this version.
pub fn add_decision(
    tx: &Tx,
    id: ConversationId,
    request: ApprovalId,
    words: &str,
    version: Version,
) -> Result<()> {
    tx.write(
        "INSERT INTO messages (room_id, platform_id, conversation_id, outcome, version, sent_at, stored_at, revision, addressed, text, context, input)
         SELECT room_id, ?2, id, 'waiting', ?3, ?4, ?4, 0, 1, '', ?5, 'decision' FROM conversations WHERE id = ?1",
        params![id, format!("decision {request}"), version, tx.now, words],
    )
}

pub fn mark_addressed(tx: &Tx, row: MessageId) -> Result<()> {
    tx.write("UPDATE messages SET addressed = 1, has_head_start = 0 WHERE id = ?1", params![row])
}

pub fn mark_follow_up(tx: &Tx, row: MessageId) -> Result<()> {
    tx.write("UPDATE messages SET is_follow_up = 1, has_head_start = 0 WHERE id = ?1", params![row])
}

/// For the waiting messages that this version covers.
pub fn set_acted_on(tx: &Tx, id: ConversationId, covers: Version, is_acted_on: bool) -> Result<()> {
    let set = "UPDATE messages SET is_acted_on = ?3
               WHERE conversation_id = ?1 AND turn IS NULL AND version <= ?2";
    tx.write(set, params![id, covers, is_acted_on])
}

pub fn rewrite(tx: &Tx, row: MessageId, text: &str, revision: Revision) -> Result<()> {
    let rewrite = "UPDATE messages SET text = ?2, revision = ?3 WHERE id = ?1";
    tx.write(rewrite, params![row, text, revision])
}

/// Makes a message wait, or wait again, for a reply that covers `version`.
pub fn requeue(tx: &Tx, row: MessageId, version: Version) -> Result<()> {
    let requeue =
        "UPDATE messages SET outcome = 'waiting', turn = NULL, version = ?2 WHERE id = ?1";
    tx.write(requeue, params![row, version])
}

/// Gives the messages that a turn covered their outcome, and returns when the last was stored.
pub fn conclude(
    tx: &Tx,
    id: ConversationId,
    covers: Version,
    outcome: Outcome,
) -> Result<Option<Time>> {
    let each = if outcome == Outcome::Answered { Outcome::Merged } else { outcome };
    let concluded: Vec<(MessageId, Time)> = tx.all(
        "SELECT id, stored_at FROM messages WHERE conversation_id = ?1 AND turn IS NULL AND version <= ?2
         ORDER BY sent_at, sequence, id",
        params![id, covers],
    )?;
    // Row by row, SQLite needs no temporary table and no copy of each page.
    for (at, (row, _)) in concluded.iter().enumerate() {
        let outcome = if at + 1 == concluded.len() { outcome } else { each };
        tx.write(
            "UPDATE messages SET turn = ?2, outcome = ?3 WHERE id = ?1",
            params![row, covers, outcome],
        )?;
    }
    Ok(concluded.iter().map(|(_, stored_at)| *stored_at).max())
}

/// Changes the outcome of a turn whose reply turned out not to have arrived.
pub fn mark_undeliverable(tx: &Tx, id: ConversationId, turn: Version) -> Result<()> {
    let mark =
        "UPDATE messages SET outcome = 'undeliverable' WHERE conversation_id = ?1 AND turn = ?2";
    tx.write(mark, params![id, turn])
}
