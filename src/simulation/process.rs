//! A process of the bot, which can be paused, stopped or killed between any two of its steps.

use std::{
    cell::Cell,
    future::poll_fn,
    pin::pin,
    rc::Rc,
    sync::{Arc, LazyLock},
};

use tokio::{
    task::{JoinHandle, spawn_local},
    time::{Duration, Instant, sleep_until},
};
use tokio_util::sync::CancellationToken;

use super::{
    agent::Workflow, faults::FaultKind, model::Scripted, platform::Simulated, shop::Shop,
    store::Flaky, world::World,
};
use crate::{
    bot::Phrases, cli::serve::Shared, respond::model::Models, settings::Settings, store::Store,
};

static PHRASES: LazyLock<Arc<Phrases>> =
    LazyLock::new(|| Phrases::load(&Settings::default()).unwrap().into());

pub struct Process {
    world: Arc<World>,
    number: usize,
    task: JoinHandle<()>,
    stopping: CancellationToken,
    paused_until: Rc<Cell<Instant>>,
}

impl Process {
    pub fn start(world: &Arc<World>, number: usize) -> Self {
        world.log(format_args!("bot {number} starts"));
        let (store, settings) =
            (Store::new(Arc::new(Flaky(world.clone()))), world.settings.clone());
        let models = Models::new(&settings, |_| Arc::new(Scripted(world.clone())));
        let mut shared = Shared::new(store, settings, PHRASES.clone(), models);
        if world.settings.agent.is_some() {
            shared.agent = Some(Arc::new(Workflow(world.clone())));
        }
        if !world.settings.tools.is_empty() {
            shared.tool_servers.push(Arc::new(Shop(world.clone())));
        }
        let (stopping, paused_until) =
            (shared.stopping.clone(), Rc::new(Cell::new(Instant::now())));
        let worker = shared.worker(Arc::new(Simulated { world: world.clone(), process: number }));
        let pause = paused_until.clone();
        let task = spawn_local(async move {
            let (mut running, mut waking) = (pin!(worker.run()), pin!(sleep_until(pause.get())));
            let unless_paused = poll_fn(|context| {
                if pause.get() > Instant::now() {
                    waking.as_mut().reset(pause.get());
                    std::task::ready!(waking.as_mut().poll(context));
                }
                running.as_mut().poll(context)
            });
            unless_paused.await.unwrap();
        });
        Self { world: world.clone(), number, task, stopping, paused_until }
    }

    pub fn kill(&self) {
        self.world.log(format_args!("bot {} is killed", self.number));
        self.world.note_fault(FaultKind::Ended { process: self.number }, 0);
        self.task.abort();
    }

    pub fn stop(&self) {
        self.world.log(format_args!("bot {} is asked to stop", self.number));
        // It may take this long to end.
        self.world.note_fault(FaultKind::Ended { process: self.number }, 8000);
        self.stopping.cancel();
    }

    pub fn pause(&self, millis: u64) {
        self.world.log(format_args!("bot {} is paused for {millis} ms", self.number));
        self.world.note_fault(FaultKind::Paused { process: self.number }, millis);
        self.paused_until.set(Instant::now() + Duration::from_millis(millis));
    }

    pub fn is_paused(&self) -> bool {
        self.paused_until.get() > Instant::now()
    }
}
