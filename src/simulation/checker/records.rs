//! What the checker reads from the database, and from the witnesses that triggers have written there.

use std::{collections::BTreeMap, time::Duration};

use super::index::generation_named;
use crate::{
    ids::PlatformId,
    simulation::world::World,
    store::{Column, Value, from_row},
};

pub struct Records {
    /// By the message's id, as it was before any move.
    pub outcomes: BTreeMap<String, String>,
    pub conflicts: Vec<Logged>,
    /// Every part that was ever in the outbox, by its nonce.
    pub queued: BTreeMap<String, Queued>,
    /// Each start and end of a hand-off, in order, where its person writes.
    pub hand_offs: Vec<Turnover>,
    pub effects: Vec<Effect>,
    /// Of the generations that were for a reply.
    pub fates: Vec<String>,
    pub unused_tokens: i64,
    pub logged_tokens: i64,
    /// How many generations were dropped as stale though their agent had committed.
    pub dropped_commits: i64,
    pub plan: String,
    /// The facts that were taught, and the open questions.
    pub lessons: Vec<String>,
    /// Each part that asked for an approval, by its nonce.
    pub requests: BTreeMap<String, Request>,
    pub is_idle: bool,
}

#[derive(Clone, Copy)]
pub struct Person(pub u8);

impl Column for Person {
    fn from_value(value: Value<'static>) -> Option<Self> {
        String::from_value(value)?.trim_start_matches("terminal:").parse().ok().map(Self)
    }
}

/// The world's time, which no step of the clock changes.
#[derive(Clone, Copy)]
pub struct At(pub Duration);

impl Column for At {
    fn from_value(value: Value<'static>) -> Option<Self> {
        Some(Self(Duration::from_millis(u32::from_value(value)?.into())))
    }
}

pub struct Logged {
    pub kind: String,
    pub person: Person,
    pub at: At,
    answer: Option<String>,
}
from_row!(Logged: kind, person, at, answer);

impl Logged {
    /// Known if the generation got as far as an answer.
    pub fn generation(&self) -> Option<usize> {
        self.answer.as_deref().and_then(generation_named)
    }
}

pub struct Queued {
    pub person: Person,
    pub is_notice: bool,
    pub text: String,
    pub at: At,
    /// How often it was marked `sending`.
    pub times_gated: u32,
}
from_row!(Queued: person, is_notice, text, at, times_gated);

pub struct Request {
    pub number: i64,
    pub person: Person,
    pub subject: String,
    /// When it was put together.
    pub at: At,
}
from_row!(Request: number, person, subject, at);

pub struct Turnover {
    pub person: Person,
    pub is_to_people: bool,
    pub cause: String,
    pub is_in_room: bool,
    pub at: At,
}
from_row!(Turnover: person, is_to_people, cause, is_in_room, at);

pub struct Effect {
    pub tool: String,
    pub arguments: String,
    pub outcome: String,
    pub at: At,
}
from_row!(Effect: tool, arguments, outcome, at);

impl Records {
    pub fn read(world: &World) -> Self {
        let number = |sql| world.query::<i64>(sql)[0];
        let outcomes: Vec<(String, String)> =
            world.query("SELECT platform_id, outcome FROM messages");
        let before_move = |(id, outcome): (String, _)| (id.replace(PlatformId::MOVED, ""), outcome);
        Self {
            outcomes: outcomes.into_iter().map(before_move).collect(),
            conflicts: world.query(
                "SELECT kind, person, l.at, answer FROM conflicts JOIN logged l USING (id)
                 JOIN conversations c ON c.id = conversation_id LEFT JOIN staged USING (generation_id)",
            ),
            queued: BTreeMap::from_iter(world.query(
                "SELECT nonce, person, lane, text, at, times_gated
                 FROM queued JOIN conversations c ON c.id = conversation_id",
            )),
            hand_offs: world.query(
                "SELECT person, is_open, cause, is_in_room, at
                 FROM turnovers t JOIN conversations c ON c.id = conversation_id
                 WHERE c.id IN (SELECT conversation_id FROM messages) ORDER BY t.rowid",
            ),
            effects: world.query(
                "SELECT tool, arguments, outcome, at FROM effects JOIN begun USING (id)",
            ),
            fates: world.query("SELECT outcome FROM generations WHERE purpose = 'reply'"),
            unused_tokens: number(
                "SELECT COALESCE(SUM(prompt_tokens + completion_tokens), 0) FROM generations WHERE outcome <> 'used'",
            ),
            logged_tokens: number("SELECT COALESCE(SUM(wasted_tokens), 0) FROM conflicts"),
            dropped_commits: number(
                "SELECT COUNT(*) FROM agent_calls JOIN generations g ON g.id = generation_id
                 WHERE verdict = 'granted' AND g.outcome = 'stale'",
            ),
            plan: world.query::<String>("SELECT text FROM notes").remove(0),
            lessons: world.query("SELECT text FROM lessons UNION ALL SELECT question FROM askings"),
            requests: BTreeMap::from_iter(world.query(
                "SELECT nonce, a.id, person, wanted ->> '$.arguments.text', r.at FROM requests r JOIN approvals a ON a.id = approval
                 JOIN conversations c ON c.id = conversation_id",
            )),
            is_idle: world.is_idle(),
        }
    }
}
