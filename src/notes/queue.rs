//! Turns that lose a race for a note take turns at it. Were they all to retry at once, n writers
//! could cost n(n + 1) / 2 generations; one at a time, they cost 2n - 1.

use std::time::Duration;

use super::{Change, Write};
use crate::{
    ids::{ConversationId, NoteId, Scope},
    records::{
        note_queue::{self, note_of},
        timers,
    },
    store::{Lock, Result, Tx},
    support::{defences::Defence, time::MINUTE},
};

/// How often a queued turn looks for itself, should nobody wake it.
pub const PATIENCE: Duration = Duration::from_secs(30);

/// Takes a place in the note's queue, or keeps the one it has. Returns whether that is the first.
pub fn join(tx: &Tx, id: ConversationId, note: &NoteId) -> Result<bool> {
    let name = note.to_string();
    if note_of(tx, id)?.is_some_and(|other| other != name) {
        leave(tx, id)?;
    }
    if Defence::NoteQueue.is_up() {
        note_queue::insert(tx, id, &name)?;
    }
    Ok(head(tx, &name)?.is_none_or(|head| head == id))
}

/// Gives up the turn's place, and wakes the next in line.
pub fn leave(tx: &Tx, id: ConversationId) -> Result<()> {
    let Some(note) = note_of(tx, id)? else { return Ok(()) };
    tx.lock(lock_on(&note))?;
    let was_first = head(tx, &note)? == Some(id);
    note_queue::delete(tx, id)?;
    if !was_first {
        return Ok(());
    }
    note_queue::mark_moved(tx, &note)?;
    head(tx, &note)?.map_or(Ok(()), |next| timers::retry_after(tx, next, Duration::ZERO))
}

/// What [`leave`] will lock.
pub fn lock_to_leave(tx: &Tx, id: ConversationId) -> Result<Option<Lock>> {
    Ok(note_of(tx, id)?.as_deref().map(lock_on))
}

fn lock_on(note: &str) -> Lock {
    Lock::Notes(Scope(note.split('/').next().unwrap_or_default().into()))
}

pub fn must_wait(tx: &Tx, id: ConversationId) -> Result<bool> {
    let Some(note) = note_of(tx, id)? else { return Ok(false) };
    Ok(head(tx, &note)?.is_some_and(|head| head != id))
}

/// A write that would jump the queue, and so waste the generation of the turn at its head.
pub fn write_out_of_turn<'a>(
    tx: &Tx,
    id: ConversationId,
    writes: &'a [Write],
) -> Result<Option<&'a Write>> {
    for write in writes.iter().filter(|write| !matches!(write.change, Change::Append(_))) {
        tx.lock(Lock::Notes(write.note.scope.clone()))?;
        if head(tx, &write.note.to_string())?.is_some_and(|head| head != id) {
            return Ok(Some(write));
        }
    }
    Ok(None)
}

/// Passes over places that have not moved for five minutes, since their turns may be stuck.
fn head(tx: &Tx, note: &str) -> Result<Option<ConversationId>> {
    note_queue::first(tx, note, tx.now - MINUTE * 5, tx.now + MINUTE)
}
