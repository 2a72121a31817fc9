//! SQLite: one writer thread that commits all waiting transitions with one sync of the disk.

pub mod upgrade;

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
    thread,
    time::Duration,
};

use async_trait::async_trait;
use rusqlite::{
    Connection, ErrorCode, OpenFlags,
    config::DbConfig,
    types::{Assign, ValueRef},
};
use tokio::sync::oneshot;

use super::{
    Backend, IfMissing, Job, Lock, Result, Row, Signal, StoreError, Transition, Tx, TxKind, Value,
    migrations, tx::Sql,
};
use crate::support::time::Time;

const LOCK_PATIENCE: Duration = Duration::from_secs(2);
/// Bounds how long one commit keeps other processes out.
const LARGEST_BATCH: usize = 512;

type JobResult = Result<Vec<Signal>>;
type QueuedJob = ((TxKind, Job), oneshot::Sender<JobResult>);

pub struct Sqlite {
    path: PathBuf,
    requests: flume::Sender<QueuedJob>,
    /// Declared after `requests`, so that the thread has been told to end when this joins it.
    _writer: JoinOnDrop,
}

impl Sqlite {
    pub fn open(path: &Path, if_missing: IfMissing) -> Result<Self> {
        match if_missing {
            IfMissing::Create => create_private(path).map_err(|error| unopenable(path, &error))?,
            IfMissing::Fail if !path.exists() => {
                let fix = "start the bot first, or point --config at its settings";
                return Err(StoreError::Unusable(format!("{} is missing; {fix}", path.display())));
            }
            IfMissing::Fail => {}
        }
        let connection = upgrade::connect_upgraded(path)?;
        let (requests, waiting) = flume::unbounded();
        let own_path = path.to_owned();
        let writer = thread::spawn(move || serve(&own_path, connection, &waiting));
        Ok(Self { path: path.to_owned(), requests, _writer: JoinOnDrop(Some(writer)) })
    }
}

#[async_trait]
impl Backend for Sqlite {
    async fn run(&self, access: TxKind, job: Job) -> JobResult {
        let ended = || StoreError::Fault("the store's thread has ended".into());
        if access == TxKind::Report {
            let path = self.path.clone();
            let report = move || {
                let connection = connect(&path)?;
                // It reads most pages once, and then closes.
                connection.execute_batch("PRAGMA cache_size = -2000")?;
                commit(&connection, &Time::now, &[(access, job)])?.remove(0)
            };
            return tokio::task::spawn_blocking(report).await.map_err(|_| ended())?;
        }
        let (reply, outcome) = oneshot::channel();
        self.requests.send(((access, job), reply)).map_err(|_| ended())?;
        outcome.await.map_err(|_| ended())?
    }
}

/// Lets the last connection fold its log into the database file before the process exits.
struct JoinOnDrop(Option<thread::JoinHandle<()>>);

impl Drop for JoinOnDrop {
    fn drop(&mut self) {
        let _ = self.0.take().map(thread::JoinHandle::join);
    }
}

fn serve(path: &Path, connection: Connection, requests: &flume::Receiver<QueuedJob>) {
    let mut kept = Some(connection);
    while let Ok(first) = requests.recv() {
        let batch = [first].into_iter().chain(requests.try_iter()).take(LARGEST_BATCH);
        let (jobs, replies): (Vec<_>, Vec<_>) = batch.unzip();
        let outcomes = kept.take().map_or_else(|| connect(path), Ok).and_then(|connection| {
            let outcomes = commit(&connection, &Time::now, &jobs);
            let signals = || outcomes.iter().flatten().flatten().flatten();
            if signals().any(|signal| matches!(signal, Signal::Erased)) {
                let _ = empty_log(&connection);
            }
            if signals().any(|signal| matches!(signal, Signal::Bulk)) {
                let _ = connection.release_memory();
            }
            // After any other failure, only a new connection sees a mended or replaced file.
            if matches!(outcomes, Ok(_) | Err(StoreError::Locked)) {
                kept = Some(connection);
            }
            outcomes
        });
        let outcomes =
            outcomes.unwrap_or_else(|error| jobs.iter().map(|_| Err(error.clone())).collect());
        for (reply, outcome) in replies.into_iter().zip(outcomes) {
            let _ = reply.send(outcome);
        }
    }
}

/// The write-ahead log still holds the pages of erased text. Turns cannot wait for a reader that is
/// in the way, so then later commits overwrite them.
fn empty_log(connection: &Connection) -> rusqlite::Result<()> {
    connection.busy_timeout(LOCK_PATIENCE / 20)?;
    let emptied = connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)");
    connection.busy_timeout(LOCK_PATIENCE).and(emptied)
}

/// Runs the jobs in one transaction. If one is faulty they run again one by one, so that it fails
/// alone; a savepoint for each would copy every page that it touches.
pub fn commit(
    mut connection: &Connection,
    clock: &dyn Fn() -> Time,
    jobs: &[(TxKind, Job)],
) -> Result<Vec<JobResult>> {
    let writes = jobs.iter().any(|(access, _)| *access == TxKind::Write);
    let sql = &mut connection;
    let mut run_all = || -> Result<Vec<_>> {
        Sql::execute(sql, if writes { "BEGIN IMMEDIATE" } else { "BEGIN" }, &[])?;
        migrations::require_current(format_of(sql)?)?;
        let outcomes = jobs
            .iter()
            .map(|(_, job)| Tx::run(sql, clock(), job).map(Ok))
            .collect::<Result<_>>()?;
        Sql::execute(sql, "COMMIT", &[]).map(|_| outcomes)
    };
    let outcomes = run_all();
    if !connection.is_autocommit() {
        connection.execute_batch("ROLLBACK")?;
    }
    match outcomes {
        Err(fault) if !fault.is_transient() && jobs.len() == 1 => Ok(vec![Err(fault)]),
        Err(fault) if !fault.is_transient() => {
            Ok(jobs.chunks(1).map(|job| commit(connection, clock, job)?.remove(0)).collect())
        }
        outcomes => outcomes,
    }
}

