//! Every write to a note comes through here, whoever the writer is.

use super::{Change, LARGEST_NOTE, NOTES_IN_A_SCOPE, Write, appended, merge};
use crate::{
    ids::{ConversationId, NoteId, NoteVersion},
    records::{Conflict, ConflictKind, NewVersion, Note, Waste, notes},
    store::{Lock, Result, Tx},
    support::{defences::Defence, secret::digest},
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
pub enum WriteRefusal {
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
pub fn write(tx: &Tx, write: &Write, author: &Author) -> Result<Result<Written, WriteRefusal>> {
    tx.lock(Lock::Notes(write.note.scope.clone()))?;
    if let Some(earlier) = replay(tx, write, author)? {
        return Ok(earlier);
    }
    let refusal = match plan(tx, write)? {
        Ok(plan) => return apply(tx, write, &plan, author).map(Ok),
        Err(refusal) => refusal,
    };
    if matches!(refusal, WriteRefusal::Mismatch(_)) {
        let (tokens, tokens_max) = (author.tokens, author.tokens);
        let detail = format!("{}: {refusal}", author.name);
        log_refusal(
            tx,
            None,
            write,
            &detail,
            Waste { tokens, tokens_max, unpriced_calls: (tokens > 0).into(), ..Waste::default() },
        )?;
    }
    Ok(Err(refusal))
}

/// Commits writes to different notes, all or none. Returns the first that is refused.
pub fn write_all<'a>(
    tx: &Tx,
    writes: &'a [Write],
    author: &Author,
) -> Result<Option<(&'a Write, WriteRefusal)>> {
    let mut plans = Vec::new();
    for write in writes {
        tx.lock(Lock::Notes(write.note.scope.clone()))?;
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
pub fn check(tx: &Tx, write: &Write) -> Result<Result<(), WriteRefusal>> {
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
    let note_version = notes::history(tx, &write.note, 0, 1)?.pop().map(|latest| latest.version);
    Conflict {
        note: Some(write.note.to_string()),
        note_version,
        refused_text: write.change.text(),
        ..conflict
    }
    .log(tx)
}

fn plan(tx: &Tx, Write { note: id, change }: &Write) -> Result<Result<Plan, WriteRefusal>> {
    let current = notes::read(tx, id)?;
    let version = current.as_ref().map(|note| note.version);
    let (text, how) = match change {
        Change::Append(addition) => {
            (Some(appended(current.as_ref().map_or("", |note| &note.text), addition)), "appended")
        }
        Change::Delete { base } if Some(*base) == version => (None, "deleted"),
        Change::Replace { base, text, .. } if *base == version || !Defence::NoteCheck.is_up() => {
            (Some(text.clone()), "replaced")
        }
        Change::Replace { base: Some(base), text, may_merge: true }
            if Defence::NoteMerge.is_up() =>
        {
            match merged(tx, id, *base, text, current.as_ref())? {
                Some(text) => (Some(text), "merged"),
                None => return Ok(Err(WriteRefusal::Mismatch(current))),
            }
        }
        _ => return Ok(Err(WriteRefusal::Mismatch(current))),
    };
    if text.as_ref().is_some_and(|text| text.len() > LARGEST_NOTE) {
        return Ok(Err(WriteRefusal::TooLarge));
    }
    if current.is_none() && notes::names(tx, &id.scope)?.len() >= NOTES_IN_A_SCOPE as usize {
        return Ok(Err(WriteRefusal::TooMany));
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
    let base = notes::text_at(tx, id, base)?;
    Ok(base.zip(current).and_then(|(base, current)| merge::three_way(&base, &current.text, ours)))
}

fn apply(tx: &Tx, write: &Write, plan: &Plan, author: &Author) -> Result<Written> {
    let new = NewVersion {
        text: plan.text.as_deref(),
        author: &author.name,
        how: plan.how,
        tokens: author.tokens,
        retry: author.key.as_deref().map(|key| (key, fingerprint(write))),
    };
    Ok(written(notes::add_version(tx, &write.note, new)?, plan.how))
}

/// What came of this write when it was first made.
fn replay(
    tx: &Tx,
    write: &Write,
    author: &Author,
) -> Result<Option<Result<Written, WriteRefusal>>> {
    let Some(key) = &author.key else { return Ok(None) };
    let earlier = notes::version_with_key(tx, &write.note, key)?;
    Ok(earlier.map(|(version, how, earlier)| {
        if earlier == fingerprint(write) {
            Ok(written(version, &how))
        } else {
            Err(WriteRefusal::KeyReused)
        }
    }))
}

fn written(version: NoteVersion, how: &str) -> Written {
    Written { version, is_new: how == "created", is_merged: how == "merged" }
}

fn fingerprint(write: &Write) -> String {
    digest(&serde_json::json!(write.change).to_string())
}

/// Begins the name of the author when a model writes in somebody's turn.
pub const MODEL_AUTHOR: &str = "model, for ";
