//! One reply, Fresh and Bounded.

use std::{collections::BTreeSet, time::Duration};

use super::{
    IN_FLIGHT, Verdict,
    index::{Story, generation_named, mark, may_be_seen},
};
use crate::{
    platform::Event,
    simulation::{
        faults::FaultKind,
        features::MAX_STALL_MS,
        script::{SLOWEST_MODEL_MS, wishes_in},
        world::{Generation, Happening, PlatformKind, Send},
    },
};

impl Story<'_> {
    pub fn one_holder(&self) -> Verdict {
        require!(
            !self.features.is_calm || self.conflicts("lease_expired").count() == 0,
            "one holder: a lease was taken from a healthy process"
        );
        Ok(())
    }

    pub fn one_reply(&self) -> Verdict {
        let arrived = || self.state.sends.iter().filter(|send| send.has_arrived);
        let mut nonces = BTreeSet::new();
        for send in arrived() {
            // A relay or a ping in doubt is sent again.
            let is_new = nonces.insert(&send.nonce) || send.text.starts_with(['👤', '@']);
            require!(is_new, "one reply: {} arrived again", send.text);
            let Some(number) = generation_named(&send.text) else { continue };
            let copies = |as_notice| {
                arrived()
                    .filter(|copy| copy.text == send.text)
                    .filter(|copy| self.queued(copy).is_notice == as_notice)
                    .count()
            };
            require!(
                copies(false) <= 1
                    && (copies(true) == 0 || copies(true) <= self.resends_of(number)),
                "one reply: {} arrived too often",
                send.text
            );
        }
        for (happening, message) in self.messages() {
            let answers: Vec<_> = self.answers_to(mark(message)).collect();
            for pair in answers.windows(2) {
                let is_between = |retry: &Happening| {
                    retry.stored_at >= Some(pair[0].0.at) && retry.offered_at <= Some(pair[1].0.at)
                };
                require!(
                    self.commands(happening.person, "/retry").any(is_between),
                    "one reply: {} was answered again",
                    mark(message)
                );
            }
        }
        Ok(())
    }

    /// The `/resend`s that came while this may have been the last answer. A later one takes its
    /// place once it is in the history, which is certain when yet another has begun.
    fn resends_of(&self, number: usize) -> usize {
        let generation = &self.state.generations[number];
        let person = self.person_of(generation);
        let is_lasting = |later: usize, other: &Generation| {
            // A deletion takes the answer out of the history again.
            let has_deletion = (self.messages())
                .any(|(_, own)| self.is_in_question(&own.id, other) && self.is_deleted(own));
            self.sends_of(later).any(|send| send.has_arrived)
                && !self.befell("stopped", later)
                && !has_deletion
        };
        let later = self
            .generations()
            .filter(|(at, other)| *at > number && self.person_of(other) == person);
        let replaced_at = later
            .skip_while(|(at, other)| !is_lasting(*at, other))
            .nth(1)
            .map(|(_, other)| other.at);
        let is_for_it = |resend: &&Happening| {
            resend.stored_at > Some(generation.at)
                && (replaced_at.is_none() || resend.offered_at <= replaced_at)
        };
        let resends = self.commands(person, "/resend").filter(is_for_it);
        if self.was_spoken(number) { resends.count() } else { 0 }
    }

    pub fn fresh(&self) -> Verdict {
        for (number, generation) in self.generations() {
            let is_seen_reply = |send: &&Send| !self.queued(send).is_notice && may_be_seen(send);
            let Some(first) = self.sends_of(number).find(is_seen_reply) else { continue };
            let has_committed =
                self.state.acts.iter().any(|act| act.generation == number && act.tool == "commit");
            // An edit after a commit is turned down, and its author is told.
            let is_too_late = |event: &Happening| {
                has_committed
                    && matches!(event.event, Event::Edit(_))
                    && self.was_told(event.person, "too late", event.posted_at)
            };
            let Some(news) = self.state.events.iter().find(|event| {
                self.changes(event, generation)
                    && self.was_in_time(event, generation, first)
                    && !is_too_late(event)
            }) else {
                continue;
            };
            // A crash at the gate leaves a part in doubt, and so a reply that has begun.
            let is_begun = (self.conflicts("in_doubt"))
                .any(|doubt| doubt.generation() == Some(number) && doubt.at.0 <= first.at);
            let may_be_sealed = self.has_stalled(number, first)
                || generation.writes_note
                || has_committed
                || generation.has_held_something();
            require!(
                is_begun || (self.befell("sealed", number) && may_be_sealed),
                "fresh: g{number} was sent after {:?}",
                news.event
            );
        }
        Ok(())
    }

    /// Whether the event was stored before the send, or had waited long enough at a polled platform.
    fn was_in_time(&self, event: &Happening, generation: &Generation, send: &Send) -> bool {
        let has_waited_for_lag = send.at - generation.at >= Duration::from_secs(5);
        let most_lag = if has_waited_for_lag { 1000 } else { 200 } + self.state.latency_ms * 2;
        // A process that wakes cannot tell how long a page has lain in its socket.
        let was_paused = self.had_fault(event.posted_at..=send.at, |kind| {
            kind == FaultKind::Paused { process: send.process }
        });
        let is_overdue = event.posted_at + Duration::from_millis(most_lag) + IN_FLIGHT < send.at;
        event.stored_at.is_some_and(|at| at + IN_FLIGHT < send.at)
            || (self.features.platform == PlatformKind::Polled && is_overdue && !was_paused)
    }

    /// A turn's wait begins with a message of its question, or with one that was deleted from it,
    /// which came after the last spoken generation began. A step of the clock lengthens it.
    fn has_stalled(&self, number: usize, send: &Send) -> bool {
        let generation = &self.state.generations[number];
        let person = self.person_of(generation);
        let earlier = self
            .generations()
            .filter(|(at, other)| *at < number && self.person_of(other) == person);
        let last_turn =
            earlier.filter(|(at, _)| self.sends_of(*at).any(|send| send.has_arrived)).last();
        let is_of_turn = |event: &&Happening| match &event.event {
            Event::Message(message) | Event::Edit(message)
                if self.is_in_question(&message.id, generation) =>
            {
                true
            }
            _ => event.person == person && event.stored_at >= last_turn.map(|(_, last)| last.at),
        };
        let oldest =
            self.state.events.iter().filter(is_of_turn).filter_map(|event| event.offered_at).min();
        oldest.is_some_and(|oldest| {
            send.at.saturating_sub(oldest) >= Duration::from_millis(MAX_STALL_MS)
                || self.has_clock_stepped(oldest..=send.at)
        })
    }

    /// A message may wait out the turn before it, then `max_stall`, then a last window and generation.
    /// Its wait starts anew at a `/retry`, and when a hand-off or an outage ends.
    pub fn bounded(&self) -> Verdict {
        require!(
            self.records.is_idle,
            "bounded: work was still owed long after all had calmed down"
        );
        for (happening, message) in self.messages().filter(|_| self.features.is_calm) {
            let Some((generation, answer)) = self.answers_to(mark(message)).next() else {
                continue;
            };
            let retries =
                self.commands(happening.person, "/retry").filter_map(|retry| retry.stored_at);
            let hand_offs = self.hand_offs().filter(|own| own.person == happening.person);
            let outages = self.state.faults.iter().map(|fault| *fault.span.end());
            let asked_at = (retries.chain(hand_offs.map(|own| *own.span.end())).chain(outages))
                .filter(|at| *at <= answer.at)
                .fold(happening.stored_at.unwrap_or_default(), Ord::max);
            let longest = Duration::from_millis(MAX_STALL_MS + 3 * (2000 + SLOWEST_MODEL_MS))
                + self.time_for_actions(generation, asked_at);
            let waited = answer.at.saturating_sub(asked_at);
            require!(waited <= longest, "bounded: {} waited {waited:?}", mark(message));
        }
        Ok(())
    }

    /// An action waits for a lull however long that takes, and each call then takes its time.
    fn time_for_actions(&self, generation: &Generation, asked_at: Duration) -> Duration {
        let person = self.person_of(generation);
        let theirs = self.state.acts.iter().filter(|act| {
            act.gated_after >= asked_at
                && self.person_of(&self.state.generations[act.generation]) == person
        });
        let wanted: usize =
            wishes_in(&generation.question).iter().map(|(_, wish)| wish.calls().len()).sum();
        let first_act = theirs.clone().map(|act| act.gated_after - asked_at).min();
        first_act.unwrap_or_default()
            + Duration::from_millis(2200) * (theirs.count() + wanted) as u32
    }
}
