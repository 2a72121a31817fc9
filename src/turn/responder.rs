//! The interface of whatever answers in step 3: a model or the owner's agent. No other step knows
//! which.

use std::{convert::Infallible, sync::Arc};

use async_trait::async_trait;
use tokio::sync::{Notify, Semaphore};

use super::{
    error::GenerationError, generation::Generation, held::Held, question::MessageWithFiles,
};
use crate::{
    bot::{FilledPhrase, Phrase},
    layout::Layout,
    mcp::McpServer,
    records::Conversation,
    turn::ConversationId,
};

#[async_trait(?Send)]
pub trait Responder {
    /// Makes one generation. It must call [`Generation::begin`] before it spends anything. The future is
    /// dropped when the turn is overtaken, and must then hang up.
    async fn respond(
        &self,
        ask: &Ask,
        generation: &Generation<'_>,
    ) -> Result<Answer, GenerationError>;

    /// What `/model` may choose from. Empty if that is not known.
    async fn model_names(&self) -> Vec<String> {
        Vec::new()
    }

    /// Answers as it would a new customer, and changes nothing. `payer` is charged.
    async fn try_out(&self, _question: &str, _payer: ConversationId) -> Trial {
        Trial { remarks: vec![Phrase::TrialAgent.into()], ..Trial::default() }
    }

    /// The server that makes an approved call.
    fn tool_server(&self, _name: &str) -> Option<&dyn McpServer> {
        None
    }

    /// Work that no turn waits for. It is polled for as long as the worker runs.
    async fn chores(&self) -> Infallible;
}

/// What a responder is asked. `conversation.history` names the history to read.
pub struct Ask {
    pub conversation: Conversation,
    pub is_owner: bool,
    /// Whether there are operators to hand this turn to.
    pub may_hand_off: bool,
    /// The messages that the turn covers, in order. At least one can be read.
    pub messages: Vec<MessageWithFiles>,
}

impl Ask {
    /// An owner's private chat.
    pub fn is_owners_own(&self) -> bool {
        self.is_owner && !self.conversation.address.is_group
    }

    /// The person's own words, without files or quotes.
    pub fn words(&self) -> String {
        Vec::from_iter(self.messages.iter().map(|message| &*message.stored.text)).join("\n")
    }

    /// True if none of the messages was addressed to the bot.
    pub fn may_stay_silent(&self) -> bool {
        !self.messages.iter().any(|message| message.stored.addressed)
    }
}

pub enum Answer {
    Reply(ReplyText),
    /// Calls a person, with no words for the customer. [`Ask::may_hand_off`] must allow it.
    HandOff {
        reason: String,
        held: Held,
    },
    Silence(Held),
}

pub struct ReplyText {
    /// The question as the responder saw it, for the history.
    pub question: String,
    /// Markdown. With a layout, it tells all of that in words.
    pub text: String,
    /// Set if the answer has more than text.
    pub layout: Option<Layout>,
    /// The bot's own lines below the text, about what was left out.
    pub remarks: Vec<FilledPhrase>,
    pub held: Held,
    /// The reason for calling a person once the text is sent. [`Ask::may_hand_off`] must allow it.
    pub then_hand_off: Option<String>,
}

impl From<ReplyText> for Answer {
    /// A reply with no text is a hand-off if it calls for one, and otherwise silence.
    fn from(reply: ReplyText) -> Self {
        match reply {
            reply if !reply.text.is_empty() => Self::Reply(reply),
            ReplyText { then_hand_off: Some(reason), held, .. } => Self::HandOff { reason, held },
            ReplyText { held, .. } => Self::Silence(held),
        }
    }
}

/// What a new customer would get.
#[derive(Default)]
pub struct Trial {
    /// Markdown. Empty if there would be none.
    pub answer: String,
    pub layout: Option<Layout>,
    /// The bot's own lines: the sources, and what was not done.
    pub remarks: Vec<FilledPhrase>,
}

/// How many generations a process runs at once, over all its bots.
pub struct Slots {
    pub free: Arc<Semaphore>,
    /// Asks background work to give up its slot to a turn.
    pub wanted: Notify,
}

impl Slots {
    pub fn new(count: usize) -> Self {
        Self { free: Arc::new(Semaphore::new(count)), wanted: Notify::new() }
    }
}
