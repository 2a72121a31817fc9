//! What a transition sees of the database.

use std::{
    cell::RefCell,
    collections::BTreeSet,
    panic::{AssertUnwindSafe, catch_unwind},
};

use super::{FromRow, Job, Result, Row, Signal, StoreError, Value};
use crate::{
    ids::{ConversationId, HistoryId, Scope},
    support::time::Time,
};

/// One connection of one backend. Statements name their parameters `?1`, `?2` and so on.
pub(super) trait Sql {
    fn execute(&mut self, sql: &str, params: &[Value]) -> Result<u64>;

    /// Its error may come from any later call, or from the commit.
    fn write(&mut self, sql: &str, params: &[Value]) -> Result<()> {
        self.execute(sql, params).map(drop)
    }

    /// Returns whether that is of any use. If so, queries find no rows until it has ended.
    fn begin_reading_ahead(&mut self) -> bool {
        false
    }

    fn end_reading_ahead(&mut self) -> Result<()> {
        Ok(())
    }

    /// Returns the new row's `id`.
    fn insert(&mut self, sql: &str, params: &[Value]) -> Result<i64>;

    fn query(
        &mut self,
        sql: &str,
        params: &[Value],
        each: &mut dyn FnMut(&mut Row) -> Result<()>,
    ) -> Result<()>;

    /// Returns whether the lock was taken, which is always so if asked to wait.
    fn lock(&mut self, lock: &Lock, wait: bool) -> Result<bool>;
}

/// Held until the transaction ends. Locks must be taken in ascending order, by kind and then by id,
/// or two transactions on PostgreSQL could wait for each other.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lock {
    Conversation(ConversationId),
    History(HistoryId),
    /// All notes of one scope.
    Notes(Scope),
    /// The open questions, and the names of taught files.
    Teaching,
    /// The right to become the first owner.
    Claim,
}

pub struct Tx<'a> {
    locks: RefCell<BTreeSet<Lock>>,
    sql: RefCell<&'a mut dyn Sql>,
    signals: RefCell<Vec<Signal>>,
    /// The store's clock, which on PostgreSQL is the server's.
    pub now: Time,
}

impl Tx<'_> {
    /// Runs a job inside a transaction that the backend has opened.
    pub(super) fn run(sql: &mut dyn Sql, now: Time, job: &Job) -> Result<Vec<Signal>> {
        let (locks, signals) = Default::default();
        let tx = Tx { sql: RefCell::new(sql), locks, signals, now };
        catch_unwind(AssertUnwindSafe(|| job(&tx)))
            .unwrap_or_else(|_| Err(StoreError::Fault("a transition panicked".into())))?;
        Ok(tx.signals.into_inner())
    }

    /// Returns the number of rows changed.
    pub fn execute(&self, sql: &str, params: &[Value]) -> Result<u64> {
        self.sql.borrow_mut().execute(sql, params)
    }

    /// For a change whose count does not matter, so that nobody need wait for it.
    pub fn write(&self, sql: &str, params: &[Value]) -> Result<()> {
        self.sql.borrow_mut().write(sql, params)
    }

    /// Names reads that are about to be made, so that a database server is asked for all at once.
    /// They find nothing here, and what they return is thrown away.
    pub fn read_ahead<T>(&self, reads: impl FnOnce() -> T) -> Result<()> {
        if !self.sql.borrow_mut().begin_reading_ahead() {
            return Ok(());
        }
        reads();
        self.sql.borrow_mut().end_reading_ahead()
    }

    /// Inserts one row, and returns its `id`. If another transaction has just made a row with the
    /// same key, this one is run again.
    pub fn insert<T: FromRow>(&self, sql: &str, params: &[Value]) -> Result<T> {
        let id = self.sql.borrow_mut().insert(sql, params)?;
        T::from_row(&mut Row(&mut std::iter::once(Value::Integer(Some(id)))))
    }

    pub fn all<T: FromRow>(&self, sql: &str, params: &[Value]) -> Result<Vec<T>> {
        let mut rows = Vec::new();
        self.sql
            .borrow_mut()
            .query(sql, params, &mut |row| T::from_row(row).map(|row| rows.push(row)))?;
        Ok(rows)
    }

    pub fn optional<T: FromRow>(&self, sql: &str, params: &[Value]) -> Result<Option<T>> {
        Ok(self.all(sql, params)?.into_iter().next())
    }

    pub fn one<T: FromRow>(&self, sql: &str, params: &[Value]) -> Result<T> {
        self.optional(sql, params)?.ok_or_else(|| StoreError::Fault(format!("no row for: {sql}")))
    }

    /// Test builds check the order on both databases, though SQLite itself needs none.
    pub fn lock(&self, lock: Lock) -> Result<()> {
        let mut held = self.locks.borrow_mut();
        if held.contains(&lock) {
            return Ok(());
        }
        if let Some(last) =
            held.last().filter(|last| cfg!(any(test, debug_assertions)) && **last > lock)
        {
            return Err(StoreError::Fault(format!("{lock:?} was locked after {last:?}")));
        }
        self.sql.borrow_mut().lock(&lock, true)?;
        held.insert(lock);
        Ok(())
    }

    /// For a transition that will touch several of a kind: it locks them all first, in order.
    pub fn lock_all(&self, locks: impl IntoIterator<Item = Lock>) -> Result<()> {
        BTreeSet::from_iter(locks).into_iter().try_for_each(|lock| self.lock(lock))
    }

    /// Takes the lock only if it is free. It never waits, so any order will do.
    pub fn try_lock(&self, lock: Lock) -> Result<bool> {
        let is_taken = self.sql.borrow_mut().lock(&lock, false)?;
        self.locks.borrow_mut().extend(is_taken.then_some(lock));
        Ok(is_taken)
    }

    /// Announces a change once this transaction has committed.
    pub fn signal(&self, signal: Signal) {
        self.signals.borrow_mut().push(signal);
    }
}
