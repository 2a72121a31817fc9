//! Decides what each event is: a question, a command, chatter or something to refuse. Questions go on
//! to step 1 of a turn. No model call starts here.

mod arrival;
pub mod command;
pub mod commands;
mod community;
mod limits;
mod locate;
mod operators;
mod presses;
mod quotes;

use self::{
    arrival::Arrival,
    command::Command,
    locate::{Located, locate, moved, typist},
    presses::Meaning,
};
pub use self::{
    locate::is_call,
    operators::{awaits_relay_id, may_reply_to_relay},
};
use crate::{
    bot::{Bot, Phrase, access, alerts},
    notices,
    platform::{Event, Incoming, Profile, Receipt},
    records::{
        Alert, Conflict, ConflictKind, Input, Names, NewMessage, Outcome, conversations,
        early_deletions, messages, notes, offers, people, reply_tokens, rooms, timers,
    },
    store::{Lock, Result, Tx},
    support::time::MINUTE,
    text::one_line,
    turn::{lost, receive, revise},
};

/// True if the event may share a transaction with others. One that may lock a history or notes may
/// not, since the next event's conversation would then be locked out of order.
pub fn may_share_transaction(event: &Event) -> bool {
    match event {
        Event::Message(message) if may_answer_somebody(message) => false,
        Event::Message(message) => {
            command::parse(message).is_none_or(|(command, _)| command.is_self_contained())
        }
        Event::Typing { .. } | Event::Garbled | Event::SendArrived { .. } | Event::Profile(_) => {
            true
        }
        Event::Edit(_)
        | Event::Deletion { .. }
        | Event::Moved { .. }
        | Event::Connected { .. }
        | Event::SendFailed { .. } => false,
    }
}

fn may_answer_somebody(message: &Incoming) -> bool {
    let names_somebody = message.is_for_others && !message.mentions.is_empty();
    message.is_from_account_owner()
        || message.quote.is_some()
        || message.button.is_some()
        || names_somebody
        || message.parent.is_some()
}

/// Finds every event's conversations first, so that they can be locked in order of id.
pub fn take_in(tx: &Tx, bot: &Bot, events: &[Event]) -> Result<Vec<Receipt>> {
    let (mut found, mut conversations) = (Vec::new(), Vec::new());
    for event in events {
        let located = match event {
            Event::Message(message) | Event::Edit(message) => locate(tx, bot, message)?,
            _ => None,
        };
        conversations.extend(match (event, &located) {
            (_, Some(located @ Located { relay, conversation, .. })) => {
                let others = commands::other_conversations(tx, bot, located)?;
                others
                    .into_iter()
                    .chain(located.in_room.askers.clone())
                    .chain(*relay)
                    .chain([*conversation])
                    .collect()
            }
            (Event::Typing { room, person }, _) => Vec::from_iter(typist(tx, bot, room, person)?),
            (Event::Moved { from, .. }, _) => conversations::in_chat(tx, bot.id(), from)?,
            _ => Vec::new(),
        });
        found.push(located);
    }
    tx.lock_all(conversations.into_iter().map(Lock::Conversation))?;
    events.iter().zip(found).map(|(event, located)| apply(tx, bot, event, located)).collect()
}

/// For an event whose transaction keeps faulting: logs a conflict, records the message as failed,
/// and asks its sender to send it again.
pub fn record_fault(tx: &Tx, bot: &Bot, event: &Event, fault: &str) -> Result<Receipt> {
    let located = match event {
        Event::Message(message) | Event::Edit(message) => locate(tx, bot, message)?,
        _ => None,
    };
    let conversation = located.as_ref().map(|located| located.conversation);
    tx.lock_all(conversation.map(Lock::Conversation))?;
    let detail = format!("an event could not be stored: {fault}");
    Conflict::new(ConflictKind::Failed, conversation, &detail).log(tx)?;
    let Some(located) = located else { return Ok(Receipt::Quiet) };
    let (new, message) = (located.as_new(), &located.message);
    match messages::find(tx, new.room, &message.id)? {
        None => drop(new.record(tx, Outcome::Failed, "")?),
        Some(stored) if stored.revision >= message.revision => return Ok(Receipt::Duplicate),
        Some(_) => {}
    }
    if !located.level.is_admitted() || !(new.addressed || command::parse(message).is_some()) {
        return Ok(Receipt::Quiet);
    }
    let words = bot.phrases.book(message.language.as_deref()).say(Phrase::NotStored);
    notices::tell(tx, bot, new.conversation, &words, new.to_reply_to(tx)?)
        .map(|()| Receipt::Noticed)
}

