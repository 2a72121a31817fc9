//! Faithful and Private: what a prompt, and a chat, may and must hold.

use super::{
    Verdict,
    index::{Story, asks, mark, may_be_seen, numbered},
};
use crate::{
    platform::Incoming,
    simulation::{
        features::{OPERATOR, Responder},
        world::{Choice, Generation, Happening, Send, holds},
    },
    support::time::SECOND,
};

impl Story<'_> {
    pub fn faithful(&self) -> Verdict {
        for (_, message) in self.messages() {
            for (generation, _) in self.answers_to(mark(message)) {
                for file in &message.attachments {
                    let is_named_as_lost = generation.question.contains("cannot open")
                        && self.state.unfinished_downloads.contains(&file.reference);
                    require!(
                        is_named_as_lost || asks(generation, &file.reference),
                        "faithful: {} was answered without its file",
                        mark(message)
                    );
                }
            }
        }
        Ok(())
    }

    /// Of each part of an answer, and each later message.
    pub fn history_is_what_was_seen(&self) -> Verdict {
        for (number, generation) in self.generations() {
            for line in generation.past.lines().filter(|line| !line.is_empty()) {
                let word = line.split(' ').next().unwrap();
                let is_the_bots = numbered('g', word).or(numbered('l', word)).is_some();
                // The history is read a moment before the model is asked.
                let has_failed = |send: &Send| {
                    self.failed_at(send).is_some_and(|at| {
                        !self.was_disrupted(at..=generation.at) && at + SECOND * 2 < generation.at
                    })
                };
                let copies =
                    Vec::from_iter(self.state.sends.iter().filter(|send| {
                        may_be_seen(send) && send.text.lines().any(|own| own == line)
                    }));
                require!(
                    !is_the_bots || copies.is_empty() || !copies.into_iter().all(has_failed),
                    "faithful: the history of g{number} holds {line:.12}, which has failed"
                );
                require!(
                    !is_the_bots
                        || self.may_have_been_seen(|text| text.lines().any(|own| own == line)),
                    "faithful: the history of g{number} holds {line:.12}, which nobody saw"
                );
            }
        }
        Ok(())
    }

    pub fn progress_follows_its_question(&self) -> Verdict {
        for (number, generation) in self.generations() {
            let words: Vec<_> = generation.past.split_whitespace().collect();
            for (at, word) in words.iter().enumerate() {
                let Some(by) = numbered('l', word) else { continue };
                let by = &self.state.generations[by];
                let is_later = |(happening, message): (&Happening, &Incoming)| {
                    asks(by, mark(message))
                        && words[at..].contains(&mark(message))
                        && !self.has_clock_stepped(happening.posted_at..=generation.at)
                };
                require!(
                    !self.messages().any(is_later),
                    "faithful: in the history of g{number}, {word} stands before its question"
                );
            }
        }
        Ok(())
    }

    /// By a person's next call in the session, each unseen answer of theirs has been listed as dropped.
    /// No answer that the history still holds is listed.
    pub fn agent_learns_what_was_dropped(&self) -> Verdict {
        let calls: Vec<_> = self.generations().filter(|(_, call)| call.is_by_agent).collect();
        let is_interruptible =
            matches!(self.features.responder, Responder::Agent { is_interruptible: true, .. });
        for (at, (number, call)) in calls.iter().enumerate() {
            let (name, later) = (format!("g{number}"), &calls[at + 1..]);
            let lists_it = |other: &Generation| other.dropped.contains(&call.turn);
            let is_next = |other: &Generation| {
                other.session == call.session && self.person_of(other) == self.person_of(call)
            };
            let is_unseen = is_interruptible
                && matches!(call.choice, None | Some(Choice::Answer))
                && !self.may_have_been_seen(|text| holds(text, &name))
                && !self
                    .state
                    .commits
                    .iter()
                    .any(|own| own.generation == *number && own.is_granted);
            if let Some(next) =
                later.iter().position(|(_, other)| is_next(other)).filter(|_| is_unseen)
            {
                require!(
                    later[..=next]
                        .iter()
                        .any(|(_, other)| lists_it(other) || other.turn == call.turn),
                    "faithful: the agent was not told that {name} was dropped"
                );
            }
            let is_resent = self.commands(self.person_of(call), "/resend").next().is_some();
            require!(
                is_resent
                    || !later.iter().any(|(_, other)| lists_it(other)
                        && holds(&other.past, &name)
                        && !self.has_deletion_in(call)),
                "faithful: {name} is in the history, and listed as dropped"
            );
        }
        Ok(())
    }

    fn has_deletion_in(&self, generation: &Generation) -> bool {
        self.messages()
            .any(|(_, message)| asks(generation, mark(message)) && self.is_deleted(message))
    }

    /// What is said in private reaches only that chat, the operators and, as an open question, the
    /// owners. An owner's reaches the operators only if a person has handed the chat off.
    pub fn chats_stay_private(&self) -> Verdict {
        for (happening, message) in self.messages().filter(|(_, own)| !own.room.is_group) {
            let (person, mark) = (happening.person, mark(message));
            for send in self.state.sends.iter().filter(|send| holds(&send.text, mark)) {
                let is_meant = [person, OPERATOR].iter().any(|to| send.chat.0 == to.to_string());
                let is_listed_for_an_owner = send.text.starts_with("I could not answer these")
                    && send.chat.0.parse().is_ok_and(|to| self.features.is_owner(to));
                require!(
                    is_meant || is_listed_for_an_owner,
                    "private: {mark} reached chat {}",
                    send.chat
                );
            }
            for (number, generation) in self.generations() {
                let is_shown = holds(&generation.past, mark) || holds(&generation.question, mark);
                require!(
                    !is_shown || self.person_of(generation) == person,
                    "private: {mark} is in the prompt of somebody else's g{number}"
                );
            }
            let is_automatic = |cause| !["asked", "takeover"].contains(&cause);
            require!(
                !self.features.is_owner(person)
                    || !self.hand_offs().any(|own| own.person == person && is_automatic(own.cause)),
                "private: the bot handed an owner's private chat to the staff"
            );
        }
        Ok(())
    }

    /// A tool's result is for the prompts of the person for whom it ran.
    pub fn results_stay_private(&self) -> Verdict {
        for (number, act) in self.state.acts.iter().enumerate() {
            let (receipt, by) = (format!("r{number}"), &self.state.generations[act.generation]);
            require!(
                !self.state.sends.iter().any(|send| holds(&send.text, &receipt)),
                "private: the result {receipt} was sent to a chat"
            );
            for (other, generation) in self.generations() {
                require!(
                    !holds(&generation.past, &receipt)
                        || self.person_of(generation) == self.person_of(by),
                    "private: the result {receipt} is in the prompt of somebody else's g{other}"
                );
            }
        }
        Ok(())
    }
}
