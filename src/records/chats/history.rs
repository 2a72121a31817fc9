//! A room's history: a list of entries, and a summary of the older ones.

use strum::{EnumString, IntoStaticStr};

use crate::{
    ids::{ConversationId, EntryId, HistoryId, HistoryVersion, MessageId, RoomId, TurnId, Version},
    records::sending::bodies::Sections,
    store::{Lock, Result, Tx, from_row, params, text_column},
    support::{secret::digest, time::Time},
};

#[derive(Clone)]
pub struct History {
    pub id: HistoryId,
    pub began_at: Time,
    pub version: HistoryVersion,
    pub summary: String,
    pub summarised_through: EntryId,
    /// How often somebody in it has used `/forget`.
    pub erasures: u32,
}

from_row!(History: id, began_at, version, summary, summarised_through, erasures);

impl History {
    /// Each `sessionId` that an agent has been given for it, the current one last.
    pub fn sessions(&self) -> impl DoubleEndedIterator<Item = String> {
        (0..=self.erasures)
            .map(|erasures| digest(&format!("{} {} {erasures}", self.id, self.began_at)))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Role {
    /// The merged messages of a turn.
    Person,
    Bot,
    Operator,
    /// What was done in the outside world for the question before it.
    Effect,
}

text_column!(Role);

#[derive(Clone)]
pub struct Entry {
    pub id: EntryId,
    pub conversation: ConversationId,
    pub turn: Version,
    pub at: Time,
    pub role: Role,
    pub text: String,
}

from_row!(Entry: id, conversation, turn, at, role, text);

const APPEND: &str = "INSERT INTO entries (history_id, conversation_id, turn, at, role, text)
                      VALUES (?1, ?2, ?3, ?4, ?5, ?6)";

/// Gives the room an empty history. Turns under way still settle into the old one.
pub fn begin(tx: &Tx, room: RoomId) -> Result<()> {
    let create = "INSERT INTO histories (room_id, began_at) VALUES (?1, ?2)";
    let id: HistoryId = tx.insert(create, params![room, tx.now])?;
    tx.write("UPDATE rooms SET history_id = ?2 WHERE id = ?1", params![room, id])
}

pub fn get(tx: &Tx, id: HistoryId) -> Result<History> {
    let get = "SELECT id, began_at, version, summary, summarised_through, erasures FROM histories WHERE id = ?1";
    tx.one(get, params![id])
}

/// Entries that the summary does not cover, newest first, from before `before`.
pub fn page(tx: &Tx, history: &History, before: EntryId, most: u32) -> Result<Vec<Entry>> {
    tx.all(
        "SELECT id, conversation_id, turn, at, role, text FROM entries
         WHERE history_id = ?1 AND id > ?2 AND id < ?3 ORDER BY id DESC LIMIT ?4",
        params![history.id, history.summarised_through, before, most],
    )
}

/// Whether the room's history has an entry, or the conversation a message that waits to be one.
pub fn is_under_way(tx: &Tx, room: RoomId, id: ConversationId) -> Result<bool> {
    tx.one(
        "SELECT COUNT(*) FROM rooms r WHERE r.id = ?1 AND (
             EXISTS (SELECT 1 FROM entries WHERE history_id = r.history_id)
             OR EXISTS (SELECT 1 FROM messages WHERE conversation_id = ?2 AND turn IS NULL))",
        params![room, id],
    )
}

pub fn append(
    tx: &Tx,
    id: HistoryId,
    turn: TurnId,
    role: Role,
    at: Time,
    text: &str,
) -> Result<()> {
    tx.lock(Lock::History(id))?;
    tx.write(APPEND, params![id, turn.conversation, turn.version, at, role, text])
}

/// The same for an entry that may be changed later. Unlike [`append`], it waits for the server.
pub fn insert(
    tx: &Tx,
    id: HistoryId,
    turn: TurnId,
    role: Role,
    at: Time,
    text: &str,
) -> Result<EntryId> {
    tx.lock(Lock::History(id))?;
    tx.insert(APPEND, params![id, turn.conversation, turn.version, at, role, text])
}

pub fn link_to_message(tx: &Tx, entry: EntryId, row: MessageId) -> Result<()> {
    tx.write("UPDATE entries SET stored_id = ?2 WHERE id = ?1", params![entry, row])
}

/// Changes the entries that an operator's message became. With `None`, they go.
pub fn follow_message(tx: &Tx, row: MessageId, text: Option<&str>) -> Result<()> {
    let linked: Vec<(EntryId, HistoryId)> = tx.all(
        "SELECT id, history_id FROM entries WHERE at = (SELECT stored_at FROM messages WHERE id = ?1) AND stored_id = ?1
         ORDER BY history_id",
        params![row],
    )?;
    linked.into_iter().try_for_each(|(entry, history)| {
        rewrite(tx, history, entry, text.unwrap_or_default())?;
        if text.is_none() { delete(tx, entry) } else { Ok(()) }
    })
}

/// Keeps words of the bot's that were not delivered, in no history: for the transcript and `/resend`.
pub fn keep_undelivered(tx: &Tx, id: ConversationId, turn: Version, text: &str) -> Result<()> {
    tx.write(
        "INSERT INTO entries (history_id, conversation_id, turn, at, role, text, is_undelivered)
         VALUES (0, ?1, ?2, ?3, 'bot', ?4, 1)",
        params![id, turn, tx.now, text],
    )
}

/// A turn's question enters the history as the turn ends. This moves the later messages that were
/// delivered while it waited to the end, behind it.
pub fn move_behind_question(tx: &Tx, id: ConversationId, turn: Version) -> Result<()> {
    let early: Vec<(EntryId, HistoryId, Time, String)> = tx.all(
        "SELECT e.id, e.history_id, e.at, e.text FROM entries q CROSS JOIN entries e
         WHERE q.conversation_id = ?1 AND q.turn = ?2 AND q.role = 'person' AND q.history_id > 0
             AND e.conversation_id = ?1 AND e.turn = 0 AND e.role = 'bot' AND e.history_id = q.history_id
             AND e.id < q.id
             AND e.at >= (SELECT MIN(at) FROM (
                 SELECT stored_at AS at FROM messages WHERE conversation_id = ?1 AND turn = ?2
                 UNION ALL SELECT at FROM agent_calls WHERE conversation_id = ?1 AND covers = ?2) AS asked)
         ORDER BY e.id",
        params![id, turn],
    )?;
    early.into_iter().try_for_each(|(entry, history, at, text)| {
        append(tx, history, id.turn(Version(0)), Role::Bot, at, &text)?;
        delete(tx, entry)
    })
}

/// Takes an entry out of its history. Returns that and its turn, unless it was out already.
pub fn withdraw_undelivered(tx: &Tx, entry: EntryId) -> Result<Option<(HistoryId, Version)>> {
    let find = "SELECT history_id, turn FROM entries WHERE id = ?1 AND history_id > 0";
    let Some((history, turn)) = tx.optional(find, params![entry])? else { return Ok(None) };
    tx.lock(Lock::History(history))?;
    tx.write(
        "UPDATE entries SET history_id = 0, is_undelivered = 1 WHERE id = ?1",
        params![entry],
    )?;
    mark_rewritten(tx, history, false).map(|()| Some((history, turn)))
}

pub fn rewrite(tx: &Tx, id: HistoryId, entry: EntryId, text: &str) -> Result<()> {
    tx.lock(Lock::History(id))?;
    tx.write("UPDATE entries SET text = ?2 WHERE id = ?1", params![entry, text])?;
    mark_rewritten(tx, id, entry <= get(tx, id)?.summarised_through)
}

pub fn has_question(tx: &Tx, id: ConversationId, turn: Version) -> Result<bool> {
    let count =
        "SELECT COUNT(*) FROM entries WHERE conversation_id = ?1 AND turn = ?2 AND role = 'person'";
    tx.one(count, params![id, turn])
}

/// One conversation's latest entries in a history, newest first.
pub fn latest(tx: &Tx, history: HistoryId, id: ConversationId, most: u32) -> Result<Vec<Entry>> {
    tx.all(
        "SELECT id, conversation_id, turn, at, role, text FROM entries
         WHERE history_id = ?1 AND conversation_id = ?2 ORDER BY id DESC LIMIT ?3",
        params![history, id, most],
    )
}

pub struct LastAnswer {
    pub text: String,
    pub sections: Option<Sections>,
    /// It was never delivered, not even by a `/resend`.
    pub is_unseen: bool,
}
from_row!(LastAnswer: text, sections, is_unseen);

pub fn last_answer(tx: &Tx, id: ConversationId) -> Result<Option<LastAnswer>> {
    let last = "SELECT text, sections, (SELECT MIN(is_undelivered) FROM entries resent
            WHERE resent.conversation_id = ?1 AND resent.id >= answer.id AND resent.text = answer.text)
        FROM (SELECT id, text, sections FROM entries WHERE conversation_id = ?1 AND role = 'bot' ORDER BY turn DESC, id DESC LIMIT 1) AS answer";
    tx.optional(last, params![id])
}

