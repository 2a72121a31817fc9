//! PostgreSQL: a pool of threads, each with a connection, that run the same transitions side by
//! side. Advisory locks stand in for SQLite's single writer.

mod connection;
mod pipeline;
mod tls;
mod upgrade;
mod verifier;

use std::{
    sync::{Arc, Weak, atomic::Ordering},
    thread,
    time::Duration,
};

use async_trait::async_trait;
use parking_lot::Mutex;
use postgres::{Client, SimpleQueryMessage, fallible_iterator::FallibleIterator};
use tokio::sync::oneshot;

use self::connection::Connection;
use super::{
    Backend, IfMissing, Job, Result, Signal, Signals, Store, StoreError, TxKind, migrations,
};
use crate::{
    ids::ConversationId,
    support::{secret::Secret, time::SECOND},
};

/// A connection mostly waits for the server, so turns have several.
const TURN_CONNECTIONS: usize = 8;
const REPORT_CONNECTIONS: usize = 2;
/// Each start leads to six more transactions, so in a backlog two at once fill the connections.
const TURNS_STARTING: usize = 2;

type QueuedJob = (TxKind, Job, oneshot::Sender<Result<Vec<Signal>>>);

struct Postgres {
    turns: flume::Sender<QueuedJob>,
    reports: flume::Sender<QueuedJob>,
}

pub(super) async fn open(url: &Secret, if_missing: IfMissing) -> Result<Store> {
    let server = Arc::new(tls::PostgresServer::parse(url)?);
    on_own_connection(server.clone(), move |client| upgrade::upgrade(client, if_missing)).await?;
    let process = fastrand::u64(..);
    let store = Store::new(Arc::new(Postgres {
        turns: pool(&server, process, TURN_CONNECTIONS),
        reports: pool(&server, process, REPORT_CONNECTIONS),
    }));
    if if_missing == IfMissing::Create {
        let signals = Arc::downgrade(&store.signals);
        thread::spawn(move || {
            while relay_signals(&server, process, &signals).is_err() {
                let Some(signals) = signals.upgrade() else { return };
                signals.is_relayed.store(false, Ordering::Relaxed);
                signals.publish([Signal::Timers]);
                thread::sleep(SECOND);
            }
        });
    }
    Ok(store)
}

/// Checks that the server takes writes, and leaves it as it is.
/// Returns whether it is in the current format.
pub async fn examine(url: &Secret) -> Result<bool> {
    let examine = |client: &mut Client| {
        let format = upgrade::format_of(client)?;
        if format > 0 {
            client.batch_execute("DELETE FROM format WHERE false")?;
        }
        migrations::is_current(format)
    };
    on_own_connection(tls::PostgresServer::parse(url)?.into(), examine).await
}

async fn on_own_connection<T: Send + 'static>(
    server: Arc<tls::PostgresServer>,
    work: impl FnOnce(&mut Client) -> Result<T> + Send + 'static,
) -> Result<T> {
    let work = move || {
        let mut client = server.connect()?;
        require_own_session(&mut client, &mut server.connect()?)?;
        client.batch_execute(connection::SESSION)?;
        work(&mut client)
    };
    tokio::task::spawn_blocking(work).await.map_err(|error| StoreError::Fault(error.to_string()))?
}

/// Behind a pooler in transaction mode, two clients meet the same server process, or one meets two.
fn require_own_session(client: &mut Client, other: &mut Client) -> Result<()> {
    let process_of = |client: &mut Client| {
        let answer = client.simple_query("SELECT pg_backend_pid()")?;
        Result::<_>::Ok(answer.iter().find_map(|message| match message {
            SimpleQueryMessage::Row(row) => row.get(0).map(String::from),
            _ => None,
        }))
    };
    let own = process_of(client)?;
    match process_of(client)? == own && process_of(other)? != own && process_of(client)? == own {
        true => Ok(()),
        false => Err(StoreError::Unusable(connection::POOLER.into())),
    }
}

#[async_trait]
impl Backend for Postgres {
    async fn run(&self, access: TxKind, job: Job) -> Result<Vec<Signal>> {
        let ended = || StoreError::Fault("the store's threads have ended".into());
        let pool = if access == TxKind::Report { &self.reports } else { &self.turns };
        let (reply, outcome) = oneshot::channel();
        pool.send((access, job, reply)).map_err(|_| ended())?;
        outcome.await.map_err(|_| ended())?
    }

    fn most_turns_starting(&self) -> usize {
        TURNS_STARTING
    }
}

/// The connection that was used last is used first, since it has the most statements prepared.
fn pool(server: &Arc<tls::PostgresServer>, process: u64, size: usize) -> flume::Sender<QueuedJob> {
    let (sender, requests) = flume::unbounded::<QueuedJob>();
    let idle = Arc::new(Mutex::new(Vec::<Connection>::new()));
    for _ in 0..size {
        let (server, requests, idle) = (server.clone(), requests.clone(), idle.clone());
        let run = move |access, job: &Job| loop {
            let kept = idle.lock().pop();
            let was_kept = kept.is_some();
            let mut open = kept.map_or_else(|| Connection::open(&server, process), Ok)?;
            match open.run(access, job) {
                // The server has gone since this connection was last used, and may be back.
                Err(StoreError::Unreachable(_)) if was_kept && !open.has_begun => {
                    idle.lock().clear()
                }
                lost @ Err(StoreError::Unreachable(_)) => return lost,
                outcome => {
                    idle.lock().push(open);
                    return outcome;
                }
            }
        };
        thread::spawn(move || {
            for (access, job, reply) in requests {
                let _ = reply.send(run(access, &job));
            }
        });
    }
    sender
}

/// Passes on what other processes announce, until the store is dropped.
fn relay_signals(
    server: &tls::PostgresServer,
    process: u64,
    signals: &Weak<Signals>,
) -> Result<()> {
    let own = format!("from {process},");
    let mut client = server.connect()?;
    client.batch_execute("LISTEN lullbot")?;
    signals.upgrade().inspect(|signals| signals.is_relayed.store(true, Ordering::Relaxed));
    loop {
        let notification = client.notifications().timeout_iter(Duration::from_secs(5)).next()?;
        let Some(signals) = signals.upgrade() else { return Ok(()) };
        match notification {
            Some(notification) if notification.payload().starts_with(&own) => {}
            Some(notification) => {
                let overtaken = notification.payload().split(',').filter_map(|id| id.parse().ok());
                signals.publish(overtaken.map(|id| Signal::Overtaken(ConversationId(id))));
                signals
                    .publish(notification.payload().contains("notices").then_some(Signal::Notices));
                signals.publish([Signal::Timers]);
            }
            None => client.is_valid(Duration::from_secs(5))?,
        }
    }
}
