//! A finished run, indexed so that each send, conflict and command can be tied to its generation.

use std::collections::BTreeMap;

use super::Facts;
use crate::{
    ids::MessageId,
    platform::{Event, Incoming},
    simulation::world::{Generation, Happening, PlatformKind, Send, State, World},
};

/// What the checker reads from the database.
pub struct Records {
    /// By the message's id, as it was before any move.
    pub outcomes: BTreeMap<i64, String>,
    conflicts: Vec<Logged>,
    /// For each nonce, whom it was for, and whether as a notice.
    queued: BTreeMap<String, (u8, bool)>,
    pub fates: Vec<String>,
    /// The tokens of generations that were not used, and those on conflict rows.
    pub waste: Vec<(i64, i64)>,
    pub plan: String,
    pub is_idle: bool,
}

struct Logged {
    kind: String,
    person: u8,
    has_generation: bool,
    /// Known if the generation got as far as an answer.
    generation: Option<usize>,
}

impl Records {
    pub fn read(world: &World) -> Self {
        let person = |id: String| id.trim_start_matches("terminal:").parse().unwrap();
        let conflicts: Vec<(String, String, Option<i64>, Option<String>)> = world.query(
            "SELECT kind, person, generation_id, answer FROM conflicts
             JOIN conversations c ON c.id = conversation_id LEFT JOIN staged USING (generation_id)",
        );
        let logged = |(kind, of, id, answer): (_, _, Option<i64>, Option<String>)| Logged {
            kind,
            person: person(of),
            has_generation: id.is_some(),
            generation: answer.as_deref().and_then(generation_named),
        };
        let queued: Vec<(String, String, bool)> = world.query(
            "SELECT nonce, person, is_notice FROM queued JOIN conversations c ON c.id = conversation_id",
        );
        let outcomes: Vec<(i64, String)> = world.query("SELECT platform_id, outcome FROM messages");
        Self {
            outcomes: outcomes
                .into_iter()
                .map(|(id, outcome)| (id.rem_euclid(MessageId::MOVE_OFFSET), outcome))
                .collect(),
            waste: world.query(
                "SELECT (SELECT COALESCE(SUM(prompt_tokens + completion_tokens), 0) FROM generations WHERE outcome <> 'used'),
                        (SELECT COALESCE(SUM(wasted_tokens), 0) FROM conflicts)",
            ),
            conflicts: conflicts.into_iter().map(logged).collect(),
            queued: queued
                .into_iter()
                .map(|(nonce, of, is_notice)| (nonce, (person(of), is_notice)))
                .collect(),
            fates: world.query("SELECT outcome FROM generations WHERE purpose = 'reply'"),
            plan: world.query::<String>("SELECT text FROM notes").remove(0),
            is_idle: world.is_idle(),
        }
    }
}

pub struct Story<'a> {
    pub state: &'a State,
    pub kind: PlatformKind,
    pub facts: &'a Facts,
    pub records: Records,
}

impl Story<'_> {
    /// Every wording of every message that is no command.
    pub fn messages(&self) -> impl Iterator<Item = (&Happening, &Incoming)> {
        self.state.events.iter().filter_map(|happening| match &happening.event {
            Event::Message(message) | Event::Edit(message) if !message.text.starts_with('/') => {
                Some((happening, message))
            }
            _ => None,
        })
    }

    pub fn commands(&self, person: u8, command: &str) -> impl Iterator<Item = &Happening> {
        self.state.events.iter().filter(move |happening| {
            happening.person == person
                && matches!(&happening.event, Event::Message(message) if message.text == command)
        })
    }

    /// With their numbers, and without probes.
    pub fn generations(&self) -> impl Iterator<Item = (usize, &Generation)> {
        self.state.generations.iter().enumerate().filter(|(_, generation)| !generation.is_probe)
    }

    /// In any of its wordings.
    pub fn is_in_question(&self, id: MessageId, generation: &Generation) -> bool {
        self.messages().any(|(_, message)| message.id == id && asks(generation, mark(message)))
    }

    pub fn person_of(&self, generation: &Generation) -> u8 {
        self.messages().find(|(_, message)| asks(generation, mark(message))).unwrap().0.person
    }

    /// Each generation whose question held the mark and whose answer arrived, with its first part.
    pub fn answers_to<'a>(
        &'a self,
        mark: &'a str,
    ) -> impl Iterator<Item = (&'a Generation, &'a Send)> {
        let asking = self.generations().filter(move |(_, generation)| asks(generation, mark));
        asking.filter_map(|(number, generation)| {
            Some((generation, self.sends_of(number).find(|send| send.has_arrived)?))
        })
    }

    pub fn sends_of(&self, generation: usize) -> impl Iterator<Item = &Send> {
        self.state.sends.iter().filter(move |send| generation_named(&send.text) == Some(generation))
    }

    pub fn is_notice(&self, send: &Send) -> bool {
        self.records.queued[&send.nonce.0].1
    }

    pub fn sends_to(&self, person: u8) -> impl Iterator<Item = &Send> {
        self.state.sends.iter().filter(move |send| self.records.queued[&send.nonce.0].0 == person)
    }

    /// Whether its reply passed the gate, by a send or by the log.
    pub fn was_spoken(&self, generation: usize) -> bool {
        self.sends_of(generation).any(|send| !self.is_notice(send))
            || self.befell("in_doubt", generation)
    }

    pub fn befell(&self, kind: &str, generation: usize) -> bool {
        self.times(kind, generation) > 0
    }

    pub fn times(&self, kind: &str, generation: usize) -> usize {
        let is_it = |logged: &&Logged| logged.kind == kind && logged.generation == Some(generation);
        self.records.conflicts.iter().filter(is_it).count()
    }

    pub fn logged(&self, kind: &str, person: Option<u8>) -> usize {
        let of_kind = self.records.conflicts.iter().filter(|logged| logged.kind == kind);
        of_kind.filter(|logged| person.is_none_or(|person| person == logged.person)).count()
    }

    pub fn notices_in_doubt(&self, person: u8) -> usize {
        let in_doubt = self.records.conflicts.iter().filter(|logged| logged.kind == "in_doubt");
        in_doubt.filter(|logged| logged.person == person && !logged.has_generation).count()
    }
}

pub fn mark(message: &Incoming) -> &str {
    message.text.split(' ').next().unwrap()
}

/// Whether the word is in the question itself, and not in the chatter before it.
pub fn asks(generation: &Generation, word: &str) -> bool {
    let question = generation.question.rsplit("[Said to you]").next().unwrap();
    question.split_whitespace().any(|own| own == word)
}

pub fn generation_named(text: &str) -> Option<usize> {
    text.strip_prefix('g')?.split(' ').next()?.parse().ok()
}
