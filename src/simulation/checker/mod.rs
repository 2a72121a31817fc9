//! Holds a finished story to the promises. It goes by what people, the platform and the model
//! saw, and reads the database only to hold its records to that. A conflict or a command excuses
//! only the generation that it concerns.

mod story;

use std::{collections::BTreeSet, time::Duration};

use self::story::{Records, Story, asks, generation_named, mark};
use super::{
    chaos::{MAX_STALL_MS, SLOWEST_MODEL_MS},
    world::{Generation, Happening, PlatformKind, Send, World},
};
use crate::platform::{Event, Incoming, Sent};

/// A gate's verdict takes this long, at most, to travel from the store to the send.
const IN_FLIGHT: Duration = Duration::from_millis(20);

pub struct Facts {
    pub is_calm: bool,
    pub has_stepped: bool,
    pub had_outage: bool,
    pub agent_lines: Vec<String>,
}

type Verdict = Result<(), String>;

macro_rules! require {
    ($holds:expr, $($breach:tt)*) => { if !$holds { return Err(format!($($breach)*)) } };
}

pub fn check(world: &World, facts: &Facts) -> Verdict {
    let records = Records::read(world);
    let story = Story { state: &world.state(), kind: world.kind, facts, records };
    story.one_holder()?;
    story.one_reply()?;
    story.fresh()?;
    story.nothing_lost()?;
    story.bounded()?;
    story.faithful()?;
    story.no_lost_update()?;
    story.visible()
}

