//! Step 7: record what came of a send, and end the turn after its last part.

use super::{
    Attempt,
    delivery::{self, Delivery},
    ending, revise,
};
use crate::{
    bot::Bot,
    budget,
    ids::{ConversationId, Version},
    metrics::Measurement,
    notices::{
        self,
        alerts::{self, Alert},
    },
    phrases::Phrase,
    platform::Sent,
    records::{
        conflicts::{Conflict, ConflictKind, Waste},
        history::{self, Role},
        journal,
        ledger::Fate,
        messages::{self, Outcome},
        outbox::{self, Lane, Part},
        replies::{self, Reply},
    },
    store::{Lock, Result, Signal, Tx},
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
        let waste = conclude(tx, bot, id, attempt.covers, &reply, Outcome::Undeliverable)?;
        Conflict::new(ConflictKind::Undeliverable, id, cause)
            .of(reply.generation)
            .wasting(waste)
            .log(tx)?;
        return alerts::raise(tx, Alert::Undeliverable).map(|()| Next::Done);
    }
    reply.progress.begun |= delivery != Delivery::Ready;
    reply.progress.doubted |= delivery == Delivery::GivenUp;
    if outbox::first(tx, id, Lane::Reply)?.is_some() {
        replies::save_progress(tx, id, reply.progress)?;
        return Ok(Next::Part { begun: reply.progress.begun });
    }
    if reply.progress.doubted {
        notices::say(tx, bot, id, Phrase::InDoubt)?;
    }
    let outcome = if reply.progress.doubted { Outcome::InDoubt } else { Outcome::Answered };
    conclude(tx, bot, id, attempt.covers, &reply, outcome).map(|_| Next::Done)
}

/// Appends the question and its reply to the history together, and returns what the reply cost.
pub fn conclude(
    tx: &Tx,
    bot: &Bot,
    id: ConversationId,
    covers: Version,
    reply: &Reply,
    outcome: Outcome,
) -> Result<Waste> {
    let has_deletion = messages::has_deletion_within(tx, id, covers)?;
    tx.lock(Lock::History(reply.history))?;
    let asked_at = messages::conclude(tx, id, covers, outcome)?.unwrap_or(tx.now);
    history::append(tx, reply.history, (id, covers), (Role::Person, asked_at), &reply.question)?;
    ending::close(tx, bot, id, covers)?;
    history::append(tx, reply.history, (id, covers), (Role::Bot, tx.now), &reply.answer)?;
    match outcome {
        Outcome::Undeliverable if !reply.progress.begun => {
            history::mark_answer_undelivered(tx, id, covers)?
        }
        Outcome::Answered | Outcome::InDoubt => {}
        _ => journal::add(tx, id, journal::Kind::Cut, "", "")?,
    }
    let after = tx.now.since(asked_at);
    if has_deletion {
        revise::correct_history(tx, bot, id, covers)?;
    }
    tx.signal(Signal::Measured(Measurement::Reply { after }));
    let fate = if outcome == Outcome::Undeliverable { Fate::Undeliverable } else { Fate::Used };
    budget::book(tx, &bot.settings, reply.generation, fate, Some(after))
}
