//! The shared note `plan`, and a program outside the bot that also writes it.

use super::{
    features::Features,
    world::{World, pass},
};
use crate::{
    ids::NoteId,
    notes::{
        Change, Write,
        compare_and_set::{self, Author},
    },
    records::notes,
};

/// Raises the count on the first line, and signs for it.
pub fn counted(plan: &str, author: &str) -> String {
    let (first, rest) = plan.split_once('\n').unwrap_or((plan, ""));
    let count: u32 = first.trim_start_matches("count ").parse().unwrap();
    format!("count {}\n{rest}\n{author} counted", count + 1).replace("\n\n", "\n")
}

pub async fn outside_writer(world: &World, features: Features) {
    let is_there = features.has_notes() && !features.is_calm;
    for number in 0..if is_there { fastrand::u8(..5) } else { 0 } {
        pass(fastrand::u64(..2000)).await;
        let read = world.disk.look(world.clock(), |tx| notes::read(tx, &id())).unwrap();
        pass(fastrand::u64(..1000)).await;
        let name = format!("writer{number}");
        let text = counted(&read.text, &name);
        if write(world, Change::Replace { base: Some(read.version), text, may_merge: true }) {
            world.state().outside_writes.push(name);
        }
    }
}

/// Returns whether the write was acknowledged.
pub fn write(world: &World, change: Change) -> bool {
    let write = Write { note: id(), change };
    let author = Author::default();
    world.disk.look(world.clock(), move |tx| compare_and_set::write(tx, &write, &author)).is_ok()
}

fn id() -> NoteId {
    NoteId::parse("plan", &[]).unwrap()
}
