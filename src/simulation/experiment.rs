//! What it costs for n writers to edit one note at once, on the real store and turn code.

use super::{
    model::{Cue, Line, USAGE},
    plan, play,
    process::Process,
    world::{PlatformKind, World, pass},
};
use crate::{
    notes::Change,
    support::defences::Defence::{self, NoteCheck, NoteMerge, NoteQueue},
};

/// A generation reads, writes and answers: three model calls.
const UNIT: i64 = 3 * (USAGE.0 + USAGE.1) as i64;

#[derive(Debug, PartialEq)]
struct Outcome {
    kept: usize,
    attempts: usize,
    units: i64,
}

/// Each writer signs a line of its own, or else the one line that all of them sign.
async fn contend(writers: u8, collide: bool) -> Outcome {
    let owners: Vec<_> = (1..=writers).map(|writer| format!("terminal:{writer}")).collect();
    let settings =
        format!("debounce.window = '500ms'\nmodel.max_concurrent = 20\naccess.owners = {owners:?}");
    let script = move |Cue { question, results, .. }: &Cue| {
        let line = match results[..] {
            [] => Line::Call("read_note", String::new()),
            [plan] => {
                let heading = format!("step {}:", if collide { "1" } else { question });
                Line::Call(
                    "write_note",
                    plan.replacen(&heading, &format!("{heading} by-{question}"), 1),
                )
            }
            _ => Line::Say("Done.".into()),
        };
        (fastrand::u64(900..1100), line)
    };
    let world = World::new(&settings, PlatformKind::Broadcast, Box::new(script));
    plan::write(
        &world,
        Change::Append((1..=writers).map(|step| format!("step {step}:\n")).collect()),
    );
    let _bot = Process::start(&world, 0);
    for writer in 1..=writers {
        world.say(writer, &writer.to_string());
    }
    while !world.is_idle() {
        pass(500).await;
    }
    let tokens: Vec<i64> = world.query("SELECT prompt_tokens + completion_tokens FROM generations");
    let kept = world.query::<String>("SELECT text FROM notes")[0].matches("by-").count();
    Outcome { kept, attempts: tokens.len(), units: tokens.iter().sum::<i64>() / UNIT }
}

#[test]
fn concurrent_writers() {
    let checks: [(&str, &'static [Defence]); 3] = [
        ("no check", &[NoteCheck, NoteQueue]),
        ("plain check", &[NoteMerge, NoteQueue]),
        ("ours", &[]),
    ];
    println!(
        "| writers | edits | check | contributions kept | attempts | token cost, in units |\n|---|---|---|---|---|---|"
    );
    for writers in [2, 5, 20] {
        for (edits, collide) in [("independent", false), ("colliding", true)] {
            for (check, without) in checks {
                let Outcome { kept, attempts, units } = play(1, without, contend(writers, collide));
                println!(
                    "| {writers} | {edits} | {check} | {kept} of {writers} | {attempts} | {units} |"
                );
                let most = i64::from(if collide { 2 * writers - 1 } else { writers });
                match check {
                    "ours" => assert!(kept == usize::from(writers) && units <= most),
                    "no check" => assert_eq!(kept, 1),
                    _ => assert!(kept > 1),
                }
            }
        }
    }
}
