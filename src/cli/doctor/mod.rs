//! `lullbot doctor`. It changes nothing, so it is safe beside a running bot.

use std::{path::Path, sync::Arc};

use anyhow::ensure;

use crate::{ids::Subject, respond::model::tools::mcp, settings::RoomRules};

mod model;
mod outside;

pub use self::{
    model::{check_embeddings, check_model},
    outside::check_agent,
};
use super::{
    output::{say, tame},
    serve::{NO_MODEL, has_listener, no_platform, pinned_warnings, warn_of_absent_operators},
};
use crate::{
    adapters::{self, PLATFORMS},
    bot::Phrases,
    knowledge,
    model::openai::OpenAi,
    platform::Finding::{self, Failure, Fine, Warning},
    settings::{Database, Settings},
    store::{self, IfMissing, Store},
};

#[derive(Default)]
pub struct Report {
    pub failures: usize,
}

impl Report {
    pub fn add(
        &mut self,
        subject: &str,
        findings: impl IntoIterator<Item = Finding>,
    ) -> std::io::Result<()> {
        findings.into_iter().try_for_each(|finding| {
            self.failures += usize::from(matches!(finding, Failure(_)));
            let (mark, words) = match finding {
                Fine(words) => ("ok", words),
                Warning(words) => ("warn", words),
                Failure(words) => ("FAIL", words),
            };
            say!("{mark:4}  {subject}: {}", tame(&words))
        })
    }
}

pub async fn doctor(settings: anyhow::Result<Settings>) -> anyhow::Result<()> {
    let mut report = Report::default();
    match settings.and_then(|settings| Phrases::load(&settings).map(|_| settings)) {
        Ok(settings) => examine(&settings.into(), &mut report).await?,
        Err(error) => report.add("settings", [Failure(format!("{error:#}"))])?,
    }
    ensure!(report.failures == 0, "{} of the checks failed", report.failures);
    Ok(())
}

async fn examine(settings: &Arc<Settings>, report: &mut Report) -> std::io::Result<()> {
    report.add("settings", check_settings(settings))?;
    match check_database(&settings.database).await {
        Ok((words, is_current)) => {
            report.add("database", [Fine(words)])?;
            report.add("notes", check_pinned(settings, is_current).await)?;
        }
        Err(error) => report.add("database", [Failure(format!("{error:#}"))])?,
    }
    if let Some(folder) = &settings.knowledge.folder {
        report.add("knowledge", check_knowledge(settings, folder).await)?;
        report.add("embeddings", model::check_embeddings(settings).await)?;
    }
    let mut has_platform = false;
    for platform in PLATFORMS {
        let findings =
            match (platform.configure)(settings) {
                Ok(None) => continue,
                Ok(Some(adapter)) => {
                    let mut findings = adapter.diagnose().await;
                    if let Some(to) =
                        settings.handoff.to.as_ref().filter(|to| to.platform() == platform.name)
                    {
                        findings.extend(
                            adapter.find_chat(to.id()).await.err().map(|cause| {
                                Failure(format!("handoff.to cannot be found: {cause}"))
                            }),
                        );
                    }
                    for (id, room) in
                        settings.rooms.iter().filter(|(id, _)| id.platform() == platform.name)
                    {
                        if RoomRules::of([room].into_iter()).is_shared() {
                            let operators = Vec::from_iter(room.operators.iter().map(Subject::id));
                            findings.extend(adapter.diagnose_room(id.id(), &operators).await);
                        }
                    }
                    findings
                }
                Err(error) => vec![Failure(format!("{error:#}"))],
            };
        has_platform = true;
        report.add(platform.name, findings)?;
    }
    if !has_platform && has_listener(settings) {
        report.add(
            "platforms",
            [Warning("none is set up, so only the admin listener runs".into())],
        )?;
    } else if !has_platform {
        report.add("platforms", [Failure(no_platform())])?;
    }
    let servers = crate::mcp::Connection::start_all(settings);
    for server in &servers {
        report.add(
            &format!("tools.{}", server.name()),
            outside::check_tools(settings, &**server).await,
        )?;
    }
    let (first, tools) =
        (settings.model.endpoint(), mcp::definitions(&servers, settings.prompt_limit() / 2));
    match &settings.agent {
        Some(agent) => report.add("agent", [check_agent(agent, settings.admin.listen).await])?,
        None if let Err(error) = crate::settings::check_model_name(settings) => {
            report.add("model", [Failure(error.to_string())])?
        }
        None if settings.model.is_set() => {
            report.add("model", check_model(settings, first.clone(), &tools).await)?
        }
        None if !has_platform && has_listener(settings) => {}
        None => report.add("model", [Failure(NO_MODEL.into())])?,
    }
    if let Some(fallback) = &settings.model.fallback {
        report.add("model.fallback", check_model(settings, fallback.over(&first), &tools).await)?;
    }
    if let Some(transcription) = &settings.transcription {
        report.add(
            "transcription",
            [model::check_listed(OpenAi::new(transcription.over(&first), settings)).await],
        )?;
    }
    Ok(())
}

