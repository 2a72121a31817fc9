//! `/forget`. It erases in every room. What stays has no text: ids that deduplication needs, and
//! token counts.
//!
//! A long past is erased in batches, so that other people's turns go on. The person's own turns
//! wait until the last batch, which also confirms it.

use std::collections::BTreeSet;

use super::{CommandCall, Response};
use crate::{
    bot::{Bot, Phrase},
    ids::{ConversationId, HistoryId, Subject, Version},
    notices::{self, relay},
    records::{
        Erasure, Outcome, agent_erasures, approvals, askings, conversations, effects, erasures,
        handoffs, history, journal, ledger, messages, notes, offers, outbox, people, sends, timers,
        uploads, versions,
    },
    store::{Batch, Lock, Result, Signal, Tx},
    turn::cancel,
};

pub(super) fn forget(tx: &Tx, call: &CommandCall) -> Response {
    let ids = conversations::of_person(tx, &call.sender)?;
    let (mut locks, mut private_scopes) = (cancel::locks(tx, &ids)?, Vec::new());
    for &id in &ids {
        locks.extend(history::touched_by(tx, id)?.into_iter().map(Lock::History));
        let conversation = conversations::get(tx, id)?;
        if !conversation.address.is_group {
            private_scopes.push(conversation.scope());
        }
    }
    tx.lock_all(locks.into_iter().chain(private_scopes.iter().cloned().map(Lock::Notes)))?;

    people::forget(tx, &call.sender)?;
    for &id in &ids {
        cancel::cancel(tx, call.bot, id, Outcome::Stopped)?;
        end_hand_off(tx, call.bot, id)?;
        askings::delete_of(tx, id)?;
        offers::delete_of(tx, id)?;
        approvals::delete_of(tx, id)?;
        history::delete_answers_in_room(tx, id)?;
    }
    ask_agent_to_forget(tx, call.bot, &call.sender, &ids)?;
    void_summaries(tx, &ids)?;
    private_scopes.iter().try_for_each(|scope| notes::erase(tx, scope))?;

    let reply_to = call.new.to_reply_to(tx)?;
    let erasure = Erasure { through: call.row, conversation: call.id, reply_to };
    if erase_batch(tx, &ids, &erasure)? {
        erasures::delete(tx, &call.sender)?;
        return call.says(confirmation(call.bot));
    }
    erasures::save(tx, &call.sender, &erasure)?;
    tx.signal(Signal::Erasures);
    // A slash command must be answered now, or its response is withdrawn.
    if call.new.message.is_slash_command() { call.says(Phrase::Forgetting) } else { Ok(None) }
}

/// Deletes all that waits to be sent between the person and the operators, and tells those.
fn end_hand_off(tx: &Tx, bot: &Bot, id: ConversationId) -> Result<()> {
    let (open, had_operators_words) = (handoffs::open(tx, id)?, outbox::delete_notices(tx, id)?);
    handoffs::delete(tx, id)?;
    if open.is_some() {
        timers::delete(tx, id)?;
        journal::add(tx, id, journal::JournalKind::Resume, "by /forget", "")?;
    }
    match had_operators_words || open.is_some_and(|open| open.told_at.is_some()) {
        true => relay::say(tx, bot, id, Phrase::RelayForgotten),
        false => Ok(()),
    }
}

/// Erases the next batch of a `/forget`. Returns whether there is more.
pub fn go_on_forgetting(tx: &Tx, bot: &Bot, person: &Subject) -> Result<bool> {
    let ids = conversations::of_person(tx, person)?;
    tx.lock_all(ids.iter().copied().map(Lock::Conversation))?;
    let Some(erasure) = erasures::get(tx, person)? else { return Ok(false) };
    if !erase_batch(tx, &ids, &erasure)? {
        return Ok(true);
    }
    // A group's summary, or an agent's memory, may have been made meanwhile from what was not yet erased.
    ask_agent_to_forget(tx, bot, person, &ids)?;
    void_summaries(tx, &ids)?;
    erasures::delete(tx, person)?;
    let language = conversations::get(tx, erasure.conversation)?.language;
    let words = bot.phrases.book(language.as_deref()).say(confirmation(bot));
    notices::tell(tx, bot, erasure.conversation, &words, erasure.reply_to).map(|()| false)
}

/// Returns whether that was the last.
fn erase_batch(tx: &Tx, ids: &[ConversationId], erasure: &Erasure) -> Result<bool> {
    let mut batch = Batch::default();
    for &id in ids {
        // Erase effects first. A call that is still running stores no result once its arguments are
        // gone.
        batch
            .erase(effects::unerased(tx, id, Batch::ROWS)?, |effect| effects::erase(tx, effect))?;
        batch.erase(journal::unerased(tx, id, Batch::ROWS)?, |row| journal::erase(tx, row))?;
        batch.erase(uploads::sizes(tx, id, Batch::ROWS)?, |key| uploads::delete(tx, &key))?;
        batch.erase(sends::unerased(tx, id, Batch::ROWS)?, |nonce| sends::erase(tx, &nonce))?;
        let unseen = ledger::with_unseen(tx, id, Batch::ROWS)?;
        batch.erase(unseen, |generation| ledger::erase_unseen_of(tx, generation))?;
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

fn confirmation(bot: &Bot) -> Phrase {
    if bot.settings.agent.is_some() { Phrase::ForgottenWithAgent } else { Phrase::Forgotten }
}

/// Queues a request that names their sessions so far. [`void_summaries`] then begins new ones.
fn ask_agent_to_forget(tx: &Tx, bot: &Bot, person: &Subject, ids: &[ConversationId]) -> Result<()> {
    let mut sessions = Vec::new();
    for id in histories(tx, ids)?
        .into_iter()
        .filter(|id| bot.settings.agent.is_some() && *id != HistoryId(0))
    {
        sessions.extend(history::get(tx, id)?.sessions());
    }
    if sessions.is_empty() { Ok(()) } else { agent_erasures::add(tx, person, &sessions) }
}

fn void_summaries(tx: &Tx, ids: &[ConversationId]) -> Result<()> {
    histories(tx, ids)?.into_iter().try_for_each(|history| history::void_summary(tx, history))
}

/// The histories of the rooms in which they have had a turn. A bystander cannot cost a group its summary.
fn histories(tx: &Tx, ids: &[ConversationId]) -> Result<BTreeSet<HistoryId>> {
    let mut histories = BTreeSet::new();
    for &id in ids {
        if versions::get(tx, id)?.current > Version(0) {
            histories.extend(history::touched_by(tx, id)?);
        }
    }
    Ok(histories)
}
