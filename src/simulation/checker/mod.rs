//! Holds a finished story to the promises. It goes by what people, the platform and the model
//! saw, and reads the database only to hold its records to that.

use std::{collections::BTreeMap, time::Duration};

use super::{
    chaos::{MAX_STALL_MS, SLOWEST_MODEL_MS},
    world::{Generation, Happening, Send, State, World},
};
use crate::platform::{Event, Incoming, Sent};

/// A gate's verdict takes this long, at most, to travel from the store to the send.
const IN_FLIGHT: Duration = Duration::from_millis(20);

pub struct Facts {
    pub is_calm: bool,
    pub has_stepped: bool,
    pub agent_lines: Vec<String>,
}

type Verdict = Result<(), String>;

macro_rules! require {
    ($holds:expr, $($breach:tt)*) => { if !$holds { return Err(format!($($breach)*)) } };
}

struct Story<'a> {
    state: &'a State,
    facts: &'a Facts,
    outcomes: BTreeMap<i64, String>,
    /// Kinds, and the people they concern.
    conflicts: Vec<(String, String)>,
}

pub fn check(world: &World, facts: &Facts) -> Verdict {
    let outcomes = world.query("SELECT platform_id, outcome FROM messages").into_iter().collect();
    let conflicts = world.query(
        "SELECT kind, chat FROM conflicts JOIN conversations c ON c.id = conversation_id JOIN rooms r ON r.id = c.room_id",
    );
    let fates: Vec<String> = world.query("SELECT outcome FROM generations WHERE purpose = 'reply'");
    let plan: Vec<String> = world.query("SELECT text FROM notes");
    let is_idle = world.is_idle();
    let story = Story { state: &world.state(), facts, outcomes, conflicts };
    story.one_holder()?;
    story.one_reply()?;
    story.fresh()?;
    story.nothing_lost()?;
    require!(is_idle, "bounded: work was still owed long after all had calmed down");
    story.bounded()?;
    story.no_lost_update(&plan[0])?;
    story.visible(&fates)
}