/// Keeps them with the turn's last entry, which must be its whole answer.
pub fn keep_sections(tx: &Tx, turn: TurnId, sections: &Sections) -> Result<()> {
    let keep = "UPDATE entries SET sections = ?3 WHERE id = (SELECT MAX(id) FROM entries WHERE conversation_id = ?1 AND turn = ?2)";
    tx.write(keep, params![turn.conversation, turn.version, sections])
}

pub fn answered_at(tx: &Tx, id: ConversationId, turn: Version) -> Result<Option<Time>> {
    let last =
        "SELECT MAX(at) FROM entries WHERE conversation_id = ?1 AND turn = ?2 AND role = 'bot'";
    tx.one(last, params![id, turn])
}

/// Removes the conversation's failed questions since its last answer.
pub fn drop_unanswered(tx: &Tx, id: ConversationId) -> Result<()> {
    tx.write(
        "DELETE FROM entries WHERE conversation_id = ?1 AND role = 'person' AND turn > COALESCE(
             (SELECT MAX(turn) FROM entries WHERE conversation_id = ?1 AND role <> 'person'), 0)",
        params![id],
    )
}

/// Changes a past question. With `None`, it goes with the bot's answer.
pub fn correct(tx: &Tx, id: ConversationId, turn: Version, question: Option<&str>) -> Result<()> {
    let find = "SELECT id, history_id FROM entries
                WHERE conversation_id = ?1 AND turn = ?2 AND role = 'person' AND history_id > 0";
    let Some((entry, history)) = tx.optional::<(EntryId, HistoryId)>(find, params![id, turn])?
    else {
        return Ok(());
    };
    tx.lock(Lock::History(history))?;
    match question {
        Some(text) => {
            tx.execute("UPDATE entries SET text = ?2 WHERE id = ?1", params![entry, text])?
        }
        None => tx.execute(
            "DELETE FROM entries WHERE conversation_id = ?1 AND turn = ?2 AND role IN ('person', 'bot')",
            params![id, turn],
        )?,
    };
    mark_rewritten(tx, history, entry <= get(tx, history)?.summarised_through)
}

