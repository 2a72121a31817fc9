//! Ids, versions and fences. Each is a type of its own, so that none can stand in for another.

mod label;
mod notes;
mod subject;

use std::fmt;

use serde::{Deserialize, Serialize};

pub use self::{
    label::{Label, Place},
    notes::{NoteId, NoteName, Scope},
    subject::{IdForm, Platforms, Subject},
};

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
    /// The number of a request for approval.
    ApprovalId,
    ConflictId,
    ConversationId,
    /// Our own id of a message that we received. It rises in the order of arrival.
    MessageId,
    EffectId,
    EntryId,
    ErasureId,
    ErrandId,
    /// Rises with every change of a lease's holder.
    Fence,
    GenerationId,
    HistoryId,
    HistoryVersion,
    JournalId,
    /// The number of something that an owner has taught.
    LessonId,
    MediaId,
    NoteVersion,
    PartId,
    /// A hash of what a passage means by, which its vector is stored under.
    PassageKey,
    QuestionNumber,
    /// Orders the edits of one message.
    Revision,
    RoomId,
    /// A platform's own count of a chat's messages. It orders those that were sent at the same time.
    Sequence,
    /// Rises with every message or edit that a conversation's next reply must cover.
    Version,
}

ids! { String, derive(Default):
    /// One account on one platform, such as `example:700`.
    BotId,
    ChatId,
    /// Lets a platform recognise a send that it has already accepted.
    Nonce,
    /// What a platform calls a message. Only its adapter reads this text, and it implies no order.
    PlatformId,
    /// Names a generation to an agent. It cannot be guessed.
    TurnKey,
    /// The platform's id of a person.
    UserId,
    /// One bot in one run of one process.
    WorkerId,
}

/// A turn is named by the version that it covered. Words outside any turn have version 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TurnId {
    pub conversation: ConversationId,
    pub version: Version,
}

impl ConversationId {
    pub fn turn(self, version: Version) -> TurnId {
        TurnId { conversation: self, version }
    }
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

impl PlatformId {
    /// A chat that moves numbers its messages afresh. This goes before the old ids, to keep them apart.
    pub const MOVED: &str = "moved ";

    pub fn after_move(&self) -> Self {
        Self(format!("{}{self}", Self::MOVED))
    }
}

impl Revision {
    /// Later than any edit.
    pub const ERASED: Self = Self(i64::MAX);
}

impl Nonce {
    /// Begins with the time, so that an index of them grows at its end and a commit rewrites few of its pages.
    pub fn at(unix_millis: i64) -> Self {
        Self(format!("{unix_millis:011x}{:013x}", fastrand::u64(..1 << 52)))
    }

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
