//! Each time that the bot could not answer a question. Askings of the same question share a number.

use crate::{
    ids::{ConversationId, QuestionNumber, TurnId},
    store::{Result, Tx, from_row, params},
    support::time::Time,
};

pub struct Asking {
    pub number: QuestionNumber,
    pub conversation: ConversationId,
    pub question: String,
    pub listed_at: Option<Time>,
}
from_row!(Asking: number, conversation, question, listed_at);

/// Oldest first.
pub fn all(tx: &Tx) -> Result<Vec<Asking>> {
    tx.all(
        "SELECT number, conversation_id, question, listed_at FROM askings ORDER BY id",
        params![],
    )
}

/// A question as it was first asked.
pub struct Wording {
    pub number: QuestionNumber,
    pub text: String,
    pub vector: Option<Vec<u8>>,
}
from_row!(Wording: number, text, vector);

pub fn latest_distinct(tx: &Tx, most: u32) -> Result<Vec<Wording>> {
    tx.all(
        "SELECT number, question, vector FROM askings WHERE id IN (SELECT MIN(id) FROM askings GROUP BY number)
         ORDER BY id DESC LIMIT ?1",
        params![most],
    )
}

/// Without a number, it is a new question and gets one.
pub fn add(
    tx: &Tx,
    number: Option<QuestionNumber>,
    turn: TurnId,
    question: &str,
    vector: Option<&Vec<u8>>,
) -> Result<()> {
    let id: QuestionNumber = tx.insert(
        "INSERT INTO askings (number, conversation_id, turn, question, vector, at) VALUES (0, ?1, ?2, ?3, ?4, ?5)",
        params![turn.conversation, turn.version, question, vector, tx.now],
    )?;
    // A question that is asked again is no news to the owners.
    tx.write(
        "UPDATE askings SET number = ?2, listed_at = ?3 WHERE id = ?1",
        params![id, number.unwrap_or(id), number.map(|_| Time(0))],
    )
}

pub fn has_unlisted(tx: &Tx) -> Result<bool> {
    tx.one("SELECT COUNT(*) FROM askings WHERE listed_at IS NULL", params![])
}

pub fn mark_listed(tx: &Tx) -> Result<()> {
    tx.write("UPDATE askings SET listed_at = ?1 WHERE listed_at IS NULL", params![tx.now])
}

/// Returns false if somebody else has just closed it.
pub fn close(tx: &Tx, number: QuestionNumber) -> Result<bool> {
    Ok(tx.execute("DELETE FROM askings WHERE number = ?1", params![number])? > 0)
}

pub fn delete_of_turn(tx: &Tx, turn: TurnId) -> Result<()> {
    tx.write(
        "DELETE FROM askings WHERE conversation_id = ?1 AND turn = ?2",
        params![turn.conversation, turn.version],
    )
}

pub fn delete_of(tx: &Tx, id: ConversationId) -> Result<()> {
    tx.write("DELETE FROM askings WHERE conversation_id = ?1", params![id])
}
