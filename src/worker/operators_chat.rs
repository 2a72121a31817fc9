//! Finds the operators' chat, if it is on this worker's platform.

use tokio::time::sleep;

use crate::{
    bot::alerts,
    platform::{Address, Cursor},
    records::{Alert, rooms},
    support::time::{MINUTE, back_off},
    turn::Context,
};

/// With back-off, these tries take about a minute.
const TRIES_BEFORE_ALERT: u32 = 7;

/// Tries until the platform tells where it is. Relays wait in the outbox meanwhile.
pub async fn find(Context { store, adapter, .. }: Context<'_>) -> Option<Address> {
    let to = store
        .bot
        .settings
        .handoff
        .to
        .as_ref()
        .filter(|to| to.platform() == store.bot.id().platform())?;
    let mut failures = 0_u32;
    let Cursor { room, after, .. } = loop {
        failures += 1;
        match adapter.find_chat(to.id()).await {
            Ok(found) => break found,
            Err(cause) if failures.is_power_of_two() => {
                tracing::error!("handoff.to: {to} cannot be found: {cause}")
            }
            Err(_) => {}
        }
        if failures == TRIES_BEFORE_ALERT {
            let _ = store.commit(|tx, _| alerts::raise(tx, Alert::Operators)).await;
        }
        sleep(back_off(failures, MINUTE)).await;
    };
    if store.bot.capabilities.needs_cursors {
        // Give the chat a cursor now, so that a reply sent while the bot is down is fetched at the
        // next start.
        let own = room.clone();
        let _ = store
            .commit(move |tx, bot| {
                rooms::advance_cursor(tx, rooms::open(tx, bot.id(), &own)?, after, false)
            })
            .await;
    }
    store.shared.signals.publish([crate::store::Signal::Notices]);
    Some(room)
}
