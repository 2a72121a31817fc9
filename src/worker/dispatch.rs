//! The courier's transitions: which notice goes next, marking it `sending`, and what its outcome means.

use crate::{
    bot::{Bot, Phrase, alerts::raise},
    ids::{ConversationId, Version},
    layout, notices,
    notices::relay,
    platform::Sent,
    records::{
        Alert, Body, Conflict, ConflictKind, Lane, Part, Purpose, Role, alerts, conversations,
        history, journal, outbox, sends,
    },
    store::{Lock, Result, Tx},
    turn::{
        delivery::{self, Delivery},
        handoff, lost,
        outgoing::{self, Outgoing},
    },
};

/// Notices that leave one after the other.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Queue {
    Of(ConversationId, Lane),
    /// This lane of all conversations, since they share the operators' chat.
    ToOperators(Lane),
}

/// Returns the queue's first notice, or `None` while a live process is sending it. A notice whose
/// sender has died is settled as `Sent::Unknown` first.
pub fn next_free(tx: &Tx, bot: &Bot, queue: Queue) -> Result<Option<Part>> {
    let (id, lane) = match queue {
        Queue::Of(id, lane) => (Some(id), lane),
        Queue::ToOperators(lane) => (outbox::next_to_relay(tx, bot.id(), lane)?, lane),
    };
    let Some(id) = id else { return Ok(None) };
    tx.lock(Lock::Conversation(id))?;
    while let Some(part) = outbox::first(tx, id, lane)? {
        match part {
            Part { is_sending: false, is_withdrawn: true, .. } => outbox::delete(tx, part.id)?,
            Part { is_sending: false, .. } => return Ok(Some(part)),
            _ if outbox::has_live_sender(tx, part.id, bot.settings.lease.ttl)? => break,
            _ => {
                let unknown = Sent::Unknown("a process ended while sending a notice".into());
                record_outcome(tx, bot, &part, &unknown)?;
            }
        }
    }
    Ok(None)
}

/// Marks the notice `sending`, if it is still the first. `rendered` takes its place, if it is not rendered yet.
pub fn start_sending(
    tx: &Tx,
    bot: &Bot,
    wanted: &Part,
    rendered: &[Body],
) -> Result<Option<Outgoing>> {
    tx.lock(Lock::Conversation(wanted.conversation))?;
    let first = || {
        Result::<_>::Ok(
            outbox::first(tx, wanted.conversation, wanted.lane)?
                .filter(|part| part.id == wanted.id),
        )
    };
    let mut part: Option<Part> = first()?;
    if let Some(whole) = part.as_ref().filter(|part| !part.body.is_rendered()) {
        if let Body::Unarranged { sections, .. } = &whole.body {
            layout::log_unsendable(tx, &bot.capabilities, whole.conversation, sections)?;
        }
        outbox::save_rendered(tx, whole, rendered)?;
        part = first()?;
    }
    let Some(mut part) = part else { return Ok(None) };
    part.envelope.room = wanted.envelope.room.clone();
    if part.is_sending && !outbox::is_being_sent_by(tx, &bot.worker, &part)? {
        return Ok(None);
    }
    match part.is_withdrawn {
        true => outbox::delete(tx, part.id).map(|()| None),
        false => outgoing::start(tx, bot, part).map(Some),
    }
}

pub fn record(tx: &Tx, bot: &Bot, part: &Part, sent: &Sent) -> Result<()> {
    tx.lock(Lock::Conversation(part.conversation))?;
    if outbox::is_being_sent_by(tx, &bot.worker, part)? {
        record_outcome(tx, bot, part, sent)
    } else {
        Ok(())
    }
}

/// Records a send's outcome. If it failed for good or stays in doubt, whoever relied on it is told,
/// and an alert is marked to be sent again.
fn record_outcome(tx: &Tx, bot: &Bot, part: &Part, sent: &Sent) -> Result<()> {
    let id = part.conversation;
    if let Sent::Unknown(cause) = sent {
        Conflict::new(ConflictKind::InDoubt, id, cause).log(tx)?;
    }
    let delivery = delivery::record(tx, bot, part, sent)?;
    if matches!(delivery, Delivery::Ready | Delivery::Doubted) {
        return Ok(());
    }
    if part.lane == Lane::Notice && part.purpose.is_own_words() {
        let doubt = match delivery {
            Delivery::Delivered => "",
            Delivery::GivenUp => "it may not have arrived",
            _ => journal::UNDELIVERED,
        };
        notices::keep_for_transcript(tx, bot, id, part.body.text(), doubt)?;
    }
    if let Delivery::Undeliverable(cause) = &delivery {
        let file = if let Body::File { file, .. } = &part.body { Some(&*file.name) } else { None };
        lost::undeliverable(tx, bot, id, &part.purpose, file, cause)?;
    }
    if matches!(part.purpose, Purpose::Relay { follows: Some(_), .. }) {
        handoff::note_told(tx, id)?;
    }
    match (&part.purpose, &part.body, delivery) {
        (
            Purpose::Answer { for_history: Some(text) },
            _,
            Delivery::Delivered | Delivery::GivenUp,
        ) => {
            let entry = history::insert(
                tx,
                conversations::get(tx, id)?.history,
                id.turn(Version(0)),
                Role::Bot,
                tx.now,
                text,
            )?;
            sends::link_entry(tx, &part.envelope.nonce, entry)
        }
        (.., Delivery::Delivered) => Ok(()),
        (_, Body::Upload(upload), Delivery::Undeliverable(_)) => {
            notices::say(tx, bot, id, Phrase::FileNotSent.with("name", &upload.name))
        }
        (Purpose::Alert(alert), _, Delivery::GivenUp) => {
            alerts::mark_untold(tx, &conversations::get(tx, id)?.person, *alert)
        }
        (Purpose::Operator { .. }, _, Delivery::GivenUp) => {
            relay::say(tx, bot, id, Phrase::RelayInDoubt)
        }
        (Purpose::Relay { .. }, Body::File { file, .. }, _) => {
            relay::say(tx, bot, id, Phrase::RelayFileLost.with("name", &file.name))
        }
        (Purpose::Relay { .. }, ..) => raise(tx, Alert::Operators),
        _ => Ok(()),
    }
}
