//! One seed's story: people type, things break, and then all is left to settle.

use futures_util::future::join_all;

use super::{
    checker, faults,
    features::{Features, OPERATOR, Responder},
    people, plan,
    process::Process,
    script::{self, SLOWEST_MODEL_MS},
    world::{World, pass},
};
use crate::notes::Change;

pub struct Verdict {
    pub timeline: String,
    /// Each begins with the name of the promise that was broken.
    pub breaches: Vec<String>,
}

pub async fn run() -> Verdict {
    let features = Features::draw();
    let world = World::new(&features.settings(), features.platform, script::new(features));
    world.log(format_args!("{features:?}"));
    assert!(plan::write(&world, Change::Append("count 0".into())));
    {
        let mut state = world.state();
        state.flakiness = if features.is_calm { 0.0 } else { fastrand::f64() * 0.4 };
        state.latency_ms = fastrand::u64(..60);
        state.agent_writes_later =
            matches!(features.responder, Responder::Agent { writes_later: true, .. });
    }
    let mut processes: Vec<_> =
        (0..features.processes).map(|number| Process::start(&world, number)).collect();

    let cast = fastrand::choose_multiple(1..=3, fastrand::usize(1..=3));
    tokio::join!(biased;
              join_all(cast.iter().map(|person| people::customer(&world, features, *person))),
              people::bystander(&world, features),
       people::moderator(&world, features),
    people::approver(&world, features),
              people::operator(&world, features, &cast),
              plan::outside_writer(&world, features),
              faults::break_things(&world, &mut processes, features),
              faults::break_model(&world),
          );

    world.state().flakiness = 0.0;
    settle(&world, &processes).await;
    // Time for a process that has just woken, or an agent that runs on, to do its worst.
    pass(SLOWEST_MODEL_MS + 500).await;
    settle(&world, &processes).await;
    if features.has_operators {
        world.say(OPERATOR, "/waiting");
        settle(&world, &processes).await;
    }
    let breaches = checker::check(&world, features);
    Verdict { timeline: std::mem::take(&mut world.state().timeline), breaches }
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