impl Story<'_> {
    fn one_holder(&self) -> Verdict {
        let takeovers = self.conflicts.iter().any(|(kind, _)| kind == "lease_expired");
        require!(
            !(self.facts.is_calm && takeovers),
            "one holder: a lease was taken from a healthy process"
        );
        Ok(())
    }

    fn one_reply(&self) -> Verdict {
        let mut arrivals = BTreeMap::<&str, usize>::new();
        for send in
            self.state.sends.iter().filter(|send| send.has_arrived && generation_of(send).is_some())
        {
            *arrivals.entry(&send.text).or_default() += 1;
            let times = arrivals[&*send.text];
            require!(
                times <= 1 + self.commands(&send.chat.0, "/resend"),
                "one reply: {} arrived {times} times",
                send.text
            );
        }
        for (happening, message) in self.messages() {
            let answers = self.answers_to(mark(message)).count();
            let allowed = 1 + self.commands(&happening.person.to_string(), "/retry");
            require!(
                answers <= allowed,
                "one reply: {} was answered {answers} times",
                mark(message)
            );
        }
        Ok(())
    }

    fn fresh(&self) -> Verdict {
        for (number, generation) in self.state.generations.iter().enumerate() {
            let has_begun =
                |send: &&Send| matches!(send.outcome, Sent::Delivered | Sent::Unknown(_));
            let Some(first) = self.sends_of(number).find(has_begun) else { continue };
            let Some(news) =
                self.state.events.iter().find(|event| self.overtakes(event, generation, first))
            else {
                continue;
            };
            let chat = &first.chat.0;
            // Taken for begun after a crash at the gate, or asked for again.
            let is_excused =
                self.has_conflict("in_doubt", chat) || self.commands(chat, "/resend") > 0;
            let oldest = self
                .messages()
                .filter(|(event, _)| event.person == news.person)
                .filter_map(|(event, _)| event.offered_at)
                .min();
            let has_stalled = oldest
                .is_some_and(|oldest| first.at - oldest >= Duration::from_millis(MAX_STALL_MS));
            let is_sealed = self.has_conflict("sealed", chat)
                && (has_stalled || generation.writes_note || self.facts.has_stepped);
            require!(
                is_excused || is_sealed,
                "fresh: g{number} was sent after {:?} was stored",
                news.event
            );
        }
        Ok(())
    }

    /// Whether the event came after the generation began and before its reply did, and changed it.
    fn overtakes(&self, event: &Happening, generation: &Generation, first: &Send) -> bool {
        let is_between = event.offered_at > Some(generation.at)
            && event.stored_at.is_some_and(|at| at + IN_FLIGHT < first.at);
        let is_in_question = |id| {
            self.messages().any(|(_, message)| message.id == id && asks(generation, mark(message)))
        };
        is_between
            && event.person.to_string() == first.chat.0
            && match &event.event {
                Event::Message(message) => {
                    message.text == "/stop"
                        || (!message.text.starts_with('/') && !is_in_question(message.id))
                }
                Event::Edit(Incoming { id, .. }) | Event::Deletion { id, .. } => {
                    is_in_question(*id)
                }
                _ => false,
            }
    }

    fn nothing_lost(&self) -> Verdict {
        for (happening, message) in self.messages() {
            let (chat, outcome) = (
                &happening.person.to_string(),
                self.outcomes.get(&message.id.0).map_or("missing", String::as_str),
            );
            let sends = || self.state.sends.iter().filter(|send| send.chat.0 == *chat);
            let is_told = |words| {
                sends().any(|send| send.text.contains(words)) || self.has_conflict("in_doubt", chat)
            };
            let is_accounted_for = match outcome {
                "answered" | "merged" => {
                    let mut wordings = self.messages().filter(|(_, other)| other.id == message.id);
                    wordings.any(|(_, wording)| self.answers_to(mark(wording)).next().is_some())
                }
                "stopped" => self.commands(chat, "/stop") + self.commands(chat, "/new") > 0,
                "deleted" => self.state.events.iter().any(
                    |event| matches!(event.event, Event::Deletion { id, .. } if id == message.id),
                ),
                "failed" => self.has_conflict("failed", chat) && is_told("/retry"),
                "in_doubt" => self.has_conflict("in_doubt", chat) && is_told("/resend"),
                "undeliverable" => sends().any(|send| {
                    matches!(send.outcome, Sent::RefusedForGood(_) | Sent::RefusedMarkup)
                }),
                // An edit of a message that was never seen, long after it was sent.
                "missing" => self.facts.has_stepped && message.revision.0 > 0,
                _ => false,
            };
            require!(
                is_accounted_for,
                "nothing lost: {} ended as {outcome}, which nothing bears out",
                mark(message)
            );
        }
        Ok(())
    }

    /// A message may wait out the turn before it, then `max_stall`, then a last window and generation.
    fn bounded(&self) -> Verdict {
        let longest = Duration::from_millis(MAX_STALL_MS + 3 * (2000 + SLOWEST_MODEL_MS));
        for (happening, message) in self.messages().filter(|_| self.facts.is_calm) {
            let Some(answer) = self.answers_to(mark(message)).next() else { continue };
            let waited = answer.at.saturating_sub(happening.stored_at.unwrap_or_default());
            let is_asked_again = self.commands(&answer.chat.0, "/retry") > 0;
            require!(
                waited <= longest || is_asked_again,
                "bounded: {} waited {waited:?}",
                mark(message)
            );
        }
        Ok(())
    }

    fn no_lost_update(&self, plan: &str) -> Verdict {
        let times = |author: &str| {
            plan.lines().filter(|line| line.split(' ').next() == Some(author)).count()
        };
        for agent in &self.facts.agent_lines {
            require!(
                times(agent) == 1,
                "no lost update: {agent}'s write is not there once in\n{plan}"
            );
        }
        for (number, generation) in self.state.generations.iter().enumerate() {
            let (kept, is_sent) =
                (times(&format!("g{number}")), self.sends_of(number).next().is_some());
            require!(
                kept <= 1 && (kept == 1 || !(is_sent && generation.writes_note)),
                "no lost update: g{number}'s write is there {kept} times in\n{plan}"
            );
            let was_cut_short = self
                .conflicts
                .iter()
                .any(|(kind, _)| ["stopped", "in_doubt"].contains(&kind.as_str()));
            require!(
                kept == 0 || is_sent || was_cut_short,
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

    fn visible(&self, fates: &[String]) -> Verdict {
        let logged =
            |kind: &str| self.conflicts.iter().filter(|(logged, _)| logged == kind).count();
        let booked = |fate: &str| fates.iter().filter(|booked| *booked == fate).count();
        require!(!self.state.timeline.contains("FAULT"), "visible: a transition failed");
        require!(
            fates.len()
                >= self.state.generations.iter().filter(|generation| !generation.is_probe).count()
                && booked("running") == 0,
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
        Ok(())
    }

    /// Every wording of every message that is no command.
    fn messages(&self) -> impl Iterator<Item = (&Happening, &Incoming)> {
        self.state.events.iter().filter_map(|happening| match &happening.event {
            Event::Message(message) | Event::Edit(message) if !message.text.starts_with('/') => {
                Some((happening, message))
            }
            _ => None,
        })
    }

    /// The first part to arrive of each reply whose question held the mark.
    fn answers_to<'a>(&'a self, mark: &'a str) -> impl Iterator<Item = &'a Send> {
        let asking = self
            .state
            .generations
            .iter()
            .enumerate()
            .filter(move |(_, generation)| asks(generation, mark));
        asking.filter_map(|(number, _)| self.sends_of(number).find(|send| send.has_arrived))
    }

    fn sends_of(&self, generation: usize) -> impl Iterator<Item = &Send> {
        self.state.sends.iter().filter(move |send| generation_of(send) == Some(generation))
    }

    fn commands(&self, chat: &str, command: &str) -> usize {
        let is_it = |event: &&Happening| matches!(&event.event, Event::Message(message) if message.text == command && message.room.chat.0 == chat);
        self.state.events.iter().filter(is_it).count()
    }

    fn has_conflict(&self, kind: &str, chat: &str) -> bool {
        self.conflicts.iter().any(|(logged, of)| logged == kind && of == chat)
    }
}

fn mark(message: &Incoming) -> &str {
    message.text.split(' ').next().unwrap()
}

fn asks(generation: &Generation, mark: &str) -> bool {
    generation.question.split_whitespace().any(|word| word == mark)
}

fn generation_of(send: &Send) -> Option<usize> {
    send.text.strip_prefix('g')?.split(' ').next()?.parse().ok()
}
