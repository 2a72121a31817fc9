//! An agent's request to commit. Any process may receive it, and only records it. The process that
//! holds the turn's lease decides it, since that one knows whether it hears.

use std::{pin::pin, time::Duration};

use tokio::time::timeout;

use crate::{
    bot::BotStore,
    ids::TurnKey,
    records::{
        agent::{self as calls, Call, Verdict},
        leases,
        ledger::Fate,
        replies,
    },
    store::{Lock, Result, Store, Tx},
    turn::{Ask, Setback},
};

/// Each side also looks for itself, since the other may be in another process.
const LOOK_AGAIN: Duration = Duration::from_millis(200);

/// Returns whether the agent may act, or nothing if there is no such turn. A repeat gets the first answer.
pub async fn request(store: &Store, turn: &TurnKey) -> Result<Option<bool>> {
    if turn.is_for_a_test() {
        return Ok(Some(false));
    }
    loop {
        let own = turn.clone();
        let verdict = store.write(move |tx| record_request(tx, &own)).await?;
        if verdict != Some(Verdict::Awaited) {
            return Ok(verdict.map(|verdict| verdict == Verdict::Granted));
        }
        let _ = timeout(LOOK_AGAIN, store.signals.commits.notified()).await;
    }
}

fn record_request(tx: &Tx, turn: &TurnKey) -> Result<Option<Verdict>> {
    let Some(Call { conversation, .. }) = calls::get(tx, turn)? else { return Ok(None) };
    tx.lock(Lock::Conversation(conversation))?;
    let Some(call) = calls::get(tx, turn)? else { return Ok(None) };
    let lease = leases::get(tx, conversation)?;
    let is_awaited = lease.is_live(tx.now)
        && lease.generation == Some(call.generation)
        && replies::get(tx, conversation)?.is_none();
    let verdict = match call.verdict {
        Some(decided @ (Verdict::Granted | Verdict::Refused)) => decided,
        _ if is_awaited => Verdict::Awaited,
        _ => Verdict::Refused,
    };
    if call.verdict != Some(verdict) {
        calls::set_verdict(tx, turn, verdict)?;
    }
    Ok(Some(verdict))
}

/// The holder's side. It runs beside the call, and returns only if the generation is dropped.
pub async fn decide(store: &BotStore, ask: &Ask<'_>, turn: &TurnKey) -> Setback {
    loop {
        let changed = pin!(store.shared.signals.commits.notified());
        match verdict(store, turn).await {
            Some(Verdict::Awaited) => {
                let turn = turn.clone();
                let grant = async {
                    ask.commit().await?;
                    ask.write(move |tx, _| calls::set_verdict(tx, &turn, Verdict::Granted)).await
                };
                if let Err(setback) = grant.await {
                    return setback;
                }
            }
            Some(Verdict::Refused) => return ask.drop_generation().await,
            Some(Verdict::Granted) => return std::future::pending().await,
            None => drop(timeout(LOOK_AGAIN, changed).await),
        }
    }
}

/// Another process refuses a commit if the lease has run out, though its holder may yet wake.
pub async fn drop_if_refused(
    store: &BotStore,
    ask: &Ask<'_>,
    turn: &TurnKey,
) -> Result<(), Setback> {
    match verdict(store, turn).await {
        Some(Verdict::Refused) => Err(ask.drop_generation().await),
        _ => Ok(()),
    }
}

async fn verdict(store: &BotStore, turn: &TurnKey) -> Option<Verdict> {
    let turn = turn.clone();
    store.read(move |tx, _| calls::get(tx, &turn)).await.ok()??.verdict
}

/// What became of a call, as its agent is told.
pub fn outcome(tx: &Tx, turn: &TurnKey) -> Result<Option<&'static str>> {
    let Some(call) = calls::get(tx, turn)? else { return Ok(None) };
    Ok(calls::ending(tx, &call)?.map(|ending| match ending.fate {
        Fate::Running => "running",
        Fate::Used if ending.is_sent => "delivered",
        Fate::Used if ending.is_silent => "silent",
        Fate::Used => "handed_off",
        Fate::Stale | Fate::NoteConflict => "dropped",
        Fate::Stopped => "stopped",
        Fate::Undeliverable => "undeliverable",
        Fate::Error | Fate::Crashed | Fate::HandedOver => "in_doubt",
    }))
}
