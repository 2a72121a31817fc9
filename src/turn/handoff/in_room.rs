//! A hand-off in a room that has operators of its own. They read it there, so one ping stands for all relays.

use super::resume;
use crate::{
    bot::{Bot, Phrase},
    ids::{ConversationId, Subject},
    platform::Pinged,
    records::{Body, Purpose, conversations, handoffs, messages, outbox, people},
    store::{Result, Tx},
};

pub fn has_operators(tx: &Tx, bot: &Bot, id: ConversationId) -> Result<bool> {
    Ok(!bot.rules_of(&conversations::get(tx, id)?).operators.is_empty())
}

pub fn ping(tx: &Tx, bot: &Bot, id: ConversationId) -> Result<()> {
    let conversation = conversations::get(tx, id)?;
    let pinged = |operator: &Subject| {
        Ok(Pinged { id: operator.id().into(), name: people::names(tx, operator)?.short })
    };
    let whom =
        bot.rules_of(&conversation).operators.into_iter().map(pinged).collect::<Result<_>>()?;
    let text = bot.phrases.book(None).say(Phrase::PingOperators);
    outbox::push(
        tx,
        id,
        &Purpose::Ping,
        &Body::Ping { text, whom },
        messages::last_in_chat(tx, id)?,
    )
}

/// Gives the conversation back to the bot, since its person has addressed that. Their request stays listed.
pub fn resume_when_addressed(tx: &Tx, bot: &Bot, id: ConversationId) -> Result<()> {
    match handoffs::open(tx, id)?.filter(|open| open.is_in_room) {
        Some(open) => resume(tx, bot, id, &open, "as they addressed it", None),
        None => Ok(()),
    }
}
