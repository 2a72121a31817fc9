//! Passes each `/forget` on to the agent, and tries again until the agent confirms it.

use std::{convert::Infallible, pin::pin};

use serde::Serialize;
use tokio::time::timeout;

use super::{Agent, AgentError};
use crate::{
    bot::{BotStore, alerts},
    ids::Subject,
    records::{AgentErasure, Alert, agent_erasures},
    support::time::{DAY, HOUR, SECOND, back_off},
};

/// About half a minute of failures.
const TRIES_BEFORE_ALERT: u32 = 6;

#[derive(Serialize)]
pub struct Forget {
    pub person: Subject,
    /// Every `sessionId` that may hold their words. None is used again.
    pub sessions: Vec<String>,
}

pub async fn run(store: &BotStore, agent: &dyn Agent) -> Infallible {
    loop {
        let begun = pin!(store.shared.signals.erasures.notified());
        for erasure in store.peek(|tx, _| agent_erasures::due(tx)).await.unwrap_or_default() {
            tell(store, agent, erasure).await;
        }
        let _ = timeout(SECOND * 5, begun).await;
    }
}

async fn tell(store: &BotStore, agent: &dyn Agent, erasure: AgentErasure) {
    let AgentErasure { id, person, sessions, tries, began_at } = erasure;
    // The next try is scheduled before this one, so a crash loses nothing and two processes do not both try.
    let claim =
        store.commit(move |tx, _| agent_erasures::claim(tx, id, tries, back_off(tries + 3, HOUR)));
    if !claim.await.unwrap_or(false) {
        return;
    }
    let request =
        Forget { person, sessions: sessions.split_whitespace().map(String::from).collect() };
    let fault = agent.forget(&request).await.err();
    if let Some(fault) = &fault {
        tracing::warn!(person = %request.person, "the agent has not confirmed a /forget: {fault}");
    }
    let record = store.commit(move |tx, _| {
        if matches!(fault, Some(AgentError::TurnedAway(_)))
            || (fault.is_some() && tries >= TRIES_BEFORE_ALERT)
        {
            alerts::raise(tx, Alert::AgentForget)?;
        }
        match fault.is_none() || (tries >= TRIES_BEFORE_ALERT && tx.now.since(began_at) > DAY * 30)
        {
            true => agent_erasures::delete(tx, id),
            false => Ok(()),
        }
    });
    let _ = record.await;
}
