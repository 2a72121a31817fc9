//! Sends all that is not a turn's reply: notices, relays and operators' messages. They need no
//! lease: each is marked `sending` by itself.

use std::{cell::OnceCell, convert::Infallible, pin::pin, sync::Arc, time::Duration};

use tokio::time::{Instant, sleep, timeout};

use super::{SWEEP, desk};
use crate::{
    bot::Bot,
    ids::{ChatId, ConversationId, PartId},
    jobs::Jobs,
    notices::{
        MOST_REFUSALS,
        alerts::{Alert, raise},
        relay,
    },
    phrases::Phrase,
    platform::{Adapter, Address, Pacer, Priority, Rate, Sent},
    records::{
        alerts,
        conflicts::{Conflict, ConflictKind},
        conversations,
        outbox::{self, Author, File, Lane, Part, Syntax},
    },
    render::{self, Piece},
    store::{Lock, Result, Tx},
    time::{MINUTE, SECOND, back_off},
    turn::{
        Context,
        delivery::{self, Delivery},
        handoff,
    },
};

/// Strangers get a small share of the platform's rate limit.
const REFUSALS: Rate = Rate { sends: 5, per: SECOND };

/// The lanes that are being sent, each with where it leads.
pub type Lanes = Jobs<(ConversationId, Lane), Address>;

pub async fn run(
    context: Context<'_>,
    sending: &Lanes,
    neighbours: &[Arc<dyn Adapter>],
) -> ((), Infallible, Infallible) {
    let (refusals, operators) = (Pacer::new(REFUSALS), OnceCell::new());
    let find_operators = async { drop(desk::find(context).await.map(|room| operators.set(room))) };
    let deliver =
        async |lane, room| drop(deliver(context, (&refusals, neighbours), lane, room).await);
    futures_util::join!(
        find_operators,
        find_notices(context, sending, &operators),
        sending.work(deliver)
    )
}

