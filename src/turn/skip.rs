//! The reasons for which step 3 asks nobody.

use std::time::Duration;

use super::{
    attempt::{ATTEMPTS, Attempt, Ended},
    effect,
    effect::commit,
    ending, failure, handoff, held,
    question::{Message, Question},
};
use crate::{
    access::Standing,
    bot::Bot,
    budget,
    budget::Exhausted,
    notices,
    phrases::{Phrase, Words},
    records::{
        conflicts::Waste, conversations::Conversation, handoffs::Cause, messages::Outcome, versions,
    },
    store::{Result, Tx},
    time::SECOND,
};

pub enum Obstacle {
    /// The turn ends with this outcome, and these lines for the person.
    Refusal(Outcome, Vec<Words>),
    OverBudget(Phrase),
    OutOfAttempts,
    WithPeople,
    /// What operators wrote, and that the bot is back, must reach the person first.
    OperatorsWords,
    /// The person's `/forget` must finish first.
    Erasure,
    /// An effect's result is still to come, and the next generation must know it.
    Effect,
    /// The agent has committed to some of these messages before, and would act on them again.
    Committed,
    /// Another turn must first commit what it holds.
    Queue,
}

pub fn find(
    tx: &Tx,
    bot: &Bot,
    attempt: &Attempt,
    conversation: &Conversation,
    standing: Standing,
    messages: &[Message],
    spent: u32,
) -> Result<Option<Obstacle>> {
    let is_owner = standing == Standing::Owner;
    let is_committed = messages.iter().any(|message| commit::covers(bot, &message.stored))
        && !(commit::is_safe_to_repeat(bot) && commit::is_granted(tx, bot, attempt)?);

    Ok(Some(match budget::exhausted(tx, &bot.settings.budget, &conversation.person, is_owner)? {
        _ if conversation.is_with_people => Obstacle::WithPeople,
        _ if messages.is_empty() => Obstacle::Refusal(Outcome::Deleted, Vec::new()),
        _ if standing == Standing::Denied => Obstacle::Refusal(Outcome::Denied, Vec::new()),
        _ if handoff::has_words_on_their_way(tx, bot, conversation.id)? => Obstacle::OperatorsWords,
        _ if conversation.is_being_erased => Obstacle::Erasure,
        _ if effect::is_under_way(tx, bot, conversation.id)? => Obstacle::Effect,
        _ if is_committed => Obstacle::Committed,
        _ if spent >= ATTEMPTS => Obstacle::OutOfAttempts,
        _ if spent > 0 && held::must_wait(tx, conversation.id)? => Obstacle::Queue,
        Some(Exhausted::Allowance) => Obstacle::OverBudget(Phrase::OverAllowance),
        Some(Exhausted::Cap) => Obstacle::OverBudget(Phrase::OverCap),
        None if messages.iter().any(Message::is_readable) => return Ok(None),
        None => {
            let remarks = Question::merge(messages, None, 0).remarks;
            let lines = if remarks.is_empty() { vec![Phrase::Unreadable.into()] } else { remarks };
            Obstacle::Refusal(Outcome::Unreadable, lines)
        }
    }))
}

pub fn apply(tx: &Tx, bot: &Bot, attempt: &Attempt, obstacle: &Obstacle) -> Result<Ended> {
    let id = attempt.conversation;
    match obstacle {
        // An edit has taken its message to a later version.
        Obstacle::Refusal(Outcome::Deleted, _)
            if versions::get(tx, id)?.current > attempt.covers =>
        {
            ending::drop_stale(tx, bot, attempt, None)
        }
        Obstacle::Refusal(outcome, lines) => {
            notices::say_all(tx, bot, id, lines)?;
            ending::finish(tx, bot, id, attempt.covers, *outcome)
        }
        Obstacle::OverBudget(_) if handoff::follows_failure(tx, bot, id)? => {
            handoff::from_turn(tx, bot, attempt, Cause::Budget, "")
        }
        Obstacle::OverBudget(phrase) => {
            notices::say(tx, bot, id, *phrase)?;
            ending::finish(tx, bot, id, attempt.covers, Outcome::OverBudget)
        }
        Obstacle::WithPeople => handoff::attend(tx, bot, attempt),
        Obstacle::Committed => failure::end_committed(tx, bot, attempt),
        Obstacle::OutOfAttempts => {
            let cause = "its last attempt ended in a crash";
            failure::give_up(tx, bot, attempt, cause, Phrase::Failed.into(), Waste::default())
        }
        Obstacle::OperatorsWords | Obstacle::Erasure | Obstacle::Effect => {
            ending::release(tx, id, SECOND)
        }
        // The turn ahead may have woken this one since it looked.
        Obstacle::Queue if held::must_wait(tx, id)? => ending::release(tx, id, held::PATIENCE),
        Obstacle::Queue => ending::release(tx, id, Duration::ZERO),
    }
}
