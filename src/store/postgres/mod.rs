//! PostgreSQL: a pool of threads, each with a connection, that run the same transitions side by
//! side. Advisory locks stand in for SQLite's single writer.

mod connection;
mod tls;
mod upgrade;

use std::{
    sync::{Arc, Weak},
    thread,
    time::Duration,
};

use async_trait::async_trait;
use postgres::{Client, fallible_iterator::FallibleIterator};
use tokio::sync::oneshot;

use self::connection::Connection;
use super::{
    Access, Backend, IfMissing, Job, Result, Signal, Signals, Store, StoreError, migrations,
};
use crate::{ids::ConversationId, secret::Secret, time::SECOND};

const TURN_CONNECTIONS: usize = 8;
const REPORT_CONNECTIONS: usize = 2;

type Request = (Access, Job, oneshot::Sender<Result<Vec<Signal>>>);

struct Postgres {
    turns: flume::Sender<Request>,
    reports: flume::Sender<Request>,
}

pub(super) async fn open(url: &Secret, if_missing: IfMissing) -> Result<Store> {
    let server = Arc::new(tls::Server::parse(url)?);
    on_own_connection(server.clone(), move |client| upgrade::upgrade(client, if_missing)).await?;
    let store = Store::new(Arc::new(Postgres {
        turns: pool(&server, TURN_CONNECTIONS),
        reports: pool(&server, REPORT_CONNECTIONS),
    }));
    if if_missing == IfMissing::Create {
        let signals = Arc::downgrade(&store.signals);
        thread::spawn(move || {
            while relay_signals(&server, &signals).is_err() && signals.strong_count() > 0 {
                thread::sleep(SECOND);
            }
        });
    }
    Ok(store)
}

/// Checks that the server takes writes, and leaves it as it is. Returns whether it has our tables.
pub async fn examine(url: &Secret) -> Result<bool> {
    let examine = |client: &mut Client| {
        let format = upgrade::format_of(client)?;
        migrations::after(format)?;
        if format > 0 {
            client.batch_execute("DELETE FROM format WHERE false")?;
        }
        Ok(format > 0)
    };
    on_own_connection(tls::Server::parse(url)?.into(), examine).await
}

async fn on_own_connection<T: Send + 'static>(
    server: Arc<tls::Server>,
    work: impl FnOnce(&mut Client) -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(move || work(&mut Connection::open(&server)?.client))
        .await
        .map_err(|error| StoreError::Fault(error.to_string()))?
}

#[async_trait]
impl Backend for Postgres {
    async fn run(&self, access: Access, job: Job) -> Result<Vec<Signal>> {
        let ended = || StoreError::Fault("the store's threads have ended".into());
        let pool = if access == Access::Report { &self.reports } else { &self.turns };
        let (reply, outcome) = oneshot::channel();
        pool.send((access, job, reply)).map_err(|_| ended())?;
        outcome.await.map_err(|_| ended())?
    }
}

/// Each thread connects when it first has work, and again after it has lost the server.
fn pool(server: &Arc<tls::Server>, size: usize) -> flume::Sender<Request> {
    let (sender, requests) = flume::unbounded::<Request>();
    for _ in 0..size {
        let (server, requests) = (server.clone(), requests.clone());
        thread::spawn(move || {
            let mut kept = None;
            for (access, job, reply) in requests {
                let open = kept.take().and_then(Connection::if_alive);
                let outcome =
                    open.map_or_else(|| Connection::open(&server), Ok).and_then(|mut open| {
                        let outcome = open.run(access, &job);
                        if !matches!(outcome, Err(StoreError::Unreachable(_))) {
                            kept = Some(open);
                        }
                        outcome
                    });
                let _ = reply.send(outcome);
            }
        });
    }
    sender
}

/// Passes on what other processes announce, until the store is dropped.
fn relay_signals(server: &tls::Server, signals: &Weak<Signals>) -> Result<()> {
    let mut client = server.connect()?;
    client.batch_execute("LISTEN lullbot")?;
    loop {
        let notification = client.notifications().timeout_iter(Duration::from_secs(5)).next()?;
        let Some(signals) = signals.upgrade() else { return Ok(()) };
        match notification {
            Some(notification) => {
                let overtaken = notification.payload().split(',').filter_map(|id| id.parse().ok());
                signals.publish(overtaken.map(|id| Signal::Overtaken(ConversationId(id))));
                signals.publish([Signal::Timers, Signal::Notices]);
            }
            None => client.is_valid(Duration::from_secs(5))?,
        }
    }
}
