//! The conflict log as an admin may see it. A note's name and a refused text can be somebody's words.

use std::collections::BTreeMap;

use crate::{
    ids::{NoteId, NoteName, Scope},
    notes::compare_and_set::MODEL_AUTHOR,
    records::{
        notes,
        reports::{
            Filter,
            log::{self, ConflictRow, Page},
        },
    },
    store::{Result, Tx},
};

/// Stands in place of a note's name. No name can have brackets.
pub const HIDDEN_NAME: &str = "[hidden]";

/// Without `shows_text`, it leaves out whatever may have come from a chat.
pub fn page(
    tx: &Tx,
    filter: &Filter,
    page: Page,
    most: u32,
    shows_text: bool,
) -> Result<Vec<ConflictRow>> {
    let (mut entries, mut known) = (log::page(tx, filter, page, most)?, BTreeMap::new());
    for entry in entries.iter_mut().filter(|_| !shows_text) {
        let Some((scope, name)) = entry.note.as_ref().and_then(|note| note.split_once('/')) else {
            continue;
        };
        let note = NoteId { scope: Scope(scope.into()), name: NoteName(name.into()) };
        let origin = match known.get(&note) {
            Some(origin) => *origin,
            None => origin(tx, &note)?,
        };
        let is_by_model = entry.conversation_id.is_some();
        if origin.has_words_of_a_chat || is_by_model {
            entry.refused_text = None;
        }
        if origin.is_named_in_a_chat.unwrap_or(is_by_model) {
            entry.note = Some(format!("{scope}/{HIDDEN_NAME}"));
        }
        known.insert(note, origin);
    }
    Ok(entries)
}

#[derive(Clone, Copy)]
pub struct Origin {
    /// `None` for a shared note that was never written.
    pub is_named_in_a_chat: Option<bool>,
    pub has_words_of_a_chat: bool,
}

/// A chat's own notes come from that chat, and so does what a model has written in a shared one.
pub fn origin(tx: &Tx, note: &NoteId) -> Result<Origin> {
    if note.scope != Scope::shared() {
        return Ok(Origin { is_named_in_a_chat: Some(true), has_words_of_a_chat: true });
    }
    let first_author = notes::first_author(tx, note)?;
    Ok(Origin {
        is_named_in_a_chat: first_author.map(|author| author.starts_with(MODEL_AUTHOR)),
        has_words_of_a_chat: notes::has_version_by(tx, note, MODEL_AUTHOR)?,
    })
}
