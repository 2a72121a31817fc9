//! What follows when a part did not arrive: as its send is refused, or when the platform reports a
//! failure later.

use super::{handoff, takeover};
use crate::{
    bot::{Bot, Phrase, alerts},
    ids::{ConversationId, Nonce},
    notices::relay,
    records::{
        self, Alert, Conflict, ConflictKind, Purpose, conversations, history, messages, outbox,
        sends,
    },
    store::{Lock, Result, Tx},
};

/// Undoes what was recorded when the part was queued, and tells whoever relied on it.
pub fn undeliverable(
    tx: &Tx,
    bot: &Bot,
    id: ConversationId,
    purpose: &Purpose,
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
            relay::say(tx, bot, id, Phrase::RelayUndelivered.with("cause", cause))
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

/// Handles [`Event::SendFailed`](crate::platform::Event::SendFailed). The part is not sent again.
pub fn late_failure(tx: &Tx, bot: &Bot, nonce: &Nonce, cause: &str) -> Result<()> {
    let Some(id) = sends::conversation_of(tx, nonce)? else { return Ok(()) };
    tx.lock(Lock::Conversation(id))?;
    // If its sender has yet to settle it, that finds the failure on the part.
    outbox::note_failure(tx, nonce, cause)?;
    let Some(send) = sends::mark_failed(tx, nonce)? else { return Ok(()) };
    if let Some(turn) = send.turn
        && !sends::has_any_arrived(tx, id, turn)?
        && let Some(entry) = history::answer_to(tx, id, turn)?
    {
        history::withdraw_undelivered(tx, entry)?;
        messages::mark_undeliverable(tx, id, turn)?;
    }
    if matches!(send.purpose, Purpose::Relay { .. }) {
        alerts::raise(tx, Alert::Operators)?;
    }
    undeliverable(tx, bot, id, &send.purpose, cause)
}
