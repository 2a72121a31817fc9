//! The routes of the owner's agent: commit, ask what became of a turn, and write later.

use axum::{
    Json,
    body::Bytes,
    extract::Path,
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};
use tokio::task::spawn_blocking;

use super::{Problem, State};
use crate::{
    ids::TurnKey,
    layout::enclosures::Enclosures,
    model::{reasoning, written_calls},
    notices::later::{self, LaterMessage, LaterRefusal},
    records::agent_calls,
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
    let (outcome, error) = admin
        .store
        .read(move |tx| Ok((commit::outcome(tx, &turn)?, agent_calls::error_of(tx, &turn)?)))
        .await?;
    let mut answer = json!({ "outcome": outcome.ok_or_else(no_such_turn)? });
    error.into_iter().for_each(|error| answer["error"] = error.into());
    Ok(Json(answer))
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
    let is_json = headers
        .get(header::CONTENT_TYPE)
        .is_some_and(|kind| kind.as_bytes().starts_with(b"application/json"));
    let (settings, longest) = (admin.settings.clone(), admin.settings.limits.answer_characters);
    // Megabytes of files take a while, and other people's turns share this thread.
    let message = spawn_blocking(move || read_later(&body, is_json, longest))
        .await
        .map_err(Problem::bad_request)??;
    let key = super::idempotency_key(&headers);
    let sent = admin
        .store
        .write(move |tx| later::send(tx, &settings, &label, &message, key.as_deref()))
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

/// Takes the forms of an answer too.
fn read_later(body: &[u8], is_json: bool, longest: usize) -> Result<LaterMessage, Problem> {
    let text = files::text(body).map_err(Problem::bad_request)?;
    // `curl -d` does not say that it sends JSON, and nobody means a customer to read it.
    let has_our_fields = |json: &Value| {
        ["text", "output", "files", "choices"].iter().any(|key| json.get(key).is_some())
    };
    let fields = serde_json::from_str::<Value>(&text)
        .ok()
        .filter(|json| is_json || has_our_fields(json))
        .unwrap_or_default();
    let enclosures = Enclosures::read(&fields).map_err(Problem::bad_request)?;
    let written = match fields["output"].as_str().or(fields["text"].as_str()).or(fields.as_str()) {
        Some(written) => written,
        None if enclosures != Enclosures::default() => "",
        None if fields.is_object() => return Err(Problem::bad_request("the JSON has no `text`")),
        None => &text,
    };
    let (text, _) = written_calls::split(&reasoning::strip_throughout(written));
    if text.chars().count() > longest {
        return Err(Problem(
            StatusCode::PAYLOAD_TOO_LARGE,
            "the text is past limits.answer_characters".into(),
        ));
    }
    let (digest, (text, layout)) = (enclosures.digest_with(&text), enclosures.around(&text));
    match text.trim() {
        "" => Err(Problem::bad_request("the body is empty; send the message's Markdown")),
        _ => Ok(LaterMessage { text, layout, digest }),
    }
}