/// Takes a turn out of its history, but keeps its answer for `/resend`.
pub fn withdraw(tx: &Tx, id: ConversationId, turn: Version, history: HistoryId) -> Result<()> {
    tx.lock(Lock::History(history))?;
    let withdraw = "UPDATE entries SET history_id = 0 WHERE conversation_id = ?1 AND turn = ?2";
    tx.write(withdraw, params![id, turn])?;
    mark_rewritten(tx, history, false)
}

fn mark_rewritten(tx: &Tx, id: HistoryId, voids_summary: bool) -> Result<()> {
    if voids_summary {
        tx.write(
            "UPDATE histories SET summary = '', summarised_through = 0 WHERE id = ?1",
            params![id],
        )?;
    }
    tx.write("UPDATE histories SET version = version + 1 WHERE id = ?1", params![id])
}

/// Saves a summary of `read`, unless that history has been summarised or rewritten since.
pub fn save_summary(tx: &Tx, read: &History, summary: &str, through: EntryId) -> Result<bool> {
    tx.lock(Lock::History(read.id))?;
    let save = "UPDATE histories SET summary = ?3, summarised_through = ?4, version = version + 1
                WHERE id = ?1 AND version = ?2";
    Ok(tx.execute(save, params![read.id, read.version, summary, through])? > 0)
}

