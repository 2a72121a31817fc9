//! What follows a failed attempt: another attempt, a hand-off, or a notice that ends the turn.

use std::time::Duration;

use super::{
    attempt::{ATTEMPTS, Attempt, Ended},
    cancel,
    effect::commit,
    ending, entries,
    error::{Blame, FailedAttempt, GenerationError},
    freshness::{Freshness, freshness},
    handoff, receive,
};
use crate::{
    bot::{Bot, FilledPhrase, Phrase, alerts},
    ids::ConversationId,
    model::Usage,
    notices::{self, outage},
    records::{
        Conflict, ConflictKind, GenerationOutcome, HandOffCause, Outcome, Progress, Waste,
        conflicts::log_discarded, conversations, history, leases, messages, timers, versions,
    },
    store::{Lock, Result, Tx},
    support::time::{SECOND, back_off},
};

/// Books the failed generation of attempt `number`, and decides whether the turn is tried again.
pub fn record_error(
    tx: &Tx,
    bot: &Bot,
    attempt: &Attempt,
    number: u32,
    error: &GenerationError,
    usage: &Usage,
) -> Result<Ended> {
    let id = attempt.conversation;
    // Histories are locked before the ledger's rows are written, in the same order as `conclude`.
    entries::lock_histories(tx, bot, id, conversations::get(tx, id)?.history)?;
    let waste = ending::discard(tx, bot, attempt, Some(usage), GenerationOutcome::Error)?;
    if let GenerationError::Failure(FailedAttempt { blame: Blame::Setup(alert), .. }) = error {
        alerts::raise(tx, *alert)?;
    }
    let freshness = freshness(tx, bot, attempt, Progress::default())?;
    let is_fresh = freshness == Freshness::Fresh;
    match error {
        GenerationError::Doubt { cause } if freshness != Freshness::Stale => {
            end_in_doubt(tx, bot, attempt, cause, waste)
        }
        GenerationError::Failure(failure)
            if failure.spent >= ATTEMPTS && commit::is_granted(tx, bot, attempt)? =>
        {
            end_in_doubt(tx, bot, attempt, &failure.cause, waste)
        }
        GenerationError::Failure(failure) if is_fresh => fail(tx, bot, attempt, failure, waste),
        GenerationError::Outage { fallback_is_up } if is_fresh => {
            versions::set_attempts(tx, id, number - 1)?;
            if outage::note(tx, bot, id)? {
                let wait = if *fallback_is_up { Duration::ZERO } else { outage::LOOK_AGAIN };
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
        // A newer message came meanwhile and reset the count of attempts, so retry at once.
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
    ending::release(tx, attempt.conversation, wait)
}

fn fail(
    tx: &Tx,
    bot: &Bot,
    attempt: &Attempt,
    failure: &FailedAttempt,
    waste: Waste,
) -> Result<Ended> {
    let (id, FailedAttempt { cause, spent, fallback_is_up, blame, words }) =
        (attempt.conversation, failure);
    if !matches!(blame, Blame::Setup(_)) && *spent > 1 {
        // Earlier unanswered questions in the history may be what the model fails on. Remove them,
        // or they would fail every later turn.
        history::drop_unanswered(tx, id)?;
    }
    if *spent < ATTEMPTS {
        versions::set_attempts(tx, id, *spent)?;
        let wait = if *fallback_is_up { Duration::ZERO } else { back_off(*spent, SECOND * 30) };
        return try_again(tx, attempt, cause, waste, wait);
    }
    if *blame != Blame::Question {
        keep_failed_question(tx, bot, attempt)?;
    }
    give_up(tx, bot, attempt, cause, words.clone(), waste)
}

/// The agent committed to some of these messages, and its answer was lost. Those end in doubt. The
/// others are moved to a new version, and get a turn of their own.
pub fn end_committed(tx: &Tx, bot: &Bot, attempt: &Attempt) -> Result<Ended> {
    let mut others = messages::covered(tx, attempt.conversation, attempt.covers)?;
    others.retain(|message| !message.is_acted_on);
    if !others.is_empty() {
        let version = receive::open_window(tx, bot, attempt.conversation, Duration::ZERO)?;
        others.iter().try_for_each(|message| messages::requeue(tx, message.id, version))?;
    }
    let cause = "the agent had committed, and its answer was lost";
    end_in_doubt(tx, bot, attempt, cause, Waste::default())
}

/// Ends a turn whose request may or may not have been carried out. The person is told, and the
/// operators are called if there are any.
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
    entries::keep_question(tx, bot, id, covers)?;
    ending::finish(tx, bot, id, covers, Outcome::InDoubt)?;
    if hands_off {
        handoff::from_turn(tx, bot, attempt, HandOffCause::Failure, "")
    } else {
        Ok(Ended)
    }
}

/// Puts a failed question in the history, so that a following "hello?" makes sense. If a hand-off
/// follows, the operator's answer adds the question instead.
fn keep_failed_question(tx: &Tx, bot: &Bot, attempt: &Attempt) -> Result<()> {
    match handoff::follows_failure(tx, bot, attempt.conversation)? {
        true => Ok(()),
        false => entries::keep_question(tx, bot, attempt.conversation, attempt.covers),
    }
}

/// Counts an attempt for a turn whose `acquire` faulted, unless another process has taken the turn
/// since.
pub fn count_fault(tx: &Tx, bot: &Bot, id: ConversationId, fault: &str) -> Result<()> {
    tx.lock(Lock::Conversation(id))?;
    if timers::get(tx, id)?.is_none() || leases::get(tx, id)?.is_live(tx.now) {
        return Ok(());
    }
    spend_on_fault(tx, bot, id, fault)
}

/// Counts an attempt for a database fault, and backs off. After the last attempt the turn fails
/// with a notice.
pub fn spend_on_fault(tx: &Tx, bot: &Bot, id: ConversationId, fault: &str) -> Result<()> {
    let spent = versions::get(tx, id)?.attempts + 1;
    if spent < ATTEMPTS {
        versions::set_attempts(tx, id, spent)?;
        return timers::close_burst(tx, id, tx.now + back_off(spent, SECOND * 30));
    }
    Conflict::new(ConflictKind::Failed, id, fault).log(tx)?;
    notices::say(tx, bot, id, Phrase::Failed)?;
    cancel::cancel(tx, bot, id, Outcome::Failed).map(drop)
}

/// Ends a turn that is out of attempts. It is handed off if there are operators; otherwise the
/// person gets `words`.
pub fn give_up(
    tx: &Tx,
    bot: &Bot,
    attempt: &Attempt,
    cause: &str,
    words: FilledPhrase,
    waste: Waste,
) -> Result<Ended> {
    let id = attempt.conversation;
    Conflict::new(ConflictKind::Failed, id, cause).of(attempt.generation).wasting(waste).log(tx)?;
    if handoff::follows_failure(tx, bot, id)? {
        return handoff::from_turn(tx, bot, attempt, HandOffCause::Failure, "");
    }
    notices::say(tx, bot, id, words)?;
    ending::finish(tx, bot, id, attempt.covers, Outcome::Failed)
}
