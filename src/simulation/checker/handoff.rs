//! The promises where operators join in.

use std::time::Duration;

use super::{
    IN_FLIGHT, Verdict,
    index::{HandOff, Story, generation_named, mark, may_be_seen, numbered},
};
use crate::{
    platform::{Event, Incoming, Sent},
    simulation::{
        faults::FaultKind,
        features::OPERATOR,
        world::{Choice, Happening},
    },
};

impl Story<'_> {
    /// No part of an answer, and no later message, leaves while the conversation is with people.
    pub fn bot_is_quiet_after_a_takeover(&self) -> Verdict {
        for send in &self.state.sends {
            if generation_named(&send.text).or(numbered('l', &send.text)).is_none() {
                continue;
            }
            let part = self.queued(send);
            let talks_over = |hand_off: HandOff| {
                let (mut start, end) = hand_off.span.into_inner();
                // A later message that was accepted still leaves, until an operator has come.
                if generation_named(&send.text).is_none() && hand_off.cause != "takeover" {
                    let replies =
                        self.operators_replies().filter(|(.., to)| *to == hand_off.person);
                    let times = replies.filter_map(|(reply, ..)| reply.stored_at);
                    start = times.filter(|at| *at >= start).min().unwrap_or(send.at);
                }
                // A process that is paused between the gate and the send still sends.
                let was_paused = self.had_fault(start..=start + IN_FLIGHT, |kind| {
                    kind == FaultKind::Paused { process: send.process }
                });
                hand_off.person == part.person.0
                    && start + IN_FLIGHT < send.at
                    && part.at.0 < end
                    && !was_paused
            };
            require!(
                !self.hand_offs().any(talks_over),
                "hand-off: {:.12} talked over the operator",
                send.text
            );
        }
        Ok(())
    }

    /// Each operator's reply, with the person whose relay it answers.
    fn operators_replies(&self) -> impl Iterator<Item = (&Happening, &str, u8)> {
        self.state.events.iter().filter_map(|happening| {
            let Event::Message(Incoming { text, quote: Some(quote), .. }) = &happening.event else {
                return None;
            };
            let person = quote.text.split_once("terminal:")?.1.get(..1)?.parse().ok()?;
            Some((happening, text.as_str(), person))
        })
    }

    /// Whether the relay's id may never have reached the store: its send was in doubt, or not settled.
    fn replies_to_unconfirmed(&self, reply: &Happening) -> bool {
        let Event::Message(Incoming { quote: Some(quote), .. }) = &reply.event else {
            return false;
        };
        let mut tries = self.state.sends.iter().filter(|send| Some(&send.id) == quote.id.as_ref());
        tries.any(|send| {
            matches!(send.outcome, Sent::Unknown(_))
                || self.was_disrupted(send.at..=send.at + Duration::from_millis(1100))
        })
    }

    fn replies_to_request(&self, reply: &Happening) -> bool {
        let Event::Message(Incoming { quote: Some(quote), .. }) = &reply.event else {
            return false;
        };
        self.state.sends.iter().any(|send| {
            Some(&send.id) == quote.id.as_ref() && self.records.requests.contains_key(&send.nonce.0)
        })
    }

    /// Such a file was shown for a request for approval.
    fn replies_to_file_without_hand_off(&self, reply: &Happening, person: u8) -> bool {
        matches!(&reply.event, Event::Message(Incoming { quote: Some(quote), .. }) if quote.text.ends_with("\nfile"))
            && !self.was_with_people(person, Duration::ZERO..=reply.posted_at)
    }

    pub fn operators_words_arrive(&self) -> Verdict {
        for (happening, words, person) in self.operators_replies() {
            let sends = self.state.sends.iter();
            let copies: Vec<_> =
                sends.filter(|send| send.has_arrived && send.text == words).collect();
            let is_told = self.was_told(person, "Your message", happening.posted_at)
                || (self.replies_to_request(happening)
                    && self.was_told(OPERATOR, "decided nothing", happening.posted_at))
                || (self.replies_to_file_without_hand_off(happening, person)
                    && self.was_told(OPERATOR, "not with a person", happening.posted_at))
                || (self.replies_to_unconfirmed(happening)
                    && self.was_told(OPERATOR, "no record of", happening.posted_at));
            require!(
                copies.len() == 1 || (copies.is_empty() && is_told),
                "hand-off: {words} arrived {} times",
                copies.len()
            );
            require!(
                copies.iter().all(|copy| self.queued(copy).person.0 == person),
                "private: {words} reached the wrong person"
            );
        }
        Ok(())
    }

    /// The hand-off that this generation called for, if it came about.
    pub fn hand_off_by(&self, number: usize) -> Option<HandOff<'_>> {
        let generation = &self.state.generations[number];
        let person = self.person_of(generation);
        let mut later = self.generations().filter(|(at, _)| *at > number);
        let next_at =
            later.find(|(_, next)| self.person_of(next) == person).map(|(_, next)| next.at);
        self.hand_offs().find(|own| {
            own.person == person
                && own.cause == "responder"
                && *own.span.start() >= generation.at
                && next_at.is_none_or(|next_at| *own.span.start() <= next_at)
        })
    }

    pub fn words_beside_a_hand_off_are_sent(&self) -> Verdict {
        for (number, generation) in self.generations() {
            if generation.choice != Some(Choice::HandOff { has_words: true }) {
                continue;
            }
            require!(
                self.hand_off_by(number).is_none() || self.was_spoken(number),
                "faithful: the words of g{number} beside its hand-off were not sent"
            );
            // The model is offered the tool only when a person can be called.
            let person = self.person_of(generation);
            require!(
                generation.is_by_agent
                    || !self.sends_of(number).any(may_be_seen)
                    || self.befell("stopped", number)
                    || self.was_with_people(person, generation.at..=Duration::MAX),
                "nothing lost: g{number} called for a person, and nobody was told"
            );
        }
        Ok(())
    }

    /// Also one that `/stop` or `/new` follows at once.
    pub fn operators_see_every_message(&self) -> Verdict {
        for (happening, message) in self.messages().filter(|(_, own)| own.addressed) {
            let (Some(offered_at), Some(stored_at)) = (happening.offered_at, happening.stored_at)
            else {
                continue;
            };
            // An edit of a message that was already stopped changes nothing, for anybody.
            if matches!(happening.event, Event::Edit(_)) {
                continue;
            }
            let is_for_them = self.hand_offs().any(|own| {
                !own.is_in_room
                    && own.person == happening.person
                    && *own.span.start() < offered_at
                    && stored_at < *own.span.end()
            });
            require!(
                !is_for_them
                    || self.outcome_of(message) != "stopped"
                    || self.wordings(&message.id).any(|(_, own)| self.was_relayed(mark(own)))
                    || self.is_stopped_only_later(happening),
                "nothing lost: no operator was shown {}",
                mark(message)
            );
        }
        Ok(())
    }

    /// Whether the bot had the conversation back before the command that stopped this message.
    fn is_stopped_only_later(&self, message: &Happening) -> bool {
        let person = message.person;
        let commands = self.commands(person, "/stop").chain(self.commands(person, "/new"));
        let first = commands.filter(|command| command.stored_at >= message.offered_at);
        let stopped_at = first.filter_map(|command| command.stored_at).min().unwrap_or_default();
        !self.hand_offs().any(|own| {
            own.person == person
                && own.span.contains(&message.posted_at)
                && stopped_at < *own.span.end()
        })
    }

    /// The story ends with `/waiting`.
    pub fn requests_stay_listed(&self) -> Verdict {
        let lists = self.records.queued.values().filter(|part| part.text.starts_with('•'));
        let list: String = lists.map(|part| part.text.as_str()).collect();
        for HandOff { person, cause, span, .. } in
            self.hand_offs().filter(|_| self.features.has_operators)
        {
            let is_since = |happening: &Happening| happening.stored_at >= Some(*span.start());
            let is_answered = self.operators_replies().any(|(happening, words, to)| {
                to == person && is_since(happening) && self.may_have_been_seen(|text| text == words)
            });
            let is_answered_in_room = self
                .moderators_replies()
                .any(|(reply, question)| question.person == person && is_since(reply));
            let is_dismissed = self.commands(OPERATOR, &format!("/resume {person}")).any(is_since);
            require!(
                cause == "takeover"
                    || is_answered
                    || is_answered_in_room
                    || is_dismissed
                    || list.contains(&format!("terminal:{person}")),
                "nothing lost: the request of person {person} is not in /waiting"
            );
        }
        Ok(())
    }
}
