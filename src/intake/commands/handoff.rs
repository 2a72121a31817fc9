//! `/human`, `/takeover`, `/resume` and `/waiting`.

use super::{CommandCall, Response, approvals};
use crate::{
    bot::{Bot, Phrase},
    ids::{ConversationId, Label, Place},
    notices::{self, relay},
    records::{HandOff, HandOffCause, WaitingEntry, conversations, handoffs},
    store::{Result, Tx},
    support::time::MINUTE,
    turn::{cancel, handoff, takeover},
};

const MOST_LISTED: usize = 50;

pub fn human(tx: &Tx, call: &CommandCall) -> Response {
    if call.is_operator {
        return waiting(tx, call);
    }
    if let Some(open) = handoffs::open(tx, call.id)? {
        let requested_at = open.requested_at.or(Some(tx.now));
        handoffs::save(tx, call.id, &HandOff { requested_at, ..open })?;
        // The room's operator came unasked, and may have left.
        if open.is_in_room
            && open.requested_at.is_none()
            && handoff::is_within_limit(tx, &call.sender)?
        {
            handoff::ping(tx, call.bot, call.id)?;
            return call.says(Phrase::HandedOff);
        }
        return call.says(Phrase::AlreadyHandedOff);
    }
    if !handoff::has_anybody(call.bot, &conversations::get(tx, call.id)?)
        && call.bot.settings.handoff.to.is_none()
    {
        return call.says(Phrase::NobodyCalled);
    }
    if !handoff::is_within_limit(tx, &call.sender)? {
        return call.fills(Phrase::HumanLimit, "limit", handoff::MOST_AN_HOUR);
    }
    takeover::take_over(tx, call.bot, call.id, HandOffCause::Asked, call.argument)?;
    // A slash command must get a response of its own.
    let words = handoff::word_for_person(tx, call.bot, call.id)?.or(call
        .new
        .message
        .is_slash_command()
        .then(|| Phrase::HandedOff.into()));
    Ok(words.map(|words| words.in_book(&call.book)))
}

pub fn take_over(tx: &Tx, call: &CommandCall) -> Response {
    let Some(id) = named(tx, call.bot, call.relay, call.argument)? else {
        return unnamed(tx, call);
    };
    let conversation = conversations::get(tx, id)?;
    let is_account = conversation.address.account.is_some();
    let cause = match (conversation.is_with_people, &call.bot.settings.handoff.to) {
        (false, _) if !call.is_owner => return call.says(Phrase::OnlyOwners),
        (_, None) if is_account => HandOffCause::AccountOwner,
        (_, None) => return call.says(Phrase::NoOperators),
        (_, Some(_)) => HandOffCause::Takeover,
    };
    tx.lock_all(cancel::locks(tx, &[id])?)?;
    takeover::take_over(tx, call.bot, id, cause, "")?;
    if !conversation.is_with_people && !is_account {
        notices::say(tx, call.bot, id, Phrase::HandedOff)?;
    }
    if conversation.is_with_people && call.is_operator {
        relay::say(tx, call.bot, id, Phrase::RelayHow)?;
    }
    // In the operators' chat the new relay is the response.
    match call.is_operator && !call.new.message.is_slash_command() {
        true => Ok(None),
        false => call.fills(Phrase::TakenOver, "id", relay::title(tx, id)?),
    }
}

/// Gives the conversation back to the bot, and dismisses its request for a person.
pub fn resume(tx: &Tx, call: &CommandCall) -> Response {
    let Some(id) = named(tx, call.bot, call.relay, call.argument)? else {
        return unnamed(tx, call);
    };
    let dismissed = |hand_off| HandOff { requested_at: None, ..hand_off };
    let phrase = match handoffs::latest(tx, id)? {
        Some(open) if open.is_open => {
            handoff::resume(
                tx,
                call.bot,
                id,
                &dismissed(open),
                "by an operator",
                Some(Phrase::BotIsBack.into()),
            )?;
            Phrase::Resumed
        }
        Some(ended) if ended.requested_at.is_some() => {
            handoffs::save(tx, id, &dismissed(ended))?;
            Phrase::Dismissed
        }
        _ => Phrase::NotHandedOff,
    };
    call.fills(phrase, "id", relay::title(tx, id)?)
}

