//! Every message that was received, with its outcome. Refused ones are kept without their text.

use std::time::Duration;

use strum::{EnumString, IntoStaticStr};

use crate::{
    debounce::{ChosenWindow, replay::ChatLine},
    ids::{ApprovalId, ConversationId, MessageId, PlatformId, Revision, RoomId, Version},
    platform::{EntryPoint, Incoming},
    store::{Result, Signal, Tx, from_row, params, text_column},
    support::{
        metrics::Measurement,
        time::{Time, millis},
    },
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Outcome {
    Waiting,
    /// The last message of an answered turn. The ones before it are `Merged`.
    Answered,
    Merged,
    Stopped,
    Denied,
    OverLimit,
    OverBudget,
    Failed,
    Undeliverable,
    InDoubt,
    Command,
    /// Group chatter that was not for the bot.
    Overheard,
    /// The responder chose to say nothing.
    Silent,
    /// An operator answered it.
    HandedOff,
    /// The agent acted on it, and then called for a person.
    ActedOn,
    /// An operator wrote it.
    Operator,
    /// One of the room's operators wrote it, to somebody who had asked there.
    InRoom,
    Deleted,
    Unreadable,
    Away,
    /// A second press of the same button.
    Repeated,
    /// Another product had the chat.
    Standby,
}

text_column!(Outcome);

/// What kind of input a message is. Unlike its outcome, this never changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Input {
    Words,
    /// The label of a button that they pressed.
    Choice,
    /// The bot's own word on what became of a request for approval.
    Decision,
    Command,
    /// Words of an operator, or of an account's owner. They are kept in the customer's history, not here.
    Operator,
    /// Words of a room's operator, which are kept in the same way.
    InRoom,
}
text_column!(Input);

pub struct Message {
    pub id: MessageId,
    pub platform_id: PlatformId,
    pub conversation: ConversationId,
    pub input: Input,
    pub outcome: Outcome,
    /// The version that its turn covered: `None` while it waits, and zero if it had no turn.
    pub turn: Option<Version>,
    pub revision: Revision,
    pub text: String,
    /// What it replies to, or where it was forwarded from, in words for the model.
    pub context: String,
    pub stored_at: Time,
    pub addressed: bool,
    /// It does not name the bot, but goes on from a message that did.
    pub is_follow_up: bool,
    /// A tool was called for it, or the agent committed to it.
    pub is_acted_on: bool,
    /// It does not name the bot, so others get some time to answer it.
    pub has_head_start: bool,
}

from_row!(Message: id, platform_id, conversation, input, outcome, turn, revision, text, context, stored_at, addressed, is_follow_up, is_acted_on, has_head_start);

impl Message {
    /// False for a room's chatter that the bot only chose to read: its author is told of no failure.
    pub fn expects_an_answer(&self) -> bool {
        self.addressed || self.is_follow_up || self.is_acted_on
    }

    pub fn is_from_person(&self) -> bool {
        self.input != Input::Decision
    }

    pub fn is_erased(&self) -> bool {
        self.revision == Revision::ERASED
    }
}

macro_rules! select_where {
    ($condition:literal) => {
        concat!(
            "SELECT id, platform_id, conversation_id, input, outcome, turn, revision, text, context, stored_at, addressed,
                 is_follow_up, is_acted_on, has_head_start FROM messages WHERE ",
            $condition
        )
    };
}

pub fn find(tx: &Tx, room: RoomId, id: &PlatformId) -> Result<Option<Message>> {
    tx.optional(select_where!("room_id = ?1 AND platform_id = ?2"), params![room, id])
}

/// In the order in which they were sent.
pub fn waiting(tx: &Tx, id: ConversationId) -> Result<Vec<Message>> {
    let waiting =
        select_where!("conversation_id = ?1 AND turn IS NULL ORDER BY sent_at, sequence, id");
    tx.all(waiting, params![id])
}

/// Those of the waiting messages that a reply at this version covers.
pub fn covered(tx: &Tx, id: ConversationId, covers: Version) -> Result<Vec<Message>> {
    let covered = select_where!(
        "conversation_id = ?1 AND turn IS NULL AND version <= ?2 ORDER BY sent_at, sequence, id"
    );
    tx.all(covered, params![id, covers])
}

