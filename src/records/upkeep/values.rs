//! Single named values.

use crate::store::{Result, Tx, params};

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

const LOGOUT: &str = "last logout";

/// Names the admins' latest logout. A cookie holds only until the next.
pub fn last_logout(tx: &Tx) -> Result<String> {
    get(tx, LOGOUT).map(Option::unwrap_or_default)
}

pub fn note_logout(tx: &Tx) -> Result<()> {
    set(tx, LOGOUT, &tx.now.to_string()).map(drop)
}
