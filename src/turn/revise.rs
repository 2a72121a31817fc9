//! Edits and deletions. On an unanswered message they raise the version; on an answered one they
//! only correct the history.

use super::{
    effect::commit,
    entries, handoff,
    receive::{open_window, requeue},
};
use crate::{
    bot::{Bot, Phrase},
    debounce,
    ids::{PlatformId, Version},
    media, notices,
    platform::{Address, Receipt},
    records::{
        Input, JournalKind, Message, NewMessage, Outcome, askings, early_deletions, history,
        journal, ledger, messages, people, rooms,
    },
    store::{Lock, Result, Tx},
    support::time::{MINUTE, Time},
};

pub fn edit(tx: &Tx, bot: &Bot, new: &NewMessage, stored: &Message) -> Result<Receipt> {
    let message = new.message;
    let keeps_text = stored.turn != Some(Version(0))
        || matches!(stored.outcome, Outcome::Overheard | Outcome::Standby);
    if !keeps_text {
        return Ok(Receipt::Quiet);
    }
    messages::rewrite(tx, stored.id, &message.text, message.revision)?;
    let was_passed_over = matches!(stored.outcome, Outcome::Overheard | Outcome::Silent)
        && (!stored.addressed || stored.has_head_start);
    let adds_mention = (was_passed_over || (stored.has_head_start && stored.turn.is_none()))
        && message.addressed
        && !stored.is_acted_on
        && tx.now.since(message.sent_at) < MINUTE * 10;
    if adds_mention {
        messages::mark_addressed(tx, stored.id)?;
    }
    let has_other_files = media::replace(tx, &bot.settings, stored.id, new)?;
    if message.text == stored.text && !has_other_files && !adds_mention {
        return Ok(Receipt::Quiet);
    }
    journal::add(tx, stored.conversation, JournalKind::Edit, "", "")?;
    let tell_operators = || {
        handoff::report_change(tx, bot, stored, Phrase::RelayChanged.with("text", &message.text))
    };
    match stored.turn {
        Some(turn) if !adds_mention => {
            entries::correct_history(tx, bot, stored.conversation, turn)?;
            tell_operators()?;
        }
        // The agent has committed to this message, so the edit is stored but the message is not
        // asked again.
        None if commit::covers(bot, stored) => {
            tell_operators()?;
            notices::say(tx, bot, stored.conversation, Phrase::EditTooLate)?;
            return Ok(Receipt::Noticed);
        }
        _ => {
            let mut rhythm = people::get(tx, &bot.id().subject(&message.sender))?.rhythm;
            let window = bot.window(&message.into(), &mut rhythm);
            let version = open_window(tx, bot, stored.conversation, window.length)?;
            requeue(tx, stored.id, version)?;
        }
    }
    Ok(Receipt::Quiet)
}

pub fn delete(tx: &Tx, bot: &Bot, address: &Address, id: &PlatformId) -> Result<()> {
    let room = rooms::find(tx, bot.id(), address)?;
    let Some((room, unlocked)) =
        room.zip(room.map(|room| messages::find(tx, room, id)).transpose()?.flatten())
    else {
        return if bot.capabilities.reorders {
            early_deletions::add(tx, bot.id(), &address.chat, id)
        } else {
            Ok(())
        };
    };
    let quoters = messages::quoting(tx, room, id)?;
    tx.lock_all(
        quoters.iter().chain([&unlocked]).map(|message| Lock::Conversation(message.conversation)),
    )?;
    erase(tx, bot, address, &messages::find(tx, room, id)?.unwrap_or(unlocked))?;
    for quoter in messages::quoting(tx, room, id)?
        .iter()
        .filter(|now| quoters.iter().any(|locked| locked.id == now.id))
    {
        messages::erase_quote(tx, quoter.id)?;
        follow_erasure(tx, bot, quoter)?;
    }
    Ok(())
}

fn erase(tx: &Tx, bot: &Bot, address: &Address, stored: &Message) -> Result<()> {
    if !stored.is_erased() {
        journal::add(tx, stored.conversation, JournalKind::Deletion, "", "")?;
        handoff::report_change(tx, bot, stored, Phrase::RelayDeleted.into())?;
        if stored.input == Input::Operator && address.account.is_none() {
            notices::say(tx, bot, stored.conversation, Phrase::RelayNotDeleted)?;
        }
    }
    messages::erase(tx, stored.id)?;
    match stored.input {
        Input::Operator if address.account.is_none() => return Ok(()),
        Input::Operator | Input::InRoom => return history::follow_message(tx, stored.id, None),
        Input::Words | Input::Choice | Input::Decision | Input::Command => {}
    }
    let answered_at = stored.turn.map(|turn| history::answered_at(tx, stored.conversation, turn));
    let until = answered_at.transpose()?.flatten().unwrap_or(Time::END);
    ledger::erase_unseen(tx, stored.conversation, stored.stored_at, until)?;
    stored
        .turn
        .map_or(Ok(()), |turn| askings::delete_of_turn(tx, stored.conversation.turn(turn)))?;
    follow_erasure(tx, bot, stored)
}

/// Corrects the history that holds the message, or drops the answer that is being made to it.
fn follow_erasure(tx: &Tx, bot: &Bot, stored: &Message) -> Result<()> {
    match stored.turn {
        Some(turn) => entries::correct_history(tx, bot, stored.conversation, turn),
        None => open_window(
            tx,
            bot,
            stored.conversation,
            debounce::after_deletion(bot.settings.debounce),
        )
        .map(drop),
    }
}
