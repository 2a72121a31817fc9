//! What operators write: in their own chat, or in a chat of their account.

use super::command::{self, Command};
use crate::{
    bot::{Bot, FilledPhrase, Phrase},
    ids::{ChatId, ConversationId, Subject},
    notices::{self, relay},
    platform::{Incoming, Quote, Receipt},
    records::{
        AccessLevel, Body, FileReference, HandOffCause, Input, Message, NewMessage, Outcome,
        Purpose, SentPart, conversations, handoffs, history, messages, outbox, rooms, sends,
    },
    store::{Result, Tx},
    text::one_line,
    turn::takeover,
};

/// Whether a message's sender writes as a customer, as an operator, or as the owner of the chat's
/// account.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Speaker {
    Person,
    Operator,
    AccountOwner,
}

/// Returns nothing for the operators' talk among themselves, which is not stored.
pub fn speaker(
    bot: &Bot,
    message: &Incoming,
    former_chat: Option<&ChatId>,
    level: AccessLevel,
    replies_to_relay: bool,
) -> Option<Speaker> {
    if message.is_from_account_owner() {
        return Some(Speaker::AccountOwner);
    }
    if !is_in_operators_chat(bot, message, former_chat) {
        return Some(Speaker::Person);
    }
    let is_about_a_relay = replies_to_relay
        || is_in_thread_on_relay(message)
        || message.quote.as_ref().is_some_and(relay::looks_like_one);
    match command::parse_in_context(message, replies_to_relay) {
        Some((Command::Start | Command::Help | Command::Human | Command::Unknown, _)) => {
            Some(Speaker::Operator)
        }
        Some((command, _)) if command.is_for_operators() || command.is_for_teaching() => {
            Some(Speaker::Operator)
        }
        Some(_) => Some(Speaker::Person),
        None if is_about_a_relay => Some(Speaker::Operator),
        None if !message.room.is_group && level == AccessLevel::Owner => Some(Speaker::Person),
        None => message.addressed.then_some(Speaker::Operator),
    }
}

pub(super) fn is_in_operators_chat(
    bot: &Bot,
    message: &Incoming,
    former_chat: Option<&ChatId>,
) -> bool {
    let chats =
        [Some(&message.room.chat), former_chat, message.parent.as_ref()].into_iter().flatten();
    let mut ids =
        chats.map(|ChatId(id)| id).chain((!message.room.is_group).then_some(&message.sender.0));
    let is_it = |to: &Subject| to.platform() == bot.id().platform() && ids.any(|id| id == to.id());
    message.room.account.is_none() && bot.settings.handoff.to.as_ref().is_some_and(is_it)
}

fn is_in_thread_on_relay(message: &Incoming) -> bool {
    message
        .thread
        .as_ref()
        .and_then(|thread| thread.opening.as_ref())
        .is_some_and(relay::looks_like_one)
}

/// The relay that this message replies to, found by its id.
pub fn relay_replied_to(tx: &Tx, bot: &Bot, message: &Incoming) -> Result<Option<SentPart>> {
    let (chat, quote) = (&message.room.chat, message.quote.as_ref());
    // In a channel, the bot's messages are signed by the channel.
    let may_be_ours = |quote: &&Quote| {
        quote.author.as_ref().is_none_or(|(author, _)| message.room.is_group && author.0 == chat.0)
    };
    let Some(id) = quote
        .filter(may_be_ours)
        .and_then(|quote| quote.id.as_ref())
        .filter(|_| message.room.account.is_none())
    else {
        return Ok(None);
    };
    let send =
        sends::find(tx, bot.id(), chat, rooms::former_chat(tx, bot.id(), chat)?.as_ref(), id)?;
    Ok(send.filter(|send| matches!(send.purpose, Purpose::Relay { .. } | Purpose::AccountReport)))
}

pub fn may_reply_to_relay(bot: &Bot, message: &Incoming) -> bool {
    message.quote.as_ref().is_some_and(|quote| {
        relay::looks_like_one(quote) || is_in_operators_chat(bot, message, None)
    })
}

/// Whether the message replies to no relay on record, while a relay is still being sent.
pub fn awaits_relay_id(tx: &Tx, bot: &Bot, message: &Incoming) -> Result<bool> {
    Ok(outbox::is_any_relay_sending(tx)? && relay_replied_to(tx, bot, message)?.is_none())
}

