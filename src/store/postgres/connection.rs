//! One connection: its transactions and its errors. A transaction waits for the server only as it
//! begins, when it needs an answer, and as it commits.

use std::error::Error as _;

use postgres::{SimpleQueryMessage, error::SqlState, types::Type};

use super::{
    pipeline::{Pipeline, QueryResult},
    tls::PostgresServer,
};
use crate::{
    store::{
        Job, Lock, Result, Row, Signal, StoreError, Tx, TxKind, Value, migrations, params, tx::Sql,
    },
    support::time::Time,
};

/// The server ends a transaction that a paused process left open, which frees its locks. Commits
/// are durable whatever the server's default is.
pub const SESSION: &str =
    "SET idle_in_transaction_session_timeout = '3s'; SET lock_timeout = '10s';
    SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off'";
const PREPARE: &str = "PREPARE now_and_format AS
    SELECT (extract(epoch FROM clock_timestamp()) * 1000)::bigint, MAX(version) FROM format";
/// A notification's payload holds 8,000 bytes. Polling finds the rest.
const MOST_ANNOUNCED: usize = 300;

pub const POOLER: &str = "it is behind a pooler in transaction mode, and lullbot needs sessions of \
    its own; use the direct address, or the pooler's session mode";

pub(super) struct Connection {
    pipeline: Pipeline,
    /// Marks this process's announcements, so that it can pass over them.
    process: u64,
    /// Whether queries are only sent for now, and find no rows.
    is_reading_ahead: bool,
    /// Each query that was read ahead, with its parameters. Any write or lock voids them.
    asked_ahead: Vec<String>,
    answered_ahead: Vec<QueryResult>,
    /// Whether the last run got as far as its job.
    pub has_begun: bool,
}

impl Connection {
    pub fn open(server: &PostgresServer, process: u64) -> Result<Self> {
        let mut pipeline = Pipeline::open(server)?;
        pipeline.start_over(&format!("{SESSION}; {PREPARE}"))?;
        let (is_reading_ahead, asked_ahead, answered_ahead, has_begun) = Default::default();
        Ok(Self { pipeline, process, is_reading_ahead, asked_ahead, answered_ahead, has_begun })
    }

    /// A transition that lost a deadlock has changed nothing, and runs again at once.
    pub fn run(&mut self, access: TxKind, job: &Job) -> Result<Vec<Signal>> {
        let mut tries = 0;
        loop {
            let outcome = self.run_once(access, job);
            if outcome.is_err() {
                self.pipeline.start_over("ROLLBACK")?;
            }
            tries += 1;
            if tries == 3 || !matches!(outcome, Err(StoreError::Locked)) {
                return outcome;
            }
        }
    }

    fn run_once(&mut self, access: TxKind, job: &Job) -> Result<Vec<Signal>> {
        (self.has_begun, self.is_reading_ahead) = (false, false);
        self.asked_ahead.clear();
        let begin = match access {
            TxKind::Write => "BEGIN ISOLATION LEVEL READ COMMITTED",
            TxKind::Read => "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
            TxKind::Report => {
                "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;
                 SET LOCAL idle_in_transaction_session_timeout = 0"
            }
        };
        let began = self.pipeline.start_over(&format!("{begin}; EXECUTE now_and_format"))?;
        self.has_begun = true;
        let numbers = began.iter().find_map(|message| match message {
            SimpleQueryMessage::Row(row) => row.get(0)?.parse().ok().zip(row.get(1)?.parse().ok()),
            _ => None,
        });
        let (now, format) = numbers.ok_or(StoreError::Empty)?;
        migrations::require_current(format)?;
        let signals = Tx::run(self, Time(now), job)?;
        if access != TxKind::Write {
            self.pipeline.send_and_forget("COMMIT");
            return Ok(signals);
        }
        let overtaken: Vec<_> = (signals.iter())
            .filter_map(|signal| match signal {
                Signal::Overtaken(conversation) => Some(conversation.to_string()),
                Signal::Notices => Some("notices".into()),
                _ => None,
            })
            .take(MOST_ANNOUNCED)
            .collect();
        // After a failed write this commit is a rollback, and that write's error comes first.
        self.pipeline.send_text(match overtaken.join(",") {
            none if none.is_empty() => "COMMIT".into(),
            ids => format!("NOTIFY lullbot, 'from {},{ids}'; COMMIT", self.process),
        });
        self.pipeline.collect().map(|_| signals)
    }

    fn ask(&mut self, sql: &str, params: &[Value]) -> Result<QueryResult> {
        self.write(sql, params)?;
        Ok(self.pipeline.collect()?.pop().unwrap_or_default())
    }

    fn ask_for_one<T: for<'a> postgres::types::FromSql<'a>>(
        &mut self,
        sql: &str,
        params: &[Value],
    ) -> Result<T> {
        let row = self.ask(sql, params)?.rows.pop();
        Ok(row.ok_or_else(|| StoreError::Fault(format!("no row for: {sql}")))?.try_get(0)?)
    }
}

