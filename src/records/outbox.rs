//! What is still to be sent, a row per part. A part is marked `sending` before it leaves, so one
//! that is found so after a crash is known to be in doubt.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use strum::{EnumString, FromRepr, IntoStaticStr};

use super::{CLOCK_SLACK, alerts::Alert};
use crate::{
    ids::{BotId, ConversationId, EntryId, MessageId, Nonce, PartId, Subject, Version, WorkerId},
    platform::{Address, Outgoing},
    render::Piece,
    store::{Column, Result, Signal, Tx, Value, from_row, params, text_column},
};

/// A conversation has a queue of parts for each of these. The SQL names them by number.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, FromRepr)]
#[repr(u32)]
pub enum Lane {
    Reply = 0,
    /// All else that goes to the conversation's room.
    #[default]
    Notice = 1,
    /// To the operators' chat.
    Relay = 2,
    /// To the owner of the account whose chat this is.
    AccountOwner = 3,
    /// To the operators' chat too. Files have a lane of their own, so that no text waits behind them.
    RelayedFile = 4,
}

impl Column for Lane {
    fn from_value(value: Value<'static>) -> Option<Self> {
        Self::from_repr(u32::from_value(value)?)
    }
}

/// Whose words a notice holds, if they are not one of the bot's own phrases.
#[derive(Clone, Copy, PartialEq, Eq, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Author {
    Operator,
    Agent,
    /// An answer that `/resend` repeats.
    Resend,
}
text_column!(Author);

/// A file that somebody sent, to be passed on.
#[derive(Clone, Serialize, Deserialize)]
pub struct File {
    pub platform: String,
    pub reference: String,
    pub name: String,
}

impl Column for File {
    fn from_value(value: Value<'static>) -> Option<Self> {
        serde_json::from_str(&String::from_value(value)?).ok()
    }
}

#[derive(Clone)]
pub struct Part {
    pub id: PartId,
    pub conversation: ConversationId,
    pub is_sending: bool,
    /// How often it has been sent again after a doubt.
    pub doubts: u32,
    pub outgoing: Outgoing,
    /// Set while `outgoing.plain` is a whole notice, in this syntax.
    pub unrendered: Option<Syntax>,
    pub is_refusal: bool,
    pub alert: Option<Alert>,
    pub lane: Lane,
    pub author: Option<Author>,
    pub file: Option<File>,
    pub follows: Option<Version>,
    pub entry: Option<EntryId>,
    /// A takeover or a block came while it was being sent.
    pub is_withdrawn: bool,
    /// What enters the history once it is delivered.
    pub for_history: Option<String>,
}

#[derive(Clone, Copy, Default, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Syntax {
    #[default]
    Plain,
    Markdown,
}

text_column!(Syntax);

/// It is stored whole, and rendered by whoever sends it, outside any transaction.
#[derive(Clone, Copy, Default)]
pub struct Notice<'a> {
    pub text: &'a str,
    pub syntax: Syntax,
    pub reply_to: Option<MessageId>,
    pub is_refusal: bool,
    pub alert: Option<Alert>,
    pub lane: Lane,
    pub author: Option<Author>,
    /// `text` is then its caption.
    pub file: Option<&'a File>,
    /// For a relay of messages: the version up to which earlier relays had gone.
    pub follows: Option<Version>,
    /// For an operator's words: their entry in the history.
    pub entry: Option<EntryId>,
    /// Whether it enters the history as the bot's words, once it is delivered.
    pub enters_history: bool,
}
from_row!(Part: id, conversation, is_sending, doubts, outgoing, unrendered, is_refusal, alert, lane, author, file, follows, entry, is_withdrawn, for_history);

/// Every piece is a reply to `reply_to`, for in some rooms nothing else keeps it in the thread.
pub fn push_reply(
    tx: &Tx,
    id: ConversationId,
    pieces: &[Piece],
    reply_to: Option<MessageId>,
) -> Result<()> {
    for Piece { markup, plain } in pieces {
        tx.write(
            "INSERT INTO outbox (conversation_id, lane, markup, plain, reply_to, nonce)
             VALUES (?1, 0, ?2, ?3, ?4, ?5)",
            params![id, markup, plain, reply_to, Nonce::random()],
        )?;
    }
    Ok(())
}

/// A notice that replies to a private command is private too.
pub fn push_notice(tx: &Tx, id: ConversationId, notice: Notice) -> Result<()> {
    let Notice {
        text,
        syntax,
        reply_to,
        is_refusal,
        alert,
        lane,
        author,
        file,
        follows,
        entry,
        enters_history,
    } = notice;
    // A caption is short, and may be empty, so it is sent as it is.
    let unrendered = file.is_none().then_some(syntax);
    let file = file.map(|file| serde_json::json!(file).to_string());
    tx.signal(Signal::Notices);
    tx.write(
        "INSERT INTO outbox (conversation_id, plain, unrendered, reply_to, nonce, is_refusal, alert, lane, author, file, follows, entry_id,
             for_history, is_private)
         VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, COALESCE(
             (SELECT m.is_private FROM conversations c JOIN messages m ON m.room_id = c.room_id
              WHERE c.id = ?1 AND m.platform_id = ?4), 0))",
        params![id, text, unrendered, reply_to, Nonce::random(), is_refusal, alert, lane as u32, author, file, follows, entry, enters_history.then_some(text)]
    )
}

