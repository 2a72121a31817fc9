//! Step 4: put the reply in the outbox. Later steps use only what is stored here.

use super::Attempt;
use crate::{
    ids::{HistoryId, MessageId},
    model::Usage,
    notes::Write,
    records::{
        ledger, outbox,
        replies::{self, Progress, Reply},
    },
    render::Piece,
    store::{Result, Tx},
};

pub struct Answer {
    pub question: String,
    pub text: String,
    pub pieces: Vec<Piece>,
    pub history: HistoryId,
    pub last_message: MessageId,
    pub is_in_group: bool,
    pub writes: Vec<Write>,
    pub usage: Usage,
}

pub fn stage(tx: &Tx, attempt: &Attempt, answer: &Answer) -> Result<()> {
    let id = attempt.conversation;
    if replies::get(tx, id)?.is_some() {
        return Ok(());
    }
    let reply = Reply {
        generation: attempt.generation,
        covers: attempt.covers,
        history: answer.history,
        question: answer.question.clone(),
        answer: answer.text.clone(),
        last_message: answer.last_message,
        note_writes: (!answer.writes.is_empty())
            .then(|| serde_json::json!(answer.writes).to_string()),
        progress: Progress::default(),
    };
    replies::insert(tx, id, &reply)?;
    ledger::measure(tx, attempt.generation, &answer.usage)?;
    outbox::push_reply(tx, id, &answer.pieces, answer.is_in_group.then_some(answer.last_message))
}
