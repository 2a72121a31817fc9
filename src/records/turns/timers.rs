//! When each unanswered conversation is next to be looked at. A row stays until its turn has ended,
//! so that a crash at any point leaves something to find.

use std::time::Duration;

use crate::{
    ids::{BotId, ConversationId, Subject},
    platform::Address,
    records::CLOCK_SLACK,
    store::{Result, Signal, Tx, from_row, params},
    support::time::{MINUTE, Time, millis},
};

pub struct Timer {
    due_at: Time,
    set_at: Time,
    /// `None` once the burst's turn has begun.
    pub burst_start: Option<Time>,
    pub waiting_since: Time,
}

from_row!(Timer: due_at, set_at, burst_start, waiting_since);

impl Timer {
    /// A timer that was set in the future shows that the clock has stepped back.
    pub fn is_due(&self, now: Time, max_wait: Duration) -> bool {
        self.due_at <= now || (self.due_at > now + max_wait && self.set_at > now + CLOCK_SLACK)
    }
}

#[derive(Clone)]
pub struct DueTurn {
    pub conversation: ConversationId,
    pub person: Subject,
    pub room: Address,
    pub waiting_since: Time,
    pub told_of_wait: bool,
}

from_row!(DueTurn: conversation, person, room, waiting_since, told_of_wait);

pub fn get(tx: &Tx, id: ConversationId) -> Result<Option<Timer>> {
    let get =
        "SELECT due_at, set_at, burst_start, waiting_since FROM timers WHERE conversation_id = ?1";
    tx.optional(get, params![id])
}

pub fn set(tx: &Tx, id: ConversationId, due_at: Time, burst_start: Time) -> Result<()> {
    tx.signal(Signal::Timers);
    tx.write(
        "INSERT INTO timers (conversation_id, due_at, set_at, burst_start, waiting_since)
         VALUES (?1, ?2, ?3, ?4, ?3)
         ON CONFLICT (conversation_id) DO UPDATE SET due_at = ?2, set_at = ?3, burst_start = ?4",
        params![id, due_at, tx.now, burst_start],
    )
}

/// Makes the timer due so long after its burst began, unless its turn has begun.
pub fn extend(tx: &Tx, id: ConversationId, to: Duration) -> Result<()> {
    let extend = "UPDATE timers SET due_at = burst_start + ?2
                  WHERE conversation_id = ?1 AND burst_start IS NOT NULL";
    tx.write(extend, params![id, millis(to)])
}

/// Ends the burst as its turn begins. Until `until`, the scheduler need not pass over this row.
pub fn close_burst(tx: &Tx, id: ConversationId, until: Time) -> Result<()> {
    let close =
        "UPDATE timers SET burst_start = NULL, due_at = ?2, set_at = ?3 WHERE conversation_id = ?1";
    tx.write(close, params![id, until, tx.now])
}

/// Asks for the turn again after a wait, unless a newer message has set the timer.
pub fn retry_after(tx: &Tx, id: ConversationId, wait: Duration) -> Result<()> {
    tx.signal(Signal::Timers);
    let retry = "UPDATE timers SET due_at = ?2, set_at = ?3
                 WHERE conversation_id = ?1 AND burst_start IS NULL";
    tx.write(retry, params![id, tx.now + wait, tx.now])
}

/// Keeps the timer for the messages that the turn did not cover.
pub fn carry_over(tx: &Tx, id: ConversationId) -> Result<()> {
    tx.write(
        "UPDATE timers SET told_of_wait = 0, outage_since = NULL, waiting_since = COALESCE(
             (SELECT MIN(stored_at) FROM messages WHERE conversation_id = ?1 AND turn IS NULL), ?2)
         WHERE conversation_id = ?1",
        params![id, tx.now],
    )?;
    retry_after(tx, id, Duration::ZERO)
}

pub fn delete(tx: &Tx, id: ConversationId) -> Result<()> {
    tx.write("DELETE FROM timers WHERE conversation_id = ?1", params![id])
}

/// Returns whether the person had not been told before.
pub fn mark_told_of_wait(tx: &Tx, id: ConversationId) -> Result<bool> {
    let mark = "UPDATE timers SET told_of_wait = 1 WHERE conversation_id = ?1 AND told_of_wait = 0";
    Ok(tx.execute(mark, params![id])? > 0)
}

/// Returns when the turn first met an outage.
pub fn note_outage(tx: &Tx, id: ConversationId) -> Result<Option<Time>> {
    let note = "UPDATE timers SET outage_since = COALESCE(outage_since, ?2)
                WHERE conversation_id = ?1 RETURNING outage_since";
    tx.optional(note, params![id, tx.now])
}

pub const PAGE: u32 = 512;

/// A page of the conversations whose turn could begin now.
pub fn due(tx: &Tx, bot: &BotId, max_wait: Duration, offset: u32) -> Result<Vec<DueTurn>> {
    macro_rules! startable {
        ($when:literal) => {
            concat!(
                "SELECT c.id, c.person, r.chat, r.topic, r.server, r.is_group, r.via, NULLIF(r.account, ''), t.waiting_since,
                        t.told_of_wait
                 FROM timers t CROSS JOIN conversations c CROSS JOIN rooms r
                 WHERE c.id = t.conversation_id AND r.id = c.room_id AND r.bot = ?1 AND ",
                $when,
                " AND NOT EXISTS (SELECT 1 FROM leases l WHERE l.conversation_id = c.id
                         AND l.holder IS NOT NULL AND l.expires_at > ?2 AND l.renewed_at <= ?3)
                  AND NOT EXISTS (SELECT 1 FROM media m
                         WHERE m.conversation_id = c.id AND m.state = 'pending')
                  ORDER BY t.due_at LIMIT ?4 OFFSET ?5"
            )
        };
    }
    let (now, ahead) = (tx.now, tx.now + CLOCK_SLACK);
    let free = startable!("t.due_at <= ?2");
    let mut due = tx.all(free, params![bot, now, ahead, PAGE, offset])?;
    let stepped = startable!("t.due_at > ?6 AND t.set_at > ?3");
    due.extend(tx.all(stepped, params![bot, now, ahead, PAGE, 0_u32, now + max_wait])?);
    Ok(due)
}

/// Also returns whether none is due within a minute, as when all are those of hand-offs.
pub fn until_next(tx: &Tx) -> Result<(Option<Duration>, bool)> {
    let (next, first): (Option<Time>, Option<Time>) = tx.one(
        "SELECT (SELECT MIN(due_at) FROM timers WHERE due_at > ?1), (SELECT MIN(due_at) FROM timers)",
        params![tx.now],
    )?;
    Ok((
        next.map(|next| next.since(tx.now)),
        first.is_none_or(|first| first.since(tx.now) > MINUTE),
    ))
}

pub fn all(tx: &Tx) -> Result<Vec<ConversationId>> {
    tx.all("SELECT conversation_id FROM timers", params![])
}

pub fn count(tx: &Tx) -> Result<i64> {
    tx.one("SELECT COUNT(*) FROM timers", params![])
}
