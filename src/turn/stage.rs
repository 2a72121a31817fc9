//! Step 4: put the reply in the outbox. Later steps use only what is stored here.

use super::Attempt;
use crate::{
    ids::MessageId,
    model::Usage,
    records::{
        ledger, outbox,
        replies::{self, Reply},
    },
    render::Piece,
    store::{Result, Tx},
};

pub struct Draft {
    pub reply: Reply,
    pub pieces: Vec<Piece>,
    pub reply_to: Option<MessageId>,
    pub usage: Usage,
}

pub fn stage(tx: &Tx, attempt: &Attempt, draft: &Draft) -> Result<()> {
    let id = attempt.conversation;
    if replies::get(tx, id)?.is_some() {
        return Ok(());
    }
    replies::insert(tx, id, &draft.reply)?;
    ledger::measure(tx, draft.reply.generation, &draft.usage)?;
    outbox::push_reply(tx, id, &draft.pieces, draft.reply_to)
}
