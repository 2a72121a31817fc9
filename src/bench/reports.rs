//! The admin's commands and pages, on a week with a million conflicts and a million generations.

use std::{process::Command, time::Instant};

use anyhow::ensure;

use super::rig::Rig;
use crate::{admin, store::params};

const TOKEN: &str = "a-token-for-the-benchmark";

pub async fn reports(binary: &str) -> anyhow::Result<()> {
    let folder = tempfile::tempdir()?;
    let address = std::net::TcpListener::bind("127.0.0.1:0")?.local_addr()?;
    let rig =
        Rig::new(folder.path(), &format!("admin = {{ listen = '{address}', token = '{TOKEN}' }}"))
            .await?;
    rig.receive(0..1000, 1).await;
    rig.worker.store.shared.write(fill).await?;

    for command in [
        "conflicts",
        "conflicts --kind stale_generation",
        "conflicts --kind fenced,failed --json -n 1000",
        "conflicts --conversation terminal:7",
        "conflicts --summary",
        "why terminal:7",
    ] {
        let began = Instant::now();
        let output =
            Command::new(binary).args(command.split(' ')).current_dir(folder.path()).output()?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        println!("reports: {:4} ms  lullbot {command}", began.elapsed().as_millis());
    }
    let Rig { worker, .. } = rig;
    admin::start(worker.store.shared.clone(), worker.store.bot.settings.clone(), &[worker]).await?;
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?;
    for path in [
        "/",
        "/conflicts",
        "/conflicts?kind=sealed",
        "/conversation?conversation=terminal:7",
        "/api/conflicts",
        "/metrics",
    ] {
        let began = Instant::now();
        client
            .get(format!("http://{address}{path}"))
            .bearer_auth(TOKEN)
            .send()
            .await?
            .error_for_status()?
            .text()
            .await?;
        println!("reports: {:4} ms  GET {path}", began.elapsed().as_millis());
    }
    Ok(())
}

fn fill(tx: &crate::store::Tx) -> crate::store::Result<()> {
    let million =
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1000000)";
    let start = tx.now.0 - 600_000_000;
    let conflicts = "INSERT INTO conflicts (at, kind, conversation_id, detail, wasted_tokens, wasted_tokens_max, wasted_cost, wasted_cost_max, estimated)
        SELECT ?1 + i * 600, CASE i % 97 WHEN 0 THEN 'fenced' WHEN 1 THEN 'sealed' ELSE 'stale_generation' END,
               i % 1000 + 1, 'overtaken while the model was writing', 500, 800, 1000, 2000, 1 FROM n";
    let generations = "INSERT INTO generations (conversation_id, purpose, outcome, started_at, closed_at, prompt_tokens, turn_ms)
        SELECT i % 1000 + 1, 'reply', 'used', ?1 + i * 600, ?1 + i * 600 + 2000, 500, 2000 FROM n";
    for insert in [conflicts, generations] {
        tx.execute(&format!("{million} {insert}"), params![start])?;
    }
    let work = "INSERT INTO generation_sums SELECT started_at - started_at % 900000, conversation_id % 16, COUNT(*), 0,
        SUM(turn_ms), SUM(prompt_tokens), 0, 0, 0 FROM generations GROUP BY 1, 2";
    let waste = "INSERT INTO conflict_sums SELECT at - at % 900000, kind, conversation_id % 16, COUNT(*), SUM(wasted_tokens),
        SUM(wasted_tokens_max), SUM(wasted_cost), SUM(wasted_cost_max), COUNT(*), 0 FROM conflicts GROUP BY 1, 2, 3";
    [work, waste].into_iter().try_for_each(|insert| tx.write(insert, params![]))
}
