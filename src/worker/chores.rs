//! Small recurring jobs: the record of uptime, reminders, the list of open questions, and a watch on
//! effects and on the rate of conflicts.

use std::convert::Infallible;

use tokio::time::sleep;

use crate::{
    bot::{BotStore, alerts},
    knowledge::open_questions,
    platform::HearingMonitor,
    records::{
        Alert, handoffs, intake,
        reports::{Filter, totals, totals::Slice},
    },
    store::{Result, Tx},
    support::time::{DAY, HOUR, MINUTE, SECOND, Time},
    turn::{approval, effect, handoff},
};

pub async fn run(store: &BotStore, hearing: &HearingMonitor) -> (Infallible, Infallible, (), ()) {
    futures_util::join!(
        record_uptime(store, hearing),
        look_each_minute(store),
        watch_effects(store),
        remind_at_opening(store)
    )
}

async fn watch_effects(store: &BotStore) {
    while store.bot.settings.has_effects() {
        sleep(SECOND * 5).await;
        let _ = store.commit(|tx, _| effect::doubt_overdue(tx)).await;
        if store.bot.settings.has_approvals() {
            for id in store.peek(|tx, _| approval::neglected(tx)).await.unwrap_or_default() {
                let _ = store.commit(move |tx, bot| approval::move_on(tx, bot, id)).await;
            }
        }
    }
}

async fn remind_at_opening(store: &BotStore) {
    while store.bot.settings.handoff.hours.is_some() {
        sleep(SECOND * 5).await;
        for id in store.peek(|tx, _| handoffs::due_for_reminder(tx)).await.unwrap_or_default() {
            let _ = store.commit(move |tx, bot| handoff::remind_at_opening(tx, bot, id)).await;
        }
    }
}

async fn record_uptime(store: &BotStore, hearing: &HearingMonitor) -> Infallible {
    loop {
        sleep(SECOND).await;
        if hearing.is_caught_up() {
            let steady = hearing.steady_for();
            let _ = store.commit(move |tx, bot| intake::record_uptime(tx, bot.id(), steady)).await;
            sleep(intake::HEARTBEAT - SECOND).await;
        }
    }
}

async fn look_each_minute(store: &BotStore) -> Infallible {
    loop {
        sleep(MINUTE).await;
        if let Ok(true) = store.shared.report(open_questions::is_list_due).await {
            let _ = store.commit(|tx, _| open_questions::list_for_owners(tx)).await;
        }
        if let Ok(true) = store.shared.report(is_rising_sharply).await {
            let _ = store.commit(|tx, _| alerts::raise(tx, Alert::Conflicts)).await;
        }
    }
}

/// Whether this hour and the last had three times the conflicts a turn of the day before them.
fn is_rising_sharply(tx: &Tx) -> Result<bool> {
    let count = |since: Time, until: Time| {
        let Slice { work, tally, .. } = totals::slice(tx, &Filter::default(), since..until)?;
        Result::<_>::Ok((
            tally.conflicts,
            work.turns,
            tally.conflicts as f64 / work.turns.max(1) as f64,
        ))
    };
    let hour = tx.now.start_of(HOUR);
    let (conflicts, _, lately) = count(hour - HOUR, Time::END)?;
    if conflicts < 20 {
        return Ok(false);
    }
    // With under 20 earlier turns there is no baseline, so the threshold is about one conflict a
    // turn.
    let (_, turns, earlier) = count(hour - DAY, hour - HOUR)?;
    Ok(lately >= 3.0 * if turns < 20 { 0.34 } else { earlier.max(0.1) })
}
