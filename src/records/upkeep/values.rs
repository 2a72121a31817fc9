//! Single named values.

use crate::{
    store::{Result, Tx, params},
    support::time::Time,
};

pub fn get(tx: &Tx, name: &str) -> Result<Option<String>> {
    tx.optional("SELECT value FROM facts WHERE name = ?1", params![name])
}

/// Returns whether the value has changed, which is so for only one of those who race to set it.
pub fn set(tx: &Tx, name: &str, value: &str) -> Result<bool> {
    let upsert = "INSERT INTO facts VALUES (?1, ?2)
                  ON CONFLICT (name) DO UPDATE SET value = ?2 WHERE facts.value <> ?2";
    Ok(tx.execute(upsert, params![name, value])? > 0)
}

/// Returns whether it was there.
pub fn remove(tx: &Tx, name: &str) -> Result<bool> {
    Ok(tx.execute("DELETE FROM facts WHERE name = ?1", params![name])? > 0)
}

/// An admin's session is named by when it expires, and is remembered until then.
pub fn end_session(tx: &Tx, expiry: Time) -> Result<()> {
    let expired = "DELETE FROM facts WHERE name LIKE 'logged out %' AND value < ?1";
    tx.write(expired, params![tx.now.to_string()])?;
    set(tx, &format!("logged out {expiry}"), &expiry.to_string()).map(drop)
}

pub fn has_session_ended(tx: &Tx, expiry: Time) -> Result<bool> {
    Ok(get(tx, &format!("logged out {expiry}"))?.is_some())
}
