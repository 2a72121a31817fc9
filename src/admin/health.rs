//! Whether this process can hear and write.

use axum::http::StatusCode;
use tokio::{
    sync::Mutex,
    time::{Instant, timeout},
};

use super::{Admin, State};
use crate::{platform::Hearing, records::values, support::time::SECOND};

pub struct Check {
    pub name: String,
    pub is_well: bool,
    pub state: String,
}

/// The latest trial write. `/healthz` needs no token, so it may cause only a few a second.
#[derive(Default)]
pub struct Probe(Mutex<Option<(Instant, Result<(), String>)>>);

pub async fn checks(admin: &Admin) -> Vec<Check> {
    let store = try_write(admin).await;
    let mut checks = vec![Check {
        name: "database".into(),
        is_well: store.is_ok(),
        state: store.err().unwrap_or("can be written".into()),
    }];
    checks.extend(admin.bots.iter().map(|(bot, hearing)| {
        let (is_well, state) = match hearing.status() {
            Hearing::CaughtUp => (true, "listening".into()),
            Hearing::StandingBy => (true, "standing by while another process listens".into()),
            Hearing::Deaf(cause) => (false, format!("deaf: {cause}")),
        };
        Check { name: bot.platform().into(), is_well, state }
    }));
    checks
}

/// Names what is failing, and keeps the causes for those who have the token.
pub async fn healthz(admin: State) -> (StatusCode, String) {
    let failing: Vec<_> = checks(&admin)
        .await
        .into_iter()
        .filter(|check| !check.is_well)
        .map(|check| check.name)
        .collect();
    match failing.is_empty() {
        true => (StatusCode::OK, "ok\n".into()),
        false => (StatusCode::SERVICE_UNAVAILABLE, format!("failing: {}\n", failing.join(", "))),
    }
}

async fn try_write(admin: &Admin) -> Result<(), String> {
    let mut latest = admin.probe.0.lock().await;
    if let Some((_, outcome)) = latest.as_ref().filter(|(at, _)| at.elapsed() < SECOND / 4) {
        return outcome.clone();
    }
    let write = admin.store.write(|tx| values::set(tx, "health checked at", &tx.now.to_string()));
    let outcome = match timeout(SECOND, write).await {
        Ok(written) => written.map(drop).map_err(|error| error.to_string()),
        Err(_) => Err("a write has taken more than a second".into()),
    };
    latest.insert((Instant::now(), outcome)).1.clone()
}
