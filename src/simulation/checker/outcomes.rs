//! Nothing lost and Visible: each message's outcome on record is borne out by what happened.

use std::time::Duration;

use super::{
    Verdict,
    index::{Story, mark},
};
use crate::{
    platform::{Incoming, Sent},
    simulation::world::{Choice, Happening, holds},
};

impl Story<'_> {
    pub fn nothing_lost(&self) -> Verdict {
        for (happening, message) in self.messages() {
            let outcome = self.outcome_of(message);
            require!(
                self.bears_out(outcome, happening, message),
                "nothing lost: {} ended as {outcome}, which nothing bears out",
                mark(message)
            );
        }
        // An agent that asks for a person when none can be called fails its turn.
        let has_cause = |person| {
            self.generations().any(|(_, generation)| {
                matches!(generation.choice, Some(Choice::HandOff { .. }))
                    && self.person_of(generation) == person
            })
        };
        require!(
            !self.features.is_calm || self.conflicts("failed").all(|own| has_cause(own.person.0)),
            "nothing lost: a turn failed though only an outage was wrong"
        );
        Ok(())
    }

    pub fn outcome_of(&self, message: &Incoming) -> &str {
        self.records.outcomes.get(&message.id.0).map_or("missing", String::as_str)
    }

    fn bears_out(&self, outcome: &str, happening: &Happening, message: &Incoming) -> bool {
        let (person, wordings) = (happening.person, || self.wordings(&message.id));
        let first_offered_at =
            wordings().filter_map(|(wording, _)| wording.offered_at).min().unwrap_or_default();
        let asked_in = || {
            self.generations()
                .filter(|(_, generation)| self.is_in_question(&message.id, generation))
        };
        let told = |words| self.was_told(person, words, first_offered_at);
        match outcome {
            "answered" | "merged" => {
                wordings().any(|(_, wording)| self.answers_to(mark(wording)).next().is_some())
                    // A model that asks for approval and says nothing leaves the answer to the bot.
                    || (asked_in().any(|(_, by)| by.choice == Some(Choice::Silence)) && told("✓\n\nThis waits for our staff"))
            }
            "silent" => asked_in().any(|(_, by)| by.choice == Some(Choice::Silence)),
            "stopped" => (self.commands(person, "/stop").chain(self.commands(person, "/new")))
                .any(|command| command.stored_at >= Some(first_offered_at)),
            "deleted" => self.is_deleted(message),
            "overheard" => !message.addressed && asked_in().next().is_none(),
            "failed" => {
                self.conflicts("failed").any(|own| own.person.0 == person) && told("/retry")
            }
            "handed_off" => wordings().any(|(own, wording)| {
                self.was_relayed(mark(wording)) || self.was_answered_in_room(own)
            }),
            "acted_on" => {
                asked_in().any(|(_, by)| by.choice == Some(Choice::HandOff { has_words: false }))
            }
            "in_doubt" => {
                let is_reply_in_doubt =
                    asked_in().any(|(number, _)| self.befell("in_doubt", number));
                (is_reply_in_doubt && told("/resend"))
                    || (told("can't tell whether") && self.is_call_lost(person, message))
            }
            "undeliverable" => {
                asked_in().flat_map(|(number, _)| self.sends_of(number)).any(|send| {
                    matches!(send.outcome, Sent::RefusedForGood(_) | Sent::RefusedMarkup)
                        || self.failed_at(send).is_some()
                })
            }
            // An edit of a message that was never seen, long after it was sent.
            "missing" => {
                let sent_at = wordings().map(|(wording, _)| wording.posted_at).min().unwrap();
                message.revision.0 > 0 && self.has_clock_stepped(sent_at..=first_offered_at)
            }
            _ => false,
        }
    }

    /// Whether the bot cannot have had the agent's answer to this message, or could not use it.
    fn is_call_lost(&self, person: u8, message: &Incoming) -> bool {
        let calls = self.generations().filter(|(_, call)| self.is_in_question(&message.id, call));
        let last = calls.last();
        let since = match last {
            Some((_, call)) if call.choice.is_none() => return true,
            Some((_, call)) => call.at,
            None => self.wordings(&message.id).map(|(own, _)| own.posted_at).min().unwrap(),
        };
        let doubts = self.conflicts("in_doubt").filter(|own| own.person.0 == person);
        let until = doubts.map(|doubt| doubt.at.0).max().unwrap_or_default();
        let was_taken_over = self.hand_offs().any(|own| {
            own.person == person
                && own.cause != "responder"
                && (since..=until).contains(own.span.start())
        });
        let found_nobody = last.is_some_and(|(_, call)| {
            call.choice == Some(Choice::HandOff { has_words: false })
                && !self.was_with_people(person, since..=until - Duration::from_millis(1))
        });
        self.was_disrupted(since..=until) || was_taken_over || found_nobody
    }

    /// Whether a relay with this mark was on its way to the operators.
    pub fn was_relayed(&self, mark: &str) -> bool {
        self.records.queued.values().any(|part| {
            part.times_gated > 0 && part.text.starts_with('👤') && holds(&part.text, mark)
        })
    }

    pub fn visible(&self) -> Verdict {
        let (records, logged) = (&self.records, |kind| self.conflicts(kind).count());
        let booked = |fate: &str| records.fates.iter().filter(|booked| *booked == fate).count();
        require!(!self.state.timeline.contains("FAULT"), "visible: a transition failed");
        require!(
            records.fates.len() >= self.generations().count() && booked("running") == 0,
            "visible: a generation is not on record"
        );
        require!(
            booked("stale") == logged("stale_generation"),
            "visible: a drop is not in the conflict log"
        );
        require!(
            booked("crashed") <= logged("lease_expired") + logged("failed"),
            "visible: a crash is not in the conflict log"
        );
        require!(
            records.unused_tokens == records.logged_tokens,
            "visible: {} tokens were not used, and the log shows {}",
            records.unused_tokens,
            records.logged_tokens
        );
        Ok(())
    }
}
