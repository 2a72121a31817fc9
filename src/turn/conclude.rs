//! Ends a turn that has a staged reply, whether all, some or none of that was sent.

use super::{ending, entries, handoff};
use crate::{
    bot::{Bot, budget},
    ids::ConversationId,
    notices,
    records::{
        GenerationOutcome, Outcome, Reply, Role, Waste, askings, history, journal, messages, timers,
    },
    store::{Result, Signal, Tx},
    support::metrics::Measurement,
};

/// How much of a reply has left.
#[derive(Clone, Copy)]
pub enum Extent {
    Whole,
    /// Only what is in [`Reply::seen`], which may be nothing.
    Cut,
}

/// Ends the turn of a staged reply. The question enters the history, with as much of the answer as
/// the person may have seen. Returns what the reply cost.
pub fn conclude(
    tx: &Tx,
    bot: &Bot,
    id: ConversationId,
    reply: &Reply,
    outcome: Outcome,
    extent: Extent,
) -> Result<Waste> {
    let (turn, covers) = (id.turn(reply.covers), reply.covers);
    let read = || (messages::has_deletion_within(tx, id, covers), timers::get(tx, id));
    tx.read_ahead(read)?;
    let (has_deletion, timer) = read();
    let (has_deletion, waiting_since) = (has_deletion?, timer?.map(|timer| timer.waiting_since));
    entries::lock_histories(tx, bot, id, reply.history)?;
    let asked_at = messages::conclude(tx, id, covers, outcome)?.unwrap_or(tx.now);
    history::append(tx, reply.history, turn, Role::Person, asked_at, &reply.question)?;
    ending::close(tx, bot, id, covers)?;
    match extent {
        Extent::Whole => {
            history::append(tx, reply.history, turn, Role::Bot, tx.now, &reply.answer)?;
            notices::keep_for_transcript(tx, bot, id, &reply.remarks, "")?
        }
        Extent::Cut => {
            if !reply.seen.is_empty() {
                history::append(tx, reply.history, turn, Role::Bot, tx.now, &reply.seen)?;
                journal::add(tx, id, journal::JournalKind::Cut, "", "")?;
            }
            history::keep_undelivered(tx, id, covers, &reply.answer)?;
        }
    }
    if let Some(sections) = &reply.sections {
        history::keep_sections(tx, turn, sections)?;
    }
    if has_deletion {
        askings::delete_of_turn(tx, turn)?;
        entries::correct_history(tx, bot, id, covers)?;
    }
    if let Some(reason) = reply.hand_off.as_ref().filter(|_| outcome != Outcome::Denied) {
        handoff::after_reply(tx, bot, id, reason)?;
    }
    // After a `/retry` or a hand-off, the wait began later than the question.
    let after = tx.now.since(asked_at.max(waiting_since.unwrap_or_default()));
    tx.signal(Signal::Measured(Measurement::Reply { after }));
    let fate = if outcome == Outcome::Undeliverable {
        GenerationOutcome::Undeliverable
    } else {
        GenerationOutcome::Used
    };
    budget::book(tx, &bot.settings, reply.generation, fate, Some(after))
}
