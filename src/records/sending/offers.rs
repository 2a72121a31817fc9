//! The choices that people have been shown. A button's data names its part's nonce, so a press is
//! understood even if that send is in doubt.

use super::{
    bodies::Choices,
    outbox::{Part, Purpose},
};
use crate::{
    ids::{ConversationId, Nonce},
    store::{Result, Tx, from_row, params},
};

pub struct Offer {
    pub nonce: Nonce,
    pub conversation: ConversationId,
    pub purpose: Purpose,
    pub choices: Choices,
}
from_row!(Offer: nonce, conversation, purpose, choices);

pub fn add(tx: &Tx, part: &Part, choices: &Choices) -> Result<()> {
    tx.write(
        "INSERT INTO offers (nonce, conversation_id, purpose, choices, at) VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT (nonce) DO NOTHING",
        params![part.envelope.nonce, part.conversation, part.purpose.without_text(), choices, tx.now],
    )
}

pub fn get(tx: &Tx, nonce: &Nonce) -> Result<Option<Offer>> {
    tx.optional(
        "SELECT nonce, conversation_id, purpose, choices FROM offers WHERE nonce = ?1",
        params![nonce],
    )
}

/// Those made since the person's last question, newest first.
pub fn unanswered(tx: &Tx, id: ConversationId) -> Result<Vec<Offer>> {
    tx.all(
        "SELECT nonce, conversation_id, purpose, choices FROM offers o WHERE conversation_id = ?1
             AND NOT EXISTS (SELECT 1 FROM messages WHERE conversation_id = ?1 AND version > 0 AND stored_at > o.at)
         ORDER BY id DESC",
        params![id],
    )
}

/// Returns false if that is the button which was pressed last.
pub fn note_press(tx: &Tx, nonce: &Nonce, button: u32) -> Result<bool> {
    Ok(tx.execute(
        "UPDATE offers SET last_pressed = ?2 WHERE nonce = ?1 AND last_pressed <> ?2",
        params![nonce, button],
    )? > 0)
}

pub fn delete_of(tx: &Tx, id: ConversationId) -> Result<()> {
    tx.write("DELETE FROM offers WHERE conversation_id = ?1", params![id])
}
