//! What the bot says in its own words. Notices go through the outbox, and never enter the history.

pub mod later;
pub mod outage;
pub mod relay;

use crate::{
    bot::{Bot, FilledPhrase, Phrase},
    ids::{ConversationId, MessageId},
    records::{Body, Message, NewMessage, Purpose, conversations, journal, messages, outbox},
    store::{Result, Tx},
};

/// Bounds what a flood of commands can leave waiting in one conversation.
pub const MOST_NOTICES: u32 = 20;
/// Bounds what strangers can leave waiting in all. One who is not told now is told next time.
pub const MOST_REFUSALS: u32 = 100;

/// Tells the person, in their language, something about the messages that are waiting.
pub fn say(tx: &Tx, bot: &Bot, id: ConversationId, words: impl Into<FilledPhrase>) -> Result<()> {
    say_all(tx, bot, id, &[words.into()])
}

/// In one notice, a line each.
pub fn say_all(tx: &Tx, bot: &Bot, id: ConversationId, lines: &[FilledPhrase]) -> Result<()> {
    if lines.is_empty() {
        return Ok(());
    }
    let conversation = conversations::get(tx, id)?;
    let mut waiting =
        if conversation.address.is_group { messages::waiting(tx, id)? } else { Vec::new() };
    if !waiting.is_empty() && !waiting.iter().any(Message::expects_an_answer) {
        return Ok(());
    }
    let text = bot.phrases.book(conversation.language.as_deref()).lines(lines).join("\n");
    tell(tx, bot, id, &text, waiting.pop().map(|message| message.id))
}

pub fn tell(
    tx: &Tx,
    bot: &Bot,
    id: ConversationId,
    text: &str,
    reply_to: Option<MessageId>,
) -> Result<()> {
    push(tx, bot, id, &Purpose::Notice, &Body::plain(text), reply_to)
}

/// Never drops a notice, but a long queue needs only one of each text. In the chat of somebody's
/// account the bot does not speak for itself, so the notice goes to the account's owner.
pub fn push(
    tx: &Tx,
    bot: &Bot,
    id: ConversationId,
    purpose: &Purpose,
    body: &Body,
    reply_to: Option<MessageId>,
) -> Result<()> {
    let report;
    let (purpose, body, reply_to) = match conversations::get(tx, id)?.address.account {
        None => (purpose, body, reply_to),
        Some(_) => {
            let not_said = bot.phrases.book(None).say(Phrase::NotSaid);
            report =
                Body::plain(&format!("{}\n{not_said}\n{}", relay::heading(tx, id)?, body.text()));
            (&Purpose::AccountReport, &report, None)
        }
    };
    match outbox::waiting_notices(tx, id, body.text())? {
        (MOST_NOTICES.., true) => Ok(()),
        _ => outbox::push(tx, id, purpose, body, reply_to),
    }
}

/// Responds to a message at once, within the limits on floods. Returns whether it has.
pub fn respond(
    tx: &Tx,
    bot: &Bot,
    new: &NewMessage,
    purpose: &Purpose,
    body: &Body,
    reply_to: Option<MessageId>,
) -> Result<bool> {
    if *purpose == Purpose::Refusal && outbox::waiting_refusals(tx)? >= MOST_REFUSALS {
        return Ok(false);
    }
    if outbox::waiting_notices(tx, new.conversation, "")?.0 < MOST_NOTICES {
        return push(tx, bot, new.conversation, purpose, body, reply_to).map(|()| true);
    }
    let text = bot.phrases.book(new.message.language.as_deref()).say(Phrase::ResponsesLeftOut);
    tell(tx, bot, new.conversation, &text, None).map(|()| false)
}

/// Keeps words of the bot's own that have left, if admins may read transcripts. `detail` says what is unusual about them.
pub fn keep_for_transcript(
    tx: &Tx,
    bot: &Bot,
    id: ConversationId,
    text: &str,
    detail: &str,
) -> Result<()> {
    match bot.settings.admin.show_text && !text.is_empty() {
        true => journal::add(tx, id, journal::JournalKind::Notice, detail, text),
        false => Ok(()),
    }
}