fn apply(tx: &Tx, bot: &Bot, event: &Event, located: Option<Located>) -> Result<Receipt> {
    match (event, located) {
        (_, Some(located)) => {
            let receipt = arrive(tx, bot, &located, matches!(event, Event::Edit(_)))?;
            if let Some(token) =
                located.message.reply_token.as_ref().filter(|_| receipt != Receipt::Duplicate)
            {
                reply_tokens::add(tx, bot.id(), &located.message, token)?;
            }
            return Ok(receipt);
        }
        (Event::Message(press), None) if press.button.is_some() => {
            return Ok(Receipt::Declined(
                bot.phrases.book(press.language.as_deref()).say(Phrase::NotYourChoice),
            ));
        }
        // The message is not stored, but the cursor moves past it so that it is not fetched again
        // after a restart.
        (Event::Message(message), None) if bot.capabilities.needs_cursors => {
            if let Some(room) = rooms::find(tx, bot.id(), &message.room)? {
                rooms::advance_cursor(tx, room, message.sequence, !message.is_slash_command())?;
            }
        }
        // The operators' own talk is not stored, but its token makes the next relay free.
        (Event::Message(message @ Incoming { reply_token: Some(token), .. }), None)
            if operators::is_in_operators_chat(bot, message, None) =>
        {
            reply_tokens::add(tx, bot.id(), message, token)?
        }
        (Event::Message(_) | Event::Edit(_), None) => {}
        (Event::Deletion { room, id }, _) => match moved(tx, bot, room)? {
            Some(room) => revise::delete(tx, bot, &room, &id.after_move())?,
            None => revise::delete(tx, bot, room, id)?,
        },
        (Event::Typing { room, person }, _) => {
            if let Some(id) = typist(tx, bot, room, person)? {
                receive::wait_for_typist(tx, bot, id)?;
            }
        }
        (Event::Moved { from, to }, _) => {
            rooms::move_chat(tx, bot.id(), from, to)?;
            let scope = |chat| bot.id().subject(chat).into();
            notes::move_scope(tx, &scope(from), &scope(to))?;
        }
        (Event::Connected { account, via, may_reply }, _) => {
            if access::is_owner(tx, bot, &bot.id().subject(account))? {
                rooms::set_via_of_account(tx, bot.id(), account, via)?;
                if !may_reply {
                    alerts::raise(tx, Alert::Account)?;
                }
            }
        }
        (Event::SendFailed { nonce, cause }, _) => lost::late_failure(tx, bot, nonce, cause)?,
        (Event::SendArrived { nonce, id, is_free }, _) => lost::arrival(tx, nonce, id, *is_free)?,
        (Event::Profile(profile), _) => introduce(tx, bot, profile)?,
        (Event::Garbled, _) => {
            let detail = "the platform sent an event in which no sender could be made out";
            Conflict::new(ConflictKind::Failed, None, detail).log(tx)?;
        }
    }
    Ok(Receipt::Quiet)
}

fn introduce(tx: &Tx, bot: &Bot, profile: &Profile) -> Result<()> {
    let name = one_line(&profile.name);
    people::introduce(
        tx,
        &bot.id().subject(&profile.person),
        &Names { short: name.clone(), full: name },
        profile.language.as_deref(),
    )?;
    match rooms::find(tx, bot.id(), &profile.room)?.filter(|_| !profile.room_title.is_empty()) {
        Some(room) => rooms::set_title(tx, room, &one_line(&profile.room_title)),
        None => Ok(()),
    }
}

