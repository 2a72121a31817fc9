//! What happens on a platform, in the core's words.

use strum::{EnumString, IntoStaticStr};

use crate::{
    debounce::Cues,
    ids::{ChatId, Nonce, PlatformId, Revision, Sequence, UserId},
    support::time::Time,
};

/// Where a room is on its platform.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Address {
    pub chat: ChatId,
    /// Empty outside a topic.
    pub topic: String,
    pub server: Option<String>,
    pub is_group: bool,
    /// What else the adapter needs in order to write there. It may change, and is no secret.
    pub via: Option<String>,
    /// The person whose own account this chat belongs to, if it is not the bot's. `chat` is then the
    /// customer's id.
    pub account: Option<UserId>,
}

impl Address {
    pub fn private(chat: ChatId) -> Self {
        Self { chat, ..Self::default() }
    }
}

#[derive(Clone, Debug)]
pub enum Event {
    Message(Incoming),
    /// A message as it reads now. It may arrive before the original, or with nothing changed.
    Edit(Incoming),
    Deletion {
        room: Address,
        id: PlatformId,
    },
    Typing {
        room: Address,
        person: UserId,
    },
    /// The platform has given a chat a new id.
    Moved {
        from: ChatId,
        to: ChatId,
    },
    /// Somebody has let the bot into their account's chats, or has changed what it may do there.
    Connected {
        account: UserId,
        via: String,
        may_reply: bool,
    },
    /// The platform accepted a send, and now says that it did not arrive. This may come before the
    /// send's own answer, to any process, and more than once.
    SendFailed {
        nonce: Nonce,
        cause: String,
    },
    /// The platform says that a send has arrived. It may come as a failure does.
    SendArrived {
        nonce: Nonce,
        id: PlatformId,
        is_free: bool,
    },
    /// For a platform whose messages do not say whose they are by name.
    Profile(Profile),
    /// It may have been a message, but not even its sender can be read.
    Garbled,
}

#[derive(Clone, Debug, Default)]
pub struct Incoming {
    pub room: Address,
    pub id: PlatformId,
    /// Zero if the platform has no such count.
    pub sequence: Sequence,
    pub entry_point: EntryPoint,
    pub revision: Revision,
    pub sent_at: Time,
    pub sender: UserId,
    pub sender_name: String,
    /// The sender's full name and `@username`, for admins.
    pub known_as: String,
    /// A group's name, for admins.
    pub room_title: String,
    pub language: Option<String>,
    /// Ids that access rules may name, besides the sender, chat and server: roles, for instance.
    pub roles: Vec<String>,
    /// The chat whose rules this one inherits.
    pub parent: Option<ChatId>,
    /// Whether the sender administers the group. Needed only on commands.
    pub is_admin: bool,
    /// Whether it mentions the bot, replies to it or is private.
    pub addressed: bool,
    /// Whether it mentions or replies to another person.
    pub is_for_others: bool,
    /// The people whom it names.
    pub mentions: Vec<Mention>,
    /// Whether the sender hides behind the group or a channel.
    pub is_anonymous: bool,
    /// Whether the platform has kept its text from the bot.
    pub is_withheld: bool,
    /// Without a mention that only calls the bot. Stickers, places and polls are told in words.
    pub text: String,
    /// Set if `text` holds more than the sender typed.
    pub typed: Option<Typed>,
    pub quote: Option<Quote>,
    pub thread: Option<Thread>,
    pub forwarded_from: Option<String>,
    pub attachments: Vec<Attachment>,
    /// The data of the button whose press this is.
    pub button: Option<String>,
    /// It pays for one reply in this chat.
    pub reply_token: Option<String>,
    /// The business wrote it to this chat, from an app of its own.
    pub is_echo: bool,
    /// Another product has the chat, and answers it.
    pub is_standby: bool,
}

impl Incoming {
    /// Whether it is written in an account's chat, by the person whose account that is, or is an echo.
    pub fn is_from_account_owner(&self) -> bool {
        self.is_echo || self.room.account.as_ref() == Some(&self.sender)
    }

    pub fn is_slash_command(&self) -> bool {
        matches!(self.entry_point, EntryPoint::SlashCommand { .. })
    }
}

#[derive(Clone, Debug)]
pub struct Profile {
    pub room: Address,
    pub room_title: String,
    pub person: UserId,
    pub name: String,
    pub language: Option<String>,
}

