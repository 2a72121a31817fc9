//! Sends each alert to each owner, and again later if it did not reach them.

use std::{collections::BTreeMap, convert::Infallible, pin::pin};

use tokio::time::{Instant, timeout};

use crate::{
    bot::{Bot, BotStore, access},
    ids::{Subject, UserId},
    knowledge::open_questions,
    notices,
    platform::{Adapter, Address, HearingMonitor},
    records::{Alert, Body, Purpose, alerts, conversations},
    store::{Lock, Result, Tx},
    support::time::{DAY, HOUR, SECOND, Time},
};

const QUESTIONS_LISTED: usize = 5;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct PendingAlert {
    raised_at: Time,
    alert: Alert,
    owner: Subject,
}

pub async fn run(store: &BotStore, adapter: &dyn Adapter, hearing: &HearingMonitor) -> Infallible {
    // How often each was tried, and when last.
    let mut tried = BTreeMap::<PendingAlert, (u32, Instant)>::new();
    loop {
        let raised = pin!(store.shared.signals.alerts.notified());
        tried.retain(|_, (_, at)| at.elapsed() < HOUR * 2);
        if hearing.is_caught_up() {
            for untold in store.peek(untold).await.unwrap_or_default() {
                let (tries, at) = tried.entry(untold.clone()).or_insert((0, Instant::now()));
                if at.elapsed() >= (SECOND * 5 * tries.saturating_pow(2)).min(HOUR) {
                    (*tries, *at) = (*tries + 1, Instant::now());
                    send(store, adapter, untold).await;
                }
            }
        }
        let _ = timeout(SECOND * 10, raised).await;
    }
}

fn untold(tx: &Tx, bot: &Bot) -> Result<Vec<PendingAlert>> {
    let mut untold = Vec::new();
    for (alert, raised_at) in alerts::raised_since(tx, tx.now - DAY)? {
        for owner in access::owners(tx, bot)? {
            if owner.platform() == bot.id().platform()
                && !alerts::is_told(tx, &owner, alert, raised_at)?
            {
                untold.push(PendingAlert { raised_at, alert, owner });
            }
        }
    }
    Ok(untold)
}

async fn send(
    store: &BotStore,
    adapter: &dyn Adapter,
    PendingAlert { raised_at, alert, owner }: PendingAlert,
) {
    let Some(chat) = adapter.private_chat(&UserId(owner.id().into())).await else {
        return tracing::warn!(%owner, ?alert, "no private chat could be opened for an alert");
    };
    let room = Address::private(chat);
    let tell = store.commit(move |tx, bot| {
        let (_, id) = conversations::open(tx, bot.id(), &room, &owner)?;
        tx.lock(Lock::Conversation(id))?;
        if !alerts::mark_told(tx, &owner, alert, raised_at)? {
            return Ok(());
        }
        let language = conversations::get(tx, id)?.language;
        let book = bot.phrases.book(language.as_deref());
        let mut text = book.say(crate::bot::alerts::phrase(alert));
        if alert == Alert::OpenQuestions {
            let mut new = open_questions::all(tx)?;
            new.retain(|open| open.listed_at == Some(raised_at));
            if new.is_empty() {
                return Ok(());
            }
            text = format!("{text}\n{}", open_questions::in_words(&new, QUESTIONS_LISTED, &book));
        }
        notices::push(tx, bot, id, &Purpose::Alert(alert), &Body::plain(&text), None)
    });
    let _ = tell.await;
}