async fn find_notices(
    context: Context<'_>,
    sending: &Lanes,
    operators: &OnceCell<Address>,
) -> Infallible {
    let mut warned_at = None::<Instant>;
    loop {
        let changed = pin!(context.store.shared.signals.notices.notified());
        let mut is_idle = false;
        if context.hearing.is_caught_up() {
            let takes_relays = operators.get().is_some();
            let waiting = context.store.peek(move |tx, bot| {
                let waiting = outbox::with_notices(tx, bot.id(), takes_relays)?;
                let refusals = if waiting.is_empty() { 0 } else { outbox::waiting_refusals(tx)? };
                Ok((waiting, refusals))
            });
            let (waiting, refusals) = waiting.await.unwrap_or_default();
            is_idle = waiting.is_empty();
            for (id, lane, room) in waiting {
                let destination = match (lane, operators.get(), room.account()) {
                    (Lane::Relay, Some(operators), _) => operators.clone(),
                    (Lane::AccountOwner, _, Some(owner)) => Address::private(ChatId(owner.0)),
                    _ => room,
                };
                sending.offer((id, lane), destination);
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

/// Sends one lane's notices, in order.
async fn deliver(
    context: Context<'_>,
    (refusals, neighbours): (&Pacer, &[Arc<dyn Adapter>]),
    (id, lane): (ConversationId, Lane),
    room: Address,
) -> Result<()> {
    let mut setbacks = 0;
    while context.hears(&room) {
        let Some(next) = context.store.commit(move |tx, bot| next_free(tx, bot, id, lane)).await?
        else {
            break;
        };
        let wait = async {
            if setbacks > 0 {
                sleep(back_off(setbacks, Duration::from_secs(30))).await;
            }
            if next.is_refusal {
                refusals.wait_overall().await;
            }
            let bytes = match &next.file {
                Some(file) => fetch(context, neighbours, file).await,
                None => Ok(Vec::new()),
            };
            context.adapter.wait_to_send(&room, Priority::Notice).await;
            bytes
        };
        let Some(bytes) = context.stopping.run_until_cancelled(wait).await else { break };
        let (dialect, text) = (context.store.bot.capabilities.dialect, &next.outgoing.plain);
        let pieces = match next.unrendered {
            Some(_) if lane != Lane::Notice => render::headed(dialect, text),
            Some(Syntax::Plain) => render::plain(dialect, text),
            Some(Syntax::Markdown) => render::answer(dialect, text, &[]),
            None => Vec::new(),
        };
        let Some(mut part) =
            context.store.commit(move |tx, bot| start_sending(tx, bot, &next, &pieces)).await?
        else {
            continue;
        };
        part.outgoing.room = room.clone();
        let send = async {
            match (&part.file, bytes) {
                (None, _) => context.adapter.send(&part.outgoing).await,
                (Some(file), Ok(bytes)) => {
                    context.adapter.send_file(&part.outgoing, &file.name, &bytes).await
                }
                (Some(_), Err(cause)) => Sent::RefusedForGood(cause),
            }
        };
        let sent = tokio::select! {
            biased;
            sent = send => sent,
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

/// Downloads a file from the platform that it was sent on.
async fn fetch(
    context: Context<'_>,
    neighbours: &[Arc<dyn Adapter>],
    file: &File,
) -> Result<Vec<u8>, String> {
    let mut adapters =
        [context.adapter].into_iter().chain(neighbours.iter().map(|adapter| &**adapter));
    let source = adapters.find(|adapter| adapter.capabilities().bot.platform() == file.platform);
    let source = source.ok_or(format!("this process has no token for {}", file.platform))?;
    let limit = context.store.bot.settings.limits.file_bytes();
    crate::media::download(source, &file.reference, limit).await.map_err(|error| error.to_string())
}

/// The first notice, unless somebody is sending it. One that was abandoned is in doubt.
fn next_free(tx: &Tx, bot: &Bot, id: ConversationId, lane: Lane) -> Result<Option<Part>> {
    tx.lock(Lock::Conversation(id))?;
    while let Some(part) = outbox::first(tx, id, lane)? {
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
            outbox::first(tx, wanted.conversation, wanted.lane)?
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

/// A notice that fails is logged. An alert then counts as not told, and operators learn of what
/// did not pass between them and a person.
fn record_outcome(tx: &Tx, bot: &Bot, part: &Part, sent: &Sent) -> Result<()> {
    let id = part.conversation;
    if let Sent::Unknown(cause) = sent {
        Conflict::new(ConflictKind::InDoubt, id, cause).log(tx)?;
    }
    let delivery = delivery::record(tx, bot, part, sent)?;
    if let Delivery::Undeliverable(cause) = &delivery {
        Conflict::new(ConflictKind::Undeliverable, id, &format!("a notice: {cause}")).log(tx)?;
        part.entry.map_or(Ok(()), |entry| handoff::take_back(tx, bot, id, entry))?;
        part.follows.map_or(Ok(()), |follows| handoff::note_refused_relay(tx, id, follows))?;
    }
    let words = match delivery {
        Delivery::Undeliverable(cause) => Phrase::RelayUndelivered.with("cause", cause),
        Delivery::GivenUp => Phrase::RelayInDoubt.into(),
        Delivery::Delivered | Delivery::Ready | Delivery::Doubted => return Ok(()),
    };
    match part {
        Part { alert: Some(alert), .. } => {
            alerts::mark_untold(tx, &conversations::get(tx, id)?.person, *alert)
        }
        Part { author: Some(Author::Operator), .. } => relay::say(tx, bot, id, words),
        Part { file: Some(file), .. } => {
            relay::say(tx, bot, id, Phrase::RelayFileLost.with("name", &file.name))
        }
        Part { lane: Lane::Relay, .. } => raise(tx, Alert::Operators),
        _ => Ok(()),
    }
}
