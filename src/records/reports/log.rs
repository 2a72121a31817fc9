//! Pages of the conflict log.

use std::{fmt, str::FromStr};

use serde::Serialize;

use super::Filter;
use crate::{
    ids::{ConflictId, ConversationId, NoteVersion},
    records::{ConflictKind, Waste},
    store::{Result, Tx, from_row, params},
    support::time::Time,
};

/// Its fields are the public JSON.
#[derive(Clone, Serialize)]
pub struct ConflictRow {
    pub id: ConflictId,
    pub at: Time,
    pub kind: ConflictKind,
    /// `None` for an outside agent's write to a note.
    pub conversation: Option<String>,
    #[serde(flatten)]
    pub waste: Waste,
    pub detail: String,
    pub note: Option<String>,
    pub refused_text: Option<String>,
    #[serde(skip)]
    pub conversation_id: Option<ConversationId>,
}

from_row!(ConflictRow: id, at, kind, conversation, waste, detail, note, refused_text, conversation_id);

/// An entry's place in the log's order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LogPosition(pub Time, pub ConflictId);

impl ConflictRow {
    pub fn place(&self) -> LogPosition {
        LogPosition(self.at, self.id)
    }
}

impl fmt::Display for LogPosition {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}.{}", self.0.0, self.1)
    }
}

impl FromStr for LogPosition {
    type Err = &'static str;

    fn from_str(written: &str) -> Result<Self, Self::Err> {
        let parse = |(at, id): (&str, &str)| {
            Some(Self(Time(at.parse().ok()?), ConflictId(id.parse().ok()?)))
        };
        written.split_once('.').and_then(parse).ok_or("pass on the `next` of the page before")
    }
}

#[derive(Clone, Copy)]
pub enum Page {
    /// Newest first.
    Before(Option<LogPosition>),
    /// Oldest first.
    After(Option<LogPosition>),
}

pub fn page(tx: &Tx, filter: &Filter, page: Page, most: u32) -> Result<Vec<ConflictRow>> {
    let std::ops::Range { start: mut since, end: mut until } = filter.span();
    let (about, first, second) = filter.about();
    let (place, is_past, order) = match page {
        Page::Before(place) => {
            until = until.min(place.map_or(until, |place| Time(place.0.0.saturating_add(1))));
            (place.unwrap_or(LogPosition(Time::END, ConflictId(0))), "<", "DESC")
        }
        Page::After(place) => {
            since = since.max(place.map_or(since, |place| place.0));
            (place.unwrap_or(LogPosition(Time(i64::MIN), ConflictId(0))), ">", "ASC")
        }
    };
    let kinds: Vec<_> = filter.kinds.iter().map(|kind| format!("'{kind}'")).collect();
    let of_kinds = match &kinds[..] {
        [] => String::new(),
        [kind] => format!("AND kind = {kind}"),
        // Written so that the index on time is used, which needs no sort.
        kinds => format!("AND kind || '' IN ({})", kinds.join(",")),
    };
    let of_chats = match filter.is_in_chat {
        None => "",
        Some(true) => "AND +conversation_id IS NOT NULL",
        Some(false) => "AND +conversation_id IS NULL",
    };
    let of_note = if filter.note.is_some() { "note = ?8" } else { "?8 IS NULL" };
    let select = format!(
        "SELECT id, at, kind, (SELECT label FROM conversations c WHERE c.id = conversation_id),
                wasted_tokens, wasted_tokens_max, wasted_cost, wasted_cost_max, estimated, unpriced_calls, detail, note, refused_text, conversation_id
         FROM conflicts WHERE {about} AND at >= ?3 AND at < ?4 AND (at <> ?5 OR id {is_past} ?6) AND {of_note} {of_kinds} {of_chats}
         ORDER BY at {order}, id {order} LIMIT ?7"
    );
    tx.all(&select, params![first, second, since, until, place.0, place.1, most, filter.note])
}

/// For a refused write to a note: that note, and the version that it had then. A row from before those were
/// recorded goes by the time.
pub fn collision(tx: &Tx, id: ConflictId) -> Result<Option<(String, Option<NoteVersion>)>> {
    tx.optional(
        "SELECT note, COALESCE(note_version,
             (SELECT MAX(version) FROM note_versions v WHERE v.scope || '/' || v.name = c.note AND v.at <= c.at))
         FROM conflicts c WHERE id = ?1 AND note IS NOT NULL",
        params![id],
    )
}