/// Those of the waiting messages that came, or were edited, after one version and up to another.
pub fn between(
    tx: &Tx,
    id: ConversationId,
    after: Version,
    through: Version,
) -> Result<Vec<Message>> {
    let between = select_where!(
        "conversation_id = ?1 AND turn IS NULL AND version > ?2 AND version <= ?3 ORDER BY sent_at, sequence, id"
    );
    tx.all(between, params![id, after, through])
}

/// The person's last question, answered or not.
pub fn last_question(tx: &Tx, id: ConversationId) -> Result<Option<MessageId>> {
    let last = "SELECT MAX(id) FROM messages WHERE conversation_id = ?1 AND version > 0";
    tx.one(last, params![id])
}

/// The person's last question, or else their last command that the whole chat saw.
pub fn last_in_chat(tx: &Tx, id: ConversationId) -> Result<Option<MessageId>> {
    let last = "SELECT id FROM messages WHERE conversation_id = ?1 AND is_private = 0 ORDER BY version > 0 DESC, id DESC LIMIT 1";
    tx.optional(last, params![id])
}

/// Whether a question of the person's is waiting, or was stored since then.
pub fn has_asked_since(tx: &Tx, id: ConversationId, since: Time) -> Result<bool> {
    tx.one(
        "SELECT COUNT(*) FROM messages WHERE conversation_id = ?1 AND (turn IS NULL OR (turn > 0 AND stored_at >= ?2))",
        params![id, since],
    )
}

pub fn of_turn(tx: &Tx, id: ConversationId, turn: Version) -> Result<Vec<Message>> {
    let covered =
        select_where!("conversation_id = ?1 AND turn = ?2 ORDER BY sent_at, sequence, id");
    tx.all(covered, params![id, turn])
}

/// The messages of the conversation's last few turns that were stored since then, in order.
pub fn of_last_turns(tx: &Tx, id: ConversationId, turns: u32, since: Time) -> Result<Vec<Message>> {
    let latest = select_where!(
        "conversation_id = ?1 AND stored_at >= ?3 AND turn IN (
             SELECT DISTINCT turn FROM messages WHERE conversation_id = ?1 AND turn > 0 ORDER BY turn DESC LIMIT ?2)
         ORDER BY id"
    );
    tx.all(latest, params![id, turns, since])
}

pub fn is_erased(tx: &Tx, row: MessageId) -> Result<bool> {
    Ok(tx.optional(select_where!("id = ?1"), params![row])?.as_ref().is_none_or(Message::is_erased))
}

pub fn count_waiting(tx: &Tx, id: ConversationId) -> Result<u32> {
    tx.one("SELECT COUNT(*) FROM messages WHERE conversation_id = ?1 AND turn IS NULL", params![id])
}

#[derive(Clone, Copy)]
pub struct NewMessage<'a> {
    pub room: RoomId,
    pub conversation: ConversationId,
    pub message: &'a Incoming,
    pub addressed: bool,
    pub is_follow_up: bool,
    pub has_head_start: bool,
}

impl NewMessage<'_> {
    /// What a notice about this message replies to, once it is stored. In a private chat, nothing.
    pub fn to_reply_to(self, tx: &Tx) -> Result<Option<MessageId>> {
        if !self.message.room.is_group && !self.message.is_slash_command() {
            return Ok(None);
        }
        Ok(find(tx, self.room, &self.message.id)?.map(|stored| stored.id))
    }

    /// Stores a message that has no turn to wait for.
    pub fn record(&self, tx: &Tx, outcome: Outcome, text: &str) -> Result<MessageId> {
        self.insert(tx, outcome, text, "", None)
    }

    pub fn enqueue(
        &self,
        tx: &Tx,
        context: &str,
        version: Version,
        window: ChosenWindow,
    ) -> Result<MessageId> {
        self.insert(tx, Outcome::Waiting, &self.message.text, context, Some((version, window)))
    }

    pub fn insert(
        &self,
        tx: &Tx,
        outcome: Outcome,
        text: &str,
        context: &str,
        waiting: Option<(Version, ChosenWindow)>,
    ) -> Result<MessageId> {
        let Incoming { id, sequence, sent_at, revision, entry_point, .. } = self.message;
        let is_private = *entry_point == EntryPoint::SlashCommand { is_private: true };
        let input = match outcome {
            Outcome::Command => Input::Command,
            Outcome::Operator => Input::Operator,
            Outcome::InRoom => Input::InRoom,
            _ if *entry_point == EntryPoint::Choice => Input::Choice,
            _ => Input::Words,
        };
        let (version, window) = waiting.unzip();
        let quoted = self
            .message
            .quote
            .as_ref()
            .filter(|quote| quote.author.is_some())
            .and_then(|quote| quote.id.clone());
        tx.signal(Signal::Measured(Measurement::Message { outcome: outcome.into() }));
        tx.insert(
            "INSERT INTO messages (room_id, platform_id, conversation_id, outcome, version, turn,
                 sent_at, stored_at, revision, addressed, text, context, window_ms, window_reason,
                 is_follow_up, is_private, sequence, input, has_head_start, quoted_id)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16, ?17, ?18, ?19, ?20)",
            params![
                self.room,
                id,
                self.conversation,
                outcome,
                version.unwrap_or_default(),
                waiting.is_none().then_some(Version(0)),
                sent_at,
                tx.now,
                revision,
                self.addressed,
                text,
                context,
                window.map(|window| millis(window.length)),
                window.map(|window| window.reason),
                self.is_follow_up, is_private, sequence, input, self.has_head_start, quoted],
        )
    }
}

