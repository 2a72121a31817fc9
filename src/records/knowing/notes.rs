//! Notes, and every version that they have had.

use crate::{
    ids::{NoteId, NoteName, NoteVersion, Scope},
    records::values,
    store::{Lock, Result, Tx, from_row, params},
    support::time::Time,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Note {
    pub version: NoteVersion,
    pub text: String,
}

from_row!(Note: version, text);

pub struct NoteSummary {
    pub id: NoteId,
    pub version: NoteVersion,
    pub characters: i64,
    pub at: Time,
    pub author: String,
}

from_row!(NoteSummary: id, version, characters, at, author);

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

/// A version to add. `retry` is its idempotency key, and a digest of the write.
pub struct NewVersion<'a> {
    pub text: Option<&'a str>,
    pub author: &'a str,
    pub how: &'a str,
    pub tokens: i64,
    pub retry: Option<(&'a str, String)>,
}

pub fn add_version(
    tx: &Tx,
    NoteId { scope, name }: &NoteId,
    new: NewVersion,
) -> Result<NoteVersion> {
    let NewVersion { text, author, how, tokens, retry } = new;
    let version: NoteVersion = tx.one(
        "INSERT INTO notes (scope, name, version, text) VALUES (?1, ?2, ?4, ?3)
         ON CONFLICT (scope, name) DO UPDATE SET version = notes.version + 1, text = ?3
         RETURNING version",
        params![scope, name, text, first_version(tx, scope)?],
    )?;
    let (key, digest) = retry.unzip();
    tx.write(
        "INSERT INTO note_versions (scope, name, version, text, at, author, how, tokens, idempotency_key, request_digest)
         VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10)",
        params![scope, name, version, text, tx.now, author, how, tokens, key, digest],
    )?;
    Ok(version)
}

/// The version that an idempotency key made, how, and the digest of that write.
pub fn version_with_key(
    tx: &Tx,
    id: &NoteId,
    key: &str,
) -> Result<Option<(NoteVersion, String, String)>> {
    tx.optional(
        "SELECT version, how, request_digest FROM note_versions
         WHERE scope = ?1 AND name = ?2 AND idempotency_key = ?3",
        params![id.scope, id.name, key],
    )
}

/// How many writers the note's current version has turned away since then.
pub fn refusals(tx: &Tx, id: &NoteId, since: Time) -> Result<i64> {
    tx.one(
        "SELECT COUNT(*) FROM conflicts WHERE note = ?1 AND at >= ?4 AND at >=
             (SELECT at FROM note_versions WHERE scope = ?2 AND name = ?3 ORDER BY version DESC LIMIT 1)",
        params![id.to_string(), id.scope, id.name, since],
    )
}

/// Of one scope or of all, latest change first.
pub fn list(tx: &Tx, scope: Option<&Scope>, most: u32) -> Result<Vec<NoteSummary>> {
    tx.all(
        "SELECT n.scope, n.name, n.version, CAST(LENGTH(n.text) AS BIGINT), v.at, v.author
         FROM notes n JOIN note_versions v USING (scope, name, version)
         WHERE n.text IS NOT NULL AND n.scope = COALESCE(?1, n.scope) ORDER BY v.at DESC LIMIT ?2",
        params![scope, most],
    )
}

/// Newest first.
pub fn history(tx: &Tx, id: &NoteId, skipped: u32, most: u32) -> Result<Vec<Past>> {
    tx.all(
        "SELECT version, text, at, author, how, tokens FROM note_versions WHERE scope = ?1 AND name = ?2
         ORDER BY version DESC LIMIT ?3 OFFSET ?4",
        params![id.scope, id.name, most, skipped],
    )
}

pub fn first_author(tx: &Tx, id: &NoteId) -> Result<Option<String>> {
    let first =
        "SELECT author FROM note_versions WHERE scope = ?1 AND name = ?2 ORDER BY version LIMIT 1";
    tx.optional(first, params![id.scope, id.name])
}

/// Whether an author whose name begins so has written one of its versions.
pub fn has_version_by(tx: &Tx, id: &NoteId, author: &str) -> Result<bool> {
    let count = "SELECT COUNT(*) FROM note_versions WHERE scope = ?1 AND name = ?2 AND author LIKE ?3 || '%'";
    tx.one(count, params![id.scope, id.name, author])
}

/// Leaves nothing of the scope's notes: no names, old versions or refused texts.
pub fn erase(tx: &Tx, scope: &Scope) -> Result<()> {
    tx.lock(Lock::Notes(scope.clone()))?;
    let highest: Option<NoteVersion> =
        tx.one("SELECT MAX(version) FROM notes WHERE scope = ?1", params![scope])?;
    if let Some(highest) = highest {
        values::set(tx, &erased_fact(scope), &highest.to_string())?;
    }
    tx.write("DELETE FROM notes WHERE scope = ?1", params![scope])?;
    tx.write("DELETE FROM note_versions WHERE scope = ?1", params![scope])?;
    let blank = "UPDATE conflicts SET refused_text = NULL, note = NULL
                 WHERE note IS NOT NULL AND note LIKE ?1";
    tx.write(blank, params![format!("{}/%", scope.as_str())])
}

/// New notes begin past the erased ones, so that no version that was ever read matches again.
fn first_version(tx: &Tx, scope: &Scope) -> Result<NoteVersion> {
    let erased = values::get(tx, &erased_fact(scope))?.and_then(|version| version.parse().ok());
    Ok(NoteVersion(erased.unwrap_or(0) + 1))
}

fn erased_fact(scope: &Scope) -> String {
    format!("{} notes erased through", scope.as_str())
}

/// Follows a chat to its new id. A name that the new scope already has stays behind.
pub fn move_scope(tx: &Tx, from: &Scope, to: &Scope) -> Result<()> {
    tx.lock(Lock::Notes(to.clone()))?;
    for table in ["note_versions", "notes"] {
        let relabel = format!(
            "UPDATE {table} SET scope = ?2
             WHERE scope = ?1 AND name NOT IN (SELECT name FROM notes WHERE scope = ?2)"
        );
        tx.write(&relabel, params![from, to])?;
    }
    Ok(())
}
