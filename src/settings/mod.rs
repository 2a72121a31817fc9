//! The owner's settings, with their defaults. `docs/settings.md` describes every key.

mod checks;
mod debounce;
mod dotenv;
mod hours;
mod knowledge;
mod misplaced;
mod model;
mod outside;
mod rooms;
mod source;
pub mod values;

use std::{collections::BTreeMap, net::SocketAddr, path::PathBuf, time::Duration};

use jiff::tz::TimeZone;
use serde::Deserialize;

use self::values::{duration, duration_or_never};
pub use self::{
    checks::{check_model_name, warnings},
    debounce::{Debounce, Patience},
    knowledge::{Embeddings, Knowledge},
    model::{Endpoint, ModelSettings, OPENAI, Price},
    outside::{Agent, ToolServer},
    rooms::{Room, RoomRules},
    source::Source,
    values::{Database, Money, Window},
};
use crate::{
    ids::{Platforms, Subject},
    support::{
        secret::Secret,
        time::{DAY, MINUTE, SECOND, Time},
    },
};

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub database: Database,
    pub language: String,
    #[serde(deserialize_with = "values::time_zone")]
    pub timezone: Option<TimeZone>,
    pub phrases: Option<PathBuf>,
    pub persona: Option<String>,
    pub welcome: Option<String>,
    #[serde(deserialize_with = "duration_or_never")]
    pub retention: Option<Duration>,
    pub model: ModelSettings,
    pub transcription: Option<ModelSettings>,
    pub embeddings: Embeddings,
    /// It answers in place of the model.
    pub agent: Option<Agent>,
    pub tools: BTreeMap<String, ToolServer>,
    pub prices: BTreeMap<String, Price>,
    pub currency: String,
    pub debounce: Debounce,
    pub lease: Lease,
    pub access: Access,
    pub groups: Groups,
    pub rooms: BTreeMap<Subject, Room>,
    pub limits: Limits,
    pub budget: Budget,
    pub notes: Notes,
    pub knowledge: Knowledge,
    pub handoff: HandOff,
    pub admin: Admin,
    pub log: Log,
    /// Adapters read their own tables from here.
    #[serde(skip)]
    pub source: Source,
}

impl Settings {
    pub fn platforms(&self) -> Platforms<'_> {
        &self.source.platforms
    }

    /// Whether a turn may act in the outside world. If not, nothing about effects is ever read.
    pub fn has_effects(&self) -> bool {
        self.agent.is_some() || self.tool_kinds().servers
    }

    pub fn has_approvals(&self) -> bool {
        self.agent.is_none() && self.tools.values().any(|server| !server.approve.is_empty())
    }

    /// In a chat of their own, or in some room.
    pub fn has_operators(&self) -> bool {
        self.handoff.to.is_some() || self.rooms.values().any(|room| !room.operators.is_empty())
    }

    /// Which tools a model may be offered. An agent gets none.
    pub fn tool_kinds(&self) -> ToolKinds {
        let has_model = self.agent.is_none();
        ToolKinds {
            notes: has_model && self.notes.enabled,
            documents: has_model && self.knowledge.folder.is_some(),
            hand_off: has_model && self.has_operators(),
            servers: has_model && !self.tools.is_empty(),
        }
    }

    /// The first model's. It also bounds what an agent is sent, and a question in the history.
    pub fn prompt_limit(&self) -> i64 {
        self.model.endpoint().prompt_limit()
    }

    /// The tokens that passages may take of a prompt of this size.
    pub fn passage_tokens(&self, prompt_limit: i64) -> i64 {
        i64::from(self.knowledge.tokens).min(prompt_limit * 2 / 5)
    }

    /// The server that gives vectors, if the search by meaning is on.
    pub fn embedder(&self) -> Option<Endpoint> {
        self.embeddings.over(&self.model.endpoint()).filter(|_| self.agent.is_none())
    }

    /// When the operators are back, if they are away at this time.
    pub fn operators_back_at(&self, now: Time) -> Option<Time> {
        let next = self.handoff.hours.as_ref()?.next_open(now, &self.time_zone());
        next.filter(|next| *next > now)
    }

    pub fn agent_token(&self) -> Option<&Secret> {
        self.agent.as_ref()?.token.as_ref()
    }

    pub fn time_zone(&self) -> TimeZone {
        self.timezone.clone().unwrap_or_else(TimeZone::system)
    }

    pub fn from_source(source: Source) -> anyhow::Result<Self> {
        let mut settings: Self = source.core()?;
        settings.model.fill_from(&source)?;
        if let Some(transcription) = &mut settings.transcription {
            source.fill(&mut transcription.api_key, "LULLBOT_TRANSCRIPTION_API_KEY")?;
        }
        source.fill(&mut settings.embeddings.api_key, "LULLBOT_EMBEDDINGS_API_KEY")?;
        settings.tools.values_mut().try_for_each(|server| server.fill_from(&source))?;
        source.fill(&mut settings.admin.token, "LULLBOT_ADMIN_TOKEN")?;
        if let (false, Some(database)) =
            (source.has("database"), source.variable("LULLBOT_DATABASE")?)
        {
            settings.database = database;
        }
        if let Database::File(path) = &mut settings.database {
            *path = source.resolve(path);
        }
        settings.phrases = settings.phrases.map(|folder| source.resolve(&folder));
        settings.knowledge.folder = settings.knowledge.folder.map(|folder| source.resolve(&folder));
        // Commands print a note's name with its scope.
        for name in settings.notes.pinned.iter_mut().chain(&mut settings.notes.published) {
            *name = name.trim().trim_start_matches("shared/").into();
        }
        settings.source = source;
        checks::check(&settings)?;
        Ok(settings)
    }
}

