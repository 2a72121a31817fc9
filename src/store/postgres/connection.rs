//! One connection: its transactions, its prepared statements and its errors.

use std::{collections::HashMap, error::Error as _, time::Instant};

use postgres::{
    Client, SimpleQueryMessage, Statement,
    error::SqlState,
    types::{ToSql, Type},
};

use super::tls::Server;
use crate::{
    store::{
        Access, Job, Lock, Result, Row, Signal, StoreError, Tx, Value, migrations, params, tx::Sql,
    },
    time::{SECOND, Time},
};

/// The server ends a transaction that a paused process left open, which frees its locks. Commits
/// are durable whatever the server's default is.
const SESSION: &str = "SET idle_in_transaction_session_timeout = '3s'; SET lock_timeout = '10s';
    SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off'";
const NOW_AND_FORMAT: &str =
    "SELECT (extract(epoch FROM clock_timestamp()) * 1000)::bigint, MAX(version) FROM format";
/// A notification's payload holds 8,000 bytes. Polling finds the rest.
const MOST_ANNOUNCED: usize = 300;

pub(super) struct Connection {
    pub client: Client,
    statements: HashMap<String, Statement>,
    used_at: Instant,
}

impl Connection {
    pub fn open(server: &Server) -> Result<Self> {
        let mut client = server.connect()?;
        client.batch_execute(SESSION)?;
        Ok(Self { client, statements: HashMap::new(), used_at: Instant::now() })
    }

    /// The server may have restarted while this connection was idle.
    pub fn if_alive(mut self) -> Option<Self> {
        (self.used_at.elapsed() < SECOND || self.client.is_valid(SECOND).is_ok()).then_some(self)
    }

    /// A transition that lost a deadlock has changed nothing, and runs again at once.
    pub fn run(&mut self, access: Access, job: &Job) -> Result<Vec<Signal>> {
        let mut tries = 0;
        loop {
            let outcome = self.run_once(access, job);
            self.used_at = Instant::now();
            if outcome.is_err() {
                self.client.batch_execute("ROLLBACK")?;
            }
            tries += 1;
            if tries == 3 || !matches!(outcome, Err(StoreError::Locked)) {
                return outcome;
            }
        }
    }

    fn run_once(&mut self, access: Access, job: &Job) -> Result<Vec<Signal>> {
        let begin = match access {
            Access::Write => "BEGIN ISOLATION LEVEL READ COMMITTED",
            Access::Read => "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
            Access::Report => {
                "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;
                 SET LOCAL idle_in_transaction_session_timeout = 0"
            }
        };
        let began = self.client.simple_query(&format!("{begin}; {NOW_AND_FORMAT}"))?;
        let numbers = began.iter().find_map(|message| match message {
            SimpleQueryMessage::Row(row) => row.get(0)?.parse().ok().zip(row.get(1)?.parse().ok()),
            _ => None,
        });
        let (now, format) = numbers.ok_or(StoreError::Empty)?;
        migrations::require_current(format)?;
        let signals = Tx::run(self, Time(now), job)?;
        let overtaken: Vec<_> = (signals.iter())
            .filter_map(|signal| match signal {
                Signal::Overtaken(conversation) => Some(conversation.to_string()),
                _ => None,
            })
            .take(MOST_ANNOUNCED)
            .collect();
        if overtaken.is_empty() {
            self.client.batch_execute("COMMIT")?;
        } else {
            self.client
                .batch_execute(&format!("NOTIFY lullbot, '{}'; COMMIT", overtaken.join(",")))?;
        }
        Ok(signals)
    }

    fn prepare(&mut self, sql: &str, params: &[Value]) -> Result<Statement> {
        if let Some(statement) = self.statements.get(sql) {
            return Ok(statement.clone());
        }
        let types: Vec<_> = params.iter().map(|param| typed(param).1).collect();
        let statement = self.client.prepare_typed(&sql.replace('?', "$"), &types)?;
        self.statements.insert(sql.into(), statement.clone());
        Ok(statement)
    }
}

impl Sql for Connection {
    fn execute(&mut self, sql: &str, params: &[Value]) -> Result<u64> {
        let statement = self.prepare(sql, params)?;
        Ok(self.client.execute(&statement, &bound(params))?)
    }

    fn insert(&mut self, sql: &str, params: &[Value]) -> Result<i64> {
        let statement = self.prepare(&format!("{sql} RETURNING id"), params)?;
        Ok(self.client.query_one(&statement, &bound(params))?.try_get(0)?)
    }

    fn query(
        &mut self,
        sql: &str,
        params: &[Value],
        each: &mut dyn FnMut(&mut Row) -> Result<()>,
    ) -> Result<()> {
        let statement = self.prepare(sql, params)?;
        for row in self.client.query(&statement, &bound(params))? {
            each(&mut Row(&mut (0..row.len()).map_while(|column| owned(&row, column))))?;
        }
        Ok(())
    }

    fn lock(&mut self, lock: &Lock, wait: bool) -> Result<bool> {
        let key = match lock {
            Lock::Conversation(id) => format!("conversation {id}"),
            Lock::History(id) => format!("history {id}"),
            Lock::Notes(scope) => format!("notes {}", scope.as_str()),
            Lock::Claim => "named claim".into(),
        };
        let sql = if wait {
            "SELECT true FROM pg_advisory_xact_lock(hashtextextended(?1, 0))"
        } else {
            "SELECT pg_try_advisory_xact_lock(hashtextextended(?1, 0))"
        };
        let statement = self.prepare(sql, params![key])?;
        Ok(self.client.query_one(&statement, &[&key])?.try_get(0)?)
    }
}

fn typed<'a>(value: &'a Value) -> (&'a (dyn ToSql + Sync), Type) {
    match value {
        Value::Integer(n) => (n, Type::INT8),
        Value::Text(text) => (text, Type::TEXT),
        Value::Blob(bytes) => (bytes, Type::BYTEA),
    }
}

fn bound<'a>(params: &'a [Value]) -> Vec<&'a (dyn ToSql + Sync)> {
    params.iter().map(|param| typed(param).0).collect()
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
            // A unique violation is a lost race to create a row, which the next try finds.
            SqlState::LOCK_NOT_AVAILABLE | SqlState::UNIQUE_VIOLATION => Self::Locked,
            ref state => match state.code().get(..2) {
                Some("40") => Self::Locked,
                Some("08" | "53" | "57") => Self::Unreachable(cause),
                Some("28" | "3D") => Self::Unusable(cause),
                Some("58") => Self::Disk(cause),
                Some("XX") => Self::Corrupt(cause),
                _ => Self::Fault(cause),
            },
        }
    }
}
