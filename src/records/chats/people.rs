//! What is kept about each person, across their rooms.

use crate::{
    debounce::Rhythm,
    ids::{Revision, Subject},
    store::{Result, Tx, from_row, params},
    support::time::Time,
};

#[derive(Default)]
pub struct Person {
    pub minute_began_at: Time,
    pub minute_count: u32,
    /// When a limit last refused them.
    pub limited_at: Option<Time>,
    pub told_stranger: bool,
    pub rhythm: Rhythm,
}

from_row!(Person: minute_began_at, minute_count, limited_at, told_stranger, rhythm);

pub fn get(tx: &Tx, id: &Subject) -> Result<Person> {
    let known = tx.optional(
        "SELECT minute_began_at, minute_count, limited_at, told_stranger,
                last_message_at, last_window, rate_4s, rate_8s, rate_15s, gaps_seen, place_in_burst
         FROM people WHERE id = ?1",
        params![id],
    )?;
    Ok(known.unwrap_or_default())
}

#[derive(Default)]
pub struct Names {
    /// What the model calls them.
    pub short: String,
    /// What admins know them by.
    pub full: String,
}

pub fn save(
    tx: &Tx,
    id: &Subject,
    names: &Names,
    language: Option<&str>,
    person: &Person,
) -> Result<()> {
    let Person { minute_began_at, minute_count, limited_at, told_stranger, rhythm } = person;
    let Rhythm { last_message_at, last_window, rates, gaps_seen, place_in_burst } = rhythm;
    tx.write(
        "INSERT INTO people VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16)
         ON CONFLICT (id) DO UPDATE SET name = ?2, language = COALESCE(?3, people.language),
             minute_began_at = ?4, minute_count = ?5, limited_at = ?6, told_stranger = ?7,
             last_message_at = ?8, last_window = ?9, rate_4s = ?10, rate_8s = ?11, rate_15s = ?12,
             gaps_seen = ?13, place_in_burst = ?14,
            known_as = ?15, seen_at = ?16",
        params![
            id, names.short, language, minute_began_at,
            minute_count,
            limited_at,
            told_stranger,
            last_message_at,
            last_window,
            rates[0],
            rates[1],
            rates[2], gaps_seen, place_in_burst, names.full, tx.now
        ],
    )
}

/// Keeps only what limits need.
pub fn forget(tx: &Tx, id: &Subject) -> Result<()> {
    let mut person = get(tx, id)?;
    person.rhythm = Rhythm::default();
    save(tx, id, &Names::default(), None, &person)
}

/// Names somebody who has written, unless all of that has been erased since.
pub fn introduce(tx: &Tx, id: &Subject, names: &Names, language: Option<&str>) -> Result<()> {
    let introduce = "UPDATE people SET name = ?2, known_as = ?3, language = COALESCE(?4, language) WHERE id = ?1
        AND NOT EXISTS (SELECT 1 FROM erasures WHERE person = ?1) AND EXISTS (SELECT 1 FROM conversations c CROSS JOIN messages m
            WHERE c.person = ?1 AND m.conversation_id = c.id AND m.revision <> ?5)";
    tx.write(introduce, params![id, names.short, names.full, language, Revision::ERASED])
}

pub fn names(tx: &Tx, id: &Subject) -> Result<Names> {
    let names = tx.optional("SELECT name, known_as FROM people WHERE id = ?1", params![id])?;
    Ok(names.map(|(short, full)| Names { short, full }).unwrap_or_default())
}
