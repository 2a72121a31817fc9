//! Reading notes and their past, and moving or erasing a whole scope.

use super::{Note, NoteId, NoteName, Scope};
use crate::{
    ids::NoteVersion,
    records::facts,
    store::{Result, Tx, from_row, params},
    time::Time,
};

pub struct Listed {
    pub id: NoteId,
    pub version: NoteVersion,
    pub characters: i64,
    pub at: Time,
    pub author: String,
}

from_row!(Listed: id, version, characters, at, author);

pub struct Past {
    pub version: NoteVersion,
    /// `None` for a deletion.
    pub text: Option<String>,
    pub at: Time,
    pub author: String,
    pub how: String,
    pub tokens: i64,
}

from_row!(Past: version, text, at, author, how, tokens);

pub fn read(tx: &Tx, id: &NoteId) -> Result<Option<Note>> {
    let read =
        "SELECT version, text FROM notes WHERE scope = ?1 AND name = ?2 AND text IS NOT NULL";
    tx.optional(read, params![id.scope, id.name])
}

pub fn text_at(tx: &Tx, id: &NoteId, version: NoteVersion) -> Result<Option<String>> {
    let read = "SELECT text FROM note_versions WHERE scope = ?1 AND name = ?2 AND version = ?3";
    Ok(tx.optional(read, params![id.scope, id.name, version])?.flatten())
}

pub fn names(tx: &Tx, scope: &Scope) -> Result<Vec<NoteName>> {
    tx.all(
        "SELECT name FROM notes WHERE scope = ?1 AND text IS NOT NULL ORDER BY name",
        params![scope],
    )
}

/// Of one scope or of all, latest change first.
pub fn list(tx: &Tx, scope: Option<&Scope>, most: u32) -> Result<Vec<Listed>> {
    tx.all(
        "SELECT n.scope, n.name, n.version, CAST(LENGTH(n.text) AS BIGINT), v.at, v.author
         FROM notes n JOIN note_versions v USING (scope, name, version)
         WHERE n.text IS NOT NULL AND n.scope = COALESCE(?1, n.scope) ORDER BY v.at DESC LIMIT ?2",
        params![scope, most],
    )
}

/// Newest first.
pub fn history(tx: &Tx, id: &NoteId, most: u32) -> Result<Vec<Past>> {
    tx.all(
        "SELECT version, text, at, author, how, tokens FROM note_versions
         WHERE scope = ?1 AND name = ?2 ORDER BY version DESC LIMIT ?3",
        params![id.scope, id.name, most],
    )
}

/// Leaves nothing of the scope's notes: no names, old versions or refused texts.
pub fn erase(tx: &Tx, scope: &Scope) -> Result<()> {
    tx.lock(scope.lock())?;
    let highest: Option<NoteVersion> =
        tx.one("SELECT MAX(version) FROM notes WHERE scope = ?1", params![scope])?;
    if let Some(highest) = highest {
        facts::set(tx, &erased_fact(scope), &highest.to_string())?;
    }
    tx.execute("DELETE FROM notes WHERE scope = ?1", params![scope])?;
    tx.execute("DELETE FROM note_versions WHERE scope = ?1", params![scope])?;
    let blank = "UPDATE conflicts SET refused_text = NULL, note = NULL
                 WHERE note IS NOT NULL AND note LIKE ?1";
    tx.execute(blank, params![format!("{}/%", scope.as_str())]).map(drop)
}

/// New notes begin past the erased ones, so that no version that was ever read matches again.
pub fn first_version(tx: &Tx, scope: &Scope) -> Result<NoteVersion> {
    let erased = facts::get(tx, &erased_fact(scope))?.and_then(|version| version.parse().ok());
    Ok(NoteVersion(erased.unwrap_or(0) + 1))
}

fn erased_fact(scope: &Scope) -> String {
    format!("{} notes erased through", scope.as_str())
}

/// Follows a chat to its new id. A name that the new scope already has stays behind.
pub fn move_scope(tx: &Tx, from: &Scope, to: &Scope) -> Result<()> {
    tx.lock(to.lock())?;
    for table in ["note_versions", "notes"] {
        let relabel = format!(
            "UPDATE {table} SET scope = ?2
             WHERE scope = ?1 AND name NOT IN (SELECT name FROM notes WHERE scope = ?2)"
        );
        tx.execute(&relabel, params![from, to])?;
    }
    Ok(())
}
