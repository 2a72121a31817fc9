//! Limits on one person's messages. They go by when messages were sent, so that a backlog which
//! arrives at once is no flood.

use crate::{
    records::Person,
    support::time::{MINUTE, Time},
};

/// Counts a message, and returns how many its minute has had.
pub fn count_message(person: &mut Person, sent_at: Time) -> u32 {
    if sent_at.since(person.minute_began_at).max(person.minute_began_at.since(sent_at)) >= MINUTE {
        (person.minute_began_at, person.minute_count) = (sent_at, 0);
    }
    person.minute_count = person.minute_count.saturating_add(1);
    person.minute_count
}

/// Records a refusal, and returns whether it is the first of its run.
pub fn note_refusal(person: &mut Person, now: Time) -> bool {
    person.limited_at.replace(now).is_none_or(|last| now.since(last) > MINUTE * 2)
}
