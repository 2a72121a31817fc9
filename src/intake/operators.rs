//! What operators write: in their own chat, or in a chat of their account.

use super::commands::{self, Command};
use crate::{
    access::Standing,
    bot::Bot,
    ids::{ChatId, ConversationId, Subject},
    notices::{self, relay},
    phrases::{Phrase, Words},
    platform::{Incoming, Receipt},
    records::{
        conversations,
        handoffs::{self, Cause},
        history,
        messages::{self, New, Outcome, Stored},
        outbox::{self, Author, File, Notice},
    },
    store::{Result, Tx},
    text::one_line,
    turn::handoff,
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
) -> Option<Speaker> {
    if message.room.account().is_some() {
        return Some(if message.is_from_account_owner() {
            Speaker::AccountOwner
        } else {
            Speaker::Person
        });
    }
    let is_private = !message.room.is_group;
    let chats =
        [Some(&message.room.chat), former_chat, message.parent.as_ref()].into_iter().flatten();
    let mut ids = chats.map(|ChatId(id)| id).chain(is_private.then_some(&message.sender.0));
    let is_it = |to: &Subject| to.platform() == bot.id().platform() && ids.any(|id| id == to.id());
    if !bot.settings.handoff.to.as_ref().is_some_and(is_it) {
        return Some(Speaker::Person);
    }
    match commands::parse(message) {
        Some((Command::Start | Command::Help | Command::Human | Command::Unknown, _)) => {
            Some(Speaker::Operator)
        }
        Some((command, _)) if command.is_for_operators() => Some(Speaker::Operator),
        Some(_) => Some(Speaker::Person),
        None if relay::label_replied_to(message).is_some() => Some(Speaker::Operator),
        None if relay::is_in_thread_on_relay(message) => Some(Speaker::Operator),
        None if is_private && standing == Standing::Owner => Some(Speaker::Person),
        None => message.addressed.then_some(Speaker::Operator),
    }
}

/// The conversation of the relay that this message replies to.
pub fn replied_to(tx: &Tx, message: &Incoming) -> Result<Option<ConversationId>> {
    relay::label_replied_to(message).map_or(Ok(None), |label| conversations::with_label(tx, &label))
}

/// Passes an operator's reply on. Returns what to tell them, if it reaches nobody.
pub fn pass_on(tx: &Tx, bot: &Bot, new: &New) -> Result<Option<Words>> {
    let message = new.message;
    // Its words are kept only in the customer's history, where their `/forget` reaches them.
    new.record(tx, Outcome::Operator, "")?;
    // A hand-off leaves no row once its person has used `/forget`.
    let id = match replied_to(tx, message)? {
        Some(id) if handoffs::latest(tx, id)?.is_some() => id,
        // A thread may be the operators' own talk about the customer, so it is not passed on.
        _ if relay::is_in_thread_on_relay(message) => {
            return Ok(Some(Phrase::RelayInThread.into()));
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
    let notice = Notice { reply_to, author: Some(Author::Operator), ..Notice::default() };
    let entry = Some(handoff::answer(tx, bot, id, Cause::Takeover, &words_of(message))?);
    let has_text = !message.text.trim().is_empty();
    for attachment in &message.attachments {
        let (reference, name) = (attachment.reference.clone(), one_line(&attachment.name));
        let file = File { platform: bot.id().platform().into(), reference, name };
        outbox::push_notice(
            tx,
            id,
            Notice { file: Some(&file), entry: entry.filter(|_| !has_text), ..notice },
        )?;
    }
    if has_text {
        outbox::push_notice(tx, id, Notice { text: &message.text, entry, ..notice })?;
    }
    Ok((!is_whole).then_some(Phrase::RelayOnlyText.into()))
}

/// The customer has the account owner's message already, so it only enters the history.
pub fn note_account_owner(tx: &Tx, bot: &Bot, new: &New) -> Result<()> {
    let (row, words) = (new.record(tx, Outcome::Operator, "")?, words_of(new.message));
    let entry = handoff::answer(tx, bot, new.conversation, Cause::AccountOwner, &words)?;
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
    notices::tell(tx, bot, new.conversation, &words, Some(message.id)).map(|()| Receipt::Noticed)
}

fn words_of(message: &Incoming) -> String {
    let files = message.attachments.iter().map(|file| format!("[Sent {}]\n", one_line(&file.name)));
    (files.collect::<String>() + &message.text).trim().into()
}
