//! An operator takes a conversation from the bot, by a command or by answering in it.

use std::{collections::BTreeMap, time::Duration};

use super::{cancel, cut, entries, handoff, question::Question, receive};
use crate::{
    bot::Bot,
    ids::{ConversationId, EntryId, MessageId, TurnId, Version},
    records::{
        Conflict, ConflictKind, HandOff, HandOffCause, JournalKind, Outcome, Reply, Role,
        conversations, effects, handoffs, history, journal, leases, messages, outbox, replies,
        versions,
    },
    store::{Lock, Result, Tx},
    support::{
        defences::Defence,
        time::{MINUTE, Time},
    },
};

/// Takes the conversation from the bot, whoever has its lease.
pub fn take_over(
    tx: &Tx,
    bot: &Bot,
    id: ConversationId,
    cause: HandOffCause,
    reason: &str,
) -> Result<()> {
    if cause.is_by_operator() {
        withdraw_queued_answers(tx, id)?;
    }
    if let Some(open) = handoffs::open(tx, id)? {
        return handoffs::save(tx, id, &attended(tx, open, cause));
    }
    interrupt(tx, bot, id)?;
    handoff::begin(tx, bot, id, cause, reason)
}

/// Keeps a later message or a resent answer from arriving after an operator has come.
fn withdraw_queued_answers(tx: &Tx, id: ConversationId) -> Result<()> {
    if !outbox::withdraw_answers(tx, id)? {
        return Ok(());
    }
    let detail = "a person took over before a later message or a resent answer had left";
    Conflict::new(ConflictKind::Stopped, id, detail).log(tx)
}

/// Marks the hand-off as attended now. If an operator joins from the operators' chat, that turns relays on.
fn attended(tx: &Tx, open: HandOff, by: HandOffCause) -> HandOff {
    let cause = if open.cause == HandOffCause::AccountOwner { by } else { open.cause };
    let is_in_room = open.is_in_room && by != HandOffCause::Takeover;
    HandOff { cause, is_in_room, attended_at: Some(tx.now), ..open }
}

/// Stops the answer under way, and leaves its messages waiting unless some of it has been seen.
fn interrupt(tx: &Tx, bot: &Bot, id: ConversationId) -> Result<()> {
    // If a part is being sent, its sender settles it and then finds the other parts withdrawn.
    if !Defence::Takeover.is_up() || outbox::withdraw_reply(tx, id)? {
        return Ok(());
    }
    match (replies::get(tx, id)?, leases::get(tx, id)?.generation) {
        // The takeover replaces any hand-off that the reply was going to begin.
        (Some(reply), _) => {
            cut::end_reply(tx, bot, id, &Reply { hand_off: None, ..reply })?;
        }
        (None, Some(generation)) => cut::drop_generation(tx, bot, id, generation)?,
        (None, None) => {}
    }
    leases::revoke(tx, id)
}

/// Adds an operator's words to the history, as the answer to every message that they have been shown. If the bot had
/// the conversation, this takes it over.
pub fn answer(
    tx: &Tx,
    bot: &Bot,
    id: ConversationId,
    cause: HandOffCause,
    words: &str,
    written_at: Time,
) -> Result<EntryId> {
    let history = conversations::get(tx, id)?.history;
    tx.lock_all(cancel::locks(tx, &[id])?.into_iter().chain([Lock::History(history)]))?;
    // Where events come in any order, these words may be old. Otherwise they follow all that has come.
    let written_at = if bot.capabilities.reorders && cause == HandOffCause::AccountOwner {
        written_at
    } else {
        Time::END
    };
    let turn = match bot.settings.handoff.resume_after {
        Some(span) if tx.now.since(written_at) > span.max(MINUTE) => id.turn(Version(0)),
        _ => take_question(tx, bot, id, cause, written_at)?,
    };
    history::insert(tx, history, turn, Role::Operator, tx.now, words)
}

/// The same for one message of a room's operator to several people. Each history gets it once, behind their questions.
pub fn answer_in_room(
    tx: &Tx,
    bot: &Bot,
    askers: &[ConversationId],
    row: MessageId,
    words: &str,
) -> Result<()> {
    let histories = askers
        .iter()
        .map(|id| Ok(conversations::get(tx, *id)?.history))
        .collect::<Result<Vec<_>>>()?;
    tx.lock_all(
        cancel::locks(tx, askers)?.into_iter().chain(histories.iter().copied().map(Lock::History)),
    )?;
    let mut last_turns = BTreeMap::new();
    for (&id, history) in askers.iter().zip(histories) {
        last_turns
            .insert(history, take_question(tx, bot, id, HandOffCause::RoomOperator, Time::END)?);
    }
    last_turns.into_iter().try_for_each(|(history, turn)| {
        history::link_to_message(
            tx,
            history::insert(tx, history, turn, Role::Operator, tx.now, words)?,
            row,
        )
    })
}

/// Ends the turn that an operator is answering, and marks the hand-off as answered. Returns that turn.
fn take_question(
    tx: &Tx,
    bot: &Bot,
    id: ConversationId,
    cause: HandOffCause,
    written_at: Time,
) -> Result<TurnId> {
    let conversation = conversations::get(tx, id)?;
    withdraw_queued_answers(tx, id)?;
    if !conversation.is_with_people {
        interrupt(tx, bot, id)?;
    }
    let shown = match (cause, outbox::unrelayed_after(tx, id)?) {
        (HandOffCause::AccountOwner | HandOffCause::RoomOperator, _) => {
            versions::get(tx, id)?.current
        }
        (_, Some(version)) => version,
        (_, None) => handoffs::latest(tx, id)?.map_or(Version(0), |last| last.relayed),
    };
    let beyond = messages::beyond_answer(tx, id, written_at)?;
    if !beyond.is_empty() {
        let later = receive::open_window(tx, bot, id, Duration::ZERO)?;
        beyond.into_iter().try_for_each(|row| messages::requeue(tx, row, later))?;
    }
    let question =
        Question::for_history(tx, bot, &conversation, messages::covered(tx, id, shown)?)?;
    let mut turn = id.turn(Version(0));
    if let Some(asked_at) = messages::conclude(tx, id, shown, Outcome::HandedOff)? {
        turn.version = shown;
        versions::mark_answered(tx, id, shown)?;
        if let Some(question) = question {
            history::append(tx, conversation.history, turn, Role::Person, asked_at, &question)?;
        }
        entries::follow_question(tx, bot, id, shown)?;
    }
    if !conversation.is_with_people {
        handoff::begin(tx, bot, id, cause, "")?;
    }
    let Some(open) = handoffs::open(tx, id)? else { return Ok(turn) };
    // The wait is measured only if the hand-off was open before this answer.
    if !open.is_answered && conversation.is_with_people {
        journal::add(
            tx,
            id,
            JournalKind::Attended,
            &handoff::note_wait(tx, &open, "answered"),
            "",
        )?;
    }
    handoffs::save(
        tx,
        id,
        &HandOff { is_answered: true, requested_at: None, ..attended(tx, open, cause) },
    )
    .map(|()| turn)
}

/// Undoes [`answer`] when the operator's words could not be delivered: they leave the history, the
/// messages wait again, and the conversation is back in `/waiting`.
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
    answered.iter().try_for_each(|message| messages::requeue(tx, message.id, version))
}
