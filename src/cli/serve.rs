//! `lullbot run` and `lullbot chat`: a worker for each adapter, until a signal stops them.

use std::sync::Arc;

use anyhow::{bail, ensure};
use futures_util::future::join_all;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::{logging, output::remark, signals::stop_on_signal};
use crate::{
    adapters::{
        self, PLATFORMS,
        terminal::{self, Terminal},
    },
    admin,
    bot::{BotStore, Phrases},
    ids::Subject,
    knowledge::{Library, Meaning},
    mcp,
    model::Rehearsal,
    platform::{Adapter, webhooks},
    respond::{
        agent::{Agent, AgentResponder, client::Http},
        model::{ModelResponder, Models, Pinned},
    },
    settings::{Database, Settings},
    store::{IfMissing, Store},
    support::time::{HOUR, SECOND, back_off},
    turn::{Responder, Slots},
    worker::Worker,
};

pub const NO_MODEL: &str = "no model is set. Put a key in OPENAI_API_KEY, or name a server with \
    OPENAI_BASE_URL and LULLBOT_MODEL, or run `lullbot init`";

/// What the workers of one process have in common.
#[derive(Clone)]
pub struct Shared {
    pub store: Store,
    pub settings: Arc<Settings>,
    pub phrases: Arc<Phrases>,
    pub models: Arc<Models>,
    pub tool_servers: Vec<Arc<dyn mcp::McpServer>>,
    pub library: Arc<Library>,
    /// It answers in place of the models.
    pub agent: Option<Arc<dyn Agent>>,
    pub slots: Arc<Slots>,
    pub stopping: CancellationToken,
}

impl Shared {
    pub fn new(
        store: Store,
        settings: Arc<Settings>,
        phrases: Arc<Phrases>,
        models: Models,
    ) -> Self {
        let (slots, stopping) =
            (Slots::new(settings.model.slots()).into(), CancellationToken::new());
        let meaning = Meaning::from_settings(&settings, &store);
        let library = Library::new(settings.clone(), store.clone(), meaning).into();
        Self {
            store,
            settings,
            phrases,
            models: models.into(),
            tool_servers: Vec::new(),
            library,
            agent: None,
            slots,
            stopping,
        }
    }

    pub fn worker(&self, adapter: Arc<dyn Adapter>) -> Worker {
        let store = self.store_for(&*adapter);
        Worker::new(
            store.clone(),
            adapter,
            self.responder(store),
            self.slots.clone(),
            &self.stopping,
        )
    }

    pub fn store_for(&self, adapter: &dyn Adapter) -> BotStore {
        BotStore::new(
            self.store.clone(),
            self.settings.clone(),
            self.phrases.clone(),
            adapter.capabilities(),
        )
    }

    pub fn responder(&self, store: BotStore) -> Box<dyn Responder> {
        let Self { models, tool_servers, library, agent, slots, .. } = self.clone();
        match agent.zip(store.bot.settings.agent.clone()) {
            Some((agent, settings)) => Box::new(AgentResponder { store, settings, agent }),
            None => {
                let mut responder = ModelResponder::new(store, models, slots, library);
                responder.tool_servers = tool_servers;
                Box::new(responder)
            }
        }
    }
}

pub fn no_platform() -> String {
    let variables: Vec<_> = PLATFORMS
        .iter()
        .filter(|platform| platform.keys.is_empty())
        .map(|platform| platform.token_variable)
        .collect();
    format!(
        "no platform is set up. Put a token in {}, or run `lullbot init`",
        variables.join(" or ")
    )
}

pub fn warn_of_absent_operators(
    settings: &Settings,
    adapters: &[Arc<dyn Adapter>],
) -> Option<String> {
    let platform = settings.handoff.to.as_ref()?.platform();
    let is_served =
        adapters.iter().any(|adapter| adapter.capabilities().bot.platform() == platform);
    (!is_served).then(|| format!("handoff.to is on {platform}, which has no token here; unless another process serves it, the operators hear nothing"))
}

pub async fn run_or_chat(settings: Settings) -> anyhow::Result<()> {
    if adapters::configured(&settings)?.is_empty() {
        chat(settings).await
    } else {
        run(settings).await
    }
}

