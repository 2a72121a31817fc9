//! What is still to be sent, a row per part. A part is marked `sending` before it leaves, so one
//! that is found so after a crash is known to be in doubt.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use strum::FromRepr;

use super::bodies::{self, Body, Columns};
use crate::{
    ids::{BotId, ConversationId, EntryId, MessageId, Nonce, PartId, Subject, Version, WorkerId},
    platform::{Address, Envelope},
    records::{Alert, CLOCK_SLACK, turns::approvals::Shown},
    store::{Column, FromRow, Result, Row, Signal, Tx, Value, json_column, params},
};

/// A conversation has a queue of parts for each of these. The SQL names them by number.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, FromRepr)]
#[repr(u32)]
pub enum Lane {
    Reply = 0,
    /// All else that goes to the conversation's room.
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

/// Why a part is sent, with what its outcome must update.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    /// A part of a turn's reply.
    Reply,
    /// The bot's own words.
    Notice,
    /// The bot's own words to somebody without access. These are sent at a low rate.
    Refusal,
    Alert(Alert),
    /// An agent's later message, or an answer that `/resend` repeats. `for_history` enters the
    /// history once the part is delivered.
    Answer {
        for_history: Option<String>,
    },
    /// An operator's words. Their history `entry` is taken back if they cannot be delivered.
    Operator {
        entry: Option<EntryId>,
    },
    /// For the operators. If it shows messages, they are those after the version `follows`.
    Relay {
        follows: Option<Version>,
        /// Set if it asks for an approval.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        request: Option<Shown>,
    },
    /// For an account's owner: a notice that the bot kept out of their customer's chat.
    AccountReport,
    /// Calls a room's operators.
    Ping,
}
json_column!(Purpose);

impl Purpose {
    pub fn relay(follows: Option<Version>) -> Self {
        Self::Relay { follows, request: None }
    }

    /// Whether it is the bot that speaks, and not a model or an operator.
    pub fn is_own_words(&self) -> bool {
        matches!(self, Self::Notice | Self::Refusal | Self::Alert(_) | Self::Ping)
    }

    pub fn request(&self) -> Option<Shown> {
        if let Self::Relay { request, .. } = self { *request } else { None }
    }

    /// For records that outlast the part, and so must hold nobody's words.
    pub fn without_text(&self) -> &Self {
        match self {
            Self::Answer { .. } => &Self::Answer { for_history: None },
            other => other,
        }
    }
}

#[derive(Clone)]
pub struct Part {
    pub id: PartId,
    pub conversation: ConversationId,
    pub lane: Lane,
    pub purpose: Purpose,
    pub body: Body,
    pub envelope: Envelope,
    pub is_sending: bool,
    /// How often it has been sent again after a doubt.
    pub doubts: u32,
    /// A takeover or a block came, so it gets no further try.
    pub is_withdrawn: bool,
}

impl FromRow for Part {
    fn from_row(row: &mut Row) -> Result<Self> {
        let ((id, conversation, lane, purpose), body) =
            (FromRow::from_row(row)?, bodies::read(row)?);
        let (envelope, is_sending, doubts, is_withdrawn) = FromRow::from_row(row)?;
        Ok(Self {
            id,
            conversation,
            lane,
            purpose,
            body,
            envelope,
            is_sending,
            doubts,
            is_withdrawn,
        })
    }
}

/// Every part is a reply to `reply_to`, since in some rooms nothing else keeps it in the thread.
pub fn push_reply(
    tx: &Tx,
    id: ConversationId,
    parts: &[Body],
    reply_to: Option<MessageId>,
) -> Result<()> {
    parts.iter().try_for_each(|part| insert(tx, id, &Purpose::Reply, part, reply_to))
}

/// Queues anything but a reply. A response to a private command is private too.
pub fn push(
    tx: &Tx,
    id: ConversationId,
    purpose: &Purpose,
    body: &Body,
    reply_to: Option<MessageId>,
) -> Result<()> {
    tx.signal(Signal::Notices);
    insert(tx, id, purpose, body, reply_to)
}

fn insert(
    tx: &Tx,
    id: ConversationId,
    purpose: &Purpose,
    body: &Body,
    reply_to: Option<MessageId>,
) -> Result<()> {
    let Columns { markup, syntax, file, extra } = body.columns();
    let lane = match purpose {
        Purpose::Reply => Lane::Reply,
        Purpose::Relay { .. } if file.is_some() => Lane::RelayedFile,
        Purpose::Relay { .. } => Lane::Relay,
        Purpose::AccountReport => Lane::AccountOwner,
        _ => Lane::Notice,
    };
    tx.write(
        "INSERT INTO outbox (conversation_id, lane, purpose, markup, plain, unrendered, file, reply_to, nonce, extra, is_private)
         VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, COALESCE((SELECT is_private FROM messages WHERE id = ?8), 0))",
        params![id, lane as u32, purpose, markup, body.text(), syntax, file, reply_to, Nonce::at(tx.now.0), extra],
    )
}

