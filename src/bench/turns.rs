//! What messages and turns cost.

use std::{
    ops::Range,
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use anyhow::ensure;
use tempfile::tempdir;

use super::rig::{Rig, cpu_time, peak_megabytes};
use crate::{records::timers, store::Signal};

const WAITING: &str = "debounce = { window = '1h', max_wait = '1h' }";
const AT_ONCE: &str = "debounce.window = '0s'\nmodel.max_concurrent = 256";
const SERVER: &str = "LULLBOT_BENCH_POSTGRES";

pub async fn intake() -> anyhow::Result<()> {
    let folder = tempdir()?;
    let rig = Rig::new(folder.path(), WAITING).await?;
    let rounds = [("each a new person's first", 0..1), ("from people already known", 1..11)];
    rig.during(async {
        for (what, ids) in rounds {
            let (began, messages) = (Instant::now(), 10_000.0 * ids.clone().count() as f64);
            for id in ids {
                rig.receive(0..10_000, id).await;
            }
            let rate = messages / began.elapsed().as_secs_f64();
            println!("intake: {rate:.0} messages a second stored durably, {what}");
        }
    })
    .await
}

pub async fn timers() -> anyhow::Result<()> {
    let folder = tempdir()?;
    let rig = Rig::new(folder.path(), WAITING).await?;
    rig.during(rig.receive(0..100_000, 1)).await?;
    let waiting = rig.worker.store.shared.read(timers::count).await?;
    println!(
        "timers: {:.0} MB at the peak, with {waiting} conversations waiting",
        peak_megabytes()?
    );
    Ok(())
}

/// The same turns, among 5,000 and among 50,000 conversations of four exchanges each.
pub async fn scaling() -> anyhow::Result<()> {
    let folders = [tempdir()?, tempdir()?];
    let small = Rig::new(folders[0].path(), AT_ONCE).await?;
    let large = Rig::new(folders[1].path(), AT_ONCE).await?;
    let rigs = [(&small, 5000), (&large, 50_000)];
    let compare = async {
        for (rig, conversations) in rigs {
            for id in 0..4 {
                answer(rig, 0..conversations, id).await;
            }
        }
        for (turns, at_once, ids) in [(100, 1, 4..9), (2000, 2000, 9..14)] {
            let [small, large] = turn_costs(rigs, turns, at_once, ids).await?;
            println!(
                "scaling: {small:.3} ms of CPU a turn, {at_once} at a time, and {large:.3} ms with \
                 ten times the data: {:.2} times",
                large / small
            );
        }
        Ok(())
    };
    small.during(large.during(compare)).await??
}

/// Each rig's median milliseconds of CPU a turn, over a round of random people for each message id.
async fn turn_costs(
    rigs: [(&Rig, usize); 2],
    turns: usize,
    at_once: usize,
    ids: Range<i64>,
) -> anyhow::Result<[f64; 2]> {
    let (mut costs, mut random) = ([Vec::new(), Vec::new()], fastrand::Rng::with_seed(1));
    // They alternate, so that both see the same machine.
    for id in ids {
        for ((rig, conversations), costs) in rigs.into_iter().zip(&mut costs) {
            let mut people: Vec<_> = (0..conversations).collect();
            random.shuffle(&mut people);
            let before = cpu_time()?;
            for together in people[..turns].chunks(at_once) {
                answer(rig, together.iter().copied(), id).await;
            }
            costs.push((cpu_time()? - before).as_secs_f64() * 1000.0 / turns as f64);
        }
    }
    Ok(costs.map(|mut costs| {
        costs.sort_by(f64::total_cmp);
        costs[costs.len() / 2]
    }))
}

pub async fn idle() -> anyhow::Result<()> {
    let (folder, period) = (tempdir()?, Duration::from_secs(20));
    let rig = Rig::new(folder.path(), "").await?;
    let before = cpu_time()?;
    rig.during(tokio::time::sleep(period)).await?;
    println!(
        "idle: {:.2}% of a core",
        (cpu_time()? - before).as_secs_f64() / period.as_secs_f64() * 100.0
    );
    Ok(())
}

/// Times one process and three at answering 3,000 stored messages. Each round leaves the database
/// larger for the next, so the first only warms up, and the others favour neither.
pub async fn postgres() -> anyhow::Result<()> {
    let Ok(url) = std::env::var(SERVER) else {
        println!("postgres: skipped; set {SERVER} to an empty database");
        return Ok(());
    };
    let rig = Rig::new(tempdir()?.path(), &format!("database = '{url}'\n{AT_ONCE}")).await?;
    for (id, processes) in [1, 1, 3, 3, 1].into_iter().enumerate() {
        rig.receive(0..3000, id as i64).await;
        let began = Instant::now();
        let start = |_| {
            Command::new(std::env::current_exe()?)
                .arg("postgres-worker")
                .stdout(Stdio::piped())
                .spawn()
        };
        let mut sent = 0;
        for worker in (0..processes).map(start).collect::<Result<Vec<_>, _>>()? {
            sent +=
                String::from_utf8(worker.wait_with_output()?.stdout)?.trim().parse::<usize>()?;
        }
        ensure!(sent == 3000, "{sent} replies to 3000 messages");
        let (rate, remark) =
            (3000.0 / began.elapsed().as_secs_f64(), if id == 0 { ", warming up" } else { "" });
        println!("postgres: {rate:.0} turns a second with {processes} processes{remark}");
    }
    Ok(())
}

pub async fn postgres_worker() -> anyhow::Result<()> {
    let rig = Rig::new(
        tempdir()?.path(),
        &format!("database = '{}'\nmodel.max_concurrent = 64", std::env::var(SERVER)?),
    )
    .await?;
    // Asking the server all the while would cost three processes three times as much.
    let until_done = async {
        loop {
            let sent = rig.sent();
            tokio::time::sleep(Duration::from_millis(50)).await;
            if rig.sent() == sent && rig.is_idle().await {
                break;
            }
        }
    };
    rig.during(until_done).await?;
    println!("{}", rig.sent());
    Ok(())
}

async fn answer(rig: &Rig, people: impl Iterator<Item = usize>, id: i64) {
    rig.receive(people, id).await;
    rig.worker.store.shared.signals.publish([Signal::Timers]);
    rig.until_idle().await;
}
