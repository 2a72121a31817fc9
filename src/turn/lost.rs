//! What follows when a part did not arrive: as its send is refused, or when the platform reports a
//! failure later.

use super::{handoff, takeover};
use crate::{
    bot::{Bot, Phrase, alerts},
    ids::{ConversationId, GenerationId, Nonce, PlatformId, TurnId},
    notices::relay,
    records::{
        self, Alert, Conflict, ConflictKind, Purpose, Waste, conflicts, conversations, history,
        journal, ledger, messages, replies, sends, sends::FailedSend, statuses,
    },
    store::{Lock, Result, Tx},
};

/// Undoes what was recorded when the part was queued, and tells whoever relied on it.
pub fn undeliverable(
    tx: &Tx,
    bot: &Bot,
    id: ConversationId,
    purpose: &Purpose,
    file: Option<&str>,
    cause: &str,
) -> Result<()> {
    let detail =
        if *purpose == Purpose::Reply { cause.into() } else { format!("a notice: {cause}") };
    Conflict::new(ConflictKind::Undeliverable, id, &detail).log(tx)?;
    match purpose {
        Purpose::Reply | Purpose::Ping => alerts::raise(tx, Alert::Undeliverable),
        Purpose::Alert(alert) => {
            records::alerts::mark_untold(tx, &conversations::get(tx, id)?.person, *alert)
        }
        Purpose::Operator { entry } => {
            entry.map_or(Ok(()), |entry| takeover::take_back(tx, bot, id, entry))?;
            relay::say(
                tx,
                bot,
                id,
                file.map_or(Phrase::RelayUndelivered.with("cause", cause), |name| {
                    Phrase::RelayFileLost.with("name", name)
                }),
            )
        }
        Purpose::Relay { follows: Some(follows), .. } => {
            handoff::note_refused_relay(tx, id, *follows)
        }
        Purpose::Answer { for_history: Some(text) } => {
            history::keep_undelivered(tx, id, Default::default(), text)
        }
        _ => Ok(()),
    }
}

/// Handles [`Event::SendArrived`](crate::platform::Event::SendArrived).
pub fn arrival(tx: &Tx, nonce: &Nonce, id: &PlatformId, is_free: bool) -> Result<()> {
    statuses::note_arrival(tx, nonce, id, is_free)?;
    sends::name_late(tx, nonce, id)?;
    if is_free { sends::mark_free(tx, nonce) } else { Ok(()) }
}

/// Handles [`Event::SendFailed`](crate::platform::Event::SendFailed). The part is not sent again.
pub fn late_failure(tx: &Tx, bot: &Bot, nonce: &Nonce, cause: &str) -> Result<()> {
    let Some(id) = sends::conversation_of(tx, nonce)? else { return Ok(()) };
    tx.lock(Lock::Conversation(id))?;
    // If its sender has yet to settle it, that finds the failure on the part.
    statuses::note_failure(tx, nonce, cause)?;
    let Some(FailedSend { part, generation, entry, at }) = sends::mark_failed(tx, nonce)? else {
        return Ok(());
    };
    if let Some((turn, generation)) = part.turn.zip(generation) {
        return reply_failed(tx, id.turn(turn), generation, cause);
    }
    entry.map_or(Ok(None), |entry| history::withdraw_undelivered(tx, entry))?;
    if part.purpose.is_own_words() {
        journal::amend_notice(tx, id, at, journal::UNDELIVERED)?;
    } else if matches!(part.purpose, Purpose::Relay { .. }) {
        alerts::raise(tx, Alert::Operators)?;
    }
    undeliverable(tx, bot, id, &part.purpose, None, cause)
}

/// Leaves in the history only the parts that have arrived.
fn reply_failed(tx: &Tx, turn: TurnId, generation: GenerationId, cause: &str) -> Result<()> {
    let (id, parts) = (turn.conversation, sends::arrived_of(tx, turn)?);
    let seen = Vec::from_iter(parts.iter().flatten().map(String::as_str)).join("\n\n");
    let mut waste = Waste::default();
    if replies::get(tx, id)?.is_some_and(|reply| reply.generation == generation) {
        replies::save_seen(tx, id, &seen)?;
        // The rest would fail too. The turn ends at its next part, and logs that.
        if statuses::fail_rest_of_reply(tx, id, cause)? {
            return Ok(());
        }
    } else if let Some(answer) = history::answer_to(tx, turn)? {
        if parts.iter().all(Option::is_none) {
            history::withdraw_undelivered(tx, answer)?;
        } else {
            history::cut_answer(tx, answer, &seen)?;
        }
        messages::mark_undeliverable(tx, id, turn.version)?;
        waste = ledger::mark_undelivered(tx, generation)?;
    }
    // Several parts of one reply make one conflict.
    if !conflicts::add_to_undeliverable(tx, id, generation, waste)? {
        Conflict::new(ConflictKind::Undeliverable, id, cause)
            .of(generation)
            .wasting(waste)
            .log(tx)?;
    }
    alerts::raise(tx, Alert::Undeliverable)
}