fn check_settings(settings: &Settings) -> Vec<Finding> {
    let mut findings: Vec<_> =
        crate::settings::warnings(settings).into_iter().map(Warning).collect();
    match (settings.admin.listen, &settings.admin.token) {
        (Some(_), None) if !has_listener(settings) => {
            findings.push(Failure("admin.listen needs admin.token; set a long random one".into()))
        }
        (Some(_), Some(token)) if token.expose().len() < 16 => {
            findings.push(Warning(
                "admin.token is short enough to guess; use 16 random characters or more".into(),
            ));
        }
        _ => {}
    }
    let adapters = adapters::configured(settings);
    // A platform's own table, and the model's name, are reported further down.
    let is_sound = adapters.is_ok() && crate::settings::check_model_name(settings).is_ok();
    if is_sound && !findings.iter().any(|finding| matches!(finding, Failure(_))) {
        findings.insert(0, Fine("they are valid".into()));
    }
    let adapters = adapters.unwrap_or_default();
    findings.extend(warn_of_absent_operators(settings, &adapters).map(Warning));
    let budget = &settings.budget;
    if settings.access.open && budget.monthly_tokens.is_none() && budget.monthly_money.is_none() {
        findings.push(Warning(
            "access is open to all, with no cap on spending; set budget.monthly_tokens".into(),
        ));
    }
    findings
}

/// Opening a database that is not current would create or migrate it.
async fn check_pinned(settings: &Arc<Settings>, is_current: bool) -> Vec<Finding> {
    let warnings = match settings.notes.pinned.is_empty() {
        true => Vec::new(),
        false
            if is_current
                && let Ok(store) = Store::open(&settings.database, IfMissing::Fail).await =>
        {
            pinned_warnings(&store, settings.clone()).await
        }
        false => vec![format!(
            "notes.pinned: {} cannot be found until the database is made or upgraded",
            settings.notes.pinned.join(", ")
        )],
    };
    warnings.into_iter().map(Warning).collect()
}

async fn check_knowledge(settings: &Settings, folder: &Path) -> Vec<Finding> {
    match knowledge::read(&settings.knowledge, Default::default()).await {
        Ok((shelf, problems)) => {
            let verdict = match shelf.files {
                0 if problems.is_empty() => Warning(format!(
                    "{} is still empty, so the bot knows only what it was taught in a chat",
                    folder.display()
                )),
                0 => Failure(format!("{} has no file that can be read", folder.display())),
                _ => Fine(shelf.size_in_words()),
            };
            problems.into_iter().map(Warning).chain([verdict]).collect()
        }
        Err(error) => vec![Failure(format!("{error:#}"))],
    }
}

/// Also returns whether it exists, in the current format.
async fn check_database(database: &Database) -> anyhow::Result<(String, bool)> {
    match database {
        Database::File(path) if !path.exists() => {
            let folder = path.ancestors().find(|folder| folder.exists()).unwrap_or(Path::new("."));
            ensure!(
                tempfile::tempfile_in(folder).is_ok(),
                "cannot create {}; make {} a writable folder",
                path.display(),
                folder.display()
            );
            Ok((format!("{} will be created at the first start", path.display()), false))
        }
        Database::File(path) => Ok((
            format!("{} is sound, and can be written", path.display()),
            store::sqlite::examine(path)?,
        )),
        Database::Server(url) => Ok(match store::examine_server(url).await? {
            true => ("PostgreSQL answers, and can be written".into(), true),
            false => (
                "PostgreSQL answers; the tables will be made or upgraded at the first start".into(),
                false,
            ),
        }),
    }
}