/// Stores the bot's word on a request for approval, as a message that waits for the turn at this version.
pub fn add_decision(
    tx: &Tx,
    id: ConversationId,
    request: ApprovalId,
    words: &str,
    version: Version,
) -> Result<()> {
    tx.write(
        "INSERT INTO messages (room_id, platform_id, conversation_id, outcome, version, sent_at, stored_at, revision, addressed, text, context, input)
         SELECT room_id, ?2, id, 'waiting', ?3, ?4, ?4, 0, 1, '', ?5, 'decision' FROM conversations WHERE id = ?1",
        params![id, format!("decision {request}"), version, tx.now, words],
    )
}

/// The person's latest messages, newest first.
pub fn latest(tx: &Tx, id: ConversationId, most: u32) -> Result<Vec<Message>> {
    tx.all(
        select_where!("conversation_id = ?1 AND input <> 'decision' ORDER BY +id DESC LIMIT ?2"),
        params![id, most],
    )
}

/// The waiting messages that an operator's words of this time cannot have answered: later ones, and the bot's word on a request.
pub fn beyond_answer(tx: &Tx, id: ConversationId, written_at: Time) -> Result<Vec<MessageId>> {
    let beyond = "SELECT id FROM messages WHERE conversation_id = ?1 AND turn IS NULL AND (input = 'decision' OR sent_at > ?2)";
    tx.all(beyond, params![id, written_at])
}

/// Whether the owner of the chat has written in it after this time.
pub fn has_echo_after(tx: &Tx, id: ConversationId, at: Time) -> Result<bool> {
    let echo = "SELECT id FROM messages WHERE conversation_id = ?1 AND turn = 0 AND input = 'in_room' AND sent_at > ?2 LIMIT 1";
    Ok(tx.optional::<MessageId>(echo, params![id, at])?.is_some())
}

/// Those that hold a copy of this message's words, because they reply to it.
pub fn quoting(tx: &Tx, room: RoomId, id: &PlatformId) -> Result<Vec<Message>> {
    tx.all(
        select_where!("quoted_id = ?2 AND +room_id = ?1 AND context <> '' ORDER BY id"),
        params![room, id],
    )
}

const DELETED_QUOTE: &str = "[Replying to a message that was deleted]";

pub fn erase_quote(tx: &Tx, row: MessageId) -> Result<()> {
    tx.write("DELETE FROM media WHERE stored_id = ?1 AND is_quoted = 1", params![row])?;
    tx.write(
        "UPDATE messages SET context = ?2, quoted_id = NULL WHERE id = ?1",
        params![row, DELETED_QUOTE],
    )
}

pub fn mark_addressed(tx: &Tx, row: MessageId) -> Result<()> {
    tx.write("UPDATE messages SET addressed = 1, has_head_start = 0 WHERE id = ?1", params![row])
}

pub fn mark_follow_up(tx: &Tx, row: MessageId) -> Result<()> {
    tx.write("UPDATE messages SET is_follow_up = 1, has_head_start = 0 WHERE id = ?1", params![row])
}