/// How a person gave an input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum EntryPoint {
    #[default]
    Chat,
    /// It is no message of the chat, and the platform waits for a response. Only its sender may see
    /// the response to a private one.
    SlashCommand { is_private: bool },
    /// A choice that they have pressed. Its label is no command, whatever it says.
    Choice,
}

/// A message as it may be passed on to a person: with nothing that was worded for the model.
#[derive(Clone, Debug)]
pub struct Typed {
    pub text: String,
    /// False if the message also has a sticker, a place or the like.
    pub is_whole: bool,
}

/// Another message, which this one points at.
#[derive(Clone, Debug, Default)]
pub struct Quote {
    /// If it is in the same room.
    pub id: Option<PlatformId>,
    /// `None` for the bot itself.
    pub author: Option<(UserId, String)>,
    pub text: String,
    pub attachments: Vec<Attachment>,
}

/// What a room was opened for.
#[derive(Clone, Debug)]
pub struct Thread {
    pub title: String,
    pub opening: Option<Quote>,
    /// Set for a forum's post, which is one person's question.
    pub author: Option<UserId>,
}

#[derive(Clone, Debug)]
pub enum Mention {
    Id(UserId),
    /// With its `@`, as [`Incoming::known_as`] ends.
    Username(String),
}

#[derive(Clone, Debug)]
pub struct Attachment {
    pub kind: MediaKind,
    pub name: String,
    /// What [`Adapter::download`](super::Adapter::download) needs. It is stored, so no secrets.
    pub reference: String,
    pub size: Option<u64>,
    /// It belongs to a message that is pointed at. Adapters leave this to the core.
    pub is_quoted: bool,
}

impl Attachment {
    /// Stands for fields of a message that could not be read, so that the reply mentions them.
    pub fn unreadable_part() -> Self {
        Self::unreadable("a part of the message")
    }

    pub fn unreadable(name: &str) -> Self {
        Self::new(MediaKind::Unsupported, name, String::new(), None)
    }

    pub fn new(kind: MediaKind, name: &str, reference: String, size: Option<u64>) -> Self {
        Self { kind, name: name.into(), reference, size, is_quoted: false }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum MediaKind {
    Image,
    Audio,
    Pdf,
    Text,
    Unsupported,
}

impl MediaKind {
    /// Files of no known type are tried as text or as a document, since that is how many arrive.
    pub fn of(mime: &str) -> Self {
        const OPAQUE: [&str; 5] = ["zip", "rar", "7z", "presentation", "msword"];
        let mime = mime.split(';').next().unwrap_or_default().trim().to_ascii_lowercase();
        match mime.split_once('/').unwrap_or_default() {
            ("image", "svg+xml") | ("video", "mp2t") => Self::Text,
            ("image", _) => Self::Image,
            ("audio", _) => Self::Audio,
            ("video", _) => Self::Unsupported,
            (_, "pdf") => Self::Pdf,
            (_, subtype) if OPAQUE.iter().any(|word| subtype.contains(word)) => Self::Unsupported,
            _ => Self::Text,
        }
    }
}

/// What came of an event, for platforms on which a command must get some answer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Receipt {
    /// A press that does not count, with words for the one who pressed.
    Declined(String),
    /// It was stored before, by this process or another.
    Duplicate,
    /// A notice that replies to it is on its way.
    Noticed,
    Quiet,
}

impl<'a> From<&'a Incoming> for Cues<'a> {
    fn from(message: &'a Incoming) -> Self {
        Self {
            at: message.sent_at,
            text: &message.text,
            has_file: message.attachments.iter().any(|file| file.kind != MediaKind::Audio),
            is_forward: message.forwarded_from.is_some(),
            is_choice: message.entry_point == EntryPoint::Choice,
        }
    }
}

/// Where an adapter must begin to fetch what it missed in a room.
#[derive(Clone, Debug)]
pub struct Cursor {
    pub room: Address,
    pub after: Sequence,
    /// The database is from a backup, so messages past the cursor may have been answered.
    pub restored: bool,
    /// Unanswered messages, which may have been edited or deleted meanwhile.
    pub waiting: Vec<PlatformId>,
}

impl Cursor {
    pub fn new(room: Address, after: Sequence) -> Self {
        Self { room, after, restored: false, waiting: Vec::new() }
    }
}
