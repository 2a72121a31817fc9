//! Who listens for a bot, and when somebody did.

use std::time::Duration;

use crate::{
    ids::{BotId, WorkerId},
    records::CLOCK_SLACK,
    store::{Result, Tx, params},
    support::time::Time,
};

/// How often a hearing process says so. A longer silence is downtime.
pub const HEARTBEAT: Duration = Duration::from_secs(15);

/// Takes or renews the lease on work for one process at a time: listening to a platform that allows
/// one listener, or embedding.
pub fn take_lease(tx: &Tx, bot: &BotId, worker: &WorkerId, ttl: Duration) -> Result<bool> {
    let taken = tx.execute(
        "INSERT INTO intake_leases AS lease VALUES (?1, ?2, ?3, ?4)
         ON CONFLICT (bot) DO UPDATE SET holder = ?2, renewed_at = ?3, expires_at = ?4
         WHERE lease.holder = ?2 OR lease.expires_at <= ?3 OR lease.renewed_at > ?5",
        params![bot, worker, tx.now, tx.now + ttl, tx.now + CLOCK_SLACK],
    )?;
    Ok(taken > 0)
}

pub fn release(tx: &Tx, worker: &WorkerId) -> Result<()> {
    tx.write("DELETE FROM intake_leases WHERE holder = ?1", params![worker])
}

/// Runs on every format.
pub fn is_leased(tx: &Tx) -> Result<bool> {
    tx.one("SELECT COUNT(*) FROM intake_leases WHERE expires_at > ?1", params![tx.now])
}

/// Each span's bot, start and end, earliest first.
pub fn uptime(tx: &Tx) -> Result<Vec<(BotId, Time, Time)>> {
    tx.all("SELECT bot, began_at, seen_at FROM uptime ORDER BY began_at", params![])
}

/// A hand-off whose messages are all relayed waits for people, and is no work of the bot's.
pub fn has_work(tx: &Tx, bot: &BotId) -> Result<bool> {
    let owed = "SELECT c.id FROM conversations c JOIN rooms r ON r.id = c.room_id
                WHERE r.bot = ?1 AND c.id IN (
                    SELECT conversation_id FROM timers
                    EXCEPT SELECT conversation_id FROM handoffs JOIN versions USING (conversation_id)
                        WHERE is_open = 1 AND relayed >= versions.current
                    UNION SELECT conversation_id FROM outbox)
                LIMIT 1";
    Ok(tx.optional::<i64>(owed, params![bot])?.is_some())
}

/// Records that the bot has heard everything for the last `steady` while.
pub fn record_uptime(tx: &Tx, bot: &BotId, steady: Duration) -> Result<()> {
    let since = tx.now - steady.min(HEARTBEAT * 2);
    let extend = "UPDATE uptime SET seen_at = ?2
                  WHERE id = (SELECT MAX(id) FROM uptime WHERE bot = ?1) AND seen_at >= ?3";
    if tx.execute(extend, params![bot, tx.now, since])? == 0 {
        let begin = "INSERT INTO uptime (bot, began_at, seen_at) VALUES (?1, ?2, ?3)";
        tx.write(begin, params![bot, since, tx.now])?;
    }
    Ok(())
}
