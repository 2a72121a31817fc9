//! Becoming an owner, and what owners may change without a restart.

use super::{CommandCall, Response};
use crate::{
    bot::{
        Bot, Phrase,
        access::{self, ClaimOutcome},
    },
    ids::Subject,
    platform::Incoming,
    records::{self, AccessLevel, Outcome, conversations, outbox, reports::directory, rooms},
    store::{Lock, Result, Tx},
    text::one_line,
    turn::cancel,
};

pub fn claim(tx: &Tx, call: &CommandCall) -> Response {
    let claim = access::claim(tx, call.bot, &call.sender, call.argument)?;
    if call.new.message.room.is_group {
        access::void_code(tx, call.bot, call.argument)?;
    }
    match claim {
        ClaimOutcome::Won => call.says(Phrase::Claimed),
        ClaimOutcome::Wrong => call.says(Phrase::ClaimWrong),
        ClaimOutcome::Locked { first: true } => call.says(Phrase::ClaimLocked),
        ClaimOutcome::Locked { first: false } => Ok(None),
    }
}

pub fn set_access(tx: &Tx, call: &CommandCall, level: AccessLevel) -> Response {
    let Some(subject) = named(call.bot, call.new.message, call.argument) else {
        let is_for_the_list = call.argument.is_empty() && !call.new.message.room.is_group;
        return if is_for_the_list {
            list_access(tx, call)
        } else {
            call.says(Phrase::AccessUsage)
        };
    };
    let is_allowing = level == AccessLevel::Allowed;
    match access::is_owner(tx, call.bot, &subject)? {
        true if !is_allowing => return call.says(Phrase::CannotBlockOwner),
        true => {}
        false if is_allowing && call.bot.settings.access.deny.contains(&subject) => {
            return call.fills(Phrase::DeniedInSettings, "id", subject);
        }
        false => records::access::set(tx, &subject, level)?,
    }
    if !is_allowing {
        stop_turns_under(tx, call, &subject)?;
    }
    call.fills(if is_allowing { Phrase::Allowed } else { Phrase::Blocked }, "id", subject)
}

fn list_access(tx: &Tx, call: &CommandCall) -> Response {
    let (everyone, groups) = (access::everyone_named(tx, call.bot)?, directory::groups(tx)?);
    let mut paragraphs =
        Vec::from_iter(call.bot.settings.access.open.then(|| call.book.say(Phrase::AccessOpen)));
    for (wanted, heading) in [
        (AccessLevel::Owner, Phrase::ListOwners),
        (AccessLevel::Allowed, Phrase::ListAllowed),
        (AccessLevel::Denied, Phrase::ListBlocked),
    ] {
        let mut lines = String::new();
        for (id, _) in everyone.iter().filter(|(_, level)| **level == wanted) {
            let group = groups.iter().find(|group| group.who.to_string() == id.as_str()).cloned();
            let name = group.or(directory::people(tx, Some(id))?.pop()).map(|known| known.name);
            lines += format!("\n• {id} {}", one_line(&name.unwrap_or_default())).trim_end();
        }
        paragraphs.extend((!lines.is_empty()).then(|| call.book.say(heading) + &lines));
    }
    paragraphs.push(call.book.say(Phrase::AccessUsage));
    Ok(Some(paragraphs.join("\n\n")))
}

fn stop_turns_under(tx: &Tx, call: &CommandCall, blocked: &Subject) -> Result<()> {
    let mut denied = Vec::new();
    for id in conversations::pending_under(tx, blocked)? {
        let level = access::level_in(tx, call.bot, &conversations::get(tx, id)?)?;
        // A conversation that another transaction has locked began its turn after this one started.
        // That turn sees the block when it is acquired, so it can be skipped.
        let is_locked = tx.try_lock(Lock::Conversation(id))?;
        if level != AccessLevel::Denied || !is_locked {
            continue;
        }
        match outbox::is_sending_last_part(tx, id)? {
            true => drop(outbox::withdraw_reply(tx, id)?),
            false => denied.push(id),
        }
    }
    tx.lock_all(cancel::locks(tx, &denied)?)?;
    denied
        .into_iter()
        .try_for_each(|id| cancel::cancel(tx, call.bot, id, Outcome::Denied).map(drop))
}

/// The id in the argument, or else the author of the message that the command replies to.
pub(super) fn named(bot: &Bot, message: &Incoming, argument: &str) -> Option<Subject> {
    let (parse, bot) = (|id: &str| Subject::parse(id, bot.settings.platforms()).ok(), bot.id());
    // An id as people paste it: at the end of a sentence, or inside a mention.
    match argument.trim_matches(|c| "<@&#!>.\"'`".contains(c)) {
        "" => parse(bot.subject(&message.quote.as_ref()?.author.as_ref()?.0).as_str()),
        "here" if message.room.is_group => Some(bot.subject(&message.room.chat)),
        id if id.contains(':') => parse(id),
        id => parse(bot.subject(id).as_str()),
    }
}

pub fn persona(tx: &Tx, call: &CommandCall) -> Response {
    if call.argument.is_empty() {
        let conversation = conversations::get(tx, call.id)?;
        return call.fills(Phrase::PersonaIs, "persona", call.bot.persona(&conversation));
    }
    rooms::set_persona(tx, call.new.room, chosen(call))?;
    call.says(Phrase::PersonaSet)
}

pub fn model(tx: &Tx, call: &CommandCall) -> Response {
    let settings = &call.bot.settings;
    if !call.argument.is_empty() {
        let needs_price = settings.budget.daily_money.or(settings.budget.monthly_money).is_some();
        if let Some(name) =
            chosen(call).filter(|name| needs_price && !settings.prices.contains_key(*name))
        {
            return call.fills(Phrase::ModelUnpriced, "model", name);
        }
        let listed =
            call.bot.model_names.lock().clone().map(|(names, _)| names).unwrap_or_default();
        if chosen(call).is_some_and(|name| !is_among(name, &listed)) {
            return call.fills(
                Phrase::ModelUnknown,
                "models",
                listed[..listed.len().min(20)].join(", "),
            );
        }
        rooms::set_model(tx, call.new.room, chosen(call))?;
    }
    let (conversation, usual) = (conversations::get(tx, call.id)?, settings.model.endpoint().name);
    call.fills(Phrase::ModelIs, "model", call.bot.model(&conversation).unwrap_or(&usual))
}

/// Servers list `x` as `models/x` or `x:latest`. If a server lists nothing, any name is accepted.
fn is_among(name: &str, listed: &[String]) -> bool {
    let is_it = |own: &String| {
        own == name || own.trim_start_matches("models/").trim_end_matches(":latest") == name
    };
    listed.is_empty() || listed.iter().any(is_it)
}

fn chosen<'a>(call: &CommandCall<'a>) -> Option<&'a str> {
    Some(call.argument).filter(|argument| !argument.eq_ignore_ascii_case("reset"))
}
