//! How the types of the layers below the store are kept in columns.

use crate::{
    debounce::{Reason, Rhythm, replay::ChatLine},
    ids::*,
    platform::{Address, Envelope, MediaKind, ReplyToken},
    settings::Money,
    store::{from_row, json_column, newtype_column, text_column},
    support::time::Time,
};

macro_rules! newtype_columns {
    ($inner:ty: $($name:ident),*) => { $(newtype_column!($name, $inner);)* };
}

newtype_columns!(i64: ConflictId, ConversationId, EffectId, EntryId, ErasureId, Fence, GenerationId, HistoryId, HistoryVersion);
newtype_columns!(i64: JournalId, MediaId, Money, NoteVersion, PartId, PassageKey, Revision, RoomId, Sequence, MessageId, Time, Version);
newtype_columns!(i64: ApprovalId, ErrandId, LessonId, QuestionNumber);
newtype_columns!(String: BotId, ChatId, Nonce, NoteName, PlatformId, Scope, Subject, TurnKey, UserId, WorkerId);

text_column!(MediaKind);
text_column!(Reason);

from_row!(Address: chat, topic, server, is_group, via, account);
from_row!(NoteId: scope, name);
from_row!(Envelope: room, reply_to, nonce, doubted_since, only_for, reply_token);
json_column!(ReplyToken);
from_row!(Rhythm: last_message_at, last_window, rates, gaps_seen, place_in_burst);

impl crate::store::FromRow for [i64; 3] {
    fn from_row(row: &mut crate::store::Row) -> crate::store::Result<Self> {
        <(i64, i64, i64)>::from_row(row).map(Self::from)
    }
}
from_row!(ChatLine: at, chat, sender, text, has_file, is_forward);
