//! One seed's story: people type, things break, and then all is left to settle.

use std::sync::Arc;

use futures_util::future::join_all;

use super::{
    checker::{self, Facts},
    model::{Cue, Line, Script},
    process::Process,
    world::{PlatformKind, World, pass},
};
use crate::{
    ids::NoteId,
    model::ErrorKind,
    notes::{
        Change, Write,
        compare_and_set::{self, Author},
    },
    platform::{Attachment, Incoming, MediaKind},
    records::notes,
};

pub const MAX_STALL_MS: u64 = 4000;
pub const SLOWEST_MODEL_MS: u64 = 3000;
/// What a message may ask to have done to the note.
const WISHES: [&str; 3] = ["count", "add", "append"];
const SETTINGS: &str = r#"
    debounce = { window = "500ms", max_wait = "2s", max_stall = "4s" }
    lease.ttl = "2s"
    groups.away_after = "never"
    access.allow = ["terminal:9"]
    access.owners = ["terminal:1", "terminal:2", "terminal:3"]
"#;

pub struct Verdict {
    pub timeline: String,
    pub breach: Option<String>,
}

pub async fn run() -> Verdict {
    // Calm seeds show what must never happen without a cause, such as a takeover.
    let is_calm = fastrand::u8(..6) == 0;
    let kind = if fastrand::bool() { PlatformKind::Polled } else { PlatformKind::Broadcast };
    let slots = if is_calm { 3 } else { fastrand::u8(1..=3) };
    let world =
        World::new(&format!("{SETTINGS}\nmodel.max_concurrent = {slots}"), kind, script(is_calm));
    world.log(format_args!("a {kind:?} platform"));
    let outside_writes = write_plan(&world, Change::Append("count 0".into()));
    assert!(outside_writes);
    world.state().flakiness = if is_calm { 0.0 } else { fastrand::f64() * 0.4 };

    world.state().latency_ms = fastrand::u64(..60);

    let mut processes: Vec<_> =
        (0..fastrand::usize(1..=3)).map(|number| Process::start(&world, number)).collect();
    let people = join_all((1..=fastrand::u8(1..=3)).map(|person| chat(&world, person, is_calm)));
    let (_, (), agent_lines, has_stepped, had_outage) = tokio::join!(biased;
        people,
        group_life(&world),
        outside_agent(&world, is_calm),
        break_things(&world, &mut processes, is_calm),
        break_model(&world),
    );

    world.state().flakiness = 0.0;
    settle(&world, &processes).await;
    // Time for a process that has just woken to do its worst.
    pass(if is_calm { 0 } else { SLOWEST_MODEL_MS + 500 }).await;
    settle(&world, &processes).await;
    let breach =
        checker::check(&world, &Facts { is_calm, has_stepped, had_outage, agent_lines }).err();
    Verdict { timeline: std::mem::take(&mut world.state().timeline), breach }
}

/// Plays another story among the same faults, and has `check` judge it.
pub async fn amid_faults(
    settings: &str,
    script: Script,
    story: impl AsyncFn(&World),
    check: fn(&World) -> Result<(), String>,
) -> Verdict {
    let kind = if fastrand::bool() { PlatformKind::Polled } else { PlatformKind::Broadcast };
    let timing = "debounce.window = '500ms'\ndebounce.max_wait = '2s'\ndebounce.max_stall = '2s'\nlease.ttl = '2s'";
    let world = World::new(&format!("{timing}\n{settings}"), kind, script);
    world.state().flakiness = fastrand::f64() * 0.3;
    let mut processes: Vec<_> =
        (0..fastrand::usize(1..=3)).map(|number| Process::start(&world, number)).collect();
    tokio::join!(biased; story(&world), break_things(&world, &mut processes, false));
    world.state().flakiness = 0.0;
    // A clock that has stepped back would put off every deadline by as much.
    let step = world.state().clock_step.max(0);
    world.state().clock_step = step;
    settle(&world, &processes).await;
    let has_faulted = world.state().timeline.contains("FAULT");
    let breach = check(&world).err().or(has_faulted.then(|| "visible: a transition failed".into()));
    let breach =
        breach.or((!world.is_idle()).then(|| "bounded: work was still owed long after".into()));
    Verdict { timeline: std::mem::take(&mut world.state().timeline), breach }
}

