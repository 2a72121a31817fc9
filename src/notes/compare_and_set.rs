//! The gate that every write to a note passes, whoever the writer is.

use super::{Change, LARGEST_NOTE, NOTES_IN_A_SCOPE, Note, NoteId, Write, appended, merge, shelf};
use crate::{
    defences::Defence,
    ids::{ConversationId, NoteVersion},
    records::conflicts::{Conflict, ConflictKind, Waste},
    secret::digest,
    store::{Result, Tx, params},
    time::MINUTE,
};

#[derive(Clone, Default)]
pub struct Author {
    pub name: String,
    /// What the write cost its author.
    pub tokens: i64,
    /// The same key and write again is a retry, and changes nothing.
    pub key: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Written {
    pub version: NoteVersion,
    pub is_new: bool,
    pub is_merged: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    /// Holds the note as it is now, if it exists.
    #[error("the note has changed since it was read")]
    Mismatch(Option<Note>),
    #[error("a note holds at most {LARGEST_NOTE} bytes")]
    TooLarge,
    #[error("a scope holds at most {NOTES_IN_A_SCOPE} notes")]
    TooMany,
    #[error("this idempotency key was used for a different write")]
    KeyReused,
}

struct Plan {
    text: Option<String>,
    how: &'static str,
}

/// Commits one write. A mismatch is logged, with the writer's text.
pub fn write(tx: &Tx, write: &Write, author: &Author) -> Result<Result<Written, Refusal>> {
    tx.lock(write.note.scope.lock())?;
    if let Some(earlier) = replay(tx, write, author)? {
        return Ok(earlier);
    }
    let refusal = match plan(tx, write)? {
        Ok(plan) => return apply(tx, write, &plan, author).map(Ok),
        Err(refusal) => refusal,
    };
    if matches!(refusal, Refusal::Mismatch(_)) {
        let (tokens, tokens_max) = (author.tokens, author.tokens);
        let detail = format!("{}: {refusal}", author.name);
        log_refusal(tx, None, write, &detail, Waste { tokens, tokens_max, ..Waste::default() })?;
    }
    Ok(Err(refusal))
}

/// Commits writes to different notes, all or none. Returns the first that is refused.
pub fn write_all<'a>(
    tx: &Tx,
    writes: &'a [Write],
    author: &Author,
) -> Result<Option<(&'a Write, Refusal)>> {
    let mut plans = Vec::new();
    for write in writes {
        tx.lock(write.note.scope.lock())?;
        match plan(tx, write)? {
            Ok(plan) => plans.push((write, plan)),
            Err(refusal) => return Ok(Some((write, refusal))),
        }
    }
    for (write, plan) in plans {
        apply(tx, write, &plan, author)?;
    }
    Ok(None)
}

/// Whether the write would pass now.
pub fn check(tx: &Tx, write: &Write) -> Result<Result<(), Refusal>> {
    Ok(plan(tx, write)?.map(drop))
}

pub fn log_refusal(
    tx: &Tx,
    by: Option<ConversationId>,
    write: &Write,
    detail: &str,
    waste: Waste,
) -> Result<()> {
    let conflict = Conflict::new(ConflictKind::NoteConflict, by, detail).wasting(waste);
    Conflict { note: Some(write.note.to_string()), refused_text: write.change.text(), ..conflict }
        .log(tx)
}

/// How many writers the note's current version has turned away.
pub fn recent_refusals(tx: &Tx, id: &NoteId) -> Result<i64> {
    tx.one(
        "SELECT COUNT(*) FROM conflicts WHERE note = ?1 AND at >= ?4 AND at >=
             (SELECT at FROM note_versions WHERE scope = ?2 AND name = ?3 ORDER BY version DESC LIMIT 1)",
        params![id.to_string(), id.scope, id.name, tx.now - MINUTE],
    )
}

fn plan(tx: &Tx, Write { note: id, change }: &Write) -> Result<Result<Plan, Refusal>> {
    let current = shelf::read(tx, id)?;
    let version = current.as_ref().map(|note| note.version);
    let (text, how) = match change {
        Change::Append(addition) => {
            (Some(appended(current.as_ref().map_or("", |note| &note.text), addition)), "appended")
        }
        Change::Delete { base } if Some(*base) == version => (None, "deleted"),
        Change::Replace { base, text, .. } if *base == version || !Defence::NoteGate.is_up() => {
            (Some(text.clone()), "replaced")
        }
        Change::Replace { base: Some(base), text, may_merge: true }
            if Defence::NoteMerge.is_up() =>
        {
            match merged(tx, id, *base, text, current.as_ref())? {
                Some(text) => (Some(text), "merged"),
                None => return Ok(Err(Refusal::Mismatch(current))),
            }
        }
        _ => return Ok(Err(Refusal::Mismatch(current))),
    };
    if text.as_ref().is_some_and(|text| text.len() > LARGEST_NOTE) {
        return Ok(Err(Refusal::TooLarge));
    }
    if current.is_none() && shelf::names(tx, &id.scope)?.len() >= NOTES_IN_A_SCOPE as usize {
        return Ok(Err(Refusal::TooMany));
    }
    Ok(Ok(Plan { text, how: if current.is_none() { "created" } else { how } }))
}

fn merged(
    tx: &Tx,
    id: &NoteId,
    base: NoteVersion,
    ours: &str,
    current: Option<&Note>,
) -> Result<Option<String>> {
    let base = shelf::text_at(tx, id, base)?;
    Ok(base.zip(current).and_then(|(base, current)| merge::three_way(&base, &current.text, ours)))
}

fn apply(tx: &Tx, write: &Write, plan: &Plan, author: &Author) -> Result<Written> {
    let NoteId { scope, name } = &write.note;
    let version: NoteVersion = tx.one(
        "INSERT INTO notes VALUES (?1, ?2, ?4, ?3)
         ON CONFLICT (scope, name) DO UPDATE SET version = notes.version + 1, text = ?3
         RETURNING version",
        params![scope, name, plan.text, shelf::first_version(tx, scope)?],
    )?;
    tx.execute(
        "INSERT INTO note_versions VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10)",
        params![
            scope,
            name,
            version,
            plan.text,
            tx.now,
            author.name,
            plan.how,
            author.tokens,
            author.key,
            author.key.as_ref().map(|_| fingerprint(write))
        ],
    )?;
    Ok(written(version, plan.how))
}

/// What came of this write when it was first made.
fn replay(tx: &Tx, write: &Write, author: &Author) -> Result<Option<Result<Written, Refusal>>> {
    let earlier: Option<(NoteVersion, String, String)> = tx.optional(
        "SELECT version, how, request_digest FROM note_versions
         WHERE scope = ?1 AND name = ?2 AND idempotency_key = ?3",
        params![write.note.scope, write.note.name, author.key],
    )?;
    Ok(earlier.map(|(version, how, earlier)| {
        if earlier == fingerprint(write) {
            Ok(written(version, &how))
        } else {
            Err(Refusal::KeyReused)
        }
    }))
}

fn written(version: NoteVersion, how: &str) -> Written {
    Written { version, is_new: how == "created", is_merged: how == "merged" }
}

fn fingerprint(write: &Write) -> String {
    digest(&serde_json::json!(write.change).to_string())
}
