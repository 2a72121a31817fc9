//! Sends notices and the replies to commands. They need no lease: each is claimed by itself.

use std::{convert::Infallible, pin::pin, time::Duration};

use tokio::time::{sleep, timeout};

use super::{Rules, SWEEP, Worker};
use crate::{
    ids::{ConversationId, PartId},
    platform::{Address, Sent},
    records::{
        conflicts::{Conflict, ConflictKind},
        outbox::{self, Effect, Lane, Part},
    },
    store::{Lock, Result, Tx},
    time::back_off,
};

pub async fn run(worker: &Worker) -> (Infallible, Infallible) {
    let deliver = async |id, room| drop(deliver(worker, id, room).await);
    futures_util::join!(find_notices(worker), worker.notices.work(deliver))
}

async fn find_notices(worker: &Worker) -> Infallible {
    loop {
        let changed = pin!(worker.store.signals.notices.notified());
        if worker.ear.is_caught_up() {
            let waiting = worker.peek(|tx, rules| outbox::with_notices(tx, rules.bot())).await;
            for (id, room) in waiting.unwrap_or_default() {
                worker.notices.offer(id, room);
            }
        }
        let _ = timeout(SWEEP * 2, changed).await;
    }
}

/// Sends one conversation's notices, in order.
async fn deliver(worker: &Worker, id: ConversationId, room: Address) -> Result<()> {
    let mut setbacks = 0;
    while worker.hears(&room) {
        let Some(next) = worker.commit(move |tx, rules| next_free(tx, rules, id)).await? else {
            break;
        };
        let wait = async {
            if setbacks > 0 {
                sleep(back_off(setbacks, Duration::from_secs(30))).await;
            }
            worker.adapter.wait_to_send(&room).await;
        };
        if worker.stopping.run_until_cancelled(wait).await.is_none() {
            break;
        }
        let Some(part) = worker.commit(move |tx, rules| claim(tx, rules, id, next)).await? else {
            continue;
        };
        let sent = tokio::select! {
            biased;
            sent = worker.adapter.send(&part.outgoing) => sent,
            never = keep_claim(worker, part.id) => match never {},
        };
        setbacks = if matches!(sent, Sent::RefusedForNow(_) | Sent::Unknown(_)) {
            setbacks + 1
        } else {
            0
        };
        worker.commit(move |tx, rules| record(tx, rules, &part, &sent)).await?;
    }
    Ok(())
}

/// The first notice, unless somebody is sending it. One that was abandoned is in doubt.
fn next_free(tx: &Tx, rules: &Rules, id: ConversationId) -> Result<Option<PartId>> {
    tx.lock(Lock::Conversation(id))?;
    while let Some(part) = outbox::first(tx, id, Lane::Notice)? {
        if !part.is_sending {
            return Ok(Some(part.id));
        }
        if outbox::is_freshly_claimed(tx, part.id, rules.settings.lease.ttl)? {
            break;
        }
        outbox::record(
            tx,
            rules,
            &part,
            &Sent::Unknown("a process ended while sending a notice".into()),
        )?;
    }
    Ok(None)
}

fn claim(tx: &Tx, rules: &Rules, id: ConversationId, wanted: PartId) -> Result<Option<Part>> {
    tx.lock(Lock::Conversation(id))?;
    match outbox::first(tx, id, Lane::Notice)? {
        Some(part)
            if part.id == wanted
                && (!part.is_sending || outbox::is_claimed_by(tx, rules, &part)?) =>
        {
            outbox::mark_sending(tx, rules, &part).map(|()| Some(part))
        }
        _ => Ok(None),
    }
}

async fn keep_claim(worker: &Worker, id: PartId) -> Infallible {
    loop {
        sleep(worker.rules.settings.lease.ttl / 3).await;
        let _ = worker.commit(move |tx, rules| outbox::renew_claim(tx, rules, id)).await;
    }
}

/// Whatever becomes of a notice, it never causes another.
fn record(tx: &Tx, rules: &Rules, part: &Part, sent: &Sent) -> Result<()> {
    tx.lock(Lock::Conversation(part.conversation))?;
    if outbox::is_claimed_by(tx, rules, part)?
        && let Effect::Undeliverable(cause) = outbox::record(tx, rules, part, sent)?
    {
        Conflict::new(
            ConflictKind::Undeliverable,
            part.conversation,
            &format!("a notice: {cause}"),
        )
        .log(tx)?;
    }
    Ok(())
}