/// Gives up after more than the longest outage.
async fn settle(world: &World, processes: &[Process]) {
    for _ in 0..1500 {
        pass(500).await;
        if world.is_idle() && !processes.iter().any(Process::is_paused) {
            break;
        }
    }
}

/// Each person writes in one place: in private, or in the group. Every message and edit holds a mark
/// of its own, such as `m12`, and its file holds `f12`.
async fn chat(world: &World, person: u8, is_calm: bool) {
    let (is_nonstop, is_in_group) = (is_calm && fastrand::u8(..3) == 0, fastrand::u8(..3) == 0);
    let draft = |text: &str| match is_in_group {
        true => world.draft_in_group(person, text),
        false => world.draft(person, text),
    };
    let say = |text: &str| world.post(person, draft(text));
    let mut said = Vec::new();
    for _ in 0..if is_nonstop { 70 } else { fastrand::u8(2..10) } {
        let is_quick = is_nonstop || fastrand::bool();
        pass(fastrand::u64(if is_quick { 200..600 } else { 0..3500 })).await;
        let number = world.state().events.len();
        let mark = format!("m{number}");
        // What was said before the group moved can no longer be changed.
        said.retain(|message: &Incoming| message.room == draft("").room);
        match (fastrand::u8(..26), said.last()) {
            _ if is_nonstop => drop(say(&mark)),
            (0..3, Some(last)) => world.edit(person, last, &mark),
            (3, Some(_)) => world.delete(person, &said.remove(fastrand::usize(..said.len()))),
            (4, _) => world.start_typing(person),
            (5..8, _) => {
                drop(say(fastrand::choice(["/stop", "/new", "/retry", "/resend"]).unwrap()))
            }
            (8..15, _) if !is_calm => {
                said.push(say(&format!("{mark} {}", fastrand::choice(WISHES).unwrap())));
            }
            (15..17, _) => {
                let (name, reference) = ("file".into(), format!("f{number}"));
                let attachments = vec![Attachment {
                    is_quoted: false,
                    kind: MediaKind::Text,
                    name,
                    reference,
                    size: Some(3),
                }];
                said.push(world.post(person, Incoming { attachments, ..draft(&mark) }));
            }
            (17..20, _) => {
                said.push(world.post(person, Incoming { addressed: !is_in_group, ..draft(&mark) }))
            }
            _ => said.push(say(&mark)),
        }
    }
}

/// A member who never speaks to the bot, and perhaps a move.
async fn group_life(world: &World) {
    for _ in 0..fastrand::u8(..4) {
        pass(fastrand::u64(..3000)).await;
        if fastrand::bool() && !world.state().group_has_moved {
            world.move_group();
        } else {
            let mark = format!("m{}", world.state().events.len());
            world.post(4, Incoming { addressed: false, ..world.draft_in_group(4, &mark) });
        }
    }
}

/// Returns whether the model had an outage.
async fn break_model(world: &World) -> bool {
    if fastrand::u8(..8) > 0 {
        return false;
    }
    pass(fastrand::u64(..5000)).await;
    world.state().is_model_down = true;
    pass(fastrand::u64(..20_000)).await;
    world.state().is_model_down = false;
    true
}

