//! What breaks. Each fault is recorded with its span, so that it excuses only what happened then.

use std::{ops::RangeInclusive, sync::Arc, time::Duration};

use super::{
    features::Features,
    process::Process,
    world::{World, pass},
};

pub struct Fault {
    pub kind: FaultKind,
    pub span: RangeInclusive<Duration>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FaultKind {
    /// Killed, or asked to stop.
    Ended {
        process: usize,
    },
    Paused {
        process: usize,
    },
    StoreDown,
    ClockStep,
    ModelDown,
}

pub async fn break_things(world: &Arc<World>, processes: &mut [Process], features: Features) {
    let mut started = processes.len();
    for _ in 0..if features.is_calm { 0 } else { fastrand::u8(..7) } {
        pass(fastrand::u64(..2500)).await;
        let victim = &mut processes[fastrand::usize(..processes.len())];
        match fastrand::u8(..10) {
            ending @ 0..5 => {
                if ending < 2 && !victim.is_paused() {
                    victim.stop()
                } else {
                    victim.kill()
                }
                pass(fastrand::u64(..1000)).await;
                (*victim, started) = (Process::start(world, started), started + 1);
            }
            5..8 => victim.pause(fastrand::u64(1200..7000)),
            8 => step_clock(
                world,
                fastrand::choice([-3_600_000, -5000, -700, 700, 5000, 3_600_000]).unwrap(),
            ),
            _ => {
                let millis = fastrand::u64(..3000);
                world.log("the store is down");
                world.note_fault(FaultKind::StoreDown, millis);
                world.state().is_store_down = true;
                pass(millis).await;
                world.state().is_store_down = false;
                world.log("the store is back");
            }
        }
    }
}

pub async fn break_model(world: &World) {
    if fastrand::u8(..8) > 0 {
        return;
    }
    pass(fastrand::u64(..5000)).await;
    let millis = fastrand::u64(..20_000);
    world.note_fault(FaultKind::ModelDown, millis);
    world.state().is_model_down = true;
    pass(millis).await;
    world.state().is_model_down = false;
}

fn step_clock(world: &World, millis: i64) {
    world.log(format_args!("the clock steps by {millis} ms"));
    world.note_fault(FaultKind::ClockStep, 0);
    world.state().clock_step += millis;
}
