//! A conversation is with the bot or with people.
//!
//! While it is with people its messages wait as usual, and its timer runs as usual. But each turn
//! stops before step 3 and calls [`attend`], which relays the burst and sets the timer for the next
//! reminder or for the bot's return. So a hand-off needs no clock or lock of its own.

mod answer;
mod attend;

use std::time::Duration;

pub use self::answer::{answer, note_refused_relay, take_back};
pub(super) use self::attend::attend;
use super::{Attempt, Ended, held, receive, settle};
use crate::{
    bot::Bot,
    budget,
    defences::Defence,
    ids::{ConversationId, Subject, Version},
    metrics::Measurement,
    notices::{self, relay},
    phrases::Phrase,
    records::{
        conflicts::{Conflict, ConflictKind},
        conversations::Conversation,
        handoffs::{self, Cause, HandOff},
        journal::{self, Kind},
        leases,
        ledger::Fate,
        media,
        messages::{self, Outcome},
        outbox::{self, Lane},
        replies, timers,
    },
    store::{Result, Signal, Tx},
    time::{HOUR, SECOND},
};

/// How often one person can be handed off, unless an operator takes them.
pub const MOST_AN_HOUR: u32 = 3;

pub fn is_within_limit(tx: &Tx, person: &Subject) -> Result<bool> {
    Ok(journal::count(tx, person, Kind::HandOff, tx.now - HOUR)? < MOST_AN_HOUR)
}

/// Whether the bot may hand this turn off. It may not if the operators have had all its messages
/// already, or the two would pass them back and forth.
pub(super) fn is_offered(tx: &Tx, bot: &Bot, conversation: &Conversation) -> Result<bool> {
    let Some(operators) = &bot.settings.handoff.to else { return Ok(false) };
    let relayed = handoffs::latest(tx, conversation.id)?.map_or(Version(0), |last| last.relayed);
    let news = messages::between(tx, conversation.id, relayed, Version(i64::MAX))?;
    Ok(*operators != conversation.person
        && news.iter().any(|message| message.addressed)
        && is_within_limit(tx, &conversation.person)?)
}

/// Ends the holder's own turn in a hand-off. Its generation is booked already.
pub(super) fn from_turn(
    tx: &Tx,
    bot: &Bot,
    attempt: &Attempt,
    cause: Cause,
    reason: &str,
) -> Result<Ended> {
    let id = attempt.conversation;
    held::leave_queue(tx, id)?;
    leases::release(tx, id)?;
    begin(tx, bot, id, cause, reason)?;
    notices::say(tx, bot, id, Phrase::HandedOff).map(|()| Ended)
}

/// Takes the conversation from the bot, whoever has its lease.
pub fn take_over(tx: &Tx, bot: &Bot, id: ConversationId, cause: Cause, reason: &str) -> Result<()> {
    if let Some(open) = handoffs::open(tx, id)? {
        return handoffs::save(tx, id, &attended(tx, open, cause));
    }
    interrupt(tx, bot, id)?;
    begin(tx, bot, id, cause, reason)
}

/// Once an operator has joined the account's owner, they need relays.
fn attended(tx: &Tx, open: HandOff, by: Cause) -> HandOff {
    let cause = if open.cause == Cause::AccountOwner { by } else { open.cause };
    HandOff { cause, attended_at: Some(tx.now), ..open }
}

/// Stops the answer under way, and leaves its messages waiting.
fn interrupt(tx: &Tx, bot: &Bot, id: ConversationId) -> Result<()> {
    if !Defence::Takeover.is_up() {
        return Ok(());
    }
    let (is_cut, reply) = (outbox::cut_reply(tx, id)?, replies::get(tx, id)?);
    let is_sending = outbox::is_sending_last_part(tx, id)?;
    if is_cut && (is_sending || reply.as_ref().is_some_and(|reply| reply.progress.begun)) {
        journal::add(tx, id, Kind::Cut, "", "")?;
    }
    // A send cannot be called back. Its holder settles it, or else finds it stale at the gate.
    if is_sending {
        return Ok(());
    }
    match (reply, leases::get(tx, id)?.generation) {
        (Some(reply), _) if reply.progress.begun => {
            settle::conclude(tx, bot, id, reply.covers, &reply, Outcome::Answered)?;
            let detail = "a person took over, so the rest of the reply was not sent";
            Conflict::new(ConflictKind::Stopped, id, detail).of(reply.generation).log(tx)?;
        }
        (reply, running) => {
            if let Some(generation) = reply.map(|reply| reply.generation).or(running) {
                replies::delete(tx, id)?;
                held::leave_queue(tx, id)?;
                let waste = budget::book(tx, &bot.settings, generation, Fate::Stopped, None)?;
                Conflict::new(ConflictKind::Stopped, id, "a person took over")
                    .of(generation)
                    .wasting(waste)
                    .log(tx)?;
            }
        }
    }
    leases::revoke(tx, id)
}

