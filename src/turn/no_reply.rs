//! Turns whose responder chose silence, or a hand-off with no words. Both pass the gate as a reply does.

use super::{
    attempt::{Attempt, Ended},
    effect::commit,
    ending, entries,
    freshness::{Freshness, freshness},
    handoff, held_gate,
};
use crate::{
    bot::Bot,
    model::Usage,
    records::{
        GenerationOutcome, HandOffCause, Outcome, Progress, conversations, ledger, messages,
    },
    store::{Result, Tx},
    turn::Step,
};

/// Ends the turn with the outcome `Silent`, unless a newer message has made that choice stale.
pub fn stay_silent(
    tx: &Tx,
    bot: &Bot,
    attempt: &Attempt,
    held: Option<&str>,
    usage: &Usage,
) -> Result<Ended> {
    if let Err(ended) = pass_gate(tx, bot, attempt, held, usage)? {
        return Ok(ended);
    }
    let Attempt { conversation: id, covers, .. } = *attempt;
    // Messages that did not address the bot stay out of the history. Prompts show them as chatter.
    if messages::covered(tx, id, covers)?.iter().any(|message| message.addressed) {
        entries::keep_question(tx, bot, id, covers)?;
    }
    ending::discard(tx, bot, attempt, Some(usage), GenerationOutcome::Used)?;
    ending::finish(tx, bot, id, covers, Outcome::Silent)
}

/// The responder has called for a person, with no words of its own. That passes the gate as a reply
/// would, with what it held.
pub fn hand_off(
    tx: &Tx,
    bot: &Bot,
    attempt: &Attempt,
    reason: &str,
    held: Option<&str>,
    usage: &Usage,
) -> Result<Ended> {
    if let Err(ended) = pass_gate(tx, bot, attempt, held, usage)? {
        return Ok(ended);
    }
    // Messages that the agent has acted on end here. Others go on waiting, and the bot answers them
    // if no operator does.
    let has_acted = commit::is_granted(tx, bot, attempt)?;
    if has_acted {
        entries::keep_question(tx, bot, attempt.conversation, attempt.covers)?;
    }
    ending::discard(tx, bot, attempt, Some(usage), GenerationOutcome::Used)?;
    if has_acted {
        ending::finish(tx, bot, attempt.conversation, attempt.covers, Outcome::ActedOn)?;
    }
    handoff::from_turn(tx, bot, attempt, HandOffCause::Responder, reason)
}

fn pass_gate(
    tx: &Tx,
    bot: &Bot,
    attempt: &Attempt,
    held: Option<&str>,
    usage: &Usage,
) -> Result<Step<()>> {
    if freshness(tx, bot, attempt, Progress::default())? == Freshness::Stale {
        return ending::drop_stale(tx, bot, attempt, Some(usage)).map(Err);
    }
    let Some((held, generation)) = held.zip(attempt.generation) else { return Ok(Ok(())) };
    // The turn's ending writes to the history, whose lock comes before those of what was held.
    entries::lock_histories(
        tx,
        bot,
        attempt.conversation,
        conversations::get(tx, attempt.conversation)?.history,
    )?;
    ledger::measure(tx, generation, usage)?;
    Ok(held_gate::commit(tx, bot, attempt, generation, held)?.map(drop))
}
