//! Sends notices and the replies to commands. They need no lease: each is marked `sending` by itself.

use std::{convert::Infallible, pin::pin, time::Duration};

use tokio::time::{Instant, sleep, timeout};

use super::SWEEP;
use crate::{
    bot::Bot,
    ids::{ConversationId, PartId},
    notices::MOST_REFUSALS,
    platform::{Address, Pacer, Priority, Rate, Sent},
    records::{
        alerts,
        conflicts::{Conflict, ConflictKind},
        conversations,
        outbox::{self, Lane, Part, Syntax},
    },
    render::{self, Piece},
    store::{Lock, Result, Tx},
    time::{MINUTE, SECOND, back_off},
    turn::delivery::{self, Delivery},
};
use crate::{jobs::Jobs, turn::Context};

/// Strangers get a small share of the platform's rate limit.
const REFUSALS: Rate = Rate { sends: 5, per: SECOND };

pub async fn run(
    context: Context<'_>,
    sending: &Jobs<ConversationId, Address>,
) -> (Infallible, Infallible) {
    let refusals = Pacer::new(REFUSALS);
    let deliver = async |id, room| drop(deliver(context, &refusals, id, room).await);
    futures_util::join!(find_notices(context, sending), sending.work(deliver))
}

async fn find_notices(context: Context<'_>, sending: &Jobs<ConversationId, Address>) -> Infallible {
    let mut warned_at = None::<Instant>;
    loop {
        let changed = pin!(context.store.shared.signals.notices.notified());
        let mut is_idle = false;
        if context.hearing.is_caught_up() {
            let waiting = context.store.peek(|tx, bot| {
                let waiting = outbox::with_notices(tx, bot.id())?;
                let refusals = if waiting.is_empty() { 0 } else { outbox::waiting_refusals(tx)? };
                Ok((waiting, refusals))
            });
            let (waiting, refusals) = waiting.await.unwrap_or_default();
            is_idle = waiting.is_empty();
            for (id, room) in waiting {
                sending.offer(id, room);
            }
            if refusals >= MOST_REFUSALS && warned_at.is_none_or(|at| at.elapsed() > MINUTE) {
                tracing::warn!(
                    "{refusals} strangers wait to be told that the bot is private; more are refused in silence for now"
                );
                warned_at = Some(Instant::now());
            }
        }
        let _ = timeout(context.store.shared.signals.patience(SWEEP * 2, is_idle), changed).await;
    }
}

/// Sends one conversation's notices, in order.
async fn deliver(
    context: Context<'_>,
    refusals: &Pacer,
    id: ConversationId,
    room: Address,
) -> Result<()> {
    let mut setbacks = 0;
    while context.hears(&room) {
        let Some(next) = context.store.commit(move |tx, bot| next_free(tx, bot, id)).await? else {
            break;
        };
        let wait = async {
            if setbacks > 0 {
                sleep(back_off(setbacks, Duration::from_secs(30))).await;
            }
            if next.is_refusal {
                refusals.wait_overall().await;
            }
            context.adapter.wait_to_send(&room, Priority::Notice).await;
        };
        if context.stopping.run_until_cancelled(wait).await.is_none() {
            break;
        }
        let (dialect, text) = (context.store.bot.capabilities.dialect, &next.outgoing.plain);
        let pieces = match next.unrendered {
            Some(Syntax::Plain) => render::plain(dialect, text),
            Some(Syntax::Markdown) => render::answer(dialect, text, &[]),
            None => Vec::new(),
        };
        let Some(part) =
            context.store.commit(move |tx, bot| start_sending(tx, bot, &next, &pieces)).await?
        else {
            continue;
        };
        let sent = tokio::select! {
            biased;
            sent = context.adapter.send(&part.outgoing) => sent,
            never = keep_sending(context, part.id) => match never {},
        };
        setbacks = if matches!(sent, Sent::RefusedForNow(_) | Sent::Unknown(_)) {
            setbacks + 1
        } else {
            0
        };
        context.store.commit(move |tx, bot| record(tx, bot, &part, &sent)).await?;
    }
    Ok(())
}

/// The first notice, unless somebody is sending it. One that was abandoned is in doubt.
fn next_free(tx: &Tx, bot: &Bot, id: ConversationId) -> Result<Option<Part>> {
    tx.lock(Lock::Conversation(id))?;
    while let Some(part) = outbox::first(tx, id, Lane::Notice)? {
        if !part.is_sending {
            return Ok(Some(part));
        }
        if outbox::has_live_sender(tx, part.id, bot.settings.lease.ttl)? {
            break;
        }
        record_outcome(
            tx,
            bot,
            &part,
            &Sent::Unknown("a process ended while sending a notice".into()),
        )?;
    }
    Ok(None)
}

/// Marks the notice `sending`, if it is still the first. `pieces` are its rendering, if it had none.
fn start_sending(tx: &Tx, bot: &Bot, wanted: &Part, pieces: &[Piece]) -> Result<Option<Part>> {
    tx.lock(Lock::Conversation(wanted.conversation))?;
    let first = || {
        Result::<_>::Ok(
            outbox::first(tx, wanted.conversation, Lane::Notice)?
                .filter(|part| part.id == wanted.id),
        )
    };
    let mut part: Option<Part> = first()?;
    if let Some(whole) = part.as_ref().filter(|part| part.unrendered.is_some()) {
        outbox::save_rendered(tx, whole, pieces)?;
        part = first()?;
    }
    match part {
        Some(part) if !part.is_sending || outbox::is_being_sent_by(tx, &bot.worker, &part)? => {
            outbox::mark_sending(tx, &bot.worker, &part).map(|()| Some(part))
        }
        _ => Ok(None),
    }
}

async fn keep_sending(context: Context<'_>, id: PartId) -> Infallible {
    loop {
        sleep(context.store.bot.settings.lease.ttl / 3).await;
        let _ =
            context.store.commit(move |tx, bot| outbox::renew_sending(tx, &bot.worker, id)).await;
    }
}

fn record(tx: &Tx, bot: &Bot, part: &Part, sent: &Sent) -> Result<()> {
    tx.lock(Lock::Conversation(part.conversation))?;
    if outbox::is_being_sent_by(tx, &bot.worker, part)? {
        record_outcome(tx, bot, part, sent)
    } else {
        Ok(())
    }
}

/// A notice that fails is logged, and causes no other. An alert that fails counts as not told.
fn record_outcome(tx: &Tx, bot: &Bot, part: &Part, sent: &Sent) -> Result<()> {
    let id = part.conversation;
    if let Sent::Unknown(cause) = sent {
        Conflict::new(ConflictKind::InDoubt, id, cause).log(tx)?;
    }
    let delivery = delivery::record(tx, bot, part, sent)?;
    if let Delivery::Undeliverable(cause) = &delivery {
        Conflict::new(ConflictKind::Undeliverable, id, &format!("a notice: {cause}")).log(tx)?;
    }
    match (part.alert, delivery) {
        (Some(alert), Delivery::Undeliverable(_) | Delivery::GivenUp) => {
            alerts::mark_untold(tx, &conversations::get(tx, id)?.person, alert)
        }
        _ => Ok(()),
    }
}
