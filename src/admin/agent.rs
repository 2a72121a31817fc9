//! The routes of the owner's agent: commit, ask what became of a turn, and write later.

use axum::{
    Json,
    body::Bytes,
    extract::Path,
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};

use super::{Problem, State};
use crate::{
    ids::TurnKey,
    model::{reasoning, written_calls},
    notices::later::{self, LaterRefusal},
    support::files,
    turn::effect::commit,
};

fn no_such_turn() -> Problem {
    Problem(StatusCode::NOT_FOUND, "there is no such turn; do nothing".into())
}

pub async fn commit(
    admin: State,
    Path(turn): Path<TurnKey>,
) -> Result<(StatusCode, Json<Value>), Problem> {
    let _waiting = admin.listener.commits.read().await;
    let is_granted = commit::request(&admin.store, &turn).await?.ok_or_else(no_such_turn)?;
    Ok(verdict(is_granted))
}

pub fn verdict(is_granted: bool) -> (StatusCode, Json<Value>) {
    let status = if is_granted { StatusCode::OK } else { StatusCode::CONFLICT };
    (status, Json(json!({ "committed": is_granted })))
}

pub async fn turn(admin: State, Path(turn): Path<TurnKey>) -> Result<Json<Value>, Problem> {
    let outcome = admin.store.read(move |tx| commit::outcome(tx, &turn)).await?;
    Ok(Json(json!({ "outcome": outcome.ok_or_else(no_such_turn)? })))
}

/// A label may hold a slash, so the path is taken whole.
pub async fn send_later(
    admin: State,
    Path(path): Path<String>,
    headers: HeaderMap,
    body: Bytes,
) -> Result<Response, Problem> {
    let label = path
        .strip_suffix("/messages")
        .ok_or(Problem(StatusCode::NOT_FOUND, "there is no such route".into()))?
        .to_owned();
    let text = files::text(&body).map_err(Problem::bad_request)?;
    let is_json = headers
        .get(header::CONTENT_TYPE)
        .is_some_and(|kind| kind.as_bytes().starts_with(b"application/json"));
    let fields = serde_json::from_str::<Value>(&text).ok().filter(|_| is_json).unwrap_or_default();
    // In the forms of an answer, too.
    let written = fields["output"].as_str().or(fields["text"].as_str());
    if written.is_none() && fields.is_object() {
        return Err(Problem::bad_request("the JSON has no `text`"));
    }
    let (text, _) = written_calls::split(&reasoning::strip_throughout(
        written.or(fields.as_str()).unwrap_or(&text),
    ));
    if text.trim().is_empty() {
        return Err(Problem::bad_request("the body is empty; send the message's Markdown"));
    }
    let settings = admin.settings.clone();
    if text.chars().count() > settings.limits.answer_characters {
        return Err(Problem(
            StatusCode::PAYLOAD_TOO_LARGE,
            "the text is past limits.answer_characters".into(),
        ));
    }
    let key = super::idempotency_key(&headers);
    let sent = admin
        .store
        .write(move |tx| later::send(tx, &settings, &label, &text, key.as_deref()))
        .await?;
    let Err(refusal) = sent else {
        return Ok((StatusCode::ACCEPTED, Json(json!({ "queued": true }))).into_response());
    };
    let problem = |status| Problem(status, refusal.to_string());
    Err(problem(match refusal {
        LaterRefusal::Unknown => StatusCode::NOT_FOUND,
        LaterRefusal::Denied => StatusCode::FORBIDDEN,
        LaterRefusal::WithPeople => StatusCode::CONFLICT,
        LaterRefusal::KeyReused => StatusCode::UNPROCESSABLE_ENTITY,
        LaterRefusal::TooMany => {
            return Ok(([(header::RETRY_AFTER, "5")], problem(StatusCode::TOO_MANY_REQUESTS))
                .into_response());
        }
    }))
}
