//! Tool servers that speak MCP, behind one small trait.

mod answers;
mod connection;
mod errors;
mod process;
mod secrets;
pub mod tasks;

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use serde_json::{Map, Value};

pub use self::{answers::Output, connection::Connection};
use crate::settings;

#[async_trait]
pub trait McpServer: Send + Sync {
    /// Of its table in the settings.
    fn name(&self) -> &str;
    fn settings(&self) -> &settings::ToolServer;
    fn state(&self) -> ServerState;

    /// Returns once its first start has ended either way, or `within` of when that began.
    async fn until_started(&self, _within: Duration) {}

    /// Makes one try. The caller keeps the deadline.
    async fn call(&self, tool: &str, arguments: Map<String, Value>, meta: Value) -> CallResult;
}

#[derive(Clone)]
pub enum ServerState {
    Starting,
    Up(Arc<[Tool]>),
    /// `failures` counts the starts in a row that came to nothing.
    Down {
        cause: String,
        failures: u32,
    },
}

pub struct Tool {
    pub name: String,
    pub description: String,
    pub parameters: Value,
    /// What the server says of it.
    pub has_read_only_hint: bool,
}

/// The text of the last two is ours, and holds nobody's words.
pub enum CallResult {
    Done(Output),
    Failed(String),
    /// It did not reach the server.
    Unsent(String),
    /// It may have.
    Unknown(String),
}

impl Tool {
    pub fn is_read_only(&self, settings: &settings::ToolServer) -> bool {
        settings
            .read_only
            .as_ref()
            .map_or(self.has_read_only_hint, |listed| listed.contains(&self.name))
    }

    /// A name in `approve` that is not among the server's tools may be a misspelling of any that acts, so all those need it.
    pub fn needs_approval(&self, settings: &settings::ToolServer, all: &[Self]) -> bool {
        let is_stray = |name: &String| all.iter().all(|tool| tool.name != *name);
        settings.approve.contains(&self.name)
            || (!self.is_read_only(settings) && settings.approve.iter().any(is_stray))
    }

    pub fn is_for_everyone(&self, settings: &settings::ToolServer) -> bool {
        settings.everyone.contains(&self.name)
    }
}