impl Story<'_> {
    fn one_holder(&self) -> Verdict {
        require!(
            !self.facts.is_calm || self.logged("lease_expired", None) == 0,
            "one holder: a lease was taken from a healthy process"
        );
        Ok(())
    }

    fn one_reply(&self) -> Verdict {
        let arrived = || self.state.sends.iter().filter(|send| send.has_arrived);
        let mut nonces = BTreeSet::new();
        for send in arrived() {
            require!(nonces.insert(&send.nonce), "one reply: {} arrived again", send.text);
            let Some(number) = generation_named(&send.text) else { continue };
            let copies = |as_notice| {
                arrived()
                    .filter(|copy| copy.text == send.text && self.is_notice(copy) == as_notice)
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
        let has_arrived = |later: usize| {
            self.sends_of(later).any(|send| send.has_arrived) && !self.befell("stopped", later)
        };
        let later = self
            .generations()
            .filter(|(at, other)| *at > number && self.person_of(other) == person);
        let replaced_at =
            later.skip_while(|(at, _)| !has_arrived(*at)).nth(1).map(|(_, other)| other.at);
        // A deletion can take the later answer out of the history again.
        let has_deleted =
            self.state.events.iter().any(|other| {
                other.person == person && matches!(other.event, Event::Deletion { .. })
            });
        let is_for_it = |resend: &&Happening| {
            resend.stored_at > Some(generation.at)
                && (has_deleted || replaced_at.is_none() || resend.offered_at <= replaced_at)
        };
        self.commands(person, "/resend")
            .filter(is_for_it)
            .filter(|_| self.was_spoken(number))
            .count()
    }

    fn fresh(&self) -> Verdict {
        for (number, generation) in self.generations() {
            let may_be_seen = |send: &&Send| {
                !self.is_notice(send) && matches!(send.outcome, Sent::Delivered | Sent::Unknown(_))
            };
            let Some(first) = self.sends_of(number).find(may_be_seen) else { continue };
            let person = self.person_of(generation);
            let mut theirs = self.state.events.iter().filter(|event| event.person == person);
            let Some(news) = theirs.find(|event| {
                self.changes(event, generation) && self.was_in_time(event, generation, first)
            }) else {
                continue;
            };
            // A crash at the gate leaves a reply that must be taken for begun, with no send to show.
            let unknown =
                |send: &&Send| !self.is_notice(send) && matches!(send.outcome, Sent::Unknown(_));
            // `/stop` may come before the last send is settled, which then is not logged.
            let unsettled = self.sends_of(number).last().filter(unknown);
            let unsettled = usize::from(unsettled.is_some() && self.befell("stopped", number));
            let is_begun = self.times("in_doubt", number) + unsettled
                > self.sends_of(number).filter(unknown).count();
            let may_be_sealed =
                self.has_stalled(number, first) || generation.writes_note || self.facts.has_stepped;
            require!(
                is_begun || (self.befell("sealed", number) && may_be_sealed),
                "fresh: g{number} was sent after {:?}",
                news.event
            );
        }
        Ok(())
    }

    /// Whether the event came after the generation began, and changed its question.
    fn changes(&self, event: &Happening, generation: &Generation) -> bool {
        let is_in_question = |id| self.is_in_question(id, generation);
        event.offered_at > Some(generation.at)
            && match &event.event {
                Event::Message(message) if message.text.starts_with('/') => message.text == "/stop",
                Event::Message(message) => message.addressed && !is_in_question(message.id),
                Event::Edit(Incoming { id, .. }) | Event::Deletion { id, .. } => {
                    is_in_question(*id)
                }
                _ => false,
            }
    }

    /// Whether the event was stored before the send, or had waited long enough at a polled platform.
    fn was_in_time(&self, event: &Happening, generation: &Generation, send: &Send) -> bool {
        let has_waited_for_lag = send.at - generation.at >= Duration::from_secs(5);
        let most_lag = if has_waited_for_lag { 1000 } else { 200 } + self.state.latency_ms * 2;
        // A process that wakes cannot tell how long a page has lain in its socket.
        let was_paused = self
            .state
            .pauses
            .iter()
            .any(|(process, until)| *process == send.process && *until > event.posted_at);
        let is_overdue = event.posted_at + Duration::from_millis(most_lag) + IN_FLIGHT < send.at;
        event.stored_at.is_some_and(|at| at + IN_FLIGHT < send.at)
            || (self.kind == PlatformKind::Polled && is_overdue && !was_paused)
    }

    /// A turn's wait begins with a message of its question, or with one that was deleted from it,
    /// which came after the last spoken generation began.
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
                if self.is_in_question(message.id, generation) =>
            {
                true
            }
            _ => event.person == person && event.stored_at >= last_turn.map(|(_, last)| last.at),
        };
        let oldest =
            self.state.events.iter().filter(is_of_turn).filter_map(|event| event.offered_at).min();
        oldest.is_some_and(|oldest| {
            send.at.saturating_sub(oldest) >= Duration::from_millis(MAX_STALL_MS)
        })
    }

    fn nothing_lost(&self) -> Verdict {
        for (happening, message) in self.messages() {
            let outcome =
                self.records.outcomes.get(&message.id.0).map_or("missing", String::as_str);
            require!(
                self.bears_out(outcome, happening, message),
                "nothing lost: {} ended as {outcome}, which nothing bears out",
                mark(message)
            );
        }
        require!(
            !self.facts.is_calm || self.logged("failed", None) == 0,
            "nothing lost: a turn failed though only an outage was wrong"
        );
        Ok(())
    }

    fn bears_out(&self, outcome: &str, happening: &Happening, message: &Incoming) -> bool {
        let person = happening.person;
        let wordings = || self.messages().filter(|(_, other)| other.id == message.id);
        let first_posted_at = wordings().map(|(wording, _)| wording.offered_at).min().flatten();
        let asked_in = || {
            self.generations().filter(|(_, generation)| {
                wordings().any(|(_, wording)| asks(generation, mark(wording)))
            })
        };
        let told = |words| {
            let telling = self
                .sends_to(person)
                .filter(|send| send.text.contains(words) && Some(send.at) >= first_posted_at);
            telling.count() + self.notices_in_doubt(person)
        };
        match outcome {
            "answered" | "merged" => {
                wordings().any(|(_, wording)| self.answers_to(mark(wording)).next().is_some())
            }
            "stopped" => (self.commands(person, "/stop").chain(self.commands(person, "/new")))
                .any(|command| command.stored_at >= first_posted_at),
            "deleted" => {
                self.state.events.iter().any(
                    |event| matches!(event.event, Event::Deletion { id, .. } if id == message.id),
                )
            }
            "overheard" => !message.addressed && asked_in().next().is_none(),
            "failed" => {
                self.logged("failed", Some(person)) > 0
                    && (told("/retry") > 0 || !message.addressed)
            }
            "in_doubt" => {
                asked_in().any(|(number, _)| self.befell("in_doubt", number)) && told("/resend") > 0
            }
            "undeliverable" => asked_in()
                .flat_map(|(number, _)| self.sends_of(number))
                .any(|send| matches!(send.outcome, Sent::RefusedForGood(_) | Sent::RefusedMarkup)),
            // An edit of a message that was never seen, long after it was sent.
            "missing" => self.facts.has_stepped && message.revision.0 > 0,
            _ => false,
        }
    }

    /// A message may wait out the turn before it, then `max_stall`, then a last window and generation.
    fn bounded(&self) -> Verdict {
        require!(
            self.records.is_idle,
            "bounded: work was still owed long after all had calmed down"
        );
        let longest = Duration::from_millis(MAX_STALL_MS + 3 * (2000 + SLOWEST_MODEL_MS));
        for (happening, message) in
            self.messages().filter(|_| self.facts.is_calm && !self.facts.had_outage)
        {
            let Some((generation, answer)) = self.answers_to(mark(message)).next() else {
                continue;
            };
            let retries = self
                .commands(happening.person, "/retry")
                .filter(|retry| retry.offered_at <= Some(generation.at));
            let asked_at = retries.map(|retry| retry.stored_at).fold(happening.stored_at, Ord::max);
            let waited = answer.at.saturating_sub(asked_at.unwrap_or_default());
            require!(waited <= longest, "bounded: {} waited {waited:?}", mark(message));
        }
        Ok(())
    }

    fn faithful(&self) -> Verdict {
        for (_, message) in self.messages() {
            for (generation, _) in self.answers_to(mark(message)) {
                let is_named_as_lost =
                    !self.facts.is_calm && generation.question.contains("cannot open");
                require!(
                    is_named_as_lost
                        || message.attachments.iter().all(|file| asks(generation, &file.reference)),
                    "faithful: {} was answered without its file",
                    mark(message)
                );
            }
        }
        Ok(())
    }

    fn no_lost_update(&self) -> Verdict {
        let plan = &self.records.plan;
        let times = |author: &str| {
            plan.lines().filter(|line| line.split(' ').next() == Some(author)).count()
        };
        for agent in &self.facts.agent_lines {
            require!(
                times(agent) == 1,
                "no lost update: {agent}'s write is not there once in\n{plan}"
            );
        }
        for (number, generation) in self.generations() {
            let (kept, is_sent) =
                (times(&format!("g{number}")), self.sends_of(number).next().is_some());
            require!(
                kept <= 1 && (kept == 1 || !(is_sent && generation.writes_note)),
                "no lost update: g{number}'s write is there {kept} times in\n{plan}"
            );
            require!(
                kept == 0 || self.was_spoken(number) || self.befell("stopped", number),
                "no lost update: g{number} was dropped, yet wrote to\n{plan}"
            );
        }
        let counted = plan.matches("counted").count();
        require!(
            plan.lines().next() == Some(&format!("count {counted}")),
            "no lost update: {counted} writers counted in\n{plan}"
        );
        Ok(())
    }

    fn visible(&self) -> Verdict {
        let (fates, logged) = (&self.records.fates, |kind| self.logged(kind, None));
        let booked = |fate: &str| fates.iter().filter(|booked| *booked == fate).count();
        require!(!self.state.timeline.contains("FAULT"), "visible: a transition failed");
        require!(
            fates.len() >= self.generations().count() && booked("running") == 0,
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
        let (unused, on_rows) = self.records.waste[0];
        require!(
            unused == on_rows,
            "visible: {unused} tokens were not used, and the log shows {on_rows}"
        );
        Ok(())
    }
}
