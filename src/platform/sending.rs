//! What an adapter is given to send, and what came of it.

use serde::{Deserialize, Serialize};

use super::Address;
use crate::{
    ids::{Nonce, PlatformId, Subject},
    platform::api::NoAnswer,
    render::Piece,
    support::time::Time,
};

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
    /// It stays with the part, so a send in doubt is repeated with the same one.
    pub reply_token: Option<ReplyToken>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReplyToken {
    pub token: String,
    /// In milliseconds, as [`Time`] counts them.
    pub received_at: i64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Sent {
    /// With the platform's id for each message that it made of the part.
    Delivered(Vec<PlatformId>),
    /// It did not arrive. Any wait that the platform named is the next `wait_to_send`'s to keep.
    RefusedForNow(String),
    RefusedMarkup,
    /// It did not arrive, since its reply token is no good. The next try has none.
    RefusedToken,
    RefusedForGood(String),
    /// It may have arrived.
    Unknown(String),
    /// An earlier try may have arrived, and no further one could tell.
    UnknownForGood(String),
}

#[derive(Clone, Copy)]
pub enum Content<'a> {
    Text(&'a Piece),
    Choices {
        piece: &'a Piece,
        buttons: &'a [Button],
    },
    File(File<'a>),
    /// A text that notifies these people and roles. No other part notifies anybody.
    Ping {
        text: &'a str,
        whom: &'a [Pinged],
    },
    /// Several messages for one call.
    Bundle(&'a [Content<'a>]),
}

#[derive(Clone, Copy)]
pub struct File<'a> {
    pub name: &'a str,
    pub bytes: &'a [u8],
    pub caption: &'a str,
    /// What a platform that takes no uploads asks the inbox for.
    pub key: &'a Nonce,
}

pub struct Button {
    pub label: String,
    /// What a press brings back as [`Incoming::button`](super::Incoming::button). At most 30 bytes.
    pub data: String,
    /// A message that has the same effect, for a platform whose buttons only type.
    pub typed: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pinged {
    pub id: String,
    /// Empty if they have never written.
    pub name: String,
}

impl<'a> Content<'a> {
    /// The text or caption as it is sent: in the adapter's markup, unless that has been refused.
    pub fn text(self) -> &'a str {
        match self {
            Self::Text(piece) | Self::Choices { piece, .. } => {
                piece.markup.as_ref().unwrap_or(&piece.plain)
            }
            Self::File(File { caption: text, .. }) | Self::Ping { text, .. } => text,
            Self::Bundle(_) => "",
        }
    }

    pub fn has_markup(self) -> bool {
        matches!(self, Self::Text(piece) | Self::Choices { piece, .. } if piece.markup.is_some())
    }

    pub fn buttons(self) -> &'a [Button] {
        if let Self::Choices { buttons, .. } = self { buttons } else { &[] }
    }
}

impl From<NoAnswer> for Sent {
    fn from(failure: NoAnswer) -> Self {
        match failure {
            NoAnswer::Unreachable(_) => Self::RefusedForNow(failure.to_string()),
            NoAnswer::Unknown(_) => Self::Unknown(failure.to_string()),
        }
    }
}
