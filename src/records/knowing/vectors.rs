//! Passages' vectors, by the model's name and the hash of what was embedded.

use crate::{
    ids::PassageKey,
    store::{Result, Signal, Tx, params},
    support::time::Time,
};

/// In the order of the keys.
pub fn get(tx: &Tx, model: &str, keys: &[PassageKey]) -> Result<Vec<Option<Vec<u8>>>> {
    let get = |key: &PassageKey| {
        tx.optional(
            "SELECT vector FROM vectors WHERE model = ?1 AND passage = ?2",
            params![model, key],
        )
    };
    tx.read_ahead(|| keys.iter().map(get).for_each(drop))?;
    keys.iter().map(get).collect()
}

pub fn insert(tx: &Tx, model: &str, key: PassageKey, vector: &Vec<u8>) -> Result<()> {
    let insert = "INSERT INTO vectors (model, passage, at, vector) VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO NOTHING";
    tx.signal(Signal::Bulk);
    tx.write(insert, params![model, key, tx.now, vector])
}

/// Each one's model and key.
pub fn made_before(tx: &Tx, time: Time) -> Result<Vec<(String, PassageKey)>> {
    tx.all("SELECT model, passage FROM vectors WHERE at < ?1", params![time])
}

pub fn delete(tx: &Tx, model: &str, key: PassageKey) -> Result<()> {
    tx.write("DELETE FROM vectors WHERE model = ?1 AND passage = ?2", params![model, key])
}

pub fn delete_all(tx: &Tx, model: &str) -> Result<()> {
    tx.write("DELETE FROM vectors WHERE model = ?1", params![model])
}
