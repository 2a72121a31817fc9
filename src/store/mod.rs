//! The database, behind a thin seam.
//!
//! A *transition* is a plain function over a [`Tx`], written once in SQL that both SQLite and
//! PostgreSQL accept. It commits whole or not at all, and never spans a network call. It may run
//! again after a commit whose outcome is unknown, so it must recognise its own earlier work.

pub mod backup;
mod batch;
pub mod copy;
mod error;
mod migrations;
mod postgres;
mod signals;
pub mod sqlite;
#[cfg(test)]
mod tests;
mod tx;
mod value;

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use async_trait::async_trait;
use parking_lot::Mutex;

pub(crate) use self::value::{from_row, json_column, newtype_column, params, text_column};
pub use self::{
    batch::Batch,
    error::{Result, StoreError},
    postgres::examine as examine_server,
    signals::{Signal, Signals, TurnWatch},
    tx::{Lock, Tx},
    value::{Column, FromRow, Row, ToValue, Value},
};
use crate::{
    settings::Database,
    support::time::{SECOND, back_off},
};

pub trait Transition<T>: Fn(&Tx) -> Result<T> + Send + Sync + 'static {}
impl<T, F: Fn(&Tx) -> Result<T> + Send + Sync + 'static> Transition<T> for F {}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TxKind {
    Write,
    /// A quick read on a turn's path.
    Read,
    /// A read that may be long, and so must not hold up turns.
    Report,
}

pub type Job = Arc<dyn Transition<()>>;

#[async_trait]
pub trait Backend: Send + Sync {
    /// Runs the job in a transaction, and returns its signals once that is durable. Dropping the
    /// future does not take the job back.
    async fn run(&self, access: TxKind, job: Job) -> Result<Vec<Signal>>;

    /// How many turns may be taking their leases at once. Those that queue for the store hold up
    /// intake and the gate, unless it commits them all together.
    fn most_turns_starting(&self) -> usize {
        tokio::sync::Semaphore::MAX_PERMITS
    }
}

/// What to do about a database that does not exist yet.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IfMissing {
    Create,
    Fail,
}

#[derive(Clone)]
pub struct Store {
    backend: Arc<dyn Backend>,
    pub signals: Arc<Signals>,
    failing: Arc<AtomicBool>,
    last_fault: Arc<Mutex<String>>,
}

impl Store {
    pub fn new(backend: Arc<dyn Backend>) -> Self {
        Self {
            backend,
            signals: Arc::default(),
            failing: Arc::default(),
            last_fault: Arc::default(),
        }
    }

    pub async fn open(database: &Database, if_missing: IfMissing) -> Result<Self> {
        match database {
            Database::File(path) => {
                Ok(Self::new(Arc::new(sqlite::Sqlite::open(path, if_missing)?)))
            }
            Database::Server(url) => postgres::open(url, if_missing).await,
        }
    }

    pub async fn write<T: Send + 'static>(&self, transition: impl Transition<T>) -> Result<T> {
        self.run(TxKind::Write, Arc::new(transition)).await
    }

    /// For a record that nobody waits for. It is tried until the store takes it.
    pub fn write_in_background(&self, transition: impl Transition<()>) {
        let store = self.clone();
        tokio::spawn(async move { store.run_with_retries(TxKind::Write, transition).await });
    }

    pub async fn read<T: Send + 'static>(&self, query: impl Transition<T>) -> Result<T> {
        self.run(TxKind::Read, Arc::new(query)).await
    }

    pub async fn report<T: Send + 'static>(&self, query: impl Transition<T>) -> Result<T> {
        self.run(TxKind::Report, Arc::new(query)).await
    }

    /// Waits out a store that is full, locked or away. Fails only on a fault in the
    /// transition itself, which no wait would cure.
    pub async fn run_with_retries<T: Send + 'static>(
        &self,
        access: TxKind,
        transition: impl Transition<T>,
    ) -> Result<T> {
        let transition: Arc<dyn Transition<T>> = Arc::new(transition);
        let mut failures = 0;
        loop {
            match self.run(access, transition.clone()).await {
                Err(error) if error.is_transient() => failures += 1,
                result => return result,
            }
            tokio::time::sleep(back_off(failures, SECOND)).await;
        }
    }

    pub fn most_turns_starting(&self) -> usize {
        self.backend.most_turns_starting()
    }

    /// Whether the latest write could not be stored.
    pub fn is_failing(&self) -> bool {
        self.failing.load(Ordering::Relaxed)
    }

    async fn run<T: Send + 'static>(
        &self,
        access: TxKind,
        transition: Arc<dyn Transition<T>>,
    ) -> Result<T> {
        let output = Arc::new(Mutex::new(None));
        let slot = output.clone();
        let job = move |tx: &Tx| transition(tx).map(|value| *slot.lock() = Some(value));
        let outcome = self.backend.run(access, Arc::new(job)).await;
        match &outcome {
            Err(fault @ StoreError::Fault(_)) => self.log_fault(fault.to_string()),
            _ if access == TxKind::Write => self.track_health(outcome.as_ref().err()),
            _ => {}
        }
        self.signals.publish(outcome?);
        let value = output.lock().take();
        value.ok_or_else(|| StoreError::Fault("a transition was committed but not run".into()))
    }

    /// A faulty query that is asked four times a second is logged once.
    fn log_fault(&self, fault: String) {
        if std::mem::replace(&mut *self.last_fault.lock(), fault.clone()) != fault {
            tracing::error!("{fault}");
        }
    }

    /// Logs an outage when it begins and ends, not at every retry.
    fn track_health(&self, error: Option<&StoreError>) {
        match error {
            Some(error) if !self.failing.swap(true, Ordering::Relaxed) => {
                tracing::error!("{error}. Nothing is acknowledged until it can be written");
            }
            None if self.failing.swap(false, Ordering::Relaxed) => {
                tracing::info!("the database can be written again");
            }
            _ => {}
        }
    }
}