/// For the little that is done to a file which may be older.
pub(super) fn run_in_any_format(
    mut connection: &Connection,
    job: impl Transition<()>,
) -> Result<()> {
    Tx::run(&mut connection, Time::now(), &(Arc::new(job) as Job)).map(drop)
}

/// Leaves the format as it is.
pub(super) fn connect(path: &Path) -> Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    prepare(Connection::open_with_flags(path, flags)?)
}

/// Checks that the file is whole and takes writes, and leaves it as it is.
/// Returns whether it is in the current format.
pub fn examine(path: &Path) -> Result<bool> {
    let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    connection.busy_timeout(LOCK_PATIENCE * 2)?;
    let is_current = migrations::is_current(format_of(&connection)?)?;
    let verdict: String = connection.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
    if verdict != "ok" {
        return Err(StoreError::Corrupt(verdict));
    }
    connection.execute_batch("BEGIN IMMEDIATE; CREATE TABLE trial (x); ROLLBACK")?;
    Ok(is_current)
}

pub(super) fn format_of(connection: &Connection) -> Result<i64> {
    Ok(connection.prepare_cached("PRAGMA user_version")?.query_row([], |row| row.get(0))?)
}

/// Refuses a newer format before anything is written.
pub fn prepare(connection: Connection) -> Result<Connection> {
    connection.busy_timeout(LOCK_PATIENCE)?;
    connection.set_prepared_statement_cache_capacity(256);
    // Otherwise SQLite plans many statements anew for each set of parameters.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    migrations::after(format_of(&connection)?)?;
    // A commit changes a few small rows, and writes a whole page for each. So a new file has small ones.
    connection.execute_batch(
        "PRAGMA page_size = 2048; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
         PRAGMA temp_store = MEMORY; PRAGMA secure_delete = ON; PRAGMA journal_size_limit = 67108864;
         PRAGMA cache_size = -32000; PRAGMA wal_autocheckpoint = 4000",
    )?;
    Ok(connection)
}

/// The file holds people's messages, so only its owner may read it.
fn create_private(path: &Path) -> io::Result<()> {
    if path.is_file() {
        return Ok(());
    }
    path.parent().map(fs::create_dir_all).transpose()?;
    crate::support::files::private().create(true).open(path).map(drop)
}

fn unopenable(path: &Path, error: &io::Error) -> StoreError {
    let cause = format!("{}: {error}", path.display());
    match error.kind() {
        io::ErrorKind::StorageFull => StoreError::Full,
        io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem => {
            StoreError::ReadOnly(cause)
        }
        _ => StoreError::Unusable(cause),
    }
}

impl Sql for &Connection {
    fn execute(&mut self, sql: &str, params: &[Value]) -> Result<u64> {
        Ok(self.prepare_cached(sql)?.execute(rusqlite::params_from_iter(params))? as u64)
    }

    /// `RETURNING` would build a temporary table each time.
    fn insert(&mut self, sql: &str, params: &[Value]) -> Result<i64> {
        Sql::execute(self, sql, params).map(|_| self.last_insert_rowid())
    }

    fn query(
        &mut self,
        sql: &str,
        params: &[Value],
        each: &mut dyn FnMut(&mut Row) -> Result<()>,
    ) -> Result<()> {
        let mut statement = self.prepare_cached(sql)?;
        let mut rows = statement.query(rusqlite::params_from_iter(params))?;
        while let Some(row) = rows.next()? {
            each(&mut Row(&mut (0..).map_while(|column| owned(row.get_ref(column).ok()?))))?;
        }
        Ok(())
    }

    /// The one writer already holds the whole database.
    fn lock(&mut self, _: &Lock, _: bool) -> Result<bool> {
        Ok(true)
    }
}

fn owned(value: ValueRef) -> Option<Value<'static>> {
    Some(match value {
        ValueRef::Null => Value::Integer(None),
        ValueRef::Integer(n) => Value::Integer(Some(n)),
        ValueRef::Text(text) => {
            Value::Text(Some(String::from_utf8_lossy(text).into_owned().into()))
        }
        ValueRef::Blob(bytes) => Value::Blob(Some(bytes.to_vec().into())),
        ValueRef::Real(_) => return None,
    })
}

impl rusqlite::ToSql for Value<'_> {
    fn to_sql(&self, slot: Assign) -> rusqlite::Result<()> {
        match self {
            Value::Integer(Some(n)) => slot.assign_int(*n),
            Value::Text(Some(text)) => slot.assign_transient_text(text),
            Value::Blob(Some(bytes)) => slot.assign_transient_blob(bytes),
            _ => slot.assign_null(),
        }
    }
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        use ErrorCode::*;
        let cause = error.to_string();
        match error.sqlite_error_code() {
            Some(DatabaseBusy | DatabaseLocked | FileLockingProtocolFailed) => Self::Locked,
            Some(DiskFull) => Self::Full,
            Some(SystemIoFailure | OutOfMemory) => Self::Disk(cause),
            Some(ReadOnly | PermissionDenied | CannotOpen) => Self::ReadOnly(cause),
            Some(DatabaseCorrupt | NotADatabase) => Self::Corrupt(cause),
            _ => Self::Fault(cause),
        }
    }
}
