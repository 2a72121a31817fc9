//! The benchmarks. Each runs in a process of its own, on a database file with durable commits.

mod knowledge;
mod made_up;
mod reports;
mod rig;
mod shop;
mod turns;
mod webhooks;

use std::process::Command;

use anyhow::ensure;

const NAMES: [&str; 10] = [
    "intake",
    "timers",
    "scaling",
    "idle",
    "reports",
    "webhooks",
    "knowledge-2",
    "knowledge-20",
    "shop",
    "postgres",
];

/// Runs the benchmark named on the command line, or else all.
pub fn run(binary: &str) -> anyhow::Result<()> {
    let Some(name) = std::env::args().skip(1).find(|argument| !argument.starts_with('-')) else {
        for name in NAMES {
            ensure!(
                Command::new(std::env::current_exe()?).arg(name).status()?.success(),
                "{name} failed"
            );
        }
        return Ok(());
    };
    let _ = crate::net::crypto().install_default();
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        match name.as_str() {
            "intake" => turns::intake().await,
            "timers" => turns::timers().await,
            "scaling" => turns::scaling().await,
            "idle" => turns::idle().await,
            "reports" => reports::reports(binary).await,
            "webhooks" => webhooks::webhooks(binary).await,
            "knowledge-2" => knowledge::knowledge(2).await,
            "knowledge-20" => knowledge::knowledge(20).await,
            "shop" => shop::shop().await,
            "postgres" => turns::postgres().await,
            "postgres-worker" => turns::postgres_worker().await,
            _ => anyhow::bail!("the benchmarks are {}", NAMES.join(", ")),
        }
    })
}
