//! Every other way in which a generation or a turn ends. Each releases the lease.

use std::time::Duration;

use super::{
    ATTEMPTS, Attempt, Blame, Ended, Extent, Failure, Question, Setback,
    effect::{
        commit, {self},
    },
    gate::{Freshness, freshness},
    handoff, held, receive, settle,
};
use crate::{
    bot::Bot,
    budget,
    defences::Defence,
    ids::{ConversationId, HistoryId, Version},
    model::Usage,
    notices::{
        alerts, outage, {self},
    },
    phrases::{Phrase, Words},
    records::{
        conflicts::{Conflict, ConflictKind, Waste, log_discarded},
        conversations,
        handoffs::Cause,
        history::{
            Role, {self},
        },
        leases,
        ledger::{
            Fate, {self},
        },
        media,
        messages::{
            Outcome, {self},
        },
        outbox::{
            Lane, {self},
        },
        replies::{
            Progress, {self},
        },
        timers, versions,
    },
    store::{Lock, Result, Tx},
    time::{SECOND, back_off},
};

/// A newer message has come, and has set the timer again.
pub(super) fn drop_stale(
    tx: &Tx,
    bot: &Bot,
    attempt: &Attempt,
    usage: Option<&Usage>,
) -> Result<Ended> {
    let id = attempt.conversation;
    // Counted even if nothing was spent, for only a turn that has been dropped is ever sealed.
    versions::count_drop(tx, id)?;
    if attempt.generation.is_none() {
        return release(tx, id, Duration::ZERO);
    }
    let detail = match replies::get(tx, id)? {
        Some(_) => "overtaken after the model had finished",
        None => "overtaken while the model was writing",
    };
    let waste = discard(tx, bot, attempt, usage, Fate::Stale)?;
    Conflict::new(ConflictKind::StaleGeneration, id, detail)
        .of(attempt.generation)
        .wasting(waste)
        .log(tx)?;
    release(tx, id, Duration::ZERO)
}

/// Leaves the turn, and the outbox as it is, to a process that can hear. It spends no attempt.
pub(super) fn hand_over(tx: &Tx, bot: &Bot, attempt: &Attempt, usage: &Usage) -> Result<Ended> {
    let id = attempt.conversation;
    match outbox::first(tx, id, Lane::Reply)? {
        // It may have passed the gate, but a send is never interrupted, so it has not left.
        Some(part) => outbox::mark_ready(tx, part.id)?,
        None if attempt.generation.is_none() => {}
        None => {
            let waste = discard(tx, bot, attempt, Some(usage), Fate::HandedOver)?;
            log_discarded(
                tx,
                id,
                attempt.generation,
                "its process was stopped, or could not hear",
                waste,
            )?;
            let attempts = versions::get(tx, id)?.attempts;
            versions::set_attempts(tx, id, attempts.saturating_sub(1))?;
        }
    }
    release(tx, id, Duration::ZERO)
}

/// Silence is an answer too, and so is given only to a question that still stands.
pub(super) fn stay_silent(tx: &Tx, bot: &Bot, attempt: &Attempt, usage: &Usage) -> Result<Ended> {
    if freshness(tx, bot, attempt, Progress::default())? == Freshness::Stale {
        return drop_stale(tx, bot, attempt, Some(usage));
    }
    let Attempt { conversation: id, covers, .. } = *attempt;
    // What was not addressed to the bot stays the room's chatter.
    if messages::covered(tx, id, covers)?.iter().any(|message| message.addressed) {
        keep_question(tx, bot, id, covers)?;
    }
    discard(tx, bot, attempt, Some(usage), Fate::Used)?;
    finish(tx, bot, id, covers, Outcome::Silent)
}