/// A customer's own `/resume` ends their hand-off, unless an operator has already come.
pub fn resume_own(tx: &Tx, call: &CommandCall) -> Response {
    match handoffs::open(tx, call.id)? {
        Some(open) if open.attended_at.is_some() => return call.says(Phrase::AlreadyHandedOff),
        Some(open) => {
            handoff::resume(tx, call.bot, call.id, &open, "by the person", None)?;
            relay::say(tx, call.bot, call.id, Phrase::RelayResumed)?;
        }
        None => {}
    }
    call.says(Phrase::BotIsBack)
}

pub fn waiting(tx: &Tx, call: &CommandCall) -> Response {
    if call.is_in_public() {
        return call.says(Phrase::OnlyInPrivate);
    }
    let mut all = handoffs::list(tx)?;
    all.retain(|listed| listed.person.is_local() == call.bot.id().is_local());
    let mut lines = Vec::new();
    for WaitingEntry { conversation: id, is_with_people, since, .. } in all.iter().take(MOST_LISTED)
    {
        let state = match since {
            Some(since) => call.book.fill(
                if *is_with_people { Phrase::WaitingFor } else { Phrase::WaitingWithBot },
                "minutes",
                tx.now.since(*since).as_secs() / MINUTE.as_secs(),
            ),
            None => call.book.say(Phrase::WaitingAnswered),
        };
        lines.push(format!("• {}: {state}", relay::title(tx, *id)?));
    }
    if all.len() > MOST_LISTED {
        lines.push(call.book.fill(Phrase::WaitingMore, "count", all.len() - MOST_LISTED));
    }
    let requests = approvals::list(tx, call)?;
    lines.extend(requests.iter().take(MOST_LISTED).cloned());
    lines.extend(
        (requests.len() > MOST_LISTED)
            .then(|| call.book.fill(Phrase::WaitingMore, "count", requests.len() - MOST_LISTED)),
    );
    if lines.is_empty() { call.says(Phrase::NobodyWaiting) } else { Ok(Some(lines.join("\n"))) }
}

fn unnamed(tx: &Tx, call: &CommandCall) -> Response {
    if call.argument.is_empty() { waiting(tx, call) } else { call.says(Phrase::NoSuchConversation) }
}

/// The conversation with this label, or that of the relay which the command replies to. A person's
/// id alone also names their conversation in a group or an account, if it is their only one or the
/// one that is in `/waiting`.
pub(super) fn named(
    tx: &Tx,
    bot: &Bot,
    relay: Option<ConversationId>,
    argument: &str,
) -> Result<Option<ConversationId>> {
    let written = argument
        .split('·')
        .next()
        .unwrap_or_default()
        .trim_matches(|c: char| !c.is_ascii_alphanumeric());
    if argument.is_empty() {
        return Ok(relay);
    }
    let Label { mut person, place } = Label::as_written(written);
    if person.platform().is_empty() {
        person = bot.id().subject(person);
    }
    let label = Label { person, place };
    let exact = conversations::with_label(tx, &label)?;
    if label.place != Place::Private {
        return Ok(exact);
    }
    let (private, all) = (exact, conversations::of_person(tx, &label.person)?);
    let mut requesting = None;
    for &id in private.iter().chain(&all) {
        match handoffs::latest(tx, id)? {
            Some(last) if last.is_open => return Ok(Some(id)),
            Some(last) if last.requested_at.is_some() => requesting = requesting.or(Some(id)),
            _ => {}
        }
    }
    Ok(requesting.or(private).or(all.first().copied().filter(|_| all.len() == 1)))
}
