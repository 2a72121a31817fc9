//! How soon the binary acknowledges LINE's webhooks, at 100 a second, while it answers them.

use std::{process::Stdio, time::Duration};

use anyhow::ensure;
use axum::{Router, routing::post};
use base64::{Engine, prelude::BASE64_STANDARD};
use futures_util::future::try_join_all;
use serde_json::json;
use tokio::{
    net::TcpListener,
    time::{Instant, sleep, sleep_until},
};

use crate::support::{secret::Secret, time::Time};

const WEBHOOKS: u32 = 2000;
const PEOPLE: u32 = 500;
const GAP: Duration = Duration::from_millis(10);

pub async fn webhooks(binary: &str) -> anyhow::Result<()> {
    let (services, folder) = (TcpListener::bind("127.0.0.1:0").await?, tempfile::tempdir()?);
    let (url, hook) = (
        format!("http://{}", services.local_addr()?),
        TcpListener::bind("127.0.0.1:0").await?.local_addr()?,
    );
    let answer = json!({ "choices": [{ "index": 0, "delta": { "content": "It is on its way." }, "finish_reason": "stop" }] });
    let model = post((
        [("content-type", "text/event-stream")],
        format!("data: {answer}\n\ndata: [DONE]\n\n"),
    ));
    tokio::spawn(crate::net::server::serve(
        services,
        Router::new().route("/chat/completions", model).fallback(async || r#"{"displayName":"A"}"#),
    ));
    let line = format!(
        "token = 't', secret = 's', api_url = '{url}', webhook_url = '{url}', webhook_listen = '{hook}'"
    );
    std::fs::write(
        folder.path().join("lullbot.toml"),
        format!(
            "access.open = true\nmodel = {{ name = 'm', base_url = '{url}' }}\nline = {{ {line} }}"
        ),
    )?;
    let _bot = tokio::process::Command::new(binary)
        .arg("run")
        .current_dir(&folder)
        .stderr(Stdio::null())
        .stdout(Stdio::null())
        .kill_on_drop(true)
        .spawn()?;
    sleep(Duration::from_secs(1)).await;

    let (client, start) =
        (&reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?, Instant::now());
    let deliver = async |number: u32| {
        let due = start + GAP * number;
        sleep_until(due).await;
        let (source, message) = (
            json!({ "userId": format!("U{:032}", number % PEOPLE) }),
            json!({ "id": number.to_string(), "type": "text", "text": "Where is my order?" }),
        );
        let body = json!({ "events": [{ "type": "message", "timestamp": Time::now().0, "replyToken": "r", "source": source, "message": message }] }).to_string();
        let signature = BASE64_STANDARD.encode(Secret::exactly("s".into()).sign(body.as_bytes()));
        let status = client
            .post(format!("http://{hook}"))
            .header("x-line-signature", signature)
            .body(body)
            .send()
            .await?
            .status();
        ensure!(status == 200, "a webhook got {status}");
        Ok(due.elapsed())
    };
    let mut times = try_join_all((0..WEBHOOKS).map(deliver)).await?;
    times.sort();
    println!(
        "webhooks: acknowledged in {:.1?}, and {:.1?} at p99",
        times[times.len() / 2],
        times[times.len() * 99 / 100]
    );
    Ok(())
}
