//! Keeps a dropped answer for the transcript, if admins may read it.

use crate::{
    bot::BotStore,
    ids::{ConversationId, GenerationId, MessageId},
    records::{conversations, ledger, messages},
    store::{Lock, Result},
};

/// What a generation wrote, whole or in part.
pub struct UnseenAnswer {
    pub generation: GenerationId,
    pub question: Vec<MessageId>,
    pub text: String,
}

/// Saves the dropped text, unless its question has been erased meanwhile: the answer may quote it.
pub async fn keep(store: &BotStore, id: ConversationId, written: UnseenAnswer) {
    if !store.bot.settings.admin.show_text || written.text.is_empty() {
        return;
    }
    let keep = store.commit(move |tx, _| {
        tx.lock(Lock::Conversation(id))?;
        let erased = written.question.iter().map(|row| messages::is_erased(tx, *row));
        if erased.collect::<Result<Vec<_>>>()?.contains(&true)
            || conversations::get(tx, id)?.is_being_erased
        {
            return Ok(());
        }
        ledger::keep_unseen(tx, written.generation, &written.text)
    });
    let _ = keep.await;
}
