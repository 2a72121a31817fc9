//! What owners have allowed or blocked by command, and the codes that make a first owner.

use strum::{EnumString, IntoStaticStr};

use crate::{
    ids::{BotId, Subject},
    store::{Result, Tx, params, text_column},
    support::time::Time,
};

/// In order of precedence: of all the rules that name someone, the last in this list counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum AccessLevel {
    Stranger,
    Allowed,
    Denied,
    Owner,
}

text_column!(AccessLevel);

pub fn rule(tx: &Tx, subject: &Subject) -> Result<Option<AccessLevel>> {
    tx.optional("SELECT rule FROM access_rules WHERE subject = ?1", params![subject])
}

pub fn set(tx: &Tx, subject: &Subject, level: AccessLevel) -> Result<()> {
    let set = "INSERT INTO access_rules (subject, rule) VALUES (?1, ?2)
               ON CONFLICT (subject) DO UPDATE SET rule = ?2";
    tx.write(set, params![subject, level])
}

pub fn with(tx: &Tx, level: AccessLevel) -> Result<Vec<Subject>> {
    tx.all("SELECT subject FROM access_rules WHERE rule = ?1", params![level])
}

pub fn add_code(tx: &Tx, bot: &BotId, digest: &str) -> Result<()> {
    let add = "INSERT INTO claim_codes (digest, bot) VALUES (?1, ?2) ON CONFLICT DO NOTHING";
    tx.write(add, params![digest, bot])
}

pub fn has_code(tx: &Tx, digest: &str) -> Result<bool> {
    tx.one("SELECT COUNT(*) FROM claim_codes WHERE digest = ?1", params![digest])
}

pub fn delete_code(tx: &Tx, digest: &str) -> Result<bool> {
    Ok(tx.execute("DELETE FROM claim_codes WHERE digest = ?1", params![digest])? > 0)
}

pub fn delete_codes(tx: &Tx, bot: &BotId) -> Result<()> {
    tx.write("DELETE FROM claim_codes WHERE bot = ?1", params![bot])
}

/// Also deletes everybody's earlier guesses.
pub fn guesses_since(tx: &Tx, person: &Subject, since: Time) -> Result<u32> {
    tx.write("DELETE FROM claim_guesses WHERE at < ?1", params![since])?;
    tx.one("SELECT COUNT(*) FROM claim_guesses WHERE person = ?1", params![person])
}

pub fn add_guess(tx: &Tx, person: &Subject) -> Result<()> {
    tx.write("INSERT INTO claim_guesses (person, at) VALUES (?1, ?2)", params![person, tx.now])
}
