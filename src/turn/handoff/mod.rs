//! A conversation is with the bot or with people.
//!
//! While it is with people its messages wait as usual, and its timer runs as usual. But each turn
//! stops before step 3 and calls [`attend`], which relays the burst and sets the timer for the next
//! reminder or for the bot's return. So a hand-off needs no clock or lock of its own.

mod attend;
mod hours;
mod in_room;
mod offer;

use std::time::Duration;

pub use self::{
    attend::attend,
    hours::{remind_at_opening, word_for_person},
    in_room::{ping, resume_when_addressed},
    offer::{after_reply, follows_failure, from_turn, has_anybody, is_owners_own, is_possible},
};
use crate::{
    bot::{Bot, FilledPhrase},
    ids::{ConversationId, Subject, Version},
    notices::{
        self,
        relay::{self, Opening},
    },
    records::{
        HandOff, HandOffCause, JournalKind, Lane, Message, conversations, handoffs, journal, media,
        messages, outbox, timers, versions,
    },
    store::{Result, Signal, Tx},
    support::{
        metrics::Measurement,
        time::{HOUR, SECOND},
    },
    turn::receive,
};

/// How often one person can be handed off, unless an operator takes them.
pub const MOST_AN_HOUR: u32 = 3;

pub fn is_within_limit(tx: &Tx, person: &Subject) -> Result<bool> {
    Ok(journal::count(tx, person, JournalKind::HandOff, tx.now - HOUR)? < MOST_AN_HOUR)
}

pub(super) fn begin(
    tx: &Tx,
    bot: &Bot,
    id: ConversationId,
    cause: HandOffCause,
    reason: &str,
) -> Result<()> {
    let relayed = receive::open_window(tx, bot, id, Duration::ZERO)?;
    timers::mark_told_of_wait(tx, id)?;
    let is_by_operator = cause.is_by_operator();
    let open_request = handoffs::latest(tx, id)?.and_then(|last| last.requested_at);
    let back_at = bot.settings.operators_back_at(tx.now).filter(|_| !is_by_operator);
    let is_in_room = cause != HandOffCause::Takeover && in_room::has_operators(tx, bot, id)?;
    let hand_off = HandOff {
        is_in_room,
        is_open: back_at.is_none(),
        cause,
        began_at: tx.now,
        attended_at: is_by_operator.then_some(tx.now),
        is_answered: false,
        is_reminded: false,
        relayed,
        told_at: is_in_room.then_some(tx.now),
        requested_at: open_request.or((!is_by_operator).then_some(tx.now)),
    };
    handoffs::save(tx, id, &hand_off)?;
    journal::add(tx, id, JournalKind::HandOff, cause.into(), reason)?;
    if let Some(back_at) = back_at {
        handoffs::set_reminder(tx, id, back_at)?;
        journal::add(tx, id, JournalKind::Resume, "at once, as it is outside handoff.hours", "")?;
    }
    tx.signal(Signal::Measured(Measurement::HandOff { cause: cause.into() }));
    if is_in_room && hand_off.is_open && !is_by_operator {
        return in_room::ping(tx, bot, id);
    } else if !is_relayed(bot, &hand_off) {
        return Ok(());
    }
    let shows_past = !offer::is_owners_own(tx, bot, &conversations::get(tx, id)?)?;
    relay::opening(tx, bot, id, &Opening { cause, reason, through: relayed, shows_past })
}

/// Relays what has come since the last burst, before a command ends those messages' wait.
pub fn relay_the_rest(tx: &Tx, bot: &Bot, id: ConversationId) -> Result<()> {
    let Some(open) = handoffs::open(tx, id)?.filter(|open| is_relayed(bot, open)) else {
        return Ok(());
    };
    let relayed = versions::get(tx, id)?.current;
    relay::burst(tx, id, open.relayed, relayed)?;
    handoffs::save(tx, id, &HandOff { relayed, ..open })
}

