//! Ids, versions and fences. Each is a type of its own, so that none can stand in for another.

mod notes;

use std::fmt;

use serde::{Deserialize, Serialize};

pub use self::notes::{NoteId, NoteName, Scope};

macro_rules! ids {
    ($inner:ty, $derives:meta: $($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[$derives]
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(pub $inner);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                self.0.fmt(f)
            }
        }


    )*};
}

ids! { i64, derive(Copy, Default):
    ConflictId,
    ConversationId,
    /// A stored message's row.
    StoredId,
    EffectId,
    EntryId,
    ErasureId,
    /// Rises with every change of a lease's holder.
    Fence,
    GenerationId,
    HistoryId,
    HistoryVersion,
    JournalId,
    MediaId,
    /// The platform's id of a message. It rises in the platform's order within a chat.
    MessageId,
    NoteVersion,
    PartId,
    /// Orders the edits of one message.
    Revision,
    RoomId,
    /// Rises with every message or edit that a conversation's next reply must cover.
    Version,
}

ids! { String, derive(Default):
    /// One account on one platform, such as `example:700`.
    BotId,
    ChatId,
    /// Lets a platform recognise a send that it has already accepted.
    Nonce,
    /// Names a generation to an agent. It cannot be guessed.
    TurnKey,
    /// The platform's id of a person.
    UserId,
    /// One bot in one run of one process.
    WorkerId,
}

impl BotId {
    pub fn platform(&self) -> &str {
        self.0.split(':').next().unwrap_or_default()
    }

    /// Whether it is `lullbot chat`, whose conversations are rehearsals.
    pub fn is_local(&self) -> bool {
        self.platform() == Subject::LOCAL
    }

    pub fn subject(&self, id: impl fmt::Display) -> Subject {
        Subject(format!("{}:{id}", self.platform()))
    }
}

impl MessageId {
    /// A chat that moves numbers its messages afresh, so the old ones go this far below zero.
    pub const MOVE_OFFSET: i64 = 1 << 40;

    pub fn after_move(self) -> Self {
        Self(self.0.saturating_sub(Self::MOVE_OFFSET))
    }
}

impl Revision {
    /// Later than any edit.
    pub const ERASED: Self = Self(i64::MAX);
}

impl Nonce {
    pub fn random() -> Self {
        Self(format!("{:024x}", fastrand::u128(..1 << 96)))
    }
}

impl TurnKey {
    const TEST: &str = "test-";

    pub fn for_a_test() -> Self {
        Self(format!("{}{:016x}", Self::TEST, fastrand::u64(..)))
    }

    pub fn is_for_a_test(&self) -> bool {
        self.0.starts_with(Self::TEST)
    }
}

impl WorkerId {
    pub fn random() -> Self {
        Self(format!("{:016x}", fastrand::u64(..)))
    }
}

/// A person, chat, server or role as owners write it: `platform:id`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Subject(pub String);

/// Everything that a [`Subject`] can start with.
pub type Platforms<'a> = &'a [&'static str];

impl Subject {
    /// The platform of `lullbot chat`, which nobody means by a bare number.
    pub const LOCAL: &str = "terminal";

    pub fn parse(written: &str, platforms: Platforms) -> Result<Self, String> {
        let subject = Self::as_written(written);
        let (platform, id) = subject.0.split_once(':').unwrap_or(("", written));
        let forms = |id| {
            let usual = platforms.iter().filter(|platform| **platform != Self::LOCAL);
            usual.map(|platform| format!("\"{platform}:{id}\"")).collect::<Vec<_>>().join(" or ")
        };
        match id.trim().parse::<i64>() {
            Ok(_) if platforms.contains(&platform) => Ok(subject),
            Ok(id) => Err(format!("`{written}` names no platform; write {}", forms(id))),
            Err(_) => Err(format!(
                "`{written}` needs a numeric id, not a name, as in {}; send the bot /id to see one",
                forms(123)
            )),
        }
    }

    /// Evens out letter case, spaces and zeros, and checks nothing.
    pub fn as_written(written: &str) -> Self {
        let Some((platform, id)) = written.split_once(':') else { return Self(written.into()) };
        let id = id.trim().parse::<i64>().map_or(id.trim().into(), |id| id.to_string());
        Self(format!("{}:{id}", platform.trim().to_lowercase()))
    }

    pub fn is_local(&self) -> bool {
        self.platform() == Self::LOCAL
    }

    /// Another id on the same platform.
    pub fn beside(&self, id: &str) -> Self {
        Self(format!("{}:{id}", self.platform()))
    }

    pub fn platform(&self) -> &str {
        self.0.split_once(':').unwrap_or_default().0
    }

    pub fn id(&self) -> &str {
        self.0.split_once(':').unwrap_or_default().1
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}