/// The responder gave no answer in attempt `number`.
pub(super) fn set_back(
    tx: &Tx,
    bot: &Bot,
    attempt: &Attempt,
    number: u32,
    setback: &Setback,
    usage: &Usage,
) -> Result<Ended> {
    let id = attempt.conversation;
    // Before the ledger's rows, as a settle takes them.
    lock_histories(tx, bot, id, conversations::get(tx, id)?.history)?;
    let waste = discard(tx, bot, attempt, Some(usage), Fate::Error)?;
    if let Setback::Failure(Failure { blame: Blame::Setup(alert), .. }) = setback {
        alerts::raise(tx, *alert)?;
    }
    let freshness = freshness(tx, bot, attempt, Progress::default())?;
    let is_fresh = freshness == Freshness::Fresh;
    match setback {
        Setback::Doubt { cause } if freshness != Freshness::Stale => {
            end_in_doubt(tx, bot, attempt, cause, waste)
        }
        Setback::Failure(failure)
            if failure.spent >= ATTEMPTS && commit::is_granted(tx, bot, attempt)? =>
        {
            end_in_doubt(tx, bot, attempt, &failure.cause, waste)
        }
        Setback::Failure(failure) if is_fresh => fail(tx, bot, attempt, failure, waste),
        Setback::Outage { has_other } if is_fresh => {
            versions::set_attempts(tx, id, number - 1)?;
            if outage::note(tx, bot, id)? {
                let wait = if *has_other { Duration::ZERO } else { outage::LOOK_AGAIN };
                return try_again(tx, attempt, "the model went down", waste, wait);
            }
            keep_failed_question(tx, bot, attempt)?;
            give_up(
                tx,
                bot,
                attempt,
                "the model was down for ten minutes",
                Phrase::Failed.into(),
                waste,
            )
        }
        // A newer message has reset the count of attempts.
        _ => try_again(tx, attempt, "it failed as a newer message came", waste, Duration::ZERO),
    }
}

fn try_again(
    tx: &Tx,
    attempt: &Attempt,
    cause: &str,
    waste: Waste,
    wait: Duration,
) -> Result<Ended> {
    log_discarded(tx, attempt.conversation, attempt.generation, cause, waste)?;
    release(tx, attempt.conversation, wait)
}

fn fail(tx: &Tx, bot: &Bot, attempt: &Attempt, failure: &Failure, waste: Waste) -> Result<Ended> {
    let (id, Failure { cause, spent, has_other, blame, words }) = (attempt.conversation, failure);
    if !matches!(blame, Blame::Setup(_)) && *spent > 1 {
        // A question that failed before may be what fails again, and would fail every later turn.
        history::drop_unanswered(tx, id)?;
    }
    if *spent < ATTEMPTS {
        versions::set_attempts(tx, id, *spent)?;
        let wait = if *has_other { Duration::ZERO } else { back_off(*spent, SECOND * 30) };
        return try_again(tx, attempt, cause, waste, wait);
    }
    if *blame != Blame::Question {
        keep_failed_question(tx, bot, attempt)?;
    }
    give_up(tx, bot, attempt, cause, words.clone(), waste)
}

/// For a question with messages to which the agent has committed, in a call whose answer was lost.
/// Those end in doubt, and the others get a turn of their own.
pub(super) fn end_committed(tx: &Tx, bot: &Bot, attempt: &Attempt) -> Result<Ended> {
    let mut others = messages::covered(tx, attempt.conversation, attempt.covers)?;
    others.retain(|message| !message.is_acted_on);
    if !others.is_empty() {
        let version = receive::open_window(tx, bot, attempt.conversation, Duration::ZERO)?;
        others.iter().try_for_each(|message| messages::requeue(tx, message.row, version))?;
    }
    let cause = "the agent had committed, and its answer was lost";
    end_in_doubt(tx, bot, attempt, cause, Waste::default())
}

