//! `/stop`, `/new`, `/retry` and `/resend`.

use std::time::Duration;

use super::{CommandCall, Response};
use crate::{
    bot::{Bot, Phrase},
    notices,
    records::{
        Body, Conversation, NewMessage, Outcome, Purpose, conversations, effects, history,
        history::LastAnswer, messages, timers,
    },
    store::{Result, Tx},
    turn::{cancel, effect::commit, receive},
};

pub fn stop(tx: &Tx, call: &CommandCall) -> Response {
    let has_acted =
        !effects::open(tx, call.id)?.is_empty() || !effects::under_way(tx, call.id)?.is_empty();
    call.says(match cancel::cancel(tx, call.bot, call.id, Outcome::Stopped)? {
        _ if has_acted => Phrase::StoppedMidway,
        true => Phrase::Stopped,
        false => Phrase::NothingToStop,
    })
}

pub fn start_afresh(tx: &Tx, call: &CommandCall) -> Response {
    if !call.governs_room {
        return call.says(Phrase::OnlyAdmins);
    }
    begin_history(tx, call.bot, call.new)?;
    call.says(Phrase::NewHistory)
}

pub fn begin_history(tx: &Tx, bot: &Bot, new: &NewMessage) -> Result<()> {
    cancel::cancel(tx, bot, new.conversation, Outcome::Stopped)?;
    history::begin(tx, new.room)
}

/// Makes the last turn's messages wait again, in place of its exchange.
pub fn retry(tx: &Tx, call: &CommandCall) -> Response {
    let conversation = conversations::get(tx, call.id)?;
    if conversation.is_with_people {
        return call.says(Phrase::AlreadyHandedOff);
    }
    if timers::get(tx, call.id)?.is_some() || conversation.is_being_erased {
        return call.says(Phrase::StillWorking);
    }
    let current = conversation.history;
    let since = history::get(tx, current)?.began_at;
    let Some(turn) = messages::last_turn(tx, call.id, since)? else {
        return call.says(Phrase::NothingToRetry);
    };
    let mut covered = messages::of_turn(tx, call.id, turn)?;
    covered.retain(|message| !message.is_erased() && message.outcome != Outcome::HandedOff);
    if covered.is_empty() {
        return call.says(Phrase::NothingToRetry);
    }
    let is_committed = covered.iter().any(|message| commit::covers(call.bot, message));
    if is_committed && !commit::is_safe_to_repeat(call.bot) {
        return call.says(Phrase::RetryWouldRepeat);
    }
    history::withdraw(tx, call.id, turn, current)?;
    effects::reopen(tx, call.id, turn)?;
    let version = receive::open_window(tx, call.bot, call.id, Duration::ZERO)?;
    covered.iter().try_for_each(|message| receive::ask_again(tx, message.id, version))?;
    commit::repeat_at(tx, call.id, version)?;
    // A typed `/retry` needs no response, since the typing indicator shows. A slash command must
    // get one.
    if call.new.message.is_slash_command() { call.says(Phrase::Retrying) } else { Ok(None) }
}

pub fn resend(tx: &Tx, call: &CommandCall) -> Response {
    let Conversation { is_being_erased, is_with_people, .. } = conversations::get(tx, call.id)?;
    if is_with_people {
        return call.says(Phrase::AlreadyHandedOff);
    }
    let Some(LastAnswer { text, sections, is_unseen }) =
        history::last_answer(tx, call.id)?.filter(|_| !is_being_erased)
    else {
        return call.says(Phrase::NothingToResend);
    };
    let reply_to = call.new.to_reply_to(tx)?.filter(|_| !call.new.message.is_slash_command());
    let purpose = Purpose::Answer { for_history: is_unseen.then(|| text.clone()) };
    if !is_unseen {
        // The history has it already, and so gets no second copy.
        notices::keep_for_transcript(tx, call.bot, call.id, &text, "the last answer, once more")?;
    }
    let body = Body::answer(text, sections);
    notices::respond(tx, call.bot, call.new, &purpose, &body, reply_to).map(|_| None)
}
