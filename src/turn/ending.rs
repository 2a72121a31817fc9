//! Every other way in which a generation or a turn ends. Each releases the lease.

use std::time::Duration;

use super::{
    Attempt, Ended,
    gate::{Freshness, freshness},
    outage, settle,
};
use crate::{
    bot::Bot,
    budget,
    defences::Defence,
    ids::{ConversationId, Version},
    model::{ATTEMPTS, Failure, ModelError, Usage},
    notes::{self, Write, queue},
    notices::{self, alerts},
    phrases::Phrase,
    prompt::Question,
    records::{
        conflicts::{Conflict, ConflictKind, Waste},
        conversations, history, leases,
        ledger::{self, Fate},
        media,
        messages::{self, Outcome},
        outbox::{self, Lane},
        replies::{self, Progress},
        timers, versions,
    },
    store::{Lock, Result, Tx},
    time::{SECOND, Time, back_off},
    tokens,
};

/// A newer message has come, and has set the timer again.
pub(super) fn drop_stale(tx: &Tx, bot: &Bot, attempt: &Attempt, usage: &Usage) -> Result<Ended> {
    let id = attempt.conversation;
    let detail = match replies::get(tx, id)? {
        Some(_) => "overtaken after the model had finished",
        None => "overtaken while the model was writing",
    };
    let waste = discard(tx, bot, attempt, usage, Fate::Stale)?;
    Conflict::new(ConflictKind::StaleGeneration, id, detail)
        .of(attempt.generation)
        .wasting(waste)
        .log(tx)?;
    versions::count_drop(tx, id)?;
    release(tx, id, Duration::ZERO)
}

/// Leaves the turn, and the outbox as it is, to a process that can hear. It spends no attempt.
pub(super) fn hand_over(tx: &Tx, bot: &Bot, attempt: &Attempt, usage: &Usage) -> Result<Ended> {
    let id = attempt.conversation;
    match outbox::first(tx, id, Lane::Reply)? {
        // It may have passed the gate, but a send is never interrupted, so it has not left.
        Some(part) => outbox::mark_ready(tx, part.id)?,
        None => {
            discard(tx, bot, attempt, usage, Fate::HandedOver)?;
            let attempts = versions::get(tx, id)?.attempts;
            versions::set_attempts(tx, id, attempts.saturating_sub(1))?;
        }
    }
    release(tx, id, Duration::ZERO)
}

pub(super) struct ModelFailure {
    pub error: ModelError,
    /// A probe has failed too, so this is an outage and not the turn's fault.
    pub is_shared: bool,
    /// The attempts that the turn has now spent.
    pub spent: u32,
    /// Whether another model takes the next, and so need not wait.
    pub has_other_model: bool,
    pub usage: Usage,
}

pub(super) fn fail_attempt(
    tx: &Tx,
    bot: &Bot,
    attempt: &Attempt,
    failure: &ModelFailure,
) -> Result<Ended> {
    let ModelFailure { error, is_shared, spent, has_other_model, usage } = failure;
    let id = attempt.conversation;
    tx.lock(Lock::History(conversations::get(tx, id)?.history))?;
    let waste = discard(tx, bot, attempt, usage, Fate::Error)?;
    error.failure.alert().map_or(Ok(()), |alert| alerts::raise(tx, alert))?;
    if freshness(tx, bot, attempt, Progress::default())? != Freshness::Fresh {
        // The newer message has reset the count.
        return release(tx, id, Duration::ZERO);
    }
    if *is_shared {
        versions::set_attempts(tx, id, *spent)?;
        let wait = if *has_other_model { Duration::ZERO } else { outage::LOOK_AGAIN };
        return outage::wait_out(tx, bot, id, attempt.covers, wait);
    }
    let may_be_the_prompt = error.failure.alert().is_none();
    if may_be_the_prompt && *spent > 1 {
        // A question that failed before may be what fails again, and must not fail every turn.
        history::drop_unanswered(tx, id)?;
    }
    if *spent >= ATTEMPTS {
        if error.failure.is_transient() || !may_be_the_prompt {
            keep_question(tx, bot, id, attempt.covers)?;
        }
        let (phrase, blank) = match error.failure {
            Failure::TooLong => (
                Phrase::AnswerTooLong,
                ("limit", bot.settings.limits.answer_characters.to_string()),
            ),
            _ => (Phrase::Failed, Default::default()),
        };
        return give_up(
            tx,
            bot,
            id,
            attempt.covers,
            Cause { detail: &error.cause, phrase, blank },
            waste,
        );
    }
    versions::set_attempts(tx, id, *spent)?;
    // Any wait that the server named has been sat out, before the probe.
    release(tx, id, if *has_other_model { Duration::ZERO } else { back_off(*spent, SECOND * 30) })
}

/// Puts a question that is about to fail in the history, so that "hello?" makes sense after it.
pub(super) fn keep_question(tx: &Tx, bot: &Bot, id: ConversationId, covers: Version) -> Result<()> {
    let (conversation, waiting) = (conversations::get(tx, id)?, messages::waiting(tx, id)?);
    let limit = bot.settings.model.endpoint().prompt_limit();
    let question = Question::merge(tx, &waiting, conversation.speaker(), limit)?;
    history::append(tx, conversation.history, (id, covers), tokens::tail(&question.text, limit), "")
}

