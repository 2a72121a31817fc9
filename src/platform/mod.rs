//! What the core asks of a chat platform, and what a platform may ask of the core.

pub mod api;
mod capabilities;
mod event;
mod hearing;
mod inbox;
pub mod json;
mod memory;
pub mod mention;
mod pacer;
pub mod polling;
mod sending;
pub mod webhooks;

use async_trait::async_trait;

pub use self::{
    capabilities::{Buttons, Capabilities},
    event::{
        Address, Attachment, Cursor, EntryPoint, Event, Incoming, MediaKind, Mention, Profile,
        Quote, Receipt, Thread, Typed,
    },
    hearing::{Hearing, HearingMonitor, MOST_LAG},
    inbox::{Inbox, MenuEntry},
    memory::Memory,
    pacer::{Pacer, Priority, Rate},
    sending::{Button, Content, Envelope, File, Pinged, ReplyToken, Sent},
};
use crate::ids::{ChatId, Sequence, UserId};
pub use crate::net::DownloadError;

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