/// Tells the operators of an edit or a deletion, if they may be working from the message as it was.
pub fn report_change(tx: &Tx, bot: &Bot, changed: &Message, words: FilledPhrase) -> Result<()> {
    let id = changed.conversation;
    let Some(open) = handoffs::open(tx, id)?.filter(|open| is_relayed(bot, open)) else {
        return Ok(());
    };
    let is_shown = match changed.turn {
        Some(turn) => {
            turn > Version(0) && !offer::is_owners_own(tx, bot, &conversations::get(tx, id)?)?
        }
        None => messages::covered(tx, id, open.relayed)?.iter().any(|own| own.id == changed.id),
    };
    if is_shown { relay::say(tx, bot, id, words) } else { Ok(()) }
}

fn is_relayed(bot: &Bot, hand_off: &HandOff) -> bool {
    bot.settings.handoff.to.is_some()
        && !hand_off.is_in_room
        && hand_off.cause != HandOffCause::AccountOwner
}

/// Gives the conversation back to the bot, which answers what nobody did. `by` is for the journal.
pub fn resume(
    tx: &Tx,
    bot: &Bot,
    id: ConversationId,
    open: &HandOff,
    by: &str,
    tell: Option<FilledPhrase>,
) -> Result<()> {
    handoffs::save(tx, id, &HandOff { is_open: false, ..*open })?;
    let detail = match open.is_answered {
        true => by.to_owned(),
        false => format!("{by}, unanswered for {}", note_wait(tx, open, "unanswered")),
    };
    journal::add(tx, id, JournalKind::Resume, &detail, "")?;
    if let Some(phrase) = tell.filter(|_| open.cause != HandOffCause::AccountOwner) {
        notices::say(tx, bot, id, phrase)?;
    }
    messages::waiting(tx, id)?.iter().try_for_each(|message| media::want(tx, message.id))?;
    // Start a new timer, so that the time spent with operators does not count towards `max_stall`.
    timers::delete(tx, id)?;
    receive::open_window(tx, bot, id, SECOND).map(drop)
}

/// Adds the wait to the metrics, and returns it in words.
pub(super) fn note_wait(tx: &Tx, hand_off: &HandOff, outcome: &'static str) -> String {
    let wait = tx.now.since(hand_off.began_at);
    tx.signal(Signal::Measured(Measurement::Waited { outcome, wait }));
    humantime::format_duration(Duration::from_secs(wait.as_secs())).to_string()
}

/// Cancelling a turn deletes its timer. An open hand-off needs one for its reminder and its end, so
/// this sets it again.
pub fn outlast_cancel(tx: &Tx, bot: &Bot, id: ConversationId) -> Result<()> {
    if handoffs::open(tx, id)?.is_some() {
        receive::open_window(tx, bot, id, Duration::ZERO)?;
    }
    Ok(())
}

pub fn has_words_on_their_way(tx: &Tx, bot: &Bot, id: ConversationId) -> Result<bool> {
    Ok(bot.settings.has_operators()
        && outbox::first(tx, id, Lane::Notice)?.is_some()
        && handoffs::latest(tx, id)?.is_some())
}

/// Whether a relay of the conversation has yet to leave.
fn has_unsent_relay(tx: &Tx, id: ConversationId) -> Result<bool> {
    Ok(outbox::first(tx, id, Lane::Relay)?.is_some())
}

/// A relay of messages has left, or was refused for good. The first starts the time for `resume_after`.
pub fn note_told(tx: &Tx, id: ConversationId) -> Result<()> {
    let Some(open) = handoffs::open(tx, id)?.filter(|open| open.told_at.is_none()) else {
        return Ok(());
    };
    handoffs::save(tx, id, &HandOff { told_at: Some(tx.now), ..open })?;
    timers::retry_after(tx, id, Duration::ZERO)
}

/// A relay was refused, so no operator has seen the messages after `follows`. They go with the next
/// relay, and until then an operator's reply does not count as their answer.
pub fn note_refused_relay(tx: &Tx, id: ConversationId, follows: Version) -> Result<()> {
    let Some(open) = handoffs::open(tx, id)? else { return Ok(()) };
    handoffs::save(tx, id, &HandOff { relayed: open.relayed.min(follows), ..open })
}
