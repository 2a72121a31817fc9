//! `lullbot health`, for a container's health check. It needs no listener.

use anyhow::ensure;

use super::{output::say, serve::no_platform};
use crate::{
    adapters,
    records::intake::{self, HEARTBEAT},
    settings::Settings,
    store::{IfMissing, Store},
};

/// A bot notes its uptime only while it hears its platform, and only if the database takes writes.
pub async fn health(settings: &Settings) -> anyhow::Result<()> {
    let adapters = adapters::configured(settings)?;
    ensure!(!adapters.is_empty(), no_platform());
    let store = Store::open(&settings.database, IfMissing::Fail).await?;
    let (now, spans) = store.report(|tx| Ok((tx.now, intake::uptime(tx)?))).await?;
    for bot in adapters.iter().map(|adapter| adapter.capabilities().bot) {
        ensure!(
            spans
                .iter()
                .any(|(own, _, seen_at)| *own == bot && now.since(*seen_at) <= HEARTBEAT * 2),
            "{} is not being served: the bot is stopped, cut off, or cannot write its database",
            bot.platform()
        );
        say!("{} is being served", bot.platform())?;
    }
    Ok(())
}