fn arrive(tx: &Tx, bot: &Bot, located: &Located, is_edit: bool) -> Result<Receipt> {
    let (new, level) = (located.as_new(), located.level);
    let NewMessage { room, message, .. } = new;
    let sender = bot.id().subject(&message.sender);
    message.parent.as_ref().map_or(Ok(()), |parent| rooms::set_parent(tx, room, parent))?;
    if bot.capabilities.needs_cursors {
        let is_in_sequence = !is_edit && !message.is_slash_command() && message.button.is_none();
        rooms::advance_cursor(tx, room, message.sequence, is_in_sequence)?;
    }

    tx.read_ahead(|| {
        let id = new.conversation;
        (
            messages::find(tx, room, &message.id),
            people::get(tx, &sender),
            messages::count_waiting(tx, id),
            timers::get(tx, id),
        )
    })?;
    match messages::find(tx, room, &message.id)? {
        Some(stored) if message.revision > stored.revision && level.is_admitted() => {
            return match stored.input {
                Input::Operator | Input::InRoom => operators::note_edit(tx, bot, &new, &stored),
                Input::Command => commands::note_edit(tx, bot, &new, &stored, level),
                Input::Words | Input::Choice | Input::Decision => {
                    revise::edit(tx, bot, &new, &stored)
                }
            };
        }
        Some(_) => return Ok(Receipt::Duplicate),
        // An edit of an unknown message stands in for its original, which it may have overtaken. If
        // the message is old, the edit is ignored, unless events may come in any order.
        None if is_edit
            && !bot.capabilities.reorders
            && tx.now.since(message.sent_at) > MINUTE * 10 =>
        {
            return Ok(Receipt::Quiet);
        }
        None => {}
    }

    if bot.capabilities.reorders
        && early_deletions::has(tx, bot.id(), &message.room.chat, &message.id)?
    {
        return messages::erase(tx, new.record(tx, Outcome::Deleted, "")?).map(|()| Receipt::Quiet);
    } else if message.is_standby {
        return new
            .record(tx, Outcome::Standby, if level.is_admitted() { &message.text } else { "" })
            .map(|_| Receipt::Quiet);
    }
    if let Some(Meaning::Choice { nonce, button }) = &located.press
        && offers::is_pressed(tx, nonce, *button)?
    {
        new.record(tx, Outcome::Repeated, "")?;
        return Ok(Receipt::Declined(
            bot.phrases.book(message.language.as_deref()).say(Phrase::ChosenAlready),
        ));
    }
    message.room.via.as_ref().map_or(Ok(()), |via| rooms::set_via(tx, room, via))?;
    let mut arrival = Arrival {
        speaker: located.speaker,
        relay: located.relay,
        request: located.request,
        bot,
        new,
        level,
        in_room: &located.in_room,
        person: people::get(tx, &sender)?,
    };
    let command =
        command::parse_in_context(message, located.relay.is_some()).map(|(command, _)| command);
    let is_forgotten = command == Some(Command::Forget);
    let names = match message.sender_name.is_empty() && !is_forgotten {
        true => people::names(tx, &sender)?,
        false => Names {
            short: if level.is_admitted() { one_line(&message.sender_name) } else { String::new() },
            full: if is_forgotten { String::new() } else { one_line(&message.known_as) },
        },
    };
    let save = |person: &_| people::save(tx, &sender, &names, message.language.as_deref(), person);
    if command == Some(Command::Human) {
        // The relay needs their name, and this may be their first message.
        save(&arrival.person)?;
    }
    let receipt = arrival.sort(tx)?;
    // A press that a limit has refused can be made again.
    if let Some(Meaning::Choice { nonce, button }) = &located.press
        && messages::find(tx, room, &message.id)?.is_some_and(|stored| stored.turn.is_none())
    {
        offers::note_press(tx, new.conversation, nonce, *button)?;
    }
    if (is_forgotten && level.is_admitted()) || message.is_echo {
        return Ok(receipt);
    }
    save(&arrival.person)?;
    if !message.room_title.is_empty() {
        rooms::set_title(tx, room, &one_line(&message.room_title))?;
    }
    Ok(receipt)
}