pub async fn run(settings: Settings) -> anyhow::Result<()> {
    let adapters = adapters::configured(&settings)?;
    if adapters.is_empty() {
        return serve_notes(settings).await;
    }
    ensure!(settings.agent.is_some() || settings.model.is_set(), NO_MODEL);
    logging::start(&settings.log);
    crate::settings::warnings(&settings).iter().for_each(|warning| tracing::warn!("{warning}"));
    warn_of_absent_operators(&settings, &adapters).inspect(|warning| tracing::warn!("{warning}"));
    // Each running turn holds a socket or two.
    let _ = rlimit::increase_nofile_limit(1 << 16);
    let models = Models::from_settings(&settings);
    let Some(shared) = share(settings, models).await? else { return Ok(()) };
    let mut workers: Vec<_> =
        adapters.iter().map(|adapter| shared.worker(adapter.clone())).collect();
    workers.iter_mut().for_each(|worker| worker.neighbours.clone_from(&adapters));
    webhooks::listen(adapters.iter().filter_map(|adapter| adapter.webhook())).await?;
    let listener = admin::start(shared.store.clone(), shared.settings.clone(), &workers).await?;

    // One platform's end does not stop the others.
    let serve = async |worker: &Worker| {
        worker.run().await.inspect_err(|error| tracing::error!("{error:#}")).is_ok()
    };
    let span = |worker: &Worker| tracing::info_span!("bot", id = %worker.store.bot.id());
    let ends = join_all(workers.iter().map(|worker| serve(worker).instrument(span(worker)))).await;
    listener.answer_waiting_commits().await;
    if !ends.contains(&true) {
        bail!("no platform is left running; the log above says why");
    }
    tracing::info!("stopped");
    Ok(())
}

/// Whether the admin listener is of use by itself, for agents that share notes.
pub fn has_listener(settings: &Settings) -> bool {
    let has_token = settings.admin.token.is_some() || settings.agent_token().is_some();
    settings.admin.listen.is_some() && has_token
}

async fn serve_notes(settings: Settings) -> anyhow::Result<()> {
    ensure!(has_listener(&settings), "{}. `lullbot chat` needs none", no_platform());
    logging::start(&settings.log);
    tracing::warn!("no platform is set up, so only the admin listener runs");
    let stopping = stop_on_signal()?;
    if let Some(store) = stopping.run_until_cancelled(open_patiently(&settings.database)).await {
        let listener = admin::start(store?, settings.into(), &[]).await?;
        stopping.cancelled().await;
        listener.answer_waiting_commits().await;
    }
    Ok(())
}

pub async fn chat(mut settings: Settings) -> anyhow::Result<()> {
    settings.handoff.to = settings.handoff.to.map(|_| Subject(terminal::STAFF.into()));
    logging::start_for_chat(&settings.log);
    let (account, models) = if settings.agent.is_some() {
        remark("Chatting with your agent.");
        ("agent", Models::from_settings(&settings))
    } else if settings.model.is_set() {
        remark(format_args!("Chatting with {}.", settings.model.endpoint().name));
        ("model", Models::from_settings(&settings))
    } else {
        remark(
            "No model is set, so this is the rehearsal model: it takes a moment, and repeats what it was given.",
        );
        (Rehearsal::NAME, Models::rehearsal(&settings))
    };
    remark(
        "Send a few lines quickly, or correct yourself while it works. /help lists commands, and Ctrl-D leaves.",
    );
    let terminal: Arc<dyn Adapter> = Arc::new(Terminal::new(account));
    let Some(shared) = share(settings, models).await? else { return Ok(()) };
    shared.stopping.run_until_cancelled(shared.library.until_read(HOUR)).await;
    // An agent commits there. If a running bot has the port, that one passes its requests on.
    if shared.agent.is_some()
        && let Err(error) = admin::start(shared.store.clone(), shared.settings.clone(), &[]).await
    {
        tracing::warn!("{error:#}");
    }
    shared.worker(terminal).run().await
}

/// Returns nothing if a signal comes before the store can be opened.
pub async fn share(settings: Settings, models: Models) -> anyhow::Result<Option<Shared>> {
    crate::settings::check_model_name(&settings)?;
    let phrases = Phrases::load(&settings)?;
    let stopping = stop_on_signal()?;
    let Some(store) = stopping.run_until_cancelled(open_patiently(&settings.database)).await else {
        return Ok(None);
    };
    let (store, tool_servers) = (store?, mcp::Connection::start_all(&settings));
    let agent =
        settings.agent.as_ref().map(Http::new).transpose()?.map(|agent| Arc::new(agent) as _);
    let settings = Arc::new(settings);
    if !settings.notes.pinned.is_empty() {
        let warnings = pinned_warnings(&store, settings.clone()).await;
        warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    }
    let shared = Shared {
        stopping,
        tool_servers,
        agent,
        ..Shared::new(store, settings, phrases.into(), models)
    };
    if shared.settings.tool_kinds().documents {
        shared.library.open()?;
    }
    Ok(Some(shared))
}

pub async fn pinned_warnings(store: &Store, settings: Arc<Settings>) -> Vec<String> {
    let warnings = store.read(move |tx| Ok(Pinned::read(tx, &settings)?.warnings(&settings)));
    warnings.await.unwrap_or_else(|error| vec![format!("notes.pinned cannot be read: {error}")])
}

async fn open_patiently(database: &Database) -> anyhow::Result<Store> {
    let mut failures = 0_u32;
    loop {
        failures += 1;
        match Store::open(database, IfMissing::Create).await {
            Err(error) if error.is_outage() && failures.is_power_of_two() => {
                tracing::error!("{error}. Waiting for it")
            }
            Err(error) if error.is_outage() => {}
            opened => return Ok(opened?),
        }
        tokio::time::sleep(back_off(failures, SECOND * 2)).await;
    }
}
