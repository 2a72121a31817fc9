//! Edits and deletions. On an unanswered message they raise the version; on an answered one they
//! only correct the history.

use std::time::Duration;

use crate::{
    debounce,
    ids::{ConversationId, MessageId, Version},
    platform::{Address, Receipt},
    prompt::Question,
    records::{
        conversations, history, media,
        messages::{self, New, Outcome, Stored},
        people, rooms, timers, versions,
    },
    store::{Lock, Result, Tx},
    time::MINUTE,
    worker::Rules,
};

pub fn edit(tx: &Tx, rules: &Rules, new: &New, stored: &Stored) -> Result<Receipt> {
    let message = new.message;
    let keeps_text = stored.turn != Some(Version(0)) || stored.outcome == Outcome::Overheard;
    if !keeps_text {
        return Ok(Receipt::Quiet);
    }
    messages::rewrite(tx, stored.entry, &message.text, message.revision)?;
    let adds_mention = stored.outcome == Outcome::Overheard
        && new.addressed
        && tx.now.since(message.sent_at) < MINUTE * 10;
    let has_other_files = media::replace(tx, &rules.settings, stored.entry, new)?;
    match stored.turn {
        _ if message.text == stored.text && !has_other_files && !adds_mention => {}
        Some(turn) if !adds_mention => correct_history(tx, rules, stored.conversation, turn)?,
        _ => {
            let mut rhythm = people::get(tx, &rules.bot().subject(&message.sender))?.rhythm;
            let window = debounce::choose(rules.settings.debounce, &message.into(), &mut rhythm);
            let version = reopen(tx, rules, stored.conversation, window.length)?;
            messages::requeue(tx, stored.entry, version)?;
            media::want(tx, stored.entry)?;
        }
    }
    Ok(Receipt::Quiet)
}

pub fn delete(tx: &Tx, rules: &Rules, address: &Address, id: MessageId) -> Result<()> {
    let Some(room) = rooms::find(tx, rules.bot(), address)? else { return Ok(()) };
    let Some(unlocked) = messages::find(tx, room, id)? else { return Ok(()) };
    tx.lock(Lock::Conversation(unlocked.conversation))?;
    let stored = messages::find(tx, room, id)?.unwrap_or(unlocked);
    messages::erase(tx, stored.entry)?;
    match stored.turn {
        Some(turn) => correct_history(tx, rules, stored.conversation, turn),
        None => reopen(
            tx,
            rules,
            stored.conversation,
            debounce::after_deletion(rules.settings.debounce),
        )
        .map(drop),
    }
}

fn reopen(tx: &Tx, rules: &Rules, id: ConversationId, window: Duration) -> Result<Version> {
    timers::set(tx, id, window, rules.settings.debounce.max_wait)?;
    versions::raise(tx, id)
}

pub fn correct_history(tx: &Tx, rules: &Rules, id: ConversationId, turn: Version) -> Result<()> {
    if turn == Version(0) {
        return Ok(());
    }
    let (conversation, covered) = (conversations::get(tx, id)?, messages::of_turn(tx, id, turn)?);
    let room = rules.settings.model.endpoint().prompt_room();
    let question = Question::merge(tx, &covered, conversation.speaker(), room)?;
    history::correct(tx, id, turn, question.is_readable.then_some(&question.text))
}
