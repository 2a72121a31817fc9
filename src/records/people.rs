//! What is kept about each person, across their rooms.

use crate::{
    debounce::Rhythm,
    ids::Subject,
    store::{Result, Tx, from_row, params},
    time::{MINUTE, Time},
};

pub struct Person {
    minute_began_at: Time,
    minute_count: u32,
    limited_at: Option<Time>,
    pub told_stranger: bool,
    pub rhythm: Rhythm,
}

from_row!(Person: minute_began_at, minute_count, limited_at, told_stranger, rhythm);
from_row!(Rhythm: last_message_at, follow_up_rate, follow_up_gap, last_window, overwait);

impl Person {
    /// Counts a message, and returns how many its minute has had. It goes by when messages were
    /// sent, so that a backlog which arrives at once is no flood.
    pub fn count_message(&mut self, sent_at: Time) -> u32 {
        if sent_at.since(self.minute_began_at).max(self.minute_began_at.since(sent_at)) >= MINUTE {
            (self.minute_began_at, self.minute_count) = (sent_at, 0);
        }
        self.minute_count = self.minute_count.saturating_add(1);
        self.minute_count
    }

    /// Records a refusal, and returns whether it is the first of its run.
    pub fn hit_limit(&mut self, now: Time) -> bool {
        self.limited_at.replace(now).is_none_or(|last| now.since(last) > MINUTE * 2)
    }
}

pub fn get(tx: &Tx, id: &Subject) -> Result<Person> {
    let known = tx.optional(
        "SELECT minute_began_at, minute_count, limited_at, told_stranger,
                last_message_at, follow_up_rate, follow_up_gap, last_window, overwait
         FROM people WHERE id = ?1",
        params![id],
    )?;
    Ok(known.unwrap_or(Person {
        minute_began_at: Time(0),
        minute_count: 0,
        limited_at: None,
        told_stranger: false,
        rhythm: Rhythm::default(),
    }))
}

pub fn save(
    tx: &Tx,
    id: &Subject,
    name: &str,
    language: Option<&str>,
    person: &Person,
) -> Result<()> {
    let Person { minute_began_at, minute_count, limited_at, told_stranger, rhythm } = person;
    let Rhythm { last_message_at, follow_up_rate, follow_up_gap, last_window, overwait } = rhythm;
    tx.execute(
        "INSERT INTO people VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12)
         ON CONFLICT (id) DO UPDATE SET name = ?2, language = COALESCE(?3, people.language),
             minute_began_at = ?4, minute_count = ?5, limited_at = ?6, told_stranger = ?7,
             last_message_at = ?8, follow_up_rate = ?9, follow_up_gap = ?10,
             last_window = ?11, overwait = ?12",
        params![
            id,
            name,
            language,
            minute_began_at,
            minute_count,
            limited_at,
            told_stranger,
            last_message_at,
            follow_up_rate,
            follow_up_gap,
            last_window,
            overwait
        ],
    )
    .map(drop)
}

/// Keeps only what limits need.
pub fn forget(tx: &Tx, id: &Subject) -> Result<()> {
    let mut person = get(tx, id)?;
    person.rhythm = Rhythm::default();
    save(tx, id, "", None, &person)
}
