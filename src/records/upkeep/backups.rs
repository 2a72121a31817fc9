//! The mark that a backup carries until a bot first starts on it.

use crate::{
    records::values,
    store::{Result, Tx, params},
};

const IS_BACKUP: &str = "is a backup";

/// Runs on every format.
pub fn mark(tx: &Tx) -> Result<()> {
    values::set(tx, IS_BACKUP, "")?;
    tx.write("DELETE FROM intake_leases", params![])
}

/// Returns whether the mark was there. If so, rooms are marked as restored, and notices dropped.
pub fn take_mark(tx: &Tx) -> Result<bool> {
    let was_marked = values::remove(tx, IS_BACKUP)?;
    if was_marked {
        tx.write("UPDATE rooms SET restored = 1", params![])?;
        tx.write("DELETE FROM outbox WHERE lane > 0", params![])?;
    }
    Ok(was_marked)
}
