//! Acts once.

use std::time::Duration;

use super::{
    IN_FLIGHT, Verdict,
    index::{Story, asks, mark},
};
use crate::{
    platform::Event,
    simulation::{
        faults::FaultKind,
        features::LULL_MS,
        script::wishes_in,
        shop::Act,
        world::{Choice, holds},
    },
};

/// Longer than a call of the shop, and than a process takes to stop.
const WHILE_ACTING: Duration = Duration::from_secs(9);

impl Story<'_> {
    /// What was done for a message is what it asked for, or the start of that.
    pub fn acts_once(&self) -> Verdict {
        for (_, message) in self.messages().filter(|(_, own)| own.revision.0 == 0) {
            let is_for_it = |act: &&Act| {
                self.wordings(&message.id).any(|(_, wording)| holds(&act.subject, mark(wording)))
            };
            let acts = self.state.acts.iter().filter(is_for_it);
            let done: Vec<_> = acts.map(|act| act.tool.as_str()).collect();
            let wanted = wishes_in(&message.text).first().map_or(&[][..], |(_, wish)| wish.calls());
            require!(
                done == ["commit"] || wanted.starts_with(&done),
                "acts once: {} led to {done:?}",
                message.text
            );
        }
        Ok(())
    }

    /// A model that was told of so many successes may tell the person of them.
    pub fn reports_only_what_was_done(&self) -> Verdict {
        for (number, generation) in self.generations() {
            let successes = generation.results.iter().filter(|result| result.starts_with("done"));
            let done = self.state.acts.iter().filter(|act| asks(generation, &act.subject));
            require!(
                successes.count() <= done.count(),
                "acts once: g{number} was told of an action that was not taken"
            );
        }
        Ok(())
    }

    pub fn acts_only_on_what_stands(&self) -> Verdict {
        for act in &self.state.acts {
            let generation = &self.state.generations[act.generation];
            let news = self.state.events.iter().filter(|event| self.changes(event, generation));
            let Some(heard_at) = news.filter_map(|event| event.stored_at).min() else { continue };
            let question = &generation.question;
            require!(
                heard_at + IN_FLIGHT >= act.gated_after,
                "fresh: {question:?} was acted on after a newer message"
            );
            // A message may have joined the question later than it came, but never sooner.
            let asked = self.messages().filter(|(_, message)| asks(generation, mark(message)));
            let originals = asked.filter(|(own, _)| matches!(own.event, Event::Message(_)));
            let Some(last) = originals.filter_map(|(own, _)| own.offered_at).max() else {
                continue;
            };
            require!(
                heard_at + IN_FLIGHT >= last + Duration::from_millis(LULL_MS)
                    || self.has_clock_stepped(last..=heard_at),
                "lull: {question:?} was acted on while the person was still writing"
            );
        }
        require!(self.records.dropped_commits == 0, "sealed: a committed answer was dropped");
        Ok(())
    }

    pub fn stop_ends_a_commit(&self) -> Verdict {
        for commit in self.state.commits.iter().filter(|commit| commit.is_granted) {
            let call = &self.state.generations[commit.generation];
            let is_stopped = self.commands(self.person_of(call), "/stop").any(|stop| {
                stop.offered_at > Some(call.at)
                    && stop.stored_at.is_some_and(|at| {
                        at < commit.asked_at && call.ended_at.is_none_or(|end| at < end)
                    })
            });
            require!(!is_stopped, "acts once: g{} could commit after /stop", commit.generation);
        }
        Ok(())
    }

    /// A call runs to its end unless its process does, and one that never left is not in doubt.
    pub fn calls_have_outcomes(&self) -> Verdict {
        for act in self.state.acts.iter().filter(|act| !act.is_finished) {
            let span = act.gated_after..=act.gated_after + WHILE_ACTING;
            require!(
                self.had_fault(span, |kind| matches!(kind, FaultKind::Ended { .. })),
                "runs on: the call for {} was cut short",
                act.subject
            );
        }
        for effect in &self.records.effects {
            require!(effect.outcome != "begun", "visible: an effect has no outcome");
            let is_refunded = self
                .state
                .refunds
                .iter()
                .any(|refund| effect.tool == "shop__refund" && refund.at >= effect.at.0);
            let has_left = is_refunded
                || self.state.acts.iter().any(|act| {
                    act.tool == effect.tool
                        && effect.arguments.contains(&format!("\"{}\"", act.subject))
                        && act.gated_after >= effect.at.0
                });
            require!(
                effect.outcome != "in_doubt"
                    || has_left
                    || self.was_disrupted(effect.at.0..=effect.at.0 + WHILE_ACTING),
                "visible: {} never left, and is in doubt",
                effect.arguments
            );
        }
        Ok(())
    }

    /// A call that may have reached the agent is repeated only if the agent was told not to act, or
    /// somebody has done something since.
    pub fn agent_runs_once(&self) -> Verdict {
        let calls: Vec<_> = self.generations().filter(|(_, call)| call.is_by_agent).collect();
        for (at, (number, call)) in calls.iter().enumerate() {
            let mut later = calls[at + 1..].iter();
            let Some((_, again)) = later.find(|(_, other)| other.question == call.question) else {
                continue;
            };
            let (person, span) = (self.person_of(call), call.at - IN_FLIGHT..=again.at);
            let mut commits = self.state.commits.iter().filter(|own| own.generation == *number);
            let has_news = self.state.events.iter().any(|event| {
                event.person == person
                    && event.offered_at <= Some(again.at)
                    && event.stored_at.is_some_and(|stored_at| stored_at + WHILE_ACTING >= call.at)
                    && !matches!(&event.event, Event::Message(own) if asks(call, mark(own)))
            });
            require!(
                commits.any(|commit| !commit.is_granted)
                    || has_news
                    || call.choice == Some(Choice::Silence)
                    || self.was_with_people(person, span),
                "acts once: the agent ran again on {:?}",
                call.question
            );
        }
        Ok(())
    }
}
