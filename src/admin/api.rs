//! `/api/conflicts`, `/api/summary` and `/metrics`.

use axum::{
    Json,
    extract::Query,
    http::{StatusCode, header},
    response::IntoResponse,
};
use serde::{Deserialize, Serialize};
use strum::VariantNames;

use super::{Admin, Problem, State, health};
use crate::{
    records::{
        ConflictKind, handoffs,
        reports::{
            Filter,
            log::{ConflictRow, Page},
        },
        timers,
    },
    report::{
        self, period,
        summary::{Summary, summarise},
        who::{self, Found},
    },
    support::{metrics::Backlog, time::SECOND},
};

/// The query of the log's route and pages. A form sends empty fields for what is not set.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct LogQuery {
    pub since: String,
    pub until: String,
    pub kind: String,
    pub conversation: String,
    pub note: String,
    /// Of a list, counted from 0.
    pub page: usize,
    /// A moment at which to show the race.
    pub race: String,
    /// `true` for the conflicts of some conversation, and `false` for those of none.
    pub in_chat: String,
    before: String,
    limit: Option<u32>,
}

#[derive(Serialize)]
pub struct LogPage {
    pub conflicts: Vec<ConflictRow>,
    /// The `before` of the next page, if there is one.
    pub next: Option<String>,
    /// Why there are none, if `conversation` names nobody.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub notice: Option<String>,
}

impl LogQuery {
    /// All but whom it is about.
    pub fn filter(&self, admin: &Admin) -> Result<Filter, Problem> {
        let kinds = self
            .kind
            .split(',')
            .filter_map(|kind| field("kind", kind, report::parse_kind).transpose());
        Ok(Filter {
            kinds: kinds.collect::<Result<_, _>>()?,
            is_in_chat: field("in_chat", &self.in_chat, str::parse)?,
            note: Some(self.note.trim().to_owned()).filter(|note| !note.is_empty()),
            ..period::between(&self.since, &self.until, &admin.view.zone)
                .map_err(Problem::bad_request)?
        })
    }

    pub async fn who(&self, admin: &Admin) -> Result<Option<Found>, Problem> {
        let (written, settings) = (self.conversation.clone(), admin.settings.clone());
        if written.trim().is_empty() {
            return Ok(None);
        }
        Ok(Some(admin.store.report(move |tx| who::find(tx, settings.platforms(), &written)).await?))
    }

    pub async fn summary(&self, admin: &Admin) -> Result<Summary, Problem> {
        let known = self.who(admin).await?.map(|found| found.one(&self.conversation)).transpose();
        let filter = Filter {
            who: known.map_err(Problem::bad_request)?.map(|known| known.who),
            ..self.filter(admin)?
        };
        let zone = admin.view.zone.clone();
        Ok(admin.store.report(move |tx| summarise(tx, &filter, &zone)).await?)
    }

    pub async fn page(&self, admin: &Admin) -> Result<LogPage, Problem> {
        let (mut filter, before) =
            (self.filter(admin)?, field("before", &self.before, str::parse)?);
        match self.who(admin).await? {
            Some(Found::Nobody | Found::Unseen(_)) => {
                return Ok(LogPage {
                    conflicts: Vec::new(),
                    next: None,
                    notice: Some(who::nobody(&self.conversation)),
                });
            }
            Some(found) => {
                filter.who = Some(found.one(&self.conversation).map_err(Problem::bad_request)?.who)
            }
            None => {}
        }
        let (most, shows_text) = (self.limit.unwrap_or(100).clamp(1, 1000), admin.view.shows_text);
        let mut conflicts = admin
            .store
            .report(move |tx| {
                report::conflicts::page(tx, &filter, Page::Before(before), most + 1, shows_text)
            })
            .await?;
        let has_more = conflicts.len() > most as usize;
        conflicts.truncate(most as usize);
        let next = conflicts.last().filter(|_| has_more).map(|last| last.place().to_string());
        Ok(LogPage { conflicts, next, notice: None })
    }
}

fn field<T, E: std::fmt::Display>(
    name: &str,
    value: &str,
    parse: impl Fn(&str) -> Result<T, E>,
) -> Result<Option<T>, Problem> {
    let value = Some(value).filter(|value| !value.trim().is_empty());
    value.map(parse).transpose().map_err(|fix| Problem::bad_request(format!("{name}: {fix}")))
}

pub async fn conflicts(
    admin: State,
    Query(query): Query<LogQuery>,
) -> Result<Json<LogPage>, Problem> {
    query.page(&admin).await.map(Json)
}

pub async fn summary(
    admin: State,
    Query(query): Query<LogQuery>,
) -> Result<Json<Summary>, Problem> {
    query.summary(&admin).await.map(Json)
}

/// Answers even when the store does not, since that is when it is needed.
pub async fn metrics(admin: State) -> Result<impl IntoResponse, Problem> {
    let is_healthy = health::checks(&admin).await.iter().all(|check| check.is_well);
    let count = admin.store.report(|tx| {
        let with_people = handoffs::all_open(tx)?.len() as i64;
        Ok(Backlog { waiting: timers::count(tx)? - with_people, with_people })
    });
    let waiting = tokio::time::timeout(SECOND, count).await;
    let text = admin.store.signals.metrics.encode(
        ConflictKind::VARIANTS,
        waiting.ok().and_then(Result::ok).unwrap_or_default(),
        is_healthy,
    );
    let text =
        text.map_err(|error| Problem(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))?;
    Ok((
        [(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")],
        text,
    ))
}
