//! The choices that people have been shown. A button's data names its part's nonce, so a press is
//! understood even if that send is in doubt.

use super::{
    bodies::Choices,
    outbox::{Part, Purpose},
};
use crate::{
    ids::{ConversationId, Nonce},
    store::{Result, Tx, from_row, params},
    support::secret::digest,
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
        "INSERT INTO offers (nonce, conversation_id, purpose, choices, at, digest) VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT (nonce) DO NOTHING",
        params![part.envelope.nonce, part.conversation, part.purpose.without_text(), choices, tx.now, digest(&format!("{} {:?}", part.body.text(), choices.labels))],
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

/// Whether that is the button which was pressed last.
pub fn is_pressed(tx: &Tx, nonce: &Nonce, button: u32) -> Result<bool> {
    tx.one(
        "SELECT COUNT(*) FROM offers WHERE nonce = ?1 AND last_pressed = ?2",
        params![nonce, button],
    )
}

/// It counts for the offer's copies too.
pub fn note_press(tx: &Tx, id: ConversationId, nonce: &Nonce, button: u32) -> Result<()> {
    let press = "UPDATE offers SET last_pressed = ?3 WHERE nonce = ?2
        OR (conversation_id = ?1 AND digest = (SELECT digest FROM offers WHERE nonce = ?2))";
    tx.write(press, params![id, nonce, button])
}

pub fn delete_of(tx: &Tx, id: ConversationId) -> Result<()> {
    tx.write("DELETE FROM offers WHERE conversation_id = ?1", params![id])
}
