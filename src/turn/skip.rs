//! Reasons to skip the responder in step 3, and what the turn does instead.

use std::time::Duration;

use super::{
    attempt::{ATTEMPTS, Attempt, Ended},
    effect::{self, commit},
    ending, failure, handoff, head_start, held,
    question::{MessageWithFiles, Question},
};
use crate::{
    bot::{
        Bot, FilledPhrase, Phrase,
        budget::{self, Exhausted},
    },
    notices,
    records::{AccessLevel, Conversation, HandOffCause, Outcome, Waste, versions},
    store::{Result, Tx},
    support::time::SECOND,
};

pub enum SkipReason {
    /// The turn ends with this outcome, and these lines for the person.
    Refusal(Outcome, Vec<FilledPhrase>),
    OverBudget(Phrase),
    OutOfAttempts,
    WithPeople,
    /// Others have so much longer to answer first.
    HeadStart(Duration),
    /// Operators' words, or the notice that the bot is back, are still in the outbox and must be
    /// sent first.
    OperatorsWords,
    /// The person's `/forget` must finish first.
    Erasure,
    /// An effect's result is still to come, and the next generation must know it.
    Effect,
    /// The agent has committed to some of these messages before, and would act on them again.
    Committed,
    /// This turn lost a race for a note, and another is ahead of it in that note's queue.
    Queue,
}

pub fn find(
    tx: &Tx,
    bot: &Bot,
    attempt: &Attempt,
    conversation: &Conversation,
    level: AccessLevel,
    messages: &[MessageWithFiles],
    spent: u32,
) -> Result<Option<SkipReason>> {
    let is_owner = level == AccessLevel::Owner;
    let is_committed = messages.iter().any(|message| commit::covers(bot, &message.stored))
        && !(commit::is_safe_to_repeat(bot) && commit::is_granted(tx, bot, attempt)?);

    Ok(Some(match budget::exhausted(tx, &bot.settings.budget, &conversation.person, is_owner)? {
        _ if conversation.is_with_people => SkipReason::WithPeople,
        _ if messages.is_empty() => SkipReason::Refusal(Outcome::Deleted, Vec::new()),
        _ if level == AccessLevel::Denied => SkipReason::Refusal(Outcome::Denied, Vec::new()),
        _ if handoff::has_words_on_their_way(tx, bot, conversation.id)? => {
            SkipReason::OperatorsWords
        }
        _ if let Some(left) = head_start::left(
            tx,
            bot,
            conversation,
            messages.iter().map(|message| &message.stored),
        ) =>
        {
            SkipReason::HeadStart(left)
        }
        _ if conversation.is_being_erased => SkipReason::Erasure,
        _ if effect::is_under_way(tx, bot, conversation.id)? => SkipReason::Effect,
        _ if is_committed => SkipReason::Committed,
        _ if spent >= ATTEMPTS => SkipReason::OutOfAttempts,
        _ if spent > 0 && held::must_wait(tx, conversation.id)? => SkipReason::Queue,
        Some(Exhausted::Allowance) => SkipReason::OverBudget(Phrase::OverAllowance),
        Some(Exhausted::Cap) => SkipReason::OverBudget(Phrase::OverCap),
        None if messages.iter().any(MessageWithFiles::is_readable) => return Ok(None),
        None => {
            let remarks = Question::merge(messages, None, 0).remarks;
            let lines = if remarks.is_empty() { vec![Phrase::Unreadable.into()] } else { remarks };
            SkipReason::Refusal(Outcome::Unreadable, lines)
        }
    }))
}

pub fn apply(tx: &Tx, bot: &Bot, attempt: &Attempt, reason: &SkipReason) -> Result<Ended> {
    let id = attempt.conversation;
    match reason {
        // No message is left at this version because an edit moved it to a later one.
        SkipReason::Refusal(Outcome::Deleted, _)
            if versions::get(tx, id)?.current > attempt.covers =>
        {
            ending::drop_stale(tx, bot, attempt, None)
        }
        SkipReason::Refusal(outcome, lines) => {
            notices::say_all(tx, bot, id, lines)?;
            ending::finish(tx, bot, id, attempt.covers, *outcome)
        }
        SkipReason::OverBudget(_) if handoff::follows_failure(tx, bot, id)? => {
            handoff::from_turn(tx, bot, attempt, HandOffCause::Budget, "")
        }
        SkipReason::OverBudget(phrase) => {
            notices::say(tx, bot, id, *phrase)?;
            ending::finish(tx, bot, id, attempt.covers, Outcome::OverBudget)
        }
        SkipReason::WithPeople => handoff::attend(tx, bot, attempt),
        SkipReason::HeadStart(left) => ending::release(tx, id, *left),
        SkipReason::Committed => failure::end_committed(tx, bot, attempt),
        SkipReason::OutOfAttempts => {
            let cause = "its last attempt ended in a crash";
            failure::give_up(tx, bot, attempt, cause, Phrase::Failed.into(), Waste::default())
        }
        SkipReason::OperatorsWords | SkipReason::Erasure | SkipReason::Effect => {
            ending::release(tx, id, SECOND)
        }
        // Check again: the turn ahead may have finished since `find` ran.
        SkipReason::Queue if held::must_wait(tx, id)? => ending::release(tx, id, held::PATIENCE),
        SkipReason::Queue => ending::release(tx, id, Duration::ZERO),
    }
}
