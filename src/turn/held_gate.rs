//! Commits what a generation held back, as its answer passes the gate.

use super::{
    approval,
    attempt::{ATTEMPTS, Attempt, Ended, Step},
    effect, ending, failure,
    held::{Held, PATIENCE, leave_queue, lock_to_leave},
};
use crate::{
    bot::{Bot, Phrase},
    ids::GenerationId,
    knowledge::open_questions,
    notes::{
        Write,
        compare_and_set::{self, Author},
        queue,
    },
    notices,
    records::{
        GenerationOutcome, JournalKind, Waste, conversations, journal, ledger, lessons,
        lessons::NewLesson, replies, versions,
    },
    store::{Lock, Result, StoreError, Tx},
    support::time::{SECOND, back_off},
};

pub enum Committed {
    /// The answer may speak of it, and so is sealed.
    ForGood,
    /// Open questions alone seal nothing, and go again if the reply is dropped.
    Revocably,
}

/// Commits all of it or none. If a write to a note is refused, the generation is dropped, since its answer
/// may say that the note was saved.
pub fn commit(
    tx: &Tx,
    bot: &Bot,
    attempt: &Attempt,
    generation: GenerationId,
    held: &str,
) -> Result<Step<Committed>> {
    let id = attempt.conversation;
    let Held { notes: writes, facts, questions, requests } = serde_json::from_str(held)
        .map_err(|_| StoreError::Fault("what a generation held is unreadable".into()))?;
    let scopes = writes.iter().map(|write| Lock::Notes(write.note.scope.clone()));
    tx.lock_all(scopes.chain(lock_to_leave(tx, id)?).chain(effect::locks(tx, id)?))?;
    if let Some(write) = queue::write_out_of_turn(tx, id, &writes)? {
        return lose_race(tx, bot, attempt, write, "another turn was first in line").map(Err);
    }
    let person = conversations::get(tx, id)?.person;
    let name = format!("{}{person}", compare_and_set::MODEL_AUTHOR);
    let author = Author { name, tokens: ledger::tokens_of(tx, generation)?, key: None };
    if let Some((write, refusal)) = compare_and_set::write_all(tx, &writes, &author)? {
        return lose_race(tx, bot, attempt, write, &refusal.to_string()).map(Err);
    }
    leave_queue(tx, id)?;
    for fact in &facts {
        let number = lessons::add(tx, &NewLesson::Fact(fact), &person)?;
        notices::say(tx, bot, id, Phrase::Taught.with("fact", format!("#{number} {fact}")))?;
    }
    requests.iter().try_for_each(|wanted| approval::request(tx, bot, id, wanted))?;
    if !questions.is_empty() && replies::get(tx, id)?.is_none() {
        journal::add(
            tx,
            id,
            JournalKind::Silence,
            "the model did not know, and the question is listed for the owners",
            "",
        )?;
    }
    questions
        .iter()
        .try_for_each(|question| open_questions::add(tx, id.turn(attempt.covers), question))?;
    Ok(Ok(if writes.is_empty() && facts.is_empty() && requests.is_empty() {
        Committed::Revocably
    } else {
        Committed::ForGood
    }))
}

fn lose_race(tx: &Tx, bot: &Bot, attempt: &Attempt, write: &Write, detail: &str) -> Result<Ended> {
    let id = attempt.conversation;
    let waste = ending::discard(tx, bot, attempt, None, GenerationOutcome::NoteConflict)?;
    compare_and_set::log_refusal(tx, Some(id), write, detail, waste)?;
    let attempts = versions::get(tx, id)?.attempts;
    if attempts >= ATTEMPTS {
        let words = Phrase::NoteContested.with("name", write.note.name.as_str());
        return failure::give_up(
            tx,
            bot,
            attempt,
            "its note kept changing",
            words,
            Waste::default(),
        );
    }
    let is_next = queue::join(tx, id, &write.note)?;
    ending::release(tx, id, if is_next { back_off(attempts, SECOND * 30) } else { PATIENCE })
}