/// The histories whose summaries may have drawn on a conversation.
pub fn touched_by(tx: &Tx, id: ConversationId) -> Result<Vec<HistoryId>> {
    tx.all(
        "SELECT h.id FROM conversations c JOIN histories h ON h.room_id = c.room_id WHERE c.id = ?1
         UNION SELECT history_id FROM entries WHERE conversation_id = ?1",
        params![id],
    )
}

/// For `/forget`.
pub fn void_summary(tx: &Tx, id: HistoryId) -> Result<()> {
    tx.lock(Lock::History(id))?;
    tx.write("UPDATE histories SET erasures = erasures + 1 WHERE id = ?1", params![id])?;
    mark_rewritten(tx, id, true)
}

/// A conversation's entries, each with the size of its text.
pub fn sizes(tx: &Tx, id: ConversationId, most: u32) -> Result<Vec<(EntryId, i64)>> {
    tx.all(
        "SELECT id, CAST(LENGTH(text) AS BIGINT) FROM entries
         WHERE conversation_id = ?1 LIMIT ?2",
        params![id, most],
    )
}

pub fn delete(tx: &Tx, id: EntryId) -> Result<()> {
    tx.write("DELETE FROM entries WHERE id = ?1", params![id])
}

/// The bot's answer to a turn, while it is in a history.
pub fn answer_to(
    tx: &Tx,
    TurnId { conversation: id, version: turn }: TurnId,
) -> Result<Option<EntryId>> {
    let find = "SELECT id FROM entries WHERE conversation_id = ?1 AND turn = ?2 AND role = 'bot' AND history_id > 0";
    tx.optional(find, params![id, turn])
}

/// Leaves only `seen` of an answer in its history. The whole is kept once, as [`keep_undelivered`] does.
pub fn cut_answer(tx: &Tx, entry: EntryId, seen: &str) -> Result<()> {
    tx.write(
        "INSERT INTO entries (history_id, conversation_id, turn, at, role, text, sections, is_undelivered)
         SELECT 0, conversation_id, turn, at, role, text, sections, 1 FROM entries e WHERE id = ?1 AND NOT EXISTS (
             SELECT 1 FROM entries WHERE conversation_id = e.conversation_id AND turn = e.turn AND is_undelivered = 1)",
        params![entry],
    )?;
    rewrite(
        tx,
        tx.one("SELECT history_id FROM entries WHERE id = ?1", params![entry])?,
        entry,
        seen,
    )
}

/// The conversation and words of the operator's answer that this message of theirs became.
pub fn answer_linked_to(tx: &Tx, row: MessageId) -> Result<Option<Entry>> {
    tx.optional(
        "SELECT id, conversation_id, turn, at, role, text FROM entries
         WHERE at = (SELECT stored_at FROM messages WHERE id = ?1) AND stored_id = ?1",
        params![row],
    )
}

/// The turn of the conversation's last question before this entry.
pub fn turn_before(tx: &Tx, entry: &Entry) -> Result<Option<Version>> {
    let last =
        "SELECT MAX(turn) FROM entries WHERE conversation_id = ?1 AND role = 'person' AND id < ?2";
    tx.one(last, params![entry.conversation, entry.id])
}

/// For the `/forget` of a room's operator: deletes their answers from its histories.
pub fn delete_answers_in_room(tx: &Tx, id: ConversationId) -> Result<()> {
    let answers: Vec<(EntryId, HistoryId)> = tx.all(
        "SELECT e.id, e.history_id FROM messages m CROSS JOIN entries e CROSS JOIN histories h
         WHERE m.conversation_id = ?1 AND m.turn = 0 AND m.input = 'in_room' AND e.at = m.stored_at AND e.stored_id = m.id
             AND h.id = e.history_id AND h.room_id = m.room_id",
        params![id],
    )?;
    answers.into_iter().try_for_each(|(entry, history)| {
        rewrite(tx, history, entry, "").and_then(|()| delete(tx, entry))
    })
}
