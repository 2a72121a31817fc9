//! The files that come with messages: first a reference, then what was read from it.

use std::time::Duration;

use strum::{EnumString, IntoStaticStr};

use crate::{
    ids::{BotId, ConversationId, MediaId, MessageId, Version},
    platform::{Attachment, MediaKind},
    records::CLOCK_SLACK,
    store::{Result, Signal, Tx, from_row, params, text_column},
    support::time::Time,
    text::one_line,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum FileState {
    /// Came with group chatter, and is fetched only if that joins a turn.
    Unwanted,
    Pending,
    Ready,
    /// Read, but for something that a person sees in it, such as a scanned page.
    PartlyRead,
    Locked,
    /// A document that is empty, or only pictures.
    Textless,
    TooLarge,
    Broken,
    Unsupported,
    NotUnicode,
    /// A recording in which the transcriber heard no words.
    Wordless,
}

text_column!(FileState);

impl FileState {
    pub fn is_read(self) -> bool {
        matches!(self, Self::Ready | Self::PartlyRead)
    }
}

pub struct MessageFile {
    pub id: MediaId,
    pub kind: MediaKind,
    pub name: String,
    pub state: FileState,
    pub text: String,
    pub is_quoted: bool,
}

from_row!(MessageFile: id, kind, name, state, text, is_quoted);

#[derive(Clone)]
pub struct PendingFile {
    pub id: MediaId,
    pub conversation: ConversationId,
    pub kind: MediaKind,
    pub name: String,
    pub reference: String,
    pub size: Option<i64>,
    pub attempts: u32,
}

from_row!(PendingFile: id, conversation, kind, name, reference, size, attempts);

#[derive(Clone)]
pub enum FileContent {
    Text(String),
    PartOfText(String),
    Image(Vec<u8>),
    Nothing(FileState),
}

/// What tells files apart. A reference cannot, since it may change from one delivery to the next.
#[derive(PartialEq, Eq)]
pub struct FileIdentity {
    name: String,
    size: Option<i64>,
}
from_row!(FileIdentity: name, size);

impl From<&Attachment> for FileIdentity {
    fn from(file: &Attachment) -> Self {
        Self { name: one_line(&file.name), size: file.size.and_then(|size| size.try_into().ok()) }
    }
}

pub fn insert(
    tx: &Tx,
    row: MessageId,
    conversation: ConversationId,
    file: &Attachment,
    state: FileState,
) -> Result<()> {
    let FileIdentity { name, size } = file.into();
    tx.signal(Signal::Media);
    tx.write(
        "INSERT INTO media (stored_id, conversation_id, kind, name, size, reference, state, is_quoted)
         VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)",
        params![row, conversation, file.kind, name, size, file.reference, state, file.is_quoted],
    )
}

/// Of the message's own files.
pub fn identities(tx: &Tx, row: MessageId) -> Result<Vec<FileIdentity>> {
    tx.all(
        "SELECT name, size FROM media WHERE stored_id = ?1 AND is_quoted = 0 ORDER BY id",
        params![row],
    )
}

/// The message's own files.
pub fn delete(tx: &Tx, row: MessageId) -> Result<()> {
    tx.write("DELETE FROM media WHERE stored_id = ?1 AND is_quoted = 0", params![row])
}

/// Has a message's files fetched, now that it waits for a reply.
pub fn want(tx: &Tx, row: MessageId) -> Result<()> {
    tx.signal(Signal::Media);
    let want = "UPDATE media SET state = 'pending' WHERE stored_id = ?1 AND state = 'unwanted'";
    tx.write(want, params![row])
}

/// Stops fetching for a conversation whose messages no longer wait.
pub fn unwant(tx: &Tx, id: ConversationId) -> Result<()> {
    let unwant =
        "UPDATE media SET state = 'unwanted' WHERE conversation_id = ?1 AND state = 'pending'";
    tx.write(unwant, params![id])
}

pub fn of(tx: &Tx, row: MessageId) -> Result<Vec<MessageFile>> {
    tx.all(
        "SELECT id, kind, name, state, text, is_quoted FROM media
         WHERE stored_id = ?1 ORDER BY is_quoted DESC, id",
        params![row],
    )
}