/// For the waiting messages that this version covers.
pub fn set_acted_on(tx: &Tx, id: ConversationId, covers: Version, is_acted_on: bool) -> Result<()> {
    let set = "UPDATE messages SET is_acted_on = ?3
               WHERE conversation_id = ?1 AND turn IS NULL AND version <= ?2";
    tx.write(set, params![id, covers, is_acted_on])
}

pub fn rewrite(tx: &Tx, row: MessageId, text: &str, revision: Revision) -> Result<()> {
    let rewrite = "UPDATE messages SET text = ?2, revision = ?3 WHERE id = ?1";
    tx.write(rewrite, params![row, text, revision])
}

/// Makes a message wait, or wait again, for a reply that covers `version`.
pub fn requeue(tx: &Tx, row: MessageId, version: Version) -> Result<()> {
    let requeue =
        "UPDATE messages SET outcome = 'waiting', turn = NULL, version = ?2 WHERE id = ?1";
    tx.write(requeue, params![row, version])
}

/// Keeps only what deduplication needs. No later edit brings the text back.
pub fn erase(tx: &Tx, row: MessageId) -> Result<()> {
    tx.write("DELETE FROM media WHERE stored_id = ?1", params![row])?;
    tx.write(
        "UPDATE messages SET text = '', context = '', revision = ?2, turn = COALESCE(turn, 0),
             outcome = CASE WHEN outcome IN ('waiting', 'overheard') THEN 'deleted' ELSE outcome END
         WHERE id = ?1",
        params![row, Revision::ERASED],
    )
}

/// Messages up to `through` that still have their text, each with the size of that and its files.
pub fn unerased(
    tx: &Tx,
    id: ConversationId,
    through: MessageId,
    most: u32,
) -> Result<Vec<(MessageId, i64)>> {
    tx.all(
        "SELECT id, CAST(LENGTH(text) + COALESCE(
             (SELECT SUM(LENGTH(f.text) + COALESCE(LENGTH(f.image), 0)) FROM media f WHERE f.stored_id = m.id), 0) AS BIGINT)
         FROM messages m WHERE conversation_id = ?1 AND +id <= ?2 AND revision <> ?3 LIMIT ?4",
        params![id, through, Revision::ERASED, most],
    )
}

/// Gives the messages that a turn covered their outcome, and returns when the last was stored.
pub fn conclude(
    tx: &Tx,
    id: ConversationId,
    covers: Version,
    outcome: Outcome,
) -> Result<Option<Time>> {
    let each = if outcome == Outcome::Answered { Outcome::Merged } else { outcome };
    let concluded: Vec<(MessageId, Time)> = tx.all(
        "SELECT id, stored_at FROM messages WHERE conversation_id = ?1 AND turn IS NULL AND version <= ?2
         ORDER BY sent_at, sequence, id",
        params![id, covers],
    )?;
    // Row by row, SQLite needs no temporary table and no copy of each page.
    for (at, (row, _)) in concluded.iter().enumerate() {
        let outcome = if at + 1 == concluded.len() { outcome } else { each };
        tx.write(
            "UPDATE messages SET turn = ?2, outcome = ?3 WHERE id = ?1",
            params![row, covers, outcome],
        )?;
    }
    Ok(concluded.iter().map(|(_, stored_at)| *stored_at).max())
}

/// Whether a message of the turn under way, or one that it quotes, may have been deleted since it was read.
pub fn has_deletion_within(tx: &Tx, id: ConversationId, covers: Version) -> Result<bool> {
    let deleted = "SELECT m.id FROM versions v CROSS JOIN messages m
                   WHERE v.conversation_id = ?1 AND v.current > ?2 AND m.conversation_id = ?1 AND m.turn = 0
                       AND m.outcome = 'deleted' AND m.version > v.answered AND m.version <= ?2
        UNION ALL SELECT id FROM messages WHERE conversation_id = ?1 AND turn IS NULL AND context = ?3 LIMIT 1";
    Ok(tx.optional::<MessageId>(deleted, params![id, covers, DELETED_QUOTE])?.is_some())
}

/// The conversation's latest turn, if it is in the history that began at `since`.
pub fn last_turn(tx: &Tx, id: ConversationId, since: Time) -> Result<Option<Version>> {
    tx.optional(
        "SELECT turn FROM messages WHERE conversation_id = ?1 AND stored_at >= ?2
             AND turn = (SELECT MAX(turn) FROM messages WHERE conversation_id = ?1 AND turn > 0)
         LIMIT 1",
        params![id, since],
    )
}