/// Puts a notice's rendered parts in its place.
pub fn save_rendered(tx: &Tx, notice: &Part, parts: &[Body]) -> Result<()> {
    let Some((first, later)) = parts.split_first() else { return delete(tx, notice.id) };
    // Each part enters the history by itself, since the next may never leave.
    let purpose_of = |part: &Body| match &notice.purpose {
        Purpose::Answer { for_history: Some(_) } if !later.is_empty() => {
            Purpose::Answer { for_history: Some(part.text().into()) }
        }
        Purpose::Operator { .. } if !std::ptr::eq(part, first) => Purpose::Operator { entry: None },
        other => other.clone(),
    };
    let Columns { markup, extra, .. } = first.columns();
    let update = "UPDATE outbox SET markup = ?2, plain = ?3, purpose = ?4, extra = ?5, unrendered = NULL WHERE id = ?1";
    tx.write(update, params![notice.id, markup, first.text(), purpose_of(first), extra])?;
    later.iter().try_for_each(|part| {
        let Columns { markup, extra, .. } = part.columns();
        tx.write(
            "INSERT INTO outbox (conversation_id, lane, reply_to, is_private, first_part, markup, plain, purpose, nonce, extra)
             SELECT conversation_id, lane, reply_to, is_private, id, ?2, ?3, ?4, ?5, ?6 FROM outbox WHERE id = ?1",
            params![notice.id, markup, part.text(), purpose_of(part), Nonce::at(tx.now.0), extra],
        )
    })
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
    tx.one("SELECT COUNT(*) FROM outbox WHERE purpose = ?1", params![Purpose::Refusal])
}

pub fn delete(tx: &Tx, id: PartId) -> Result<()> {
    tx.write("DELETE FROM outbox WHERE id = ?1", params![id])
}

pub fn first(tx: &Tx, id: ConversationId, lane: Lane) -> Result<Option<Part>> {
    // For an `ORDER BY`, SQLite would build a temporary table each time.
    tx.optional(
        "SELECT o.id, c.id, o.lane, o.purpose, o.markup, o.plain, o.unrendered, o.file, o.extra,
             r.chat, r.topic, r.server, r.is_group, r.via, NULLIF(r.account, ''),
             (SELECT platform_id FROM messages WHERE id = o.reply_to AND input NOT IN ('choice', 'decision')), o.nonce, o.doubted_since,
             CASE o.is_private WHEN 1 THEN c.person END, o.reply_token,
             CAST(CASE o.state WHEN 'sending' THEN 1 ELSE 0 END AS BIGINT), o.doubts, o.is_withdrawn
         FROM outbox o JOIN conversations c ON c.id = o.conversation_id JOIN rooms r ON r.id = c.room_id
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
    part.envelope.reply_to = tx.optional(
        "SELECT platform_id FROM messages WHERE id = ?1 AND input NOT IN ('choice', 'decision')",
        params![message],
    )?;
    tx.write("UPDATE outbox SET reply_to = ?2 WHERE id = ?1", params![part.id, message])
}

pub fn mark_ready(tx: &Tx, id: PartId) -> Result<()> {
    tx.write("UPDATE outbox SET state = 'ready' WHERE id = ?1", params![id])
}

pub fn is_sending(tx: &Tx, id: PartId) -> Result<bool> {
    let sending = "SELECT id FROM outbox WHERE id = ?1 AND state = 'sending'";
    Ok(tx.optional::<PartId>(sending, params![id])?.is_some())
}

pub fn is_any_relay_sending(tx: &Tx) -> Result<bool> {
    tx.one("SELECT COUNT(*) FROM outbox WHERE lane > 1 AND state = 'sending'", params![])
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
        "SELECT DISTINCT c.id, o.lane, r.chat, r.topic, r.server, r.is_group, r.via, NULLIF(r.account, '')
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
    let unsent = "SELECT purpose FROM outbox WHERE conversation_id = ?1 AND lane = 2 AND state = 'ready' AND doubts = 0";
    let follows =
        |purpose| if let Purpose::Relay { follows, .. } = purpose { follows } else { None };
    Ok(tx.all(unsent, params![id])?.into_iter().filter_map(follows).min())
}

/// Has no further part of the conversation's reply tried. Returns whether one is being sent.
pub fn withdraw_reply(tx: &Tx, id: ConversationId) -> Result<bool> {
    let withdraw = "UPDATE outbox SET is_withdrawn = 1 WHERE conversation_id = ?1 AND lane = 0";
    tx.write(withdraw, params![id])?;
    Ok(first(tx, id, Lane::Reply)?.is_some_and(|part| part.is_sending))
}

/// The same for later messages and resent answers. Returns whether there were any.
pub fn withdraw_answers(tx: &Tx, id: ConversationId) -> Result<bool> {
    let mut answers = purposes(tx, id)?;
    answers.retain(|(_, purpose)| matches!(purpose, Purpose::Answer { .. }));
    for (part, _) in &answers {
        tx.write("UPDATE outbox SET is_withdrawn = 1 WHERE id = ?1", params![part])?;
        tx.write("DELETE FROM outbox WHERE id = ?1 AND state <> 'sending'", params![part])?;
    }
    Ok(!answers.is_empty())
}

/// Deletes the notices and relays that wait, except alerts, which hold nobody's words. Returns
/// whether an operator's words were among them.
pub fn delete_notices(tx: &Tx, id: ConversationId) -> Result<bool> {
    let mut notices = purposes(tx, id)?;
    notices.retain(|(_, purpose)| !matches!(purpose, Purpose::Reply | Purpose::Alert(_)));
    notices.iter().try_for_each(|(part, _)| delete(tx, *part))?;
    Ok(notices.iter().any(|(_, purpose)| matches!(purpose, Purpose::Operator { .. })))
}

fn purposes(tx: &Tx, id: ConversationId) -> Result<Vec<(PartId, Purpose)>> {
    tx.all("SELECT id, purpose FROM outbox WHERE conversation_id = ?1", params![id])
}
