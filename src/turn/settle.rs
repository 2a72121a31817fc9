//! Step 7: record what came of a send, and end the turn after its last part.

use super::{
    attempt::{Attempt, Ended},
    conclude::{self, Extent},
    cut,
    delivery::{self, Delivery},
};
use crate::{
    bot::{Bot, Phrase, alerts},
    ids::ConversationId,
    notices,
    platform::Sent,
    records::{Alert, Body, Conflict, ConflictKind, Lane, Outcome, Part, Reply, outbox, replies},
    store::{Result, Tx},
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
        // A file that the platform will not take does not cost the person the rest of the answer.
        if let Body::Upload(upload) = &part.body
            && (reply.progress.begun || outbox::first(tx, id, Lane::Reply)?.is_some())
        {
            Conflict::new(ConflictKind::Undeliverable, id, &format!("a file: {cause}")).log(tx)?;
            notices::say(tx, bot, id, Phrase::FileNotSent.with("name", &upload.name))?;
            return go_on(tx, bot, id, reply);
        }
        let waste = conclude::conclude(tx, bot, id, &reply, Outcome::Undeliverable, Extent::Cut)?;
        Conflict::new(ConflictKind::Undeliverable, id, cause)
            .of(reply.generation)
            .wasting(waste)
            .log(tx)?;
        return alerts::raise(tx, Alert::Undeliverable).map(|()| Next::Done);
    }
    reply.progress.begun |= delivery != Delivery::Ready;
    reply.progress.doubted |= delivery == Delivery::GivenUp;
    if matches!(delivery, Delivery::Delivered | Delivery::GivenUp) {
        reply.seen = format!("{}\n\n{}", reply.seen, part.body.text()).trim_start().into();
    }
    go_on(tx, bot, id, reply)
}

/// Goes on to the next part, or ends the turn if there is none.
fn go_on(tx: &Tx, bot: &Bot, id: ConversationId, reply: Reply) -> Result<Next> {
    if let Some(next) = outbox::first(tx, id, Lane::Reply)? {
        replies::save_seen(tx, id, &reply.seen)?;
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
    conclude::conclude(tx, bot, id, &reply, outcome, Extent::Whole).map(|_| Next::Done)
}
