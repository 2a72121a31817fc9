//! A finished run, indexed so that each send, conflict, command and fault can be tied to its message
//! or generation.

use std::{ops::RangeInclusive, time::Duration};

use super::records::{Logged, Queued, Records};
use crate::{
    ids::PlatformId,
    platform::{Event, Incoming, Sent},
    simulation::{
        faults::FaultKind,
        features::Features,
        world::{Generation, Happening, Send, State, holds},
    },
};

pub struct Story<'a> {
    pub state: &'a State,
    pub features: Features,
    pub records: Records,
}

/// A while for which a person's conversation was with people.
pub struct HandOff<'a> {
    pub person: u8,
    pub cause: &'a str,
    pub is_in_room: bool,
    pub span: RangeInclusive<Duration>,
}

impl Story<'_> {
    /// Every wording of every customer's message that is no command.
    pub fn messages(&self) -> impl Iterator<Item = (&Happening, &Incoming)> {
        self.state.events.iter().filter_map(|happening| match &happening.event {
            Event::Message(message) | Event::Edit(message) if message.text.starts_with('m') => {
                Some((happening, message))
            }
            _ => None,
        })
    }

    /// The original and the edits of one message.
    pub fn wordings(&self, id: &PlatformId) -> impl Iterator<Item = (&Happening, &Incoming)> {
        self.messages().filter(move |(_, message)| message.id == *id)
    }

    pub fn commands<'a>(
        &'a self,
        person: u8,
        command: &'a str,
    ) -> impl Iterator<Item = &'a Happening> {
        self.state.events.iter().filter(move |happening| {
            happening.person == person
                && matches!(&happening.event, Event::Message(message) if message.text == command)
        })
    }

    pub fn is_deleted(&self, message: &Incoming) -> bool {
        let mut events = self.state.events.iter();
        events.any(|event| matches!(&event.event, Event::Deletion { id, .. } if *id == message.id))
    }

    /// With their numbers, and without probes.
    pub fn generations(&self) -> impl Iterator<Item = (usize, &Generation)> {
        self.state.generations.iter().enumerate().filter(|(_, generation)| !generation.is_probe)
    }

    /// In any of its wordings.
    pub fn is_in_question(&self, id: &PlatformId, generation: &Generation) -> bool {
        self.wordings(id).any(|(_, message)| asks(generation, mark(message)))
    }

    pub fn person_of(&self, generation: &Generation) -> u8 {
        let by_message = self
            .messages()
            .find(|(_, message)| asks(generation, mark(message)))
            .map(|(own, _)| own.person);
        let mut decided = self
            .records
            .requests
            .values()
            .filter(|request| asks(generation, &format!("#{}", request.number)));
        by_message.or_else(|| Some(decided.next()?.person.0)).unwrap()
    }

    /// Whether the event came after the generation began, and changed its question.
    pub fn changes(&self, event: &Happening, generation: &Generation) -> bool {
        let is_in_question = |id: &PlatformId| self.is_in_question(id, generation);
        event.offered_at > Some(generation.at)
            && event.person == self.person_of(generation)
            && match &event.event {
                Event::Message(message) if message.text.starts_with('/') => message.text == "/stop",
                Event::Message(message) => message.addressed && !is_in_question(&message.id),
                Event::Edit(Incoming { id, .. }) | Event::Deletion { id, .. } => is_in_question(id),
                _ => false,
            }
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

    /// When the platform's report was stored that this send has failed after all.
    pub fn failed_at(&self, send: &Send) -> Option<Duration> {
        let is_it = |report: &&Happening| matches!(&report.event, Event::SendFailed { nonce, .. } if *nonce == send.nonce);
        self.state.events.iter().find(is_it)?.stored_at
    }

    pub fn queued(&self, send: &Send) -> &Queued {
        &self.records.queued[&send.nonce.0]
    }

    /// Whether the bot must take these words for seen: a send of them was delivered, is in doubt or
    /// was never settled, or a part with them was marked `sending` and its process never sent it.
    pub fn may_have_been_seen(&self, is_it: impl Fn(&str) -> bool) -> bool {
        let sends = &self.state.sends;
        let has_vanished = |(nonce, part): (&String, &Queued)| {
            let tries = || sends.iter().filter(|send| send.nonce.0 == *nonce).count();
            is_it(&part.text) && part.times_gated as usize > tries()
        };
        let is_unsettled =
            |send: &Send| self.was_disrupted(send.at..=send.at + Duration::from_millis(1100));
        sends.iter().any(|send| is_it(&send.text) && (may_be_seen(send) || is_unsettled(send)))
            || self.records.queued.iter().any(has_vanished)
    }

    /// Whether a notice with these words left for the person, or for their operators, since then.
    pub fn was_told(&self, person: u8, words: &str, since: Duration) -> bool {
        self.records.queued.values().any(|part| {
            part.person.0 == person
                && part.at.0 >= since
                && part.times_gated > 0
                && part.text.contains(words)
        })
    }

    /// Whether its reply passed the gate, by a send or by the log.
    pub fn was_spoken(&self, generation: usize) -> bool {
        self.sends_of(generation).any(|send| !self.queued(send).is_notice)
            || self.befell("in_doubt", generation)
    }

    pub fn conflicts<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a Logged> {
        self.records.conflicts.iter().filter(move |logged| logged.kind == kind)
    }

    pub fn befell(&self, kind: &str, generation: usize) -> bool {
        self.conflicts(kind).any(|logged| logged.generation() == Some(generation))
    }

    pub fn hand_offs(&self) -> impl Iterator<Item = HandOff<'_>> {
        let all = &self.records.hand_offs;
        all.iter().enumerate().filter(|(_, start)| start.is_to_people).map(|(at, start)| {
            let end = all[at + 1..].iter().find(|end| end.person.0 == start.person.0);
            let span = start.at.0..=end.map_or(Duration::MAX, |end| end.at.0);
            HandOff {
                person: start.person.0,
                cause: &start.cause,
                is_in_room: start.is_in_room,
                span,
            }
        })
    }

    /// Whether the person was with people at some time in the span.
    pub fn was_with_people(&self, person: u8, span: RangeInclusive<Duration>) -> bool {
        self.hand_offs().any(|own| own.person == person && overlap(&own.span, &span))
    }

    pub fn had_fault(
        &self,
        span: RangeInclusive<Duration>,
        is_it: impl Fn(FaultKind) -> bool,
    ) -> bool {
        self.state.faults.iter().any(|fault| is_it(fault.kind) && overlap(&fault.span, &span))
    }

    /// Whether anything happened in the span that can cost a process its lease.
    pub fn was_disrupted(&self, span: RangeInclusive<Duration>) -> bool {
        self.had_fault(span, |kind| kind != FaultKind::ModelDown)
    }

    pub fn has_clock_stepped(&self, span: RangeInclusive<Duration>) -> bool {
        self.had_fault(span, |kind| kind == FaultKind::ClockStep)
    }
}

fn overlap(a: &RangeInclusive<Duration>, b: &RangeInclusive<Duration>) -> bool {
    a.start() <= b.end() && b.start() <= a.end()
}

pub fn may_be_seen(send: &Send) -> bool {
    matches!(send.outcome, Sent::Delivered(_) | Sent::Unknown(_))
}

pub fn mark(message: &Incoming) -> &str {
    message.text.split(' ').next().unwrap()
}

/// Whether the word is in the question itself, and not in the chatter before it.
pub fn asks(generation: &Generation, word: &str) -> bool {
    holds(generation.question.rsplit("[Said to you]").next().unwrap(), word)
}

pub fn generation_named(text: &str) -> Option<usize> {
    numbered('g', text.split(' ').next()?)
}

/// The number of a mark with this letter, such as 7 for `g7`.
pub fn numbered(letter: char, word: &str) -> Option<usize> {
    word.strip_prefix(letter)?.parse().ok()
}