impl Sql for Connection {
    fn write(&mut self, sql: &str, params: &[Value]) -> Result<()> {
        self.asked_ahead.clear();
        self.pipeline.send(sql, params)
    }

    fn execute(&mut self, sql: &str, params: &[Value]) -> Result<u64> {
        Ok(self.ask(sql, params)?.changed)
    }

    fn insert(&mut self, sql: &str, params: &[Value]) -> Result<i64> {
        self.ask_for_one(&format!("{sql} RETURNING id"), params)
    }

    fn begin_reading_ahead(&mut self) -> bool {
        self.asked_ahead.clear();
        self.is_reading_ahead = true;
        true
    }

    fn end_reading_ahead(&mut self) -> Result<()> {
        self.is_reading_ahead = false;
        let mut answers = self.pipeline.collect()?;
        self.answered_ahead =
            answers.split_off(answers.len().saturating_sub(self.asked_ahead.len()));
        Ok(())
    }

    fn query(
        &mut self,
        sql: &str,
        params: &[Value],
        each: &mut dyn FnMut(&mut Row) -> Result<()>,
    ) -> Result<()> {
        let key = || format!("{params:?} {sql}");
        if self.is_reading_ahead {
            self.asked_ahead.push(key());
            return self.pipeline.send(sql, params);
        }
        let wanted = (!self.asked_ahead.is_empty()).then(key);
        let ahead = self.asked_ahead.iter().position(|asked| Some(asked) == wanted.as_ref());
        let rows = match ahead.and_then(|at| self.answered_ahead.get(at)) {
            Some(answer) => answer.rows.clone(),
            None if sql.starts_with("SELECT") => {
                self.pipeline.send(sql, params)?;
                self.pipeline.collect()?.pop().unwrap_or_default().rows
            }
            None => self.ask(sql, params)?.rows,
        };
        rows.iter().try_for_each(|row| {
            each(&mut Row(&mut (0..row.len()).map_while(|column| owned(row, column))))
        })
    }

    fn lock(&mut self, lock: &Lock, wait: bool) -> Result<bool> {
        let key = match lock {
            Lock::Conversation(id) => format!("conversation {id}"),
            Lock::History(id) => format!("history {id}"),
            Lock::Notes(scope) => format!("notes {}", scope.as_str()),
            Lock::Teaching => "named teaching".into(),
            Lock::Claim => "named claim".into(),
        };
        // The server waits for the lock before it runs what follows, so we need not.
        match wait {
            true => self
                .write(
                    "SELECT true FROM pg_advisory_xact_lock(hashtextextended(?1, 0))",
                    params![key],
                )
                .map(|()| true),
            false => self.ask_for_one(
                "SELECT pg_try_advisory_xact_lock(hashtextextended(?1, 0))",
                params![key],
            ),
        }
    }
}

fn owned(row: &postgres::Row, at: usize) -> Option<Value<'static>> {
    Some(match *row.columns().get(at)?.type_() {
        Type::INT8 => Value::Integer(row.try_get(at).ok()?),
        Type::INT4 => Value::Integer(row.try_get::<_, Option<i32>>(at).ok()?.map(i64::from)),
        Type::BOOL => Value::Integer(row.try_get::<_, Option<bool>>(at).ok()?.map(i64::from)),
        Type::BYTEA => Value::Blob(row.try_get::<_, Option<Vec<u8>>>(at).ok()?.map(Into::into)),
        _ => Value::Text(row.try_get::<_, Option<String>>(at).ok()?.map(Into::into)),
    })
}

impl From<postgres::Error> for StoreError {
    fn from(error: postgres::Error) -> Self {
        let Some(refusal) = error.as_db_error() else {
            let cause = error.source().map_or(error.to_string(), |why| format!("{error}: {why}"));
            return Self::Unreachable(cause);
        };
        // Only the message: the detail quotes rows, and so people's text.
        let cause = refusal.message().to_owned();
        match *refusal.code() {
            SqlState::DISK_FULL => Self::Full,
            SqlState::READ_ONLY_SQL_TRANSACTION => Self::Unreachable(cause),
            SqlState::IDLE_IN_TRANSACTION_SESSION_TIMEOUT => Self::Unreachable(cause),
            SqlState::INSUFFICIENT_PRIVILEGE => Self::Unusable(cause),
            SqlState::INVALID_SQL_STATEMENT_NAME | SqlState::DUPLICATE_PSTATEMENT => {
                Self::Unusable(POOLER.into())
            }
            SqlState::DATA_CORRUPTED | SqlState::INDEX_CORRUPTED => Self::Corrupt(cause),
            // A unique violation is a lost race to create a row, which the next try finds.
            SqlState::LOCK_NOT_AVAILABLE | SqlState::UNIQUE_VIOLATION => Self::Locked,
            ref state => match state.code().get(..2) {
                Some("40") => Self::Locked,
                // Hosts give XX000 for a full pool, a sleeping server or an unknown user.
                Some("08" | "53" | "57" | "XX") => Self::Unreachable(cause),
                Some("28" | "3D") => Self::Unusable(cause),
                Some("58") => Self::Disk(cause),

                _ => Self::Fault(cause),
            },
        }
    }
}
