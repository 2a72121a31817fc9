//! What happened in a conversation that no other table shows. Only admins read it.

use strum::{EnumString, IntoStaticStr};

use crate::{
    ids::{ConversationId, JournalId, Subject, TurnId},
    store::{Result, Tx, params, text_column},
    support::time::Time,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum JournalKind {
    Edit,
    Deletion,
    HandOff,
    /// An operator's first answer in a hand-off.
    Attended,
    Reminder,
    Resume,
    /// A reply had begun, and the rest of it was not sent.
    Cut,
    /// A call of a tool, or its result.
    Tool,
    /// What the model was shown of the owner's documents.
    Passages,
    /// A request for approval, or a decision on one.
    Approval,
    /// Why the bot said nothing, where a message's outcome does not show that.
    Silence,
    /// One member replied to another within a head start.
    Helped,
    /// The bot's own words, which are in no history. The detail says if they may not have arrived.
    Notice,
    /// An answer that left the history when its question was deleted.
    Answer,
}
text_column!(JournalKind);

/// The detail of a notice that nobody saw.
pub const UNDELIVERED: &str = "it could not be delivered";

/// `detail` is shown to any admin, so only `text` may hold a person's or a model's words.
pub fn add(tx: &Tx, id: ConversationId, kind: JournalKind, detail: &str, text: &str) -> Result<()> {
    tx.write(
        "INSERT INTO journal (conversation_id, at, kind, detail, text) VALUES (?1, ?2, ?3, ?4, ?5)",
        params![id, tx.now, kind, detail, text],
    )
}

/// Gives the notices of that moment another detail.
pub fn amend_notice(tx: &Tx, id: ConversationId, at: Time, detail: &str) -> Result<()> {
    let amend =
        "UPDATE journal SET detail = ?3 WHERE conversation_id = ?1 AND at = ?2 AND kind = 'notice'";
    tx.write(amend, params![id, at, detail])
}

/// Copies the answer to a turn, at its own time.
pub fn add_answer(tx: &Tx, turn: TurnId, keeps_text: bool) -> Result<()> {
    tx.write(
        "INSERT INTO journal (conversation_id, at, kind, detail, text)
         SELECT conversation_id, at, 'answer', '', CASE WHEN ?3 = 1 THEN text ELSE '' END FROM entries
         WHERE conversation_id = ?1 AND turn = ?2 AND role = 'bot' AND is_undelivered = 0",
        params![turn.conversation, turn.version, keeps_text],
    )
}

/// In all the person's conversations.
pub fn count(tx: &Tx, person: &Subject, kind: JournalKind, since: Time) -> Result<u32> {
    tx.one(
        "SELECT COUNT(*) FROM conversations c CROSS JOIN journal j
         WHERE c.person = ?1 AND j.conversation_id = c.id AND j.kind = ?2 AND j.at >= ?3",
        params![person, kind, since],
    )
}

/// Those that still have their text, each with its size.
pub fn unerased(tx: &Tx, id: ConversationId, most: u32) -> Result<Vec<(JournalId, i64)>> {
    tx.all(
        "SELECT id, CAST(LENGTH(text) AS BIGINT) FROM journal
         WHERE conversation_id = ?1 AND text <> '' LIMIT ?2",
        params![id, most],
    )
}

pub fn erase(tx: &Tx, id: JournalId) -> Result<()> {
    tx.write("UPDATE journal SET text = '' WHERE id = ?1", params![id])
}