/// The question may have been acted on, so a person may have to find out what happened.
fn end_in_doubt(tx: &Tx, bot: &Bot, attempt: &Attempt, cause: &str, waste: Waste) -> Result<Ended> {
    let Attempt { conversation: id, covers, .. } = *attempt;
    let hands_off = handoff::follows_failure(tx, bot, id)?;
    Conflict::new(ConflictKind::InDoubt, id, cause)
        .of(attempt.generation)
        .wasting(waste)
        .log(tx)?;
    let may_retry = commit::is_safe_to_repeat(bot)
        || !messages::covered(tx, id, covers)?.iter().any(|message| commit::covers(bot, message));
    notices::say(
        tx,
        bot,
        id,
        if may_retry { Phrase::RequestInDoubt } else { Phrase::CommitInDoubt },
    )?;
    keep_question(tx, bot, id, covers)?;
    finish(tx, bot, id, covers, Outcome::InDoubt)?;
    if hands_off { handoff::from_turn(tx, bot, attempt, Cause::Failure, "") } else { Ok(Ended) }
}

/// So that "hello?" makes sense after it. One that is about to be handed off is kept with its answer.
fn keep_failed_question(tx: &Tx, bot: &Bot, attempt: &Attempt) -> Result<()> {
    match handoff::follows_failure(tx, bot, attempt.conversation)? {
        true => Ok(()),
        false => keep_question(tx, bot, attempt.conversation, attempt.covers),
    }
}

/// Puts a question that gets no reply in the history.
pub(super) fn keep_question(tx: &Tx, bot: &Bot, id: ConversationId, turn: Version) -> Result<()> {
    let conversation = conversations::get(tx, id)?;
    let question = Question::for_history(
        tx,
        bot,
        &conversation,
        messages::covered(tx, conversation.id, turn)?,
    )?;
    lock_histories(tx, bot, id, conversation.history)?;
    let entry = (Role::Person, tx.now);
    question.map_or(Ok(()), |text| {
        history::append(tx, conversation.history, (conversation.id, turn), entry, &text)
    })
}

/// Locks this history, and those in which the turn's effects began. They differ if another member of
/// a group has used `/new` since, and must then be locked in order.
pub(super) fn lock_histories(
    tx: &Tx,
    bot: &Bot,
    id: ConversationId,
    history: HistoryId,
) -> Result<()> {
    let of_effects = if bot.settings.has_effects() { effect::locks(tx, id)? } else { Vec::new() };
    tx.lock_all(of_effects.into_iter().chain([Lock::History(history)]))
}

/// Acquiring has faulted, and was rolled back with its count of attempts. This spends one.
pub(super) fn count_fault(tx: &Tx, bot: &Bot, id: ConversationId, fault: &str) -> Result<()> {
    tx.lock(Lock::Conversation(id))?;
    if timers::get(tx, id)?.is_none() || leases::get(tx, id)?.is_live(tx.now) {
        return Ok(());
    }
    spend_on_fault(tx, bot, id, fault)
}

/// The same for a fault that is met while the lease is ours.
pub(super) fn spend_on_fault(tx: &Tx, bot: &Bot, id: ConversationId, fault: &str) -> Result<()> {
    let spent = versions::get(tx, id)?.attempts + 1;
    if spent < ATTEMPTS {
        versions::set_attempts(tx, id, spent)?;
        return timers::close_burst(tx, id, tx.now + back_off(spent, SECOND * 30));
    }
    Conflict::new(ConflictKind::Failed, id, fault).log(tx)?;
    notices::say(tx, bot, id, Phrase::Failed)?;
    cancel(tx, bot, id, Outcome::Failed).map(drop)
}

/// Ends a turn that is out of attempts, in a hand-off or else in one notice.
pub(super) fn give_up(
    tx: &Tx,
    bot: &Bot,
    attempt: &Attempt,
    cause: &str,
    words: Words,
    waste: Waste,
) -> Result<Ended> {
    let id = attempt.conversation;
    Conflict::new(ConflictKind::Failed, id, cause).of(attempt.generation).wasting(waste).log(tx)?;
    if handoff::follows_failure(tx, bot, id)? {
        return handoff::from_turn(tx, bot, attempt, Cause::Failure, "");
    }
    notices::say(tx, bot, id, words)?;
    finish(tx, bot, id, attempt.covers, Outcome::Failed)
}