/// Each part of an answer, and each line written to the note, starts with its generation: `g7`.
fn script(is_calm: bool) -> Script {
    let failure_rate = if is_calm { 0.0 } else { fastrand::f64().powi(3) };
    Box::new(move |Cue { generation, question, results, .. }| {
        let (wish, tag) = (
            question
                .rsplit("[Said to you]")
                .next()
                .unwrap()
                .split_whitespace()
                .rfind(|word| WISHES.contains(word)),
            format!("g{generation}"),
        );
        let failure_rate = if *question == "Say OK." { failure_rate / 2.0 } else { failure_rate };
        let line = match (wish, &results[..]) {
            _ if fastrand::f64() < failure_rate => match fastrand::u8(..10) {
                0 => Line::Panic,
                1 => Line::Fail(ErrorKind::Key),
                _ => Line::Fail(ErrorKind::Outage),
            },
            (Some("append"), []) => Line::Call("append_note", tag),
            (Some(_), []) => Line::Call("read_note", String::new()),
            (Some("add"), [plan]) => Line::Call("write_note", format!("{plan}\n{tag}")),
            (Some("count"), [plan]) => Line::Call("write_note", counted(plan, &tag)),
            _ => {
                let part = |number| format!("{tag} part {number} {}\n\n", "z".repeat(100));
                Line::Say((0..fastrand::choice([1, 1, 2, 3]).unwrap()).map(part).collect())
            }
        };
        (
            if wish.is_none() && fastrand::u8(..4) == 0 {
                fastrand::u64(..SLOWEST_MODEL_MS)
            } else {
                fastrand::u64(..700)
            },
            line,
        )
    })
}

/// Raises the count on the first line, and signs for it.
fn counted(plan: &str, author: &str) -> String {
    let (first, rest) = plan.split_once('\n').unwrap_or((plan, ""));
    let count: u32 = first.trim_start_matches("count ").parse().unwrap();
    format!("count {}\n{rest}\n{author} counted", count + 1).replace("\n\n", "\n")
}

/// Returns the lines of its writes that were acknowledged.
async fn outside_agent(world: &World, is_calm: bool) -> Vec<String> {
    let mut acknowledged = Vec::new();
    for number in 0..if is_calm { 0 } else { fastrand::u8(..5) } {
        pass(fastrand::u64(..2000)).await;
        let read = world.disk.look(world.clock(), |tx| notes::read(tx, &plan())).unwrap();
        pass(fastrand::u64(..1000)).await;
        let name = format!("agent{number}");
        if write_plan(
            world,
            Change::Replace {
                base: Some(read.version),
                text: counted(&read.text, &name),
                may_merge: true,
            },
        ) {
            acknowledged.push(name);
        }
    }
    acknowledged
}

pub fn plan() -> NoteId {
    NoteId::parse("plan", &[]).unwrap()
}

pub fn write_plan(world: &World, change: Change) -> bool {
    let write = Write { note: plan(), change };
    world
        .disk
        .look(world.clock(), move |tx| compare_and_set::write(tx, &write, &Author::default()))
        .is_ok()
}

/// Returns whether the clock was stepped.
async fn break_things(world: &Arc<World>, processes: &mut [Process], is_calm: bool) -> bool {
    let (mut has_stepped, mut started) = (false, processes.len());
    for _ in 0..if is_calm { 0 } else { fastrand::u8(..7) } {
        pass(fastrand::u64(..2500)).await;
        let victim = &mut processes[fastrand::usize(..processes.len())];
        match fastrand::u8(..10) {
            ending @ 0..5 => {
                if ending == 0 && !victim.is_paused() {
                    victim.stop()
                } else {
                    victim.kill()
                }
                pass(fastrand::u64(..1000)).await;
                (*victim, started) = (Process::start(world, started), started + 1);
            }
            5..8 => victim.pause(fastrand::u64(1200..7000)),
            8 => {
                let step =
                    fastrand::choice([-3_600_000, -5000, -700, 700, 5000, 3_600_000]).unwrap();
                world.log(format_args!("the clock steps by {step} ms"));
                world.state().clock_step += step;
                has_stepped = true;
            }
            _ => {
                world.log("the store is down");
                world.state().is_store_down = true;
                pass(fastrand::u64(..3000)).await;
                world.state().is_store_down = false;
                world.log("the store is back");
            }
        }
    }
    has_stepped
}
