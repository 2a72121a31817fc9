//! Every message that was received, with its outcome. Refused ones are kept without their text.

mod chatter;
mod erasing;
mod storing;

use strum::{EnumString, IntoStaticStr};

pub use self::{chatter::*, erasing::*, storing::*};
use crate::{
    debounce::replay::ChatLine,
    ids::{ConversationId, MessageId, PlatformId, Revision, RoomId, Version},
    store::{Result, Tx, from_row, params, text_column},
    support::time::Time,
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
use select_where;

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

pub fn count_waiting(tx: &Tx, id: ConversationId) -> Result<u32> {
    tx.one("SELECT COUNT(*) FROM messages WHERE conversation_id = ?1 AND turn IS NULL", params![id])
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

/// The conversation's latest turn, if it is in the history that began at `since`.
pub fn last_turn(tx: &Tx, id: ConversationId, since: Time) -> Result<Option<Version>> {
    tx.optional(
        "SELECT turn FROM messages WHERE conversation_id = ?1 AND stored_at >= ?2
             AND turn = (SELECT MAX(turn) FROM messages WHERE conversation_id = ?1 AND turn > 0)
         LIMIT 1",
        params![id, since],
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
