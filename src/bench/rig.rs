//! A worker whose platform and model cost nothing, so that only the core is measured.

use std::{
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use anyhow::Context;
use async_trait::async_trait;

use crate::{
    adapters::{self, terminal::Terminal},
    bot::Phrases,
    cli::serve::Shared,
    ids::{ChatId, PlatformId, UserId},
    model::{Completion, Meter, Model, ModelError, Request},
    platform::{
        Activity, Adapter, Address, Capabilities, Content, Envelope, Event, Hearing, Inbox,
        Incoming, Priority, Sent,
    },
    respond::model::Models,
    settings::{Settings, Source},
    store::{IfMissing, Store},
    support::time::Time,
    worker::Worker,
};

pub struct Rig {
    pub worker: Worker,
    platform: Arc<Null>,
}

impl Rig {
    pub async fn new(folder: &Path, settings: &str) -> anyhow::Result<Self> {
        Ok(Self::with(folder, settings, |_| {}).await?.0)
    }

    /// `equip` may put stand-ins in place of servers.
    pub async fn with(
        folder: &Path,
        settings: &str,
        equip: impl FnOnce(&mut Shared),
    ) -> anyhow::Result<(Self, Shared)> {
        let settings = Settings::from_source(Source::new(
            &folder.join("lullbot.toml"),
            &format!("access.open = true\n{settings}"),
            adapters::id_forms(),
        ))?;
        let platform = Arc::new(Null::default());
        let store = Store::open(&settings.database, IfMissing::Create).await?;
        let (phrases, models) =
            (Phrases::load(&settings)?, Models::new(&settings, |_| platform.clone()));
        let mut shared = Shared::new(store, settings.into(), phrases.into(), models);
        equip(&mut shared);
        Ok((Self { worker: shared.worker(platform.clone()), platform }, shared))
    }

    /// Runs the worker for as long as `work` takes. Its turns end with it, so call this once.
    pub async fn during<T>(&self, work: impl Future<Output = T>) -> anyhow::Result<T> {
        tokio::select! {
            ended = self.worker.run() => ended.and(Err(anyhow::anyhow!("the worker ended"))),
            done = work => Ok(done),
        }
    }

    /// Stores a message from each person, in pages of 100, each after the last is durable.
    pub async fn receive(&self, people: impl Iterator<Item = usize>, id: i64) {
        let mut events = people.map(|person| {
            message(person, id, "I ordered a bicycle last week and it has not come".into())
        });
        loop {
            let page: Vec<_> = events.by_ref().take(100).collect();
            if self.worker.receive(page).await.is_empty() {
                return;
            }
        }
    }

    /// Returns once the reply has left.
    pub async fn ask(&self, person: usize, id: i64, text: String) {
        let sent = self.platform.has_sent.notified();
        self.worker.receive(vec![message(person, id, text)]).await;
        sent.await;
    }

    pub fn sent(&self) -> usize {
        self.platform.sent.load(Ordering::Relaxed)
    }

    pub async fn is_idle(&self) -> bool {
        let any = "SELECT conversation_id FROM timers LIMIT 1";
        let timer = self.worker.store.shared.read(|tx| tx.optional::<i64>(any, &[])).await;
        !matches!(timer, Ok(Some(_)))
    }

    pub async fn until_idle(&self) {
        while !self.is_idle().await {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }
}

fn message(person: usize, id: i64, text: String) -> Event {
    Event::Message(Incoming {
        room: Address::private(ChatId(person.to_string())),
        id: PlatformId(id.to_string()),
        sent_at: Time::now(),
        sender: UserId(person.to_string()),
        addressed: true,
        text,
        ..Incoming::default()
    })
}

#[derive(Default)]
struct Null {
    sent: AtomicUsize,
    has_sent: tokio::sync::Notify,
}

#[async_trait(?Send)]
impl Adapter for Null {
    fn capabilities(&self) -> Capabilities {
        Capabilities { trusts_everyone: false, ..Terminal::new("bench").capabilities() }
    }

    async fn listen(&self, inbox: &dyn Inbox) -> anyhow::Result<()> {
        inbox.report(Hearing::CaughtUp);
        std::future::pending().await
    }

    async fn wait_to_send(&self, _: &Address, _: Priority) {}

    async fn send(&self, to: &Envelope, _: Content<'_>) -> Sent {
        self.sent.fetch_add(1, Ordering::Relaxed);
        self.has_sent.notify_waiters();
        Sent::Delivered(vec![PlatformId(to.nonce.0.clone())])
    }

    async fn show(&self, _: &Address, _: Activity<'_>) {}
}

#[async_trait]
impl Model for Null {
    async fn complete(
        &self,
        request: &Request<'_>,
        meter: &Meter,
    ) -> Result<Completion, ModelError> {
        meter.begin_call(request.tokens());
        meter.end_call(Some((100, 20)));
        Ok(Completion { text: "It is on its way.".into(), ..Completion::default() })
    }
}

/// The CPU time of all this process's threads. Linux only, as is the next.
pub fn cpu_time() -> anyhow::Result<Duration> {
    let mut nanos = 0;
    for thread in std::fs::read_dir("/proc/self/task")? {
        let figures = std::fs::read_to_string(thread?.path().join("schedstat"))?;
        nanos += figures.split(' ').next().context("no CPU time")?.parse::<u64>()?;
    }
    Ok(Duration::from_nanos(nanos))
}

pub fn peak_megabytes() -> anyhow::Result<f64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let line =
        status.lines().find_map(|line| line.strip_prefix("VmHWM:")).context("no peak memory")?;
    Ok(line.trim_end_matches("kB").trim().parse::<f64>()? * 1024.0 / 1e6)
}
