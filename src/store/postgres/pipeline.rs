//! Sends statements without waiting for each, because a hosted database may be 20 ms away.
//! The server runs them in order, and their answers must be collected in that order.

use std::{collections::HashMap, sync::Arc};

use futures_util::{
    FutureExt,
    future::{BoxFuture, MaybeDone, maybe_done},
};
use tokio::runtime::{Builder, Runtime};
use tokio_postgres::{
    Client, Row, SimpleQueryMessage, Statement,
    types::{ToSql, Type},
};

use super::tls::PostgresServer;
use crate::store::{Result, StoreError, Value};

#[derive(Default)]
pub struct QueryResult {
    pub rows: Vec<Row>,
    pub changed: u64,
}

type Pending = MaybeDone<BoxFuture<'static, Result<QueryResult>>>;

pub struct Pipeline {
    runtime: Runtime,
    client: Arc<Client>,
    statements: HashMap<String, Statement>,
    pending: Vec<Pending>,
    answers: Vec<QueryResult>,
    /// It dooms the transaction, and is given again in case a caller has passed over it.
    first_error: Option<StoreError>,
}

impl Pipeline {
    pub fn open(server: &PostgresServer) -> Result<Self> {
        let runtime = Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|error| StoreError::Unreachable(error.to_string()))?;
        let client = Arc::new(runtime.block_on(server.connect_async())?);
        let (statements, pending, answers, first_error) = Default::default();
        Ok(Self { runtime, client, statements, pending, answers, first_error })
    }

    pub fn send(&mut self, sql: &str, params: &[Value]) -> Result<()> {
        let (statement, client) = (self.prepare(sql, params)?, self.client.clone());
        let params: Vec<_> = params.iter().map(|param| typed(param).0).collect();
        self.start(async move {
            let params: Vec<_> =
                params.iter().map(|param| &**param as &(dyn ToSql + Sync)).collect();
            Ok(match statement.columns() {
                [] => QueryResult {
                    changed: client.execute(&statement, &params).await?,
                    rows: Vec::new(),
                },
                _ => QueryResult { rows: client.query(&statement, &params).await?, changed: 0 },
            })
        });
        Ok(())
    }

    /// For statements without parameters or rows.
    pub fn send_text(&mut self, sql: String) {
        let client = self.client.clone();
        self.start(async move {
            Ok(client.batch_execute(&sql).await.map(|()| QueryResult::default())?)
        });
    }

    /// Sends at once, and never looks at the answer.
    pub fn send_and_forget(&mut self, sql: &str) {
        self.send_text(sql.into());
        self.pending.pop();
        self.runtime.block_on(tokio::task::yield_now());
    }

    /// Waits for the answers to all that was sent since the last call, or for the first error.
    pub fn collect(&mut self) -> Result<Vec<QueryResult>> {
        self.wait().map(|()| std::mem::take(&mut self.answers))
    }

    /// Gives up whatever was sent before.
    pub fn start_over(&mut self, sql: &str) -> Result<Vec<SimpleQueryMessage>> {
        (self.pending, self.answers, self.first_error) = Default::default();
        Ok(self.runtime.block_on(self.client.simple_query(sql))?)
    }

    /// The driver sends a request when its future is first polled.
    fn start(&mut self, request: impl Future<Output = Result<QueryResult>> + Send + 'static) {
        let mut request = maybe_done(request.boxed());
        (&mut request).now_or_never();
        self.pending.push(request);
    }

    fn wait(&mut self) -> Result<()> {
        for mut request in std::mem::take(&mut self.pending) {
            self.runtime.block_on(&mut request);
            let answer = std::pin::Pin::new(&mut request).take_output().transpose();
            self.answers
                .extend(answer.map_err(|error| self.first_error.get_or_insert(error).clone())?);
        }
        self.first_error.clone().map_or(Ok(()), Err)
    }

    fn prepare(&mut self, sql: &str, params: &[Value]) -> Result<Statement> {
        if let Some(statement) = self.statements.get(sql) {
            return Ok(statement.clone());
        }
        self.wait()?;
        let types: Vec<_> = params.iter().map(|param| typed(param).1).collect();
        let statement =
            self.runtime.block_on(self.client.prepare_typed(&sql.replace('?', "$"), &types));
        let statement = statement.map_err(|error| self.first_error.insert(error.into()).clone())?;
        self.statements.insert(sql.into(), statement.clone());
        Ok(statement)
    }
}

fn typed(value: &Value) -> (Box<dyn ToSql + Send + Sync>, Type) {
    match value {
        Value::Integer(n) => (Box::new(*n), Type::INT8),
        Value::Text(text) => (Box::new(text.as_deref().map(String::from)), Type::TEXT),
        Value::Blob(bytes) => (Box::new(bytes.as_deref().map(Vec::from)), Type::BYTEA),
    }
}
