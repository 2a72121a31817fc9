//! Each `/forget` that is still under way.

use crate::{
    ids::{ConversationId, MessageId, Subject},
    store::{Result, Tx, from_row, params},
};

pub struct Erasure {
    /// The last message to erase.
    pub through: MessageId,
    /// Where to confirm it.
    pub conversation: ConversationId,
    pub reply_to: Option<MessageId>,
}

from_row!(Erasure: through, conversation, reply_to);

pub fn get(tx: &Tx, person: &Subject) -> Result<Option<Erasure>> {
    let get = "SELECT through, conversation_id, reply_to FROM erasures WHERE person = ?1";
    tx.optional(get, params![person])
}

pub fn save(tx: &Tx, person: &Subject, erasure: &Erasure) -> Result<()> {
    let Erasure { through, conversation, reply_to } = erasure;
    tx.write(
        "INSERT INTO erasures (person, through, conversation_id, reply_to) VALUES (?1, ?2, ?3, ?4)
         ON CONFLICT (person) DO UPDATE SET through = ?2, conversation_id = ?3, reply_to = ?4",
        params![person, through, conversation, reply_to],
    )
}

pub fn delete(tx: &Tx, person: &Subject) -> Result<()> {
    tx.write("DELETE FROM erasures WHERE person = ?1", params![person])
}

pub fn people(tx: &Tx) -> Result<Vec<Subject>> {
    tx.all("SELECT person FROM erasures ORDER BY through", params![])
}
