//! Step 7: record what came of a send, and end the turn after its last part.

use super::{
    Attempt, Ended, cut,
    delivery::{
        Delivery, {self},
    },
    ending, handoff, revise,
};
use crate::{
    bot::Bot,
    budget,
    ids::ConversationId,
    metrics::Measurement,
    notices::{
        alerts::{
            Alert, {self},
        },
        {self},
    },
    phrases::Phrase,
    platform::Sent,
    records::{
        conflicts::{Conflict, ConflictKind, Waste},
        history::{
            Role, {self},
        },
        journal,
        ledger::Fate,
        messages::{
            Outcome, {self},
        },
        outbox::{
            Lane, Part, {self},
        },
        replies::{
            Reply, {self},
        },
    },
    store::{Result, Signal, Tx},
};

pub enum Next {
    Part { begun: bool },
    Done,
}

pub fn settle(tx: &Tx, bot: &Bot, attempt: &Attempt, part: &Part, sent: &Sent) -> Result<Next> {
    let id = attempt.conversation;
    let Some(mut reply) = replies::get(tx, id)? else { return Ok(Next::Done) };
    if !outbox::is_sending(tx, part.id)? {
        return Ok(Next::Part { begun: reply.progress.begun });
    }
    if let Sent::Unknown(cause) = sent {
        Conflict::new(ConflictKind::InDoubt, id, cause).of(reply.generation).log(tx)?;
    }
    let delivery = delivery::record(tx, bot, part, sent)?;
    if let Delivery::Undeliverable(cause) = &delivery {
        let waste = conclude(tx, bot, id, &reply, Outcome::Undeliverable, Extent::Cut)?;
        Conflict::new(ConflictKind::Undeliverable, id, cause)
            .of(reply.generation)
            .wasting(waste)
            .log(tx)?;
        return alerts::raise(tx, Alert::Undeliverable).map(|()| Next::Done);
    }
    reply.progress.begun |= delivery != Delivery::Ready;
    reply.progress.doubted |= delivery == Delivery::GivenUp;
    if let Some(next) = outbox::first(tx, id, Lane::Reply)? {
        if next.id != part.id {
            reply.seen = format!("{}\n\n{}", reply.seen, part.body.text()).trim_start().into();
            replies::save_seen(tx, id, &reply.seen)?;
        }
        if next.is_withdrawn {
            return cut::end_reply(tx, bot, id, &reply).map(|Ended| Next::Done);
        }
        replies::save_progress(tx, id, reply.progress)?;
        return Ok(Next::Part { begun: reply.progress.begun });
    }
    if reply.progress.doubted {
        notices::say(tx, bot, id, Phrase::InDoubt)?;
    }
    let outcome = if reply.progress.doubted { Outcome::InDoubt } else { Outcome::Answered };
    conclude(tx, bot, id, &reply, outcome, Extent::Whole).map(|_| Next::Done)
}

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
    let turn @ (_, covers) = (id, reply.covers);
    let has_deletion = messages::has_deletion_within(tx, id, covers)?;
    ending::lock_histories(tx, bot, id, reply.history)?;
    let asked_at = messages::conclude(tx, id, covers, outcome)?.unwrap_or(tx.now);
    history::append(tx, reply.history, turn, (Role::Person, asked_at), &reply.question)?;
    ending::close(tx, bot, id, covers)?;
    let answer = (Role::Bot, tx.now);
    match extent {
        Extent::Whole => history::append(tx, reply.history, turn, answer, &reply.answer)?,
        Extent::Cut => {
            if !reply.seen.is_empty() {
                history::append(tx, reply.history, turn, answer, &reply.seen)?;
                journal::add(tx, id, journal::Kind::Cut, "", "")?;
            }
            history::keep_undelivered(tx, id, covers, &reply.answer)?;
        }
    }
    if has_deletion {
        revise::correct_history(tx, bot, id, covers)?;
    }
    if let Some(reason) = reply.hand_off.as_ref().filter(|_| outcome != Outcome::Denied) {
        handoff::after_reply(tx, bot, id, reason)?;
    }
    let after = tx.now.since(asked_at);
    tx.signal(Signal::Measured(Measurement::Reply { after }));
    let fate = if outcome == Outcome::Undeliverable { Fate::Undeliverable } else { Fate::Used };
    budget::book(tx, &bot.settings, reply.generation, fate, Some(after))
}
