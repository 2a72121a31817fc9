//! What an operator's message answers, and what it no longer does when a send fails.

use std::time::Duration;

use super::{attended, begin, interrupt, note_wait, withdraw_queued_answers};
use crate::{
    bot::Bot,
    ids::{ConversationId, EntryId, Version},
    records::{
        conversations, effects,
        handoffs::{
            Cause, HandOff, {self},
        },
        history::{
            Role, {self},
        },
        journal::{
            Kind, {self},
        },
        messages::{
            Outcome, {self},
        },
        outbox, timers, versions,
    },
    store::{Lock, Result, Tx},
    turn::{Question, ending, receive},
};

/// Puts an operator's words in the history, as the answer to all that they had been shown. If the
/// bot had the conversation, they take it over.
pub fn answer(
    tx: &Tx,
    bot: &Bot,
    id: ConversationId,
    cause: Cause,
    words: &str,
) -> Result<EntryId> {
    let conversation = conversations::get(tx, id)?;
    let locks = ending::locks_to_cancel(tx, &[id])?;
    tx.lock_all(locks.into_iter().chain([Lock::History(conversation.history)]))?;
    withdraw_queued_answers(tx, id)?;
    if !conversation.is_with_people {
        interrupt(tx, bot, id)?;
    }
    let shown = match (cause, outbox::unrelayed_after(tx, id)?) {
        (Cause::AccountOwner, _) => versions::get(tx, id)?.current,
        (_, Some(version)) => version,
        (_, None) => handoffs::latest(tx, id)?.map_or(Version(0), |last| last.relayed),
    };
    let question =
        Question::for_history(tx, bot, &conversation, messages::covered(tx, id, shown)?)?;
    let mut turn = (id, Version(0));
    if let Some(asked_at) = messages::conclude(tx, id, shown, Outcome::HandedOff)? {
        turn.1 = shown;
        versions::mark_answered(tx, id, shown)?;
        if let Some(question) = question {
            history::append(tx, conversation.history, turn, (Role::Person, asked_at), &question)?;
        }
        ending::follow_question(tx, bot, id, shown)?;
    }
    let entry = history::insert(tx, conversation.history, turn, (Role::Operator, tx.now), words)?;
    if !conversation.is_with_people {
        begin(tx, bot, id, cause, "")?;
    }
    let Some(open) = handoffs::open(tx, id)? else { return Ok(entry) };
    // Nobody was kept waiting by a hand-off that an operator began.
    if !open.is_answered && conversation.is_with_people {
        journal::add(tx, id, Kind::Attended, &note_wait(tx, &open, "answered"), "")?;
    }
    handoffs::save(
        tx,
        id,
        &HandOff { is_answered: true, requested_at: None, ..attended(tx, open, cause) },
    )
    .map(|()| entry)
}

/// An operator's words could not be delivered, so what they answered waits again, and the
/// conversation is back in `/waiting`.
pub fn take_back(tx: &Tx, bot: &Bot, id: ConversationId, entry: EntryId) -> Result<()> {
    if let Some(last) = handoffs::latest(tx, id)? {
        let requested_at = last.requested_at.or(Some(last.began_at));
        handoffs::save(tx, id, &HandOff { requested_at, ..last })?;
    }
    let withdrawn = history::withdraw_undelivered(tx, entry)?;
    let Some((history, turn)) = withdrawn.filter(|(_, turn)| *turn > Version(0)) else {
        return Ok(());
    };
    history::withdraw(tx, id, turn, history)?;
    effects::reopen(tx, id, turn)?;
    let version = receive::open_window(tx, bot, id, Duration::ZERO)?;
    let mut answered = messages::of_turn(tx, id, turn)?;
    answered.retain(|message| !message.is_erased());
    answered.iter().try_for_each(|message| messages::requeue(tx, message.row, version))
}

/// A relay of messages has left, or was refused for good. The first starts the time for `resume_after`.
pub fn note_told(tx: &Tx, id: ConversationId) -> Result<()> {
    let Some(open) = handoffs::open(tx, id)?.filter(|open| open.told_at.is_none()) else {
        return Ok(());
    };
    handoffs::save(tx, id, &HandOff { told_at: Some(tx.now), ..open })?;
    timers::retry_after(tx, id, Duration::ZERO)
}

/// No operator has seen what came after this version. It goes with the next relay, and until then
/// no reply answers it.
pub fn note_refused_relay(tx: &Tx, id: ConversationId, follows: Version) -> Result<()> {
    let Some(open) = handoffs::open(tx, id)? else { return Ok(()) };
    handoffs::save(tx, id, &HandOff { relayed: open.relayed.min(follows), ..open })
}