#[derive(Default, PartialEq, Eq)]
pub struct ToolKinds {
    pub notes: bool,
    pub documents: bool,
    pub hand_off: bool,
    pub servers: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            database: Database::File("data/lullbot.db".into()),
            language: "en".into(),
            timezone: None,
            phrases: None,
            persona: None,
            welcome: None,
            retention: Some(DAY * 90),
            model: ModelSettings::default(),
            transcription: None,
            embeddings: Embeddings::default(),
            agent: None,
            tools: BTreeMap::new(),
            prices: BTreeMap::new(),
            currency: "USD".into(),
            debounce: Debounce::default(),
            lease: Lease { ttl: SECOND * 10 },
            access: Access::default(),
            groups: Groups::default(),
            rooms: BTreeMap::new(),
            limits: Limits::default(),
            budget: Budget::default(),
            notes: Notes::default(),
            knowledge: Knowledge::default(),
            handoff: HandOff::default(),
            admin: Admin::default(),
            log: Log::default(),
            source: Source::default(),
        }
    }
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Lease {
    #[serde(deserialize_with = "duration")]
    pub ttl: Duration,
}

impl Default for Lease {
    fn default() -> Self {
        Settings::default().lease
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Access {
    pub owners: Vec<Subject>,
    pub allow: Vec<Subject>,
    pub deny: Vec<Subject>,
    pub open: bool,
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Groups {
    #[serde(deserialize_with = "duration_or_never")]
    pub away_after: Option<Duration>,
    #[serde(deserialize_with = "duration")]
    pub follow_up: Duration,
    pub context_messages: u32,
}

impl Default for Groups {
    fn default() -> Self {
        Self { away_after: Some(MINUTE * 15), follow_up: SECOND * 15, context_messages: 10 }
    }
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub waiting_messages: u32,
    pub messages_per_minute: u32,
    pub answer_characters: usize,
    pub file_megabytes: usize,
}

impl Limits {
    pub fn file_bytes(&self) -> usize {
        self.file_megabytes.saturating_mul(1 << 20)
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            waiting_messages: 500,
            messages_per_minute: 300,
            answer_characters: 50_000,
            file_megabytes: 20,
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Budget {
    pub daily_tokens: Option<i64>,
    pub daily_money: Option<Money>,
    pub monthly_tokens: Option<i64>,
    pub monthly_money: Option<Money>,
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Notes {
    pub enabled: bool,
    pub pinned: Vec<String>,
    pub published: Vec<String>,
}

impl Default for Notes {
    fn default() -> Self {
        Self { enabled: true, pinned: Vec::new(), published: Vec::new() }
    }
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct HandOff {
    pub to: Option<Subject>,
    #[serde(deserialize_with = "duration_or_never")]
    pub resume_after: Option<Duration>,
    pub hours: Option<hours::Hours>,
}

impl Default for HandOff {
    fn default() -> Self {
        Self { to: None, resume_after: Some(MINUTE * 30), hours: None }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Admin {
    #[serde(deserialize_with = "values::listen_address")]
    pub listen: Option<SocketAddr>,
    pub token: Option<Secret>,
    pub show_text: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Log {
    pub format: LogFormat,
    pub level: LogLevel,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LogFormat {
    #[default]
    Text,
    Json,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LogLevel {
    Error,
    Warn,
    #[default]
    Info,
    Debug,
}

#[cfg(test)]
mod tests;
