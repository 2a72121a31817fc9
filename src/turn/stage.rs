//! Step 4: put the reply in the outbox. Later steps use only what is stored here.

use super::attempt::Attempt;
use crate::{
    bot::{Bot, FilledPhrase},
    ids::MessageId,
    layout::{self, Layout},
    model::Usage,
    notices,
    records::{Body, Reply, ledger, outbox, replies},
    store::{Result, Tx},
};

pub struct Draft {
    pub reply: Reply,
    pub parts: Vec<Body>,
    pub layout: Option<Layout>,
    pub reply_to: Option<MessageId>,
    pub usage: Usage,
    /// Remarks for an account's chat. They go to the account's owner, not below the answer.
    pub asides: Vec<FilledPhrase>,
}

pub fn stage(tx: &Tx, bot: &Bot, attempt: &Attempt, draft: &Draft) -> Result<()> {
    let id = attempt.conversation;
    if replies::get(tx, id)?.is_some() {
        return Ok(());
    }
    replies::insert(tx, id, &draft.reply)?;
    ledger::measure(tx, draft.reply.generation, &draft.usage)?;
    notices::say_all(tx, bot, id, &draft.asides)?;
    if let Some(layout) = &draft.layout {
        layout.store_files(tx, id)?;
        layout::log_unsendable(tx, &bot.capabilities, id, &layout.sections)?;
    }
    outbox::push_reply(tx, id, &draft.parts, draft.reply_to)
}