/// What [`cancel`] will lock besides the conversation, for those who cancel several at once.
pub fn locks_to_cancel(tx: &Tx, ids: &[ConversationId]) -> Result<Vec<Lock>> {
    let mut locks = Vec::new();
    for &id in ids {
        locks.extend(replies::get(tx, id)?.map(|reply| Lock::History(reply.history)));
        locks.extend(effect::locks(tx, id)?.into_iter().chain(held::lock_to_leave(tx, id)?));
    }
    Ok(locks)
}

/// Ends whatever is waiting or under way, whoever has its lease. Returns whether there was anything.
pub fn cancel(tx: &Tx, bot: &Bot, id: ConversationId, outcome: Outcome) -> Result<bool> {
    if timers::get(tx, id)?.is_none() {
        return Ok(false);
    }
    if outcome == Outcome::Stopped {
        handoff::relay_the_rest(tx, bot, id)?;
    }
    let (lease, reply) = (leases::get(tx, id)?, replies::get(tx, id)?);
    let is_under_way = lease.holder.is_some() || reply.is_some();
    let generation = reply.as_ref().map(|reply| reply.generation).or(lease.generation);
    let waste = match (reply, generation) {
        // The person has seen some of it, so the model must know what it said.
        (Some(reply), _) if reply.progress.begun => {
            settle::conclude(tx, bot, id, &reply, outcome, Extent::Cut).map(|_| Waste::default())?
        }
        (_, Some(generation)) => budget::book(tx, &bot.settings, generation, Fate::Stopped, None)?,
        (_, None) => Waste::default(),
    };
    if is_under_way && matches!(outcome, Outcome::Stopped | Outcome::Denied) {
        Conflict::new(ConflictKind::Stopped, id, "stopped by a command")
            .of(generation)
            .wasting(waste)
            .log(tx)?;
    } else {
        log_discarded(tx, id, generation, "its turn was ended", waste)?;
    }
    leases::revoke(tx, id)?;
    media::unwant(tx, id)?;
    let current = versions::get(tx, id)?.current;
    finish(tx, bot, id, current, outcome)?;
    handoff::outlast_cancel(tx, bot, id).map(|()| true)
}

/// Ends a turn that has no reply.
pub(super) fn finish(
    tx: &Tx,
    bot: &Bot,
    id: ConversationId,
    covers: Version,
    outcome: Outcome,
) -> Result<Ended> {
    messages::conclude(tx, id, covers, outcome)?;
    close(tx, bot, id, covers).map(|()| Ended)
}

/// What every turn does last, once its messages have their outcome.
pub(super) fn close(tx: &Tx, bot: &Bot, id: ConversationId, covers: Version) -> Result<()> {
    follow_question(tx, bot, id, covers)?;
    replies::delete(tx, id)?;
    held::leave_queue(tx, id)?;
    leases::release(tx, id)?;
    if versions::mark_answered(tx, id, covers)? && Defence::TimerOutlivesTurn.is_up() {
        timers::carry_over(tx, id)
    } else {
        timers::delete(tx, id)
    }
}

/// Puts what happened during a turn in the history, behind its question.
pub(super) fn follow_question(tx: &Tx, bot: &Bot, id: ConversationId, turn: Version) -> Result<()> {
    effect::enter_in_history(tx, bot, id, turn)?;
    match bot.settings.agent {
        Some(_) => history::move_behind_question(tx, id, turn),
        None => Ok(()),
    }
}

/// Lets go of a turn that is to be tried again after `wait`.
pub(super) fn release(tx: &Tx, id: ConversationId, wait: Duration) -> Result<Ended> {
    leases::release(tx, id)?;
    timers::retry_after(tx, id, wait).map(|()| Ended)
}

/// Books the generation, if one has begun, and deletes its reply.
pub(super) fn discard(
    tx: &Tx,
    bot: &Bot,
    attempt: &Attempt,
    usage: Option<&Usage>,
    fate: Fate,
) -> Result<Waste> {
    let Some(generation) = attempt.generation else { return Ok(Waste::default()) };
    replies::delete(tx, attempt.conversation)?;
    usage.map_or(Ok(()), |usage| ledger::measure(tx, generation, usage))?;
    budget::book(tx, &bot.settings, generation, fate, None)
}
