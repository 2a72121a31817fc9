//! Puts a turn's question, and what happened during the turn, in the history.

use super::{effect, question::Question};
use crate::{
    bot::Bot,
    ids::{ConversationId, HistoryId, Version},
    records::{Role, conversations, history, journal, messages},
    store::{Lock, Result, Tx},
};

/// Puts a question that gets no reply in the history.
pub fn keep_question(tx: &Tx, bot: &Bot, id: ConversationId, turn: Version) -> Result<()> {
    let conversation = conversations::get(tx, id)?;
    let question = Question::for_history(
        tx,
        bot,
        &conversation,
        messages::covered(tx, conversation.id, turn)?,
    )?;
    lock_histories(tx, bot, id, conversation.history)?;
    question.map_or(Ok(()), |text| {
        history::append(tx, conversation.history, id.turn(turn), Role::Person, tx.now, &text)
    })
}

/// Locks this history, and those in which the turn's effects began. They differ if another member of
/// a group has used `/new` since, and must then be locked in order.
pub fn lock_histories(tx: &Tx, bot: &Bot, id: ConversationId, history: HistoryId) -> Result<()> {
    let of_effects = if bot.settings.has_effects() { effect::locks(tx, id)? } else { Vec::new() };
    tx.lock_all(of_effects.into_iter().chain([Lock::History(history)]))
}

/// Puts what happened during a turn in the history, behind its question.
pub fn follow_question(tx: &Tx, bot: &Bot, id: ConversationId, turn: Version) -> Result<()> {
    effect::enter_in_history(tx, bot, id, turn)?;
    match bot.settings.agent {
        Some(_) => history::move_behind_question(tx, id, turn),
        None => Ok(()),
    }
}

pub fn correct_history(tx: &Tx, bot: &Bot, id: ConversationId, turn: Version) -> Result<()> {
    if turn == Version(0) {
        return Ok(());
    }
    let (conversation, covered) = (conversations::get(tx, id)?, messages::of_turn(tx, id, turn)?);
    let question = Question::for_history(tx, bot, &conversation, covered)?;
    if question.is_none() && history::answer_to(tx, id.turn(turn))?.is_some() {
        // The model forgets the answer too, but the person has seen it.
        journal::add_answer(tx, id.turn(turn), bot.settings.admin.show_text)?;
    }
    history::correct(tx, id, turn, question.as_deref())
}
