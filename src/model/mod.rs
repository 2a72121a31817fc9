//! Language models, behind one small trait.

pub mod health;
mod meter;

pub mod openai;
mod reasoning;
mod rehearsal;

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;

pub use self::{
    meter::{Meter, Usage},
    rehearsal::Rehearsal,
};
use crate::tokens;

#[async_trait]
pub trait Model: Send + Sync {
    /// Makes one call, within its deadlines. Dropping the future hangs up.
    async fn complete(
        &self,
        request: &Request<'_>,
        meter: &Meter,
    ) -> Result<Completion, ModelError>;
}

pub struct Request<'a> {
    pub model: &'a str,
    pub messages: &'a [Message],
    /// Function definitions, as JSON.
    pub tools: &'a [serde_json::Value],
    /// A limit on the answer, in place of the owner's.
    pub most_tokens: Option<u32>,
}

#[derive(Clone, Debug)]
pub enum Message {
    System(String),
    /// `aside` is the bot's own, and follows the person's text.
    User {
        text: String,
        images: Vec<Image>,
        aside: String,
    },
    Assistant {
        text: String,
        calls: Vec<ToolCall>,
    },
    Tool {
        call_id: String,
        text: String,
    },
}

pub type Image = Arc<[u8]>;

#[derive(Clone, Debug, Default)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    pub arguments: String,
    /// A provider's own data, which it wants back with the call.
    pub extra: Option<serde_json::Value>,
}

#[derive(Debug, Default)]
pub struct Completion {
    pub text: String,
    pub calls: Vec<ToolCall>,
    /// The server stopped at its limit on output.
    pub is_cut: bool,
    /// The server took the request only without its images.
    pub is_blind: bool,
}

impl Message {
    pub fn user(text: impl Into<String>) -> Self {
        Self::User { text: text.into(), images: Vec::new(), aside: String::new() }
    }

    pub fn text(&self) -> &str {
        let (Self::System(text)
        | Self::User { text, .. }
        | Self::Assistant { text, .. }
        | Self::Tool { text, .. }) = self;
        text
    }

    pub fn tokens(&self) -> i64 {
        let besides_text = match self {
            Self::User { images, aside, .. } => {
                images.len() as i64 * tokens::PER_IMAGE + tokens::estimate(aside)
            }
            Self::Assistant { calls, .. } => {
                calls.iter().map(|call| tokens::estimate(&call.arguments)).sum()
            }
            Self::System(_) | Self::Tool { .. } => 0,
        };
        tokens::PER_MESSAGE + tokens::estimate(self.text()) + besides_text
    }
}

impl<'a> Request<'a> {
    pub fn plain(model: &'a str, messages: &'a [Message]) -> Self {
        Self { model, messages, tools: &[], most_tokens: None }
    }

    pub fn tokens(&self) -> i64 {
        self.messages.iter().map(Message::tokens).sum::<i64>()
            + self.tools.len() as i64 * tokens::PER_TOOL
    }
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{cause}")]
pub struct ModelError {
    pub failure: Failure,
    /// For logs. Holds no key and nobody's text.
    pub cause: String,
    pub retry_after: Option<Duration>,
}

impl ModelError {
    pub fn new(failure: Failure, cause: impl Into<String>) -> Self {
        Self { failure, cause: cause.into(), retry_after: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// The server is down, slow or busy.
    Outage,
    /// The server is up, but this answer is of no use.
    BadAnswer,
    Overflow,
    TooLong,
    Key,
    Credit,
    UnknownModel,
    /// The server will not take this request.
    Refused,
}

impl Failure {
    pub fn is_transient(self) -> bool {
        matches!(self, Self::Outage | Self::BadAnswer)
    }

    pub fn needs_owner(self) -> bool {
        matches!(self, Self::Key | Self::Credit | Self::UnknownModel)
    }
}
