//! What happened in a conversation that no other table shows. Only admins read it.

use strum::{EnumString, IntoStaticStr};

use crate::{
    ids::ConversationId,
    store::{Result, Tx, params, text_column},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Kind {
    Edit,
    Deletion,
}
text_column!(Kind);

/// `detail` is shown to any admin, so only `text` may hold a person's or a model's words.
pub fn add(tx: &Tx, id: ConversationId, kind: Kind, detail: &str, text: &str) -> Result<()> {
    tx.write(
        "INSERT INTO journal (conversation_id, at, kind, detail, text) VALUES (?1, ?2, ?3, ?4, ?5)",
        params![id, tx.now, kind, detail, text],
    )
}

pub fn erase_texts(tx: &Tx, id: ConversationId) -> Result<()> {
    tx.write("UPDATE journal SET text = '' WHERE conversation_id = ?1 AND text <> ''", params![id])
}