/// Whether a message to the bot is waiting that was sent within `span` of `at`.
pub fn is_near_open_turn(tx: &Tx, id: ConversationId, at: Time, span: Duration) -> Result<bool> {
    let near = "SELECT id FROM messages WHERE conversation_id = ?1 AND turn IS NULL
                AND addressed = 1 AND sent_at BETWEEN ?2 AND ?3 LIMIT 1";
    Ok(tx.optional::<MessageId>(near, params![id, at - span, at + span])?.is_some())
}

/// Whether the person has asked the bot something within `span` before `at`.
pub fn has_just_asked(tx: &Tx, id: ConversationId, at: Time, span: Duration) -> Result<bool> {
    let asked = "SELECT id FROM messages WHERE conversation_id = ?1 AND addressed = 1
                     AND outcome <> 'stopped' AND sent_at BETWEEN ?2 AND ?3 AND id IN (
                         SELECT id FROM messages WHERE conversation_id = ?1 AND turn IS NULL UNION ALL
                         SELECT id FROM (SELECT id FROM messages WHERE conversation_id = ?1 AND turn > 0
                                         ORDER BY turn DESC LIMIT 50) AS latest)
                 LIMIT 1";
    Ok(tx.optional::<MessageId>(asked, params![id, at - span, at])?.is_some())
}

/// The person's own chatter within `span` of this message, and their files from `file_span` before.
pub fn overheard_near(
    tx: &Tx,
    new: &NewMessage,
    span: Duration,
    file_span: Duration,
) -> Result<Vec<MessageId>> {
    let at = new.message.sent_at;
    tx.all(
        "SELECT id FROM messages m WHERE room_id = ?1 AND outcome IN ('overheard', 'silent') AND +addressed = 0
             AND is_acted_on = 0 AND sent_at BETWEEN ?5 AND ?4 AND +conversation_id = ?2
             AND (sent_at >= ?3 OR EXISTS (SELECT 1 FROM media WHERE stored_id = m.id AND is_quoted = 0))",
        params![new.room, new.conversation, at - span, at + span, at - span.max(file_span)],
    )
}

/// The room's chatter, as name and text, newest first.
pub fn overheard(
    tx: &Tx,
    room: RoomId,
    stored_since: Time,
    sent_since: Time,
    most: u32,
) -> Result<Vec<(String, String)>> {
    tx.all(
        "SELECT p.name, CASE WHEN m.context LIKE '[Forwarded%' THEN '[Forwarded] ' ELSE '' END || m.text
         FROM messages m
         JOIN conversations c ON c.id = m.conversation_id JOIN people p ON p.id = c.person
         WHERE m.room_id = ?1 AND m.outcome IN ('overheard', 'silent') AND m.sent_at >= ?4
             AND +m.stored_at >= ?2 AND m.text <> ''
         ORDER BY m.sent_at DESC, m.sequence DESC, m.id DESC LIMIT ?3",
        params![room, stored_since, most, sent_since],
    )
}

/// The latest messages that opened a window.
pub fn traffic(tx: &Tx) -> Result<Vec<ChatLine>> {
    let mut said = tx.all(
        "SELECT m.sent_at, CAST(m.room_id AS TEXT), c.person, m.text,
                (SELECT COUNT(*) FROM media f WHERE f.stored_id = m.id AND f.kind <> 'audio'),
                CAST(CASE WHEN m.context LIKE '[Forwarded%' THEN 1 ELSE 0 END AS BIGINT)
         FROM messages m JOIN conversations c ON c.id = m.conversation_id
         WHERE m.window_ms IS NOT NULL ORDER BY m.id DESC LIMIT 1000000",
        params![],
    )?;
    said.reverse();
    Ok(said)
}

/// Changes the outcome of a turn whose reply turned out not to have arrived.
pub fn mark_undeliverable(tx: &Tx, id: ConversationId, turn: Version) -> Result<()> {
    let mark =
        "UPDATE messages SET outcome = 'undeliverable' WHERE conversation_id = ?1 AND turn = ?2";
    tx.write(mark, params![id, turn])
}
