//! `/forget`. It erases in every room. What stays has no text: ids that deduplication needs, and
//! token counts.
//!
//! A long past is erased in batches, so that other people's turns go on. The person's own turns
//! wait until the last batch, which also confirms it.

use super::{Call, Response};
use crate::{
    bot::Bot,
    ids::{ConversationId, Subject, Version},
    notices,
    phrases::Phrase,
    records::{
        conversations, effects,
        erasures::{self, Erasure},
        handoffs, history, journal, ledger,
        messages::{self, Outcome},
        notes, outbox, people, versions,
    },
    store::{Batch, Lock, Result, Signal, Tx},
    time::Time,
    turn::ending,
};

pub(super) fn forget(tx: &Tx, call: &Call) -> Response {
    let ids = conversations::of_person(tx, &call.sender)?;
    let (mut locks, mut private_scopes) = (ending::locks_to_cancel(tx, &ids)?, Vec::new());
    for &id in &ids {
        locks.extend(history::touched_by(tx, id)?.into_iter().map(Lock::History));
        let conversation = conversations::get(tx, id)?;
        if !conversation.address.is_group {
            private_scopes.push(conversation.scope());
        }
    }
    tx.lock_all(locks.into_iter().chain(private_scopes.iter().cloned().map(Lock::Notes)))?;

    for &id in &ids {
        let was_with_people = handoffs::open(tx, id)?.is_some();
        handoffs::delete(tx, id)?;
        outbox::delete_relays(tx, id)?;
        if was_with_people {
            journal::add(tx, id, journal::Kind::Resume, "by /forget", "")?;
        }
        ending::cancel(tx, call.bot, id, Outcome::Stopped)?;
        ledger::erase_unseen(tx, id, Time(0), Time::END)?;
        journal::erase_texts(tx, id)?;
        effects::erase_texts(tx, id)?;
    }
    void_summaries(tx, &ids)?;
    private_scopes.iter().try_for_each(|scope| notes::erase(tx, scope))?;
    people::forget(tx, &call.sender)?;

    let reply_to = call.new.message.to_reply_to();
    let erasure = Erasure { through: call.row, conversation: call.id, reply_to };
    if erase_batch(tx, &ids, &erasure)? {
        erasures::delete(tx, &call.sender)?;
        return call.says(Phrase::Forgotten);
    }
    erasures::save(tx, &call.sender, &erasure)?;
    tx.signal(Signal::Erasures);
    // A slash command must be answered now, or its response is withdrawn.
    if call.new.message.out_of_band { call.says(Phrase::Forgetting) } else { Ok(None) }
}

/// Erases the next batch of a `/forget`. Returns whether there is more.
pub fn go_on_forgetting(tx: &Tx, bot: &Bot, person: &Subject) -> Result<bool> {
    let ids = conversations::of_person(tx, person)?;
    tx.lock_all(ids.iter().copied().map(Lock::Conversation))?;
    let Some(erasure) = erasures::get(tx, person)? else { return Ok(false) };
    if !erase_batch(tx, &ids, &erasure)? {
        return Ok(true);
    }
    // A group's summary may have been made meanwhile, from what was not yet erased.
    void_summaries(tx, &ids)?;
    erasures::delete(tx, person)?;
    let language = conversations::get(tx, erasure.conversation)?.language;
    let words = bot.phrases.voice(language.as_deref()).say(Phrase::Forgotten);
    notices::tell(tx, bot, erasure.conversation, &words, erasure.reply_to).map(|()| false)
}

/// Returns whether that was the last.
fn erase_batch(tx: &Tx, ids: &[ConversationId], erasure: &Erasure) -> Result<bool> {
    let mut batch = Batch::default();
    for &id in ids {
        batch.erase(history::sizes(tx, id, Batch::ROWS)?, |entry| history::delete(tx, entry))?;
        let unerased = messages::unerased(tx, id, erasure.through, Batch::ROWS)?;
        batch.erase(unerased, |row| messages::erase(tx, row))?;
        if batch.is_full() {
            return Ok(false);
        }
    }
    tx.signal(Signal::Erased);
    Ok(true)
}

/// Someone who never had a turn in a room cannot cost it its summary.
fn void_summaries(tx: &Tx, ids: &[ConversationId]) -> Result<()> {
    let mut histories = Vec::new();
    for &id in ids {
        if versions::get(tx, id)?.current > Version(0) {
            histories.extend(history::touched_by(tx, id)?);
        }
    }
    histories.sort();
    histories.into_iter().try_for_each(|history| history::void_summary(tx, history))
}
