//! Step 4: put the reply in the outbox. Later steps use only what is stored here.

use super::attempt::Attempt;
use crate::{
    bot::{Bot, FilledPhrase},
    ids::MessageId,
    model::Usage,
    notices,
    records::{Reply, ledger, outbox, replies},
    render::Piece,
    store::{Result, Tx},
};

pub struct Draft {
    pub reply: Reply,
    pub pieces: Vec<Piece>,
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
    outbox::push_reply(tx, id, &draft.pieces, draft.reply_to)
}