/// Passes an operator's reply on. Returns what to tell them, if it reaches nobody.
pub fn pass_on(
    tx: &Tx,
    bot: &Bot,
    new: &NewMessage,
    relay: Option<ConversationId>,
) -> Result<Option<FilledPhrase>> {
    let message = new.message;
    // The text is stored only in the customer's history, so that the customer's `/forget` erases
    // it.
    let row = new.record(tx, Outcome::Operator, "")?;
    // After the customer's `/forget` there is no hand-off row, and the reply is not passed on.
    let id = match relay {
        Some(id) if handoffs::latest(tx, id)?.is_some() => id,
        // A thread may be the operators' own talk about the customer, so it is not passed on.
        _ if is_in_thread_on_relay(message) => {
            return Ok(Some(Phrase::RelayInThread.into()));
        }
        None if message.quote.as_ref().is_some_and(|quote| {
            relay::looks_like_one(quote) || (quote.author.is_none() && quote.text.is_empty())
        }) =>
        {
            return Ok(Some(Phrase::RelayUnknown.into()));
        }
        Some(_) => return Ok(Some(Phrase::RelayClosed.into())),
        None => return Ok(Some(Phrase::RelayUnmatched.into())),
    };
    let is_whole = message.typed.as_ref().is_none_or(|typed| typed.is_whole);
    let text = message.typed.as_ref().map_or(&message.text, |typed| &typed.text).clone();
    let message = &Incoming { text, ..message.clone() };
    if words_of(message).is_empty() {
        return Ok(Some(
            if message.is_withheld { Phrase::Withheld } else { Phrase::RelayOnlyText }.into(),
        ));
    }
    let is_group = conversations::get(tx, id)?.address.is_group;
    let reply_to = if is_group { messages::last_question(tx, id)? } else { None };
    let entry =
        takeover::answer(tx, bot, id, HandOffCause::Takeover, &words_of(message), message.sent_at)?;
    history::link_to_message(tx, entry, row)?;
    let entry = Some(entry);
    let has_text = !message.text.trim().is_empty();
    for attachment in &message.attachments {
        let (reference, name) = (attachment.reference.clone(), one_line(&attachment.name));
        let file = FileReference { platform: bot.id().platform().into(), reference, name };
        let purpose = Purpose::Operator { entry: entry.filter(|_| !has_text) };
        outbox::push(tx, id, &purpose, &Body::File { file, caption: String::new() }, reply_to)?;
    }
    if has_text {
        outbox::push(tx, id, &Purpose::Operator { entry }, &Body::plain(&message.text), reply_to)?;
    }
    Ok((!is_whole).then_some(Phrase::RelayOnlyText.into()))
}

/// The customer has the account owner's message already, so it only enters the history.
pub fn note_account_owner(tx: &Tx, bot: &Bot, new: &NewMessage) -> Result<()> {
    let (row, words) = (
        new.record(tx, if new.message.is_echo { Outcome::InRoom } else { Outcome::Operator }, "")?,
        words_of(new.message),
    );
    let entry = takeover::answer(
        tx,
        bot,
        new.conversation,
        HandOffCause::AccountOwner,
        &words,
        new.message.sent_at,
    )?;
    history::link_to_message(tx, entry, row)
}

/// An operator's edit is not passed on, and they are told so. One that the person can see for themselves
/// updates the history.
pub fn note_edit(tx: &Tx, bot: &Bot, new: &NewMessage, stored: &Message) -> Result<Receipt> {
    let message = new.message;
    messages::rewrite(tx, stored.id, "", message.revision)?;
    if message.is_from_account_owner() || stored.input == Input::InRoom {
        history::follow_message(tx, stored.id, Some(&words_of(message)))?;
        return Ok(Receipt::Quiet);
    }
    let words = bot.phrases.book(message.language.as_deref()).say(Phrase::RelayEdited);
    notices::tell(tx, bot, new.conversation, &words, Some(stored.id)).map(|()| Receipt::Noticed)
}

pub(super) fn words_of(message: &Incoming) -> String {
    let files = message.attachments.iter().map(|file| format!("[Sent {}]\n", one_line(&file.name)));
    (files.collect::<String>() + &message.text).trim().into()
}
