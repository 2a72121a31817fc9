//! Language models, behind one small trait.

mod definition;
pub mod health;
mod meter;
pub mod openai;
pub mod reasoning;
mod rehearsal;
pub mod written_calls;

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;

pub use self::{
    definition::Definition,
    meter::{Meter, Usage},
    rehearsal::Rehearsal,
};
use crate::text::tokens;

#[async_trait]
pub trait Model: Send + Sync {
    /// Makes one call, within its deadlines. Dropping the future hangs up.
    async fn complete(
        &self,
        request: &Request<'_>,
        meter: &Meter,
    ) -> Result<Completion, ModelError>;

    /// The models that the server lists. Empty if it will not say.
    async fn names(&self) -> Vec<String> {
        Vec::new()
    }
}

#[async_trait]
pub trait Embedder: Send + Sync {
    fn name(&self) -> &str;

    /// Makes one call, which gives each text a vector.
    async fn embed(&self, texts: &[String]) -> Result<Embedded, ModelError>;
}

pub struct Embedded {
    pub vectors: Vec<Vec<f32>>,
    pub usage: Usage,
}

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub model: &'a str,
    pub messages: &'a [PromptMessage],
    pub tools: &'a [Definition],
    /// Ends the system message, if the server takes the tools.
    pub about_tools: &'a str,
    /// A limit on the answer, in place of the owner's.
    pub most_tokens: Option<u32>,
}

#[derive(Clone, Debug)]
pub enum PromptMessage {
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
        images: Vec<Image>,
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
    /// The same for the reasoning that led to it, as fields of the message. On a round's first call.
    pub reasoning: serde_json::Map<String, serde_json::Value>,
}

#[derive(Debug, Default)]
pub struct Completion {
    pub text: String,
    pub calls: Vec<ToolCall>,
    pub ending: FinishReason,
    /// The server took the request only without its images.
    pub is_blind: bool,
    /// What the server turned down before it took the request.
    pub losses: Vec<RefusedAbility>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FinishReason {
    #[default]
    Whole,
    /// The server stopped at its limit on output.
    AtLimit,
    /// It gave a reason that we do not know.
    Doubtful,
    /// The model was still calling tools, or fell silent after a call.
    Unfinished,
}

#[derive(Debug)]
pub struct RefusedAbility {
    pub ability: Ability,
    /// Whether the server never takes it, and is not offered it for a while.
    pub is_lasting: bool,
    /// The server's own, without the key. They may quote the prompt.
    pub words: String,
}

#[derive(Clone, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Ability {
    Images,
    Tools,
    #[strum(to_string = "reasoning beside tools")]
    Reasoning,
    /// One tool, whose schema the server refuses.
    #[strum(to_string = "the tool {0}")]
    Tool(String),
}

impl PromptMessage {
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
            Self::Tool { images, .. } => images.len() as i64 * tokens::PER_IMAGE,
            Self::System(_) => 0,
        };
        tokens::PER_MESSAGE + tokens::estimate(self.text()) + besides_text
    }
}

impl<'a> Request<'a> {
    pub fn plain(model: &'a str, messages: &'a [PromptMessage]) -> Self {
        Self { model, messages, tools: &[], about_tools: "", most_tokens: None }
    }

    pub fn tokens(&self) -> i64 {
        self.messages.iter().map(PromptMessage::tokens).sum::<i64>()
            + tokens::estimate(self.about_tools)
            + Definition::tokens(self.tools)
    }
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{cause}")]
pub struct ModelError {
    pub kind: ErrorKind,
    /// For logs. Holds no key and nobody's text.
    pub cause: String,
    pub retry_after: Option<Duration>,
    /// The server's own, without the key. They may quote the prompt.
    pub words: String,
}

impl ModelError {
    pub fn new(kind: ErrorKind, cause: impl Into<String>) -> Self {
        Self { kind, cause: cause.into(), retry_after: None, words: String::new() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The server is down, slow or busy.
    Outage,
    /// The server is up, but this answer is of no use.
    BadAnswer,
    Overflow,
    TooLong,
    /// Its reasoning used up the limit on output, and would again.
    NoRoomToAnswer,
    Key,
    Credit,
    UnknownModel,
    /// The server will not take this request.
    Refused,
}

impl ErrorKind {
    pub fn is_transient(self) -> bool {
        matches!(self, Self::Outage | Self::BadAnswer)
    }

    pub fn needs_owner(self) -> bool {
        matches!(self, Self::Key | Self::Credit | Self::UnknownModel)
    }
}
