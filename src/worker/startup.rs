//! What a worker does once, before it listens.

use crate::{
    bot::{Bot, BotStore, Phrase, access},
    notices,
    records::{Outcome, approvals, backups, conversations, handoffs, timers},
    store::{Lock, Result, Tx},
    turn::{approval, cancel},
};

pub async fn prepare(store: &BotStore) {
    let code = claim_code().filter(|_| !store.bot.capabilities.trusts_everyone);
    if store.bot.capabilities.trusts_everyone {
        let _ = store.commit(end_rehearsed_hand_off).await;
    }
    let offered = code.clone();
    let is_unowned = store.commit(move |tx, bot| {
        recover_from_backup(tx, bot)?;
        offered.as_ref().map_or(Ok(false), |code| access::offer_code(tx, bot, code))
    });
    if let (Ok(true), Some(code)) = (is_unowned.await, code) {
        tracing::warn!("this bot has no owner yet. To become its owner, send it: /claim {code}");
    }
}

/// Ends a hand-off left over from the last terminal chat, where no operator can answer it.
fn end_rehearsed_hand_off(tx: &Tx, bot: &Bot) -> Result<()> {
    let Some(id) = conversations::newest_of(tx, bot.id())? else { return Ok(()) };
    tx.lock(Lock::Conversation(id))?;
    let was_open = handoffs::open(tx, id)?.is_some();
    handoffs::delete(tx, id)?;
    if was_open { cancel::cancel(tx, bot, id, Outcome::Stopped).map(drop) } else { Ok(()) }
}

/// Fifty random bits, in letters and digits that are hard to mistake for each other.
fn claim_code() -> Option<String> {
    const ALPHABET: &[u8; 32] = b"ABCDEFGHJKLMNPQRSTUVWXYZ23456789";
    let mut random = [0; 10];
    getrandom::fill(&mut random).ok()?;
    Some(random.iter().map(|byte| char::from(ALPHABET[usize::from(byte % 32)])).collect())
}

/// On the first start from a backup, ends its pending turns in doubt and tells their people. They
/// were probably answered after the backup was taken.
fn recover_from_backup(tx: &Tx, bot: &Bot) -> Result<()> {
    if !backups::take_mark(tx)? {
        return Ok(());
    }
    let mut pending = timers::all(tx)?;
    let with_people = handoffs::all_open(tx)?;
    pending.retain(|id| !with_people.contains(id));
    let requests = approvals::unfinished(tx)?;
    tx.lock_all(
        pending
            .iter()
            .copied()
            .chain(requests.iter().map(|open| open.conversation))
            .map(Lock::Conversation),
    )?;
    requests.iter().try_for_each(|open| approval::close_in_doubt(tx, bot, open))?;
    tx.lock_all(cancel::locks(tx, &pending)?)?;
    for id in pending {
        notices::say(tx, bot, id, Phrase::Restored)?;
        cancel::cancel(tx, bot, id, Outcome::InDoubt)?;
    }
    Ok(())
}
