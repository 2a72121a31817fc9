//! What the scripted scenes share: a small world, a model that echoes, and people who talk in turn.

use std::sync::Arc;

use super::{
    model::{Cue, Line},
    world::{PlatformKind, World, pass},
};
use crate::model::PromptMessage;

const SETTINGS: &str =
    "debounce.window = '1s'\naccess.allow = ['terminal:1', 'terminal:2', 'terminal:9']\n";

pub fn world_with(
    settings: &str,
    script: impl Fn(&Cue) -> (u64, Line) + Send + Sync + 'static,
) -> Arc<World> {
    World::new(&format!("{SETTINGS}{settings}"), PlatformKind::Polled, Box::new(script))
}

/// Takes two seconds, and says how much of the past it was shown.
pub fn echo(cue: &Cue) -> (u64, Line) {
    let past = cue
        .messages
        .iter()
        .filter(|message| matches!(message, PromptMessage::Assistant { .. }))
        .count();
    (2000, Line::Say(format!("answer {}, with {past} earlier in view", cue.generation)))
}

pub async fn settle(world: &World) {
    pass(500).await;
    while !world.is_idle() {
        pass(500).await;
    }
}

/// Says each line, and waits so many milliseconds, or with 0 until all is answered.
pub async fn talk(world: &World, lines: &[(u8, &str, u64)]) {
    for &(person, text, wait) in lines {
        world.say(person, text);
        if wait == 0 { settle(world).await } else { pass(wait).await }
    }
}
