//! What the core asks of a chat platform, and what a platform may ask of the core.

mod event;
mod hearing;
mod inbox;
pub mod json;
pub mod mention;
mod pacer;
pub mod polling;
pub mod webhooks;

use std::time::Duration;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

pub use self::{
    event::{
        Address, Attachment, Cursor, EntryPoint, Event, Incoming, MediaKind, Mention, Quote,
        Receipt, Thread, Typed,
    },
    hearing::{Hearing, HearingMonitor, MOST_LAG},
    inbox::{Inbox, MenuEntry},
    pacer::{Pacer, Priority, Rate},
};
pub use crate::net::DownloadError;
use crate::{
    ids::{BotId, ChatId, Nonce, PlatformId, Sequence, Subject, UserId},
    render::{Dialect, Piece},
    support::time::Time,
};

#[async_trait(?Send)]
pub trait Adapter: Send + Sync {
    fn capabilities(&self) -> Capabilities;

    /// Feeds the inbox until dropped, and tells it whenever hearing changes. Nothing may be
    /// acknowledged to the platform before the inbox has taken it. An error is final, and says how
    /// to mend it; `Ok` means that no more input will come.
    async fn listen(&self, inbox: &dyn Inbox) -> anyhow::Result<()>;

    /// The webhook that the process must listen for, if the platform pushes its events.
    fn webhook(&self) -> Option<webhooks::Route> {
        None
    }

    /// Whether everything said in this room has reached the inbox. Asked only while the inbox is
    /// hearing. Must not block.
    fn has_caught_up(&self, _room: &Address) -> bool {
        true
    }

    /// Waits out rate limits, and books one send. Called right before the gate.
    async fn wait_to_send(&self, room: &Address, priority: Priority);

    /// Makes one try, with a timeout, and never a second: each try must pass the gate.
    async fn send(&self, to: &Envelope, content: Content<'_>) -> Sent;

    /// Shows what the bot is doing. Best effort; the caller may drop it at any time.
    async fn show(&self, room: &Address, activity: Activity<'_>);

    /// Fetches an [`Attachment`] of at most `limit` bytes, from the platform and nowhere else.
    async fn download(&self, _reference: &str, _limit: usize) -> Result<Vec<u8>, DownloadError> {
        Err(DownloadError::Failed("this platform has no files".into()))
    }

    /// The chat in which the bot can write to this person alone.
    async fn private_chat(&self, _person: &UserId) -> Option<ChatId> {
        None
    }

    /// The chat of the person, group or channel with this id, and where to catch up from if it is new.
    async fn find_chat(&self, id: &str) -> Result<Cursor, String> {
        Ok(Cursor::new(Address::private(ChatId(id.into())), Sequence(0)))
    }

    /// Checks the set-up without disturbing a bot that is running.
    async fn diagnose(&self) -> Vec<Finding> {
        Vec::new()
    }

    /// Checks that the bot hears all that is said in a room, can answer there, and can ping its operators.
    async fn diagnose_room(&self, _id: &str, _operators: &[&str]) -> Vec<Finding> {
        Vec::new()
    }
}

/// What a platform can do. The core asks this, and never which platform it is.
#[derive(Clone)]
pub struct Capabilities {
    pub bot: BotId,
    pub dialect: &'static dyn Dialect,
    /// Whether a part in doubt is sent again, rather than given up with a notice.
    pub resends_in_doubt: bool,
    /// Whether a send that was accepted may still end in [`Event::SendFailed`].
    pub fails_late: bool,
    /// Whether missed messages must be fetched room by room, from a cursor that the core keeps.
    pub needs_cursors: bool,
    /// Whether everyone who can reach this adapter is an owner.
    pub trusts_everyone: bool,
    /// Whether an answer is shown while it is written, in private chats.
    pub previews: bool,
    /// How often the typing indicator must be renewed.
    pub typing_interval: Duration,
}

/// Where one part goes.
#[derive(Clone, Debug)]
pub struct Envelope {
    pub room: Address,
    pub reply_to: Option<PlatformId>,
    pub nonce: Nonce,
    /// When the first try was made that may have arrived.
    pub doubted_since: Option<Time>,
    /// Set for the response to a private slash command. Nobody else may see it.
    pub only_for: Option<Subject>,
}

#[derive(Clone, Copy)]
pub enum Content<'a> {
    Text(&'a Piece),
    File {
        name: &'a str,
        bytes: &'a [u8],
        caption: &'a str,
    },
    /// A text that notifies these people and roles. No other part notifies anybody.
    Ping {
        text: &'a str,
        whom: &'a [Pinged],
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pinged {
    pub id: String,
    /// Empty if they have never written.
    pub name: String,
}

impl Content<'_> {
    /// The text or caption as it is sent: in the adapter's markup, unless that has been refused.
    pub fn text(&self) -> &str {
        match self {
            Self::Text(piece) => piece.markup.as_ref().unwrap_or(&piece.plain),
            Self::File { caption: text, .. } | Self::Ping { text, .. } => text,
        }
    }

    pub fn has_markup(&self) -> bool {
        matches!(self, Self::Text(Piece { markup: Some(_), .. }))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Sent {
    /// With the platform's id for each message that it made of the part.
    Delivered(Vec<PlatformId>),
    /// It did not arrive. Any wait that the platform named is the next `wait_to_send`'s to keep.
    RefusedForNow(String),
    RefusedMarkup,
    RefusedForGood(String),
    /// It may have arrived.
    Unknown(String),
}

#[derive(Clone, Copy, Debug)]
pub enum Activity<'a> {
    /// A generation has begun on this many messages.
    Answering(usize),
    Typing,
    /// The answer so far, which may yet be dropped.
    Preview(&'a str),
    /// The model has called this tool.
    Calling(&'a str),
    Dropped,
}

/// One result of `lullbot doctor`. A warning or a failure says how to mend it.
#[derive(Debug)]
pub enum Finding {
    Fine(String),
    Warning(String),
    Failure(String),
}