/// The kind, name and reference of each of the message's own files.
pub fn references(tx: &Tx, row: MessageId) -> Result<Vec<(MediaKind, String, String)>> {
    let own = "SELECT kind, name, reference FROM media WHERE stored_id = ?1 AND is_quoted = 0 ORDER BY id";
    tx.all(own, params![row])
}

pub fn is_pending(tx: &Tx, id: ConversationId) -> Result<bool> {
    let pending = "SELECT id FROM media WHERE conversation_id = ?1 AND state = 'pending' LIMIT 1";
    Ok(tx.optional::<MediaId>(pending, params![id])?.is_some())
}

/// Pending files that nobody is fetching: everybody's first before anybody's second.
pub fn unfetched(tx: &Tx, bot: &BotId, ttl: Duration) -> Result<Vec<PendingFile>> {
    // There is seldom any, and the order below is costly even then.
    let any = "SELECT id FROM media WHERE state = 'pending' LIMIT 1";
    if tx.optional::<MediaId>(any, params![])?.is_none() {
        return Ok(Vec::new());
    }
    tx.all(
        "SELECT m.id, m.conversation_id, m.kind, m.name, m.reference, m.size, m.attempts
         FROM media m CROSS JOIN conversations c CROSS JOIN rooms r
         WHERE m.state = 'pending' AND c.id = m.conversation_id AND r.id = c.room_id AND r.bot = ?1
             AND COALESCE(m.fetcher_seen_at, 0) NOT BETWEEN ?2 AND ?3
         ORDER BY ROW_NUMBER() OVER (PARTITION BY m.conversation_id ORDER BY m.id), m.id LIMIT 1024",
        params![bot, tx.now - ttl, tx.now + CLOCK_SLACK],
    )
}

/// Counts an attempt, unless another process has just done so.
pub fn start_fetch(tx: &Tx, file: &PendingFile) -> Result<bool> {
    let start = "UPDATE media SET fetcher_seen_at = ?3, attempts = attempts + 1
                 WHERE id = ?1 AND attempts = ?2 AND state = 'pending'";
    Ok(tx.execute(start, params![file.id, file.attempts, tx.now])? > 0)
}

pub fn undo_fetch(tx: &Tx, file: &PendingFile, seen_at: Time) -> Result<()> {
    let undo = "UPDATE media SET attempts = ?2, fetcher_seen_at = ?3 WHERE id = ?1";
    tx.write(undo, params![file.id, file.attempts, seen_at])
}

pub fn renew_fetch(tx: &Tx, id: MediaId) -> Result<()> {
    tx.write("UPDATE media SET fetcher_seen_at = ?2 WHERE id = ?1", params![id, tx.now])
}

/// Returns whether the file was still to be read.
pub fn save(tx: &Tx, id: MediaId, content: &FileContent) -> Result<bool> {
    let (state, text, image) = match content {
        FileContent::Text(text) => (FileState::Ready, text.as_str(), None),
        FileContent::PartOfText(text) => (FileState::PartlyRead, text.as_str(), None),
        FileContent::Image(image) => (FileState::Ready, "", Some(image)),
        FileContent::Nothing(state) => (*state, "", None),
    };
    tx.signal(Signal::Timers);
    let save = "UPDATE media SET state = ?2, text = ?3, image = ?4
                WHERE id = ?1 AND state IN ('pending', 'unwanted')";
    Ok(tx.execute(save, params![id, state, text, image])? > 0)
}

pub fn image(tx: &Tx, id: MediaId, most_bytes: usize) -> Result<Option<Vec<u8>>> {
    let image = "SELECT image FROM media WHERE id = ?1 AND LENGTH(image) <= ?2";
    tx.optional(image, params![id, most_bytes as i64])
}

pub fn images_of_turn(tx: &Tx, id: ConversationId, turn: Version) -> Result<Vec<MediaId>> {
    tx.all(
        "SELECT f.id FROM messages m JOIN media f ON f.stored_id = m.id
         WHERE m.conversation_id = ?1 AND m.turn = ?2 AND f.kind = 'image' AND f.state = 'ready'
         ORDER BY m.sent_at, m.sequence, m.id, f.is_quoted DESC, f.id",
        params![id, turn],
    )
}