/// A held write was refused at the gate, so the answer rests on a note that has changed.
pub(super) fn lose_note(
    tx: &Tx,
    bot: &Bot,
    attempt: &Attempt,
    write: &Write,
    detail: &str,
) -> Result<Ended> {
    let id = attempt.conversation;
    let waste = discard(tx, bot, attempt, &Usage::default(), Fate::NoteConflict)?;
    notes::compare_and_set::log_refusal(tx, Some(id), write, detail, waste)?;
    let attempts = versions::get(tx, id)?.attempts;
    if attempts >= ATTEMPTS {
        let blank = ("name", write.note.name.as_str().into());
        let cause =
            Cause { detail: "its note kept changing", phrase: Phrase::NoteContested, blank };
        return give_up(tx, bot, id, attempt.covers, cause, Waste::default());
    }
    let is_next = queue::join(tx, id, &write.note)?;
    release(tx, id, if is_next { back_off(attempts, SECOND * 30) } else { queue::PATIENCE })
}

/// Acquiring has faulted, and was rolled back with its count of attempts. This spends one.
pub(super) fn count_fault(tx: &Tx, bot: &Bot, id: ConversationId, fault: &str) -> Result<()> {
    tx.lock(Lock::Conversation(id))?;
    if timers::get(tx, id)?.is_none() || leases::get(tx, id)?.is_live(tx.now) {
        return Ok(());
    }
    let spent = versions::get(tx, id)?.attempts + 1;
    if spent < ATTEMPTS {
        versions::set_attempts(tx, id, spent)?;
        return timers::close_burst(tx, id, tx.now + back_off(spent, SECOND * 30));
    }
    Conflict::new(ConflictKind::Failed, id, fault).log(tx)?;
    notices::say(tx, bot, id, Phrase::Failed)?;
    cancel(tx, bot, id, Outcome::Failed).map(drop)
}

/// Why a turn failed, for the log and for the person.
pub(super) struct Cause<'a> {
    detail: &'a str,
    phrase: Phrase,
    blank: (&'static str, String),
}

impl<'a> Cause<'a> {
    pub fn plain(detail: &'a str) -> Self {
        Self { detail, phrase: Phrase::Failed, blank: Default::default() }
    }
}

/// Ends a turn that is out of attempts, in one notice.
pub(super) fn give_up(
    tx: &Tx,
    bot: &Bot,
    id: ConversationId,
    covers: Version,
    cause: Cause,
    waste: Waste,
) -> Result<Ended> {
    Conflict::new(ConflictKind::Failed, id, cause.detail).wasting(waste).log(tx)?;
    notices::say(tx, bot, id, cause.phrase.with(cause.blank.0, &cause.blank.1))?;
    finish(tx, id, covers, Outcome::Failed).map(|_| Ended)
}

/// What [`cancel`] will lock besides the conversation, for those who cancel several at once.
pub fn locks_to_cancel(tx: &Tx, ids: &[ConversationId]) -> Result<Vec<Lock>> {
    let mut locks = Vec::new();
    for &id in ids {
        locks.extend(replies::get(tx, id)?.map(|reply| Lock::History(reply.history)));
        locks.extend(queue::lock_to_leave(tx, id)?);
    }
    Ok(locks)
}

/// Ends whatever is waiting or under way, whoever holds it. Returns whether there was anything.
pub fn cancel(tx: &Tx, bot: &Bot, id: ConversationId, outcome: Outcome) -> Result<bool> {
    if timers::get(tx, id)?.is_none() {
        return Ok(false);
    }
    let (lease, reply) = (leases::get(tx, id)?, replies::get(tx, id)?);
    let is_under_way = lease.holder.is_some() || reply.is_some();
    let generation = reply.as_ref().map(|reply| reply.generation).or(lease.generation);
    let waste = match (reply, generation) {
        // The person has seen some of it, so the model must know what it said.
        (Some(reply), _) if reply.progress.begun => {
            settle::conclude(tx, bot, id, reply.covers, &reply, outcome)
                .map(|_| Waste::default())?
        }
        (_, Some(generation)) => budget::book(tx, &bot.settings, generation, Fate::Stopped, None)?,
        (_, None) => Waste::default(),
    };
    if is_under_way && matches!(outcome, Outcome::Stopped | Outcome::Denied) {
        Conflict::new(ConflictKind::Stopped, id, "stopped by a command")
            .of(generation)
            .wasting(waste)
            .log(tx)?;
    }
    leases::revoke(tx, id)?;
    media::unwant(tx, id)?;
    let current = versions::get(tx, id)?.current;
    finish(tx, id, current, outcome).map(|_| true)
}

/// Ends a turn. Returns when the last message that it covered was stored.
pub(super) fn finish(
    tx: &Tx,
    id: ConversationId,
    covers: Version,
    outcome: Outcome,
) -> Result<Option<Time>> {
    let last = messages::conclude(tx, id, covers, outcome)?;
    replies::delete(tx, id)?;
    queue::leave(tx, id)?;
    leases::release(tx, id)?;
    if versions::mark_answered(tx, id, covers)? && Defence::TimerOutlivesTurn.is_up() {
        timers::carry_over(tx, id)?;
    } else {
        timers::delete(tx, id)?;
    }
    Ok(last)
}

/// Lets go of a turn that is to be tried again after `wait`.
pub(super) fn release(tx: &Tx, id: ConversationId, wait: Duration) -> Result<Ended> {
    leases::release(tx, id)?;
    timers::retry_after(tx, id, wait).map(|()| Ended)
}

fn discard(tx: &Tx, bot: &Bot, attempt: &Attempt, usage: &Usage, fate: Fate) -> Result<Waste> {
    replies::delete(tx, attempt.conversation)?;
    ledger::measure(tx, attempt.generation, usage)?;
    budget::book(tx, &bot.settings, attempt.generation, fate, None)
}
