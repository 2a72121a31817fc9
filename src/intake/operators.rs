//! What operators write: in their own chat, or in a chat of their account.

use super::{commands, commands::Command};
use crate::{
    access::Standing,
    bot::Bot,
    ids::{ChatId, ConversationId, Subject},
    notices,
    notices::relay,
    phrases::{Phrase, Words},
    platform::{Incoming, Quote, Receipt},
    records::{
        conversations, handoffs,
        handoffs::Cause,
        history, messages,
        messages::{New, Outcome, Stored},
        outbox,
        outbox::{Body, File, Purpose},
        rooms, sends,
    },
    store::{Result, Tx},
    text::one_line,
    turn::takeover,
};

/// In what capacity somebody writes.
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
    standing: Standing,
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
    match commands::parse_in_context(message, replies_to_relay) {
        Some((Command::Start | Command::Help | Command::Human | Command::Unknown, _)) => {
            Some(Speaker::Operator)
        }
        Some((command, _)) if command.is_for_operators() => Some(Speaker::Operator),
        Some(_) => Some(Speaker::Person),
        None if is_about_a_relay => Some(Speaker::Operator),
        None if !message.room.is_group && standing == Standing::Owner => Some(Speaker::Person),
        None => message.addressed.then_some(Speaker::Operator),
    }
}

fn is_in_operators_chat(bot: &Bot, message: &Incoming, former_chat: Option<&ChatId>) -> bool {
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

/// The conversation of the relay that this message replies to, found by the relay's id.
pub fn relay_replied_to(tx: &Tx, bot: &Bot, message: &Incoming) -> Result<Option<ConversationId>> {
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
    Ok(send
        .filter(|send| matches!(send.purpose, Purpose::Relay { .. } | Purpose::AccountReport))
        .map(|send| send.conversation))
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
    new: &New,
    relay: Option<ConversationId>,
) -> Result<Option<Words>> {
    let message = new.message;
    // Its words are kept only in the customer's history, where their `/forget` reaches them.
    new.record(tx, Outcome::Operator, "")?;
    // A hand-off leaves no row once its person has used `/forget`.
    let id = match relay {
        Some(id) if handoffs::latest(tx, id)?.is_some() => id,
        // A thread may be the operators' own talk about the customer, so it is not passed on.
        _ if is_in_thread_on_relay(message) => {
            return Ok(Some(Phrase::RelayInThread.into()));
        }
        None if message.quote.as_ref().is_some_and(relay::looks_like_one) => {
            return Ok(Some(Phrase::RelayUnknown.into()));
        }
        _ => return Ok(Some(Phrase::RelayUnmatched.into())),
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
    let entry = Some(takeover::answer(tx, bot, id, Cause::Takeover, &words_of(message))?);
    let has_text = !message.text.trim().is_empty();
    for attachment in &message.attachments {
        let (reference, name) = (attachment.reference.clone(), one_line(&attachment.name));
        let file = File { platform: bot.id().platform().into(), reference, name };
        let purpose = Purpose::Operator { entry: entry.filter(|_| !has_text) };
        outbox::push(tx, id, &purpose, &Body::File { file, caption: String::new() }, reply_to)?;
    }
    if has_text {
        outbox::push(tx, id, &Purpose::Operator { entry }, &Body::plain(&message.text), reply_to)?;
    }
    Ok((!is_whole).then_some(Phrase::RelayOnlyText.into()))
}

/// The customer has the account owner's message already, so it only enters the history.
pub fn note_account_owner(tx: &Tx, bot: &Bot, new: &New) -> Result<()> {
    let (row, words) = (new.record(tx, Outcome::Operator, "")?, words_of(new.message));
    let entry = takeover::answer(tx, bot, new.conversation, Cause::AccountOwner, &words)?;
    history::link_to_message(tx, entry, row)
}

/// An edit cannot follow a message that has been passed on, and the operator is told so.
pub fn note_edit(tx: &Tx, bot: &Bot, new: &New, stored: &Stored) -> Result<Receipt> {
    let message = new.message;
    messages::rewrite(tx, stored.row, "", message.revision)?;
    if message.is_from_account_owner() {
        history::follow_message(tx, stored.conversation, stored.row, Some(&words_of(message)))?;
        return Ok(Receipt::Quiet);
    }
    let words = bot.phrases.voice(message.language.as_deref()).say(Phrase::RelayEdited);
    notices::tell(tx, bot, new.conversation, &words, Some(stored.row)).map(|()| Receipt::Noticed)
}

fn words_of(message: &Incoming) -> String {
    let files = message.attachments.iter().map(|file| format!("[Sent {}]\n", one_line(&file.name)));
    (files.collect::<String>() + &message.text).trim().into()
}
