//! Facts and open questions.

use super::{
    Verdict,
    index::{Story, asks, mark},
};
use crate::{
    platform::Event,
    simulation::world::{Choice, Generation, holds},
};

impl Story<'_> {
    fn times_kept(&self, text: &str) -> usize {
        self.records.lessons.iter().filter(|kept| *kept == text).count()
    }

    /// What a generation taught or listed is kept once if it passed the gate, and otherwise not at all.
    pub fn lessons_pass_the_gate(&self) -> Verdict {
        for (number, generation) in self.generations() {
            let (facts, questions) =
                (self.times_kept(&format!("t{number}")), self.times_kept(&format!("u{number}")));
            let has_taught =
                generation.results.iter().any(|result| result.starts_with("It is saved"));
            let is_sent = self.sends_of(number).next().is_some();
            require!(
                facts <= usize::from(has_taught) && questions <= 1,
                "one reply: g{number}'s lesson is there {} times",
                facts + questions
            );
            require!(
                facts == 1 || !(has_taught && is_sent),
                "no lost update: g{number}'s fact is lost"
            );
            require!(
                facts == 0 || self.features.is_owner(self.person_of(generation)),
                "private: a customer's g{number} taught a fact"
            );
            let was_overtaken = self.state.events.iter().any(|event| {
                self.changes(event, generation)
                    && event.stored_at.is_some_and(|at| Some(at) < generation.ended_at)
            });
            let has_ended_its_turn = self.was_spoken(number)
                || self.befell("stopped", number)
                || (generation.choice.is_some()
                    && (!was_overtaken
                        || generation.choice != Some(Choice::Answer)
                        || !self.is_addressed(generation)));
            require!(
                facts + questions == 0 || has_ended_its_turn,
                "fresh: g{number} was dropped, yet its lesson was kept"
            );
        }
        Ok(())
    }

    pub fn only_owners_teach_and_all_learn(&self) -> Verdict {
        for happening in &self.state.events {
            let Event::Message(message) = &happening.event else { continue };
            let Some(fact) = message.text.strip_prefix("/teach ") else { continue };
            let is_owner = self.features.is_owner(happening.person);
            require!(
                self.times_kept(fact) == usize::from(is_owner),
                "no lost update: {fact} is there {} times",
                self.times_kept(fact)
            );
            let Some(stored_at) = happening.stored_at.filter(|_| is_owner) else { continue };
            for (number, generation) in self.generations() {
                let question_came_later = self
                    .messages()
                    .any(|(own, asked)| own.posted_at > stored_at && asks(generation, mark(asked)));
                require!(
                    !question_came_later || holds(&generation.past, fact),
                    "faithful: g{number} was not given {fact}"
                );
            }
        }
        Ok(())
    }

    fn is_addressed(&self, generation: &Generation) -> bool {
        self.messages().any(|(_, asked)| asked.addressed && asks(generation, mark(asked)))
    }
}