/// Puts a notice's pieces in its place.
pub fn save_rendered(tx: &Tx, notice: &Part, pieces: &[Piece]) -> Result<()> {
    let Some((Piece { markup, plain }, later)) = pieces.split_first() else {
        return delete(tx, notice.id);
    };
    // Each piece enters the history by itself, since the next may never leave.
    let own_text = |plain| {
        notice.for_history.as_ref().map(|whole| if later.is_empty() { whole } else { plain })
    };
    let first = "UPDATE outbox SET markup = ?2, plain = ?3, for_history = ?4, unrendered = NULL WHERE id = ?1";
    tx.write(first, params![notice.id, markup, plain, own_text(plain)])?;
    for Piece { markup, plain } in later {
        tx.write(
            "INSERT INTO outbox (conversation_id, lane, author, reply_to, follows, is_private, first_part, markup, plain, nonce, for_history)
             SELECT conversation_id, lane, author, reply_to, follows, is_private, id, ?2, ?3, ?4, ?5 FROM outbox WHERE id = ?1",
            params![notice.id, markup, plain, Nonce::random(), own_text(plain)],
        )?;
    }
    Ok(())
}

/// How many notices wait in a conversation, and whether one of them has this text. Relays do not count.
pub fn waiting_notices(tx: &Tx, id: ConversationId, text: &str) -> Result<(u32, bool)> {
    tx.one(
        "SELECT COUNT(*), COUNT(CASE WHEN plain = ?2 THEN 1 END) FROM outbox
         WHERE conversation_id = ?1 AND lane IN (1, 3) AND first_part IS NULL",
        params![id, text],
    )
}

pub fn waiting_refusals(tx: &Tx) -> Result<u32> {
    tx.one("SELECT COUNT(*) FROM outbox WHERE is_refusal = 1", params![])
}

pub fn delete(tx: &Tx, id: PartId) -> Result<()> {
    tx.write("DELETE FROM outbox WHERE id = ?1", params![id])
}

pub fn first(tx: &Tx, id: ConversationId, lane: Lane) -> Result<Option<Part>> {
    // For an `ORDER BY`, SQLite would build a temporary table each time.
    tx.optional(
        "SELECT o.id, c.id, CAST(CASE o.state WHEN 'sending' THEN 1 ELSE 0 END AS BIGINT), o.doubts,
                r.chat, r.topic, r.server, r.is_group, r.via,
                o.markup, o.plain, o.reply_to, o.nonce, o.doubted_since, CASE o.is_private WHEN 1 THEN c.person END,
                o.unrendered, o.is_refusal, o.alert,
                o.lane, o.author, o.file, o.follows, o.entry_id, o.is_withdrawn, o.for_history
         FROM outbox o JOIN conversations c ON c.id = o.conversation_id
         JOIN rooms r ON r.id = c.room_id
         WHERE o.id = (SELECT MIN(id) FROM outbox WHERE conversation_id = ?1 AND lane = ?2
             AND COALESCE(first_part, id) = (SELECT MIN(COALESCE(first_part, id)) FROM outbox
                                             WHERE conversation_id = ?1 AND lane = ?2))",
        params![id, lane as u32],
    )
}

pub fn mark_sending(tx: &Tx, worker: &WorkerId, part: &Part) -> Result<()> {
    let mark =
        "UPDATE outbox SET state = 'sending', sender = ?2, sender_seen_at = ?3 WHERE id = ?1";
    tx.write(mark, params![part.id, worker, tx.now])
}

/// Makes a reply's first part a reply to a message.
pub fn aim_at(tx: &Tx, part: &mut Part, message: MessageId) -> Result<()> {
    part.outgoing.reply_to = Some(message);
    tx.write("UPDATE outbox SET reply_to = ?2 WHERE id = ?1", params![part.id, message])
}

pub fn mark_ready(tx: &Tx, id: PartId) -> Result<()> {
    tx.write("UPDATE outbox SET state = 'ready' WHERE id = ?1", params![id])
}

pub fn is_sending(tx: &Tx, id: PartId) -> Result<bool> {
    let sending = "SELECT id FROM outbox WHERE id = ?1 AND state = 'sending'";
    Ok(tx.optional::<PartId>(sending, params![id])?.is_some())
}

pub fn is_withdrawn(tx: &Tx, id: PartId) -> Result<bool> {
    tx.one("SELECT COUNT(*) FROM outbox WHERE id = ?1 AND is_withdrawn = 1", params![id])
}

/// Whether nothing is left of the conversation's reply that could still be held back.
pub fn is_sending_last_part(tx: &Tx, id: ConversationId) -> Result<bool> {
    let states = "SELECT state FROM outbox WHERE conversation_id = ?1 AND lane = 0";
    Ok(tx.all::<String>(states, params![id])? == ["sending"])
}

