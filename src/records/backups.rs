//! The mark that a backup carries until a bot first starts on it.

use super::facts;
use crate::store::{Result, Tx, params};

const IS_BACKUP: &str = "is a backup";

/// Runs on every format.
pub fn mark(tx: &Tx) -> Result<()> {
    facts::set(tx, IS_BACKUP, "")?;
    tx.execute("DELETE FROM intake_leases", params![]).map(drop)
}

/// Returns whether the mark was there. If so, rooms are marked as restored, and notices dropped.
pub fn take_mark(tx: &Tx) -> Result<bool> {
    let was_marked = facts::remove(tx, IS_BACKUP)?;
    if was_marked {
        tx.execute("UPDATE rooms SET restored = 1", params![])?;
        tx.execute("DELETE FROM outbox WHERE is_notice = 1", params![])?;
    }
    Ok(was_marked)
}
