//! The conflict log as an admin may see it. A note's name and a refused text can be somebody's words.

use std::collections::BTreeMap;

use crate::{
    ids::{ConflictId, NoteId, NoteName, Scope},
    notes::compare_and_set::MODEL_AUTHOR,
    records::{
        notes,
        notes::Past,
        reports::{
            Filter,
            log::{self, ConflictRow, LogPosition, Page},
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
        let Some(note) = entry.note.as_deref().and_then(note_id) else { continue };
        let origin = match known.get(&note) {
            Some(origin) => *origin,
            None => origin(tx, &note)?,
        };
        let is_by_model = entry.conversation_id.is_some();
        if origin.has_words_of_a_chat || is_by_model {
            entry.refused_text = None;
        }
        if origin.is_named_in_a_chat.unwrap_or(is_by_model) {
            entry.note = Some(format!("{}/{HIDDEN_NAME}", note.scope.0));
        }
        known.insert(note, origin);
    }
    Ok(entries)
}

pub struct Collision {
    pub refused: ConflictRow,
    /// The version that the note had then, and the one before it.
    pub versions: Vec<Past>,
    pub shows_versions: bool,
}

pub fn collision(
    tx: &Tx,
    LogPosition(at, id): LogPosition,
    shows_text: bool,
) -> Result<Option<Collision>> {
    let just_before = Page::After(Some(LogPosition(at, ConflictId(id.0.saturating_sub(1)))));
    let refused =
        page(tx, &Filter::default(), just_before, 1, shows_text)?.pop().filter(|row| row.id == id);
    let Some((refused, (note, version))) = refused.zip(log::collision(tx, id)?) else {
        return Ok(None);
    };
    let Some(note) = note_id(&note) else { return Ok(None) };
    let latest = notes::history(tx, &note, 0, 1)?.pop().map(|latest| latest.version);
    let versions = match latest.zip(version) {
        Some((latest, then)) => {
            notes::history(tx, &note, (latest.0 - then.0).try_into().unwrap_or(u32::MAX), 2)?
        }
        None => Vec::new(),
    };
    Ok(Some(Collision {
        refused,
        versions,
        shows_versions: shows_text || !origin(tx, &note)?.has_words_of_a_chat,
    }))
}

fn note_id(written: &str) -> Option<NoteId> {
    let (scope, name) = written.split_once('/')?;
    Some(NoteId { scope: Scope(scope.into()), name: NoteName(name.into()) })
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