/// Whether this worker has marked the part `sending`, and has yet to say what came of it.
pub fn is_being_sent_by(tx: &Tx, worker: &WorkerId, part: &Part) -> Result<bool> {
    let sending = "SELECT id FROM outbox WHERE id = ?1 AND state = 'sending' AND sender = ?2";
    Ok(tx.optional::<PartId>(sending, params![part.id, worker])?.is_some())
}

/// Whether its sender has shown life recently enough for the send to be under way.
pub fn has_live_sender(tx: &Tx, id: PartId, ttl: Duration) -> Result<bool> {
    let fresh = "SELECT id FROM outbox WHERE id = ?1 AND sender_seen_at BETWEEN ?2 AND ?3";
    Ok(tx.optional::<PartId>(fresh, params![id, tx.now - ttl, tx.now + CLOCK_SLACK])?.is_some())
}

pub fn renew_sending(tx: &Tx, worker: &WorkerId, id: PartId) -> Result<()> {
    let renew = "UPDATE outbox SET sender_seen_at = ?3 WHERE id = ?1 AND sender = ?2";
    tx.write(renew, params![id, worker, tx.now])
}

pub fn drop_markup(tx: &Tx, id: PartId) -> Result<()> {
    tx.write("UPDATE outbox SET state = 'ready', markup = NULL WHERE id = ?1", params![id])
}

pub fn mark_doubted(tx: &Tx, id: PartId) -> Result<()> {
    let doubt = "UPDATE outbox SET state = 'ready', doubts = doubts + 1,
                 doubted_since = COALESCE(doubted_since, sender_seen_at) WHERE id = ?1";
    tx.write(doubt, params![id])
}

/// The lanes in which this bot has something to send, with their conversations' rooms. Relays are
/// not among them.
pub fn with_notices(tx: &Tx, bot: &BotId) -> Result<Vec<(ConversationId, Lane, Address)>> {
    tx.all(
        "SELECT DISTINCT c.id, o.lane, r.chat, r.topic, r.server, r.is_group, r.via
         FROM outbox o CROSS JOIN conversations c CROSS JOIN rooms r
         WHERE o.lane IN (1, 3) AND c.id = o.conversation_id AND r.id = c.room_id AND r.bot = ?1 LIMIT 4096",
        params![bot],
    )
}

/// The conversation whose relay in this lane goes next: one that an operator is attending, or else the
/// one that has waited longest. A file waits for the text that was queued before it.
///
/// The bot in the operators' chat sends the relays of all platforms, but `lullbot chat` keeps to its own.
pub fn next_to_relay(tx: &Tx, bot: &BotId, lane: Lane) -> Result<Option<ConversationId>> {
    tx.optional(
        "SELECT c.id FROM outbox o JOIN conversations c ON c.id = o.conversation_id
         LEFT JOIN handoffs h ON h.conversation_id = c.id AND h.is_open = 1
         WHERE o.lane = ?1 AND (c.person LIKE ?2 || ':%') = (?3 = 1) AND NOT EXISTS (
             SELECT 1 FROM outbox t WHERE o.lane = 4 AND t.conversation_id = c.id AND t.lane = 2
                 AND COALESCE(t.first_part, t.id) < o.id)
         ORDER BY h.attended_at IS NULL, COALESCE(o.first_part, o.id) LIMIT 1",
        params![lane as u32, Subject::LOCAL, bot.is_local()],
    )
}

/// The version after which no relay has left yet, if one of messages is waiting.
pub fn unrelayed_after(tx: &Tx, id: ConversationId) -> Result<Option<Version>> {
    let first = "SELECT MIN(follows) FROM outbox WHERE conversation_id = ?1 AND state = 'ready' AND doubts = 0";
    tx.one(first, params![id])
}

/// Has no further part of the conversation's reply tried. Returns whether one is being sent.
pub fn withdraw_reply(tx: &Tx, id: ConversationId) -> Result<bool> {
    let withdraw = "UPDATE outbox SET is_withdrawn = 1 WHERE conversation_id = ?1 AND lane = 0";
    tx.write(withdraw, params![id])?;
    Ok(first(tx, id, Lane::Reply)?.is_some_and(|part| part.is_sending))
}

/// The same for later messages and resent answers. Returns whether there were any.
pub fn withdraw_answers(tx: &Tx, id: ConversationId) -> Result<bool> {
    let withdraw = "UPDATE outbox SET is_withdrawn = 1 WHERE conversation_id = ?1 AND author IN ('agent', 'resend')";
    let count = tx.execute(withdraw, params![id])?;
    let delete = "DELETE FROM outbox WHERE conversation_id = ?1 AND lane = 1 AND is_withdrawn = 1 AND state <> 'sending'";
    tx.write(delete, params![id]).map(|()| count > 0)
}

/// Deletes the notices and relays that wait, except alerts, which hold nobody's words. Returns
/// whether an operator's words were among them.
pub fn delete_notices(tx: &Tx, id: ConversationId) -> Result<bool> {
    let delete = "DELETE FROM outbox WHERE conversation_id = ?1 AND lane > 0 AND alert IS NULL RETURNING author";
    Ok(tx.all::<Option<Author>>(delete, params![id])?.contains(&Some(Author::Operator)))
}