fn begin(tx: &Tx, bot: &Bot, id: ConversationId, cause: Cause, reason: &str) -> Result<()> {
    let relayed = receive::open_window(tx, bot, id, Duration::ZERO)?;
    timers::mark_told_of_wait(tx, id)?;
    if outbox::delete_agents(tx, id)? {
        Conflict::new(
            ConflictKind::Stopped,
            id,
            "a person took over before an agent's message had left",
        )
        .log(tx)?;
    }
    let attended_at = matches!(cause, Cause::Takeover | Cause::AccountOwner).then_some(tx.now);
    let hand_off = HandOff {
        is_open: true,
        cause,
        began_at: tx.now,
        attended_at,
        is_answered: false,
        is_reminded: false,
        relayed,
    };
    handoffs::save(tx, id, &hand_off)?;
    journal::add(tx, id, Kind::HandOff, cause.into(), reason)?;
    tx.signal(Signal::Measured(Measurement::HandOff { cause: cause.into() }));
    if is_relayed(bot, &hand_off) {
        relay::opening(tx, bot, id, (cause, reason), relayed)?;
    }
    Ok(())
}

fn is_relayed(bot: &Bot, hand_off: &HandOff) -> bool {
    bot.settings.handoff.to.is_some() && hand_off.cause != Cause::AccountOwner
}

/// Gives the conversation back to the bot, which answers what nobody did. `by` is for the journal.
pub fn resume(
    tx: &Tx,
    bot: &Bot,
    id: ConversationId,
    open: &HandOff,
    by: &str,
    tell: Option<Phrase>,
) -> Result<()> {
    handoffs::save(tx, id, &HandOff { is_open: false, ..*open })?;
    let detail = match open.is_answered {
        true => by.to_owned(),
        false => format!("{by}, unanswered for {}", note_wait(tx, open, "unanswered")),
    };
    journal::add(tx, id, Kind::Resume, &detail, "")?;
    if let Some(phrase) = tell.filter(|_| open.cause != Cause::AccountOwner) {
        notices::say(tx, bot, id, phrase)?;
    }
    messages::waiting(tx, id)?.iter().try_for_each(|message| media::want(tx, message.row))?;
    // A new timer, since the time with people must not count towards `max_stall`.
    timers::delete(tx, id)?;
    receive::open_window(tx, bot, id, SECOND).map(drop)
}

/// Adds the wait to the metrics, and returns it in words.
fn note_wait(tx: &Tx, hand_off: &HandOff, outcome: &'static str) -> String {
    let wait = tx.now.since(hand_off.began_at);
    tx.signal(Signal::Measured(Measurement::Waited { outcome, wait }));
    humantime::format_duration(Duration::from_secs(wait.as_secs())).to_string()
}

/// Follows the cancelling of a turn, which has deleted the timer that a hand-off runs on.
pub(super) fn outlast_cancel(tx: &Tx, bot: &Bot, id: ConversationId) -> Result<()> {
    if handoffs::open(tx, id)?.is_some() {
        receive::open_window(tx, bot, id, Duration::ZERO)?;
    }
    Ok(())
}

pub(super) fn has_words_on_their_way(tx: &Tx, bot: &Bot, id: ConversationId) -> Result<bool> {
    Ok(bot.settings.handoff.to.is_some()
        && outbox::first(tx, id, Lane::Notice)?.is_some()
        && handoffs::latest(tx, id)?.is_some())
}

/// Whether a relay of the conversation has yet to leave.
fn has_unsent_relay(tx: &Tx, id: ConversationId) -> Result<bool> {
    Ok(outbox::first(tx, id, Lane::Relay)?.is_some())
}
