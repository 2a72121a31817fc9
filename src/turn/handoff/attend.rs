//! What a turn does in place of generating, while its conversation is with people.

use std::time::Duration;

use super::{has_unsent_relay, hours::or_when_back, is_relayed, resume};
use crate::{
    bot::{Bot, Phrase, access},
    notices::relay,
    records::{
        HandOff, HandOffCause, JournalKind, conversations, handoffs, journal, leases, messages,
        timers,
    },
    store::{Result, Tx},
    support::time::{DAY, MINUTE, SECOND, Time},
    turn::{
        attempt::{Attempt, Ended},
        ending,
    },
};

/// When operators are reminded if `resume_after` is "never". Otherwise it is at half of
/// `resume_after`.
const REMIND_AFTER: Duration = Duration::from_mins(15);
/// If no relay at all leaves for this long, the operators cannot be reached.
const LONGEST_STANDSTILL: Duration = Duration::from_mins(5);

pub fn attend(tx: &Tx, bot: &Bot, attempt: &Attempt) -> Result<Ended> {
    let id = attempt.conversation;
    let Some(mut open) = handoffs::open(tx, id)? else {
        return ending::release(tx, id, Duration::ZERO);
    };
    let conversation = conversations::get(tx, id)?;
    if !access::level_in(tx, bot, &conversation)?.is_admitted() {
        resume(tx, bot, id, &HandOff { requested_at: None, ..open }, "as they are blocked", None)?;
        return ending::release(tx, id, Duration::ZERO);
    }
    let has_operators = match open.is_in_room {
        true => !bot.rules_of(&conversation).operators.is_empty(),
        false => bot.settings.handoff.to.is_some() || open.cause == HandOffCause::AccountOwner,
    };
    if !has_operators {
        resume(
            tx,
            bot,
            id,
            &open,
            "as its operators are no longer set",
            Some(Phrase::BotIsBack.into()),
        )?;
        return ending::release(tx, id, Duration::ZERO);
    }
    // If the clock has stepped back, the waits count from now.
    for time in [Some(&mut open.began_at), open.told_at.as_mut(), open.attended_at.as_mut()]
        .into_iter()
        .flatten()
    {
        *time = tx.now.min(*time);
    }
    let (remind_at, resume_at) = deadlines(tx, bot, &open)?;
    let mut next = resume_at;
    if is_relayed(bot, &open) && attempt.covers > open.relayed {
        // At the rate limit, later bursts gather here and leave as one.
        if has_unsent_relay(tx, id)? {
            next = next.min(tx.now + SECOND);
        } else {
            relay::burst(tx, id, open.relayed, attempt.covers)?;
            open.relayed = attempt.covers;
        }
    }
    if tx.now >= resume_at {
        return time_out(tx, bot, attempt, &open);
    }
    match remind_at {
        Some(due) if tx.now >= due => {
            let minutes = tx.now.since(open.began_at).as_secs().div_ceil(MINUTE.as_secs());
            relay::say(tx, bot, id, Phrase::RelayReminder.with("minutes", minutes))?;
            journal::add(tx, id, JournalKind::Reminder, "", "")?;
            open.is_reminded = true;
        }
        Some(due) => next = next.min(due),
        None => {}
    }
    handoffs::save(tx, id, &open)?;
    // Mark them as told, so that the scheduler sends no "others are ahead of you" notice.
    timers::mark_told_of_wait(tx, id)?;
    ending::release(tx, id, next.since(tx.now).min(DAY))
}

/// When to remind the operators, if that is still to be done, and when the bot takes it back. Both
/// count from when the operators were told.
fn deadlines(tx: &Tx, bot: &Bot, open: &HandOff) -> Result<(Option<Time>, Time)> {
    let patience = bot.settings.handoff.resume_after;
    let is_owed = open.attended_at.is_none() && !open.is_reminded && is_relayed(bot, open);
    let remind_after = patience.map_or(REMIND_AFTER, |patience| patience / 2);
    let remind_at = open.told_at.filter(|_| is_owed).map(|told_at| told_at + remind_after);
    let resume_at = match (patience, open.attended_at.or(open.told_at)) {
        (None, _) => Time::END,
        (Some(patience), Some(since)) => since + patience,
        // The first relay is still queued. The hand-off does not time out while other relays keep
        // leaving.
        (Some(patience), None) => {
            let last_moved_at =
                handoffs::last_told_at(tx)?.unwrap_or_default().clamp(open.began_at, tx.now);
            last_moved_at + patience.max(LONGEST_STANDSTILL)
        }
    };
    Ok((remind_at, resume_at))
}

/// Gives the conversation back to the bot. The person is told only if nobody came, or if they have
/// messages waiting.
fn time_out(tx: &Tx, bot: &Bot, attempt: &Attempt, open: &HandOff) -> Result<Ended> {
    let id = attempt.conversation;
    let tell = match open.is_answered {
        false => Some(or_when_back(tx, bot, Phrase::NobodyCame)),
        true => (!open.is_in_room && messages::count_waiting(tx, id)? > 0)
            .then_some(Phrase::BotIsBack.into()),
    };
    if let Some(back_at) = bot.settings.operators_back_at(tx.now) {
        handoffs::set_reminder(tx, id, back_at)?;
    }
    if is_relayed(bot, open) {
        relay::say(tx, bot, id, Phrase::RelayResumed)?;
    }
    resume(tx, bot, id, open, "after handoff.resume_after", tell)?;
    leases::release(tx, id).map(|()| Ended)
}
