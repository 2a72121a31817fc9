//! `/api/notes`, for the owner's other agents. A note's ETag is its version.

use axum::{
    Json,
    body::Bytes,
    extract::{Path, Query, rejection::BytesRejection},
    http::{HeaderMap, HeaderName, StatusCode, header},
    response::{IntoResponse, Response},
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Admin, Problem, State};
use crate::{
    ids::{NoteId, NoteVersion, Scope},
    notes::{
        Change, NOTES_IN_A_SCOPE, Write,
        compare_and_set::{self, Author, WriteRefusal},
    },
    records::{Note, notes},
    support::time::MINUTE,
    text::one_line,
};

type Named = Path<(String, String)>;
type Body = Result<Bytes, BytesRejection>;
type NoteResponse = Result<Response, Problem>;

#[derive(Deserialize)]
pub struct Options {
    #[serde(default)]
    merge: bool,
    version: Option<i64>,
}

pub async fn list(admin: State, Path(scope): Path<String>) -> Result<Json<Value>, Problem> {
    let scope = Scope::parse(&scope, admin.settings.platforms()).map_err(Problem::bad_request)?;
    let notes =
        admin.store.report(move |tx| notes::list(tx, Some(&scope), NOTES_IN_A_SCOPE)).await?;
    let describe = |note: notes::NoteSummary| json!({ "name": note.id.name, "version": note.version, "at": note.at, "author": note.author });
    Ok(Json(json!({ "notes": notes.into_iter().map(describe).collect::<Value>() })))
}

pub async fn read(
    admin: State,
    named: Named,
    Query(options): Query<Options>,
    headers: HeaderMap,
) -> NoteResponse {
    let id = note_id(&admin, named)?;
    if let Some(version) = options.version.map(NoteVersion) {
        let text = admin.store.read(move |tx| notes::text_at(tx, &id, version)).await?;
        let missing = || Problem(StatusCode::NOT_FOUND, "the note has no such version".into());
        return Ok((etag(version), text.ok_or_else(missing)?).into_response());
    }
    match admin.store.read(move |tx| notes::read(tx, &id)).await? {
        None => Err(Problem(StatusCode::NOT_FOUND, "there is no such note".into())),
        Some(note)
            if text_of(&headers, header::IF_NONE_MATCH).map(version_in) == Some(note.version) =>
        {
            Ok((StatusCode::NOT_MODIFIED, etag(note.version)).into_response())
        }
        Some(note) => Ok((etag(note.version), note.text).into_response()),
    }
}

pub async fn replace(
    admin: State,
    named: Named,
    Query(options): Query<Options>,
    headers: HeaderMap,
    body: Body,
) -> NoteResponse {
    let (note, text) = (note_id(&admin, named)?, text(body)?);
    let base =
        match (text_of(&headers, header::IF_NONE_MATCH), headers.contains_key(header::IF_MATCH)) {
            (Some("*"), false) => None,
            (Some("*"), true) => {
                return Err(Problem::bad_request("send If-Match or If-None-Match, not both"));
            }
            _ => Some(base(&headers)?),
        };
    commit(
        &admin,
        &headers,
        Write { note, change: Change::Replace { base, text, may_merge: options.merge } },
    )
    .await
}

pub async fn append(admin: State, named: Named, headers: HeaderMap, body: Body) -> NoteResponse {
    commit(
        &admin,
        &headers,
        Write { note: note_id(&admin, named)?, change: Change::Append(text(body)?) },
    )
    .await
}

pub async fn delete(admin: State, named: Named, headers: HeaderMap) -> NoteResponse {
    commit(
        &admin,
        &headers,
        Write { note: note_id(&admin, named)?, change: Change::Delete { base: base(&headers)? } },
    )
    .await
}

/// Answers with the note as it then is, whether the write passed or not.
async fn commit(admin: &Admin, headers: &HeaderMap, write: Write) -> NoteResponse {
    let author = author(headers)?;
    let outcome = admin.store.write(move |tx| {
        Ok(match compare_and_set::write(tx, &write, &author)? {
            Ok(written) => Ok((written, notes::text_at(tx, &write.note, written.version)?)),
            Err(refusal) => Err((refusal, notes::refusals(tx, &write.note, tx.now - MINUTE)?)),
        })
    });
    let (refusal, place_in_line) = match outcome.await? {
        Ok((written, text)) => {
            let status = if written.is_new { StatusCode::CREATED } else { StatusCode::OK };
            let merged = [("lullbot-merged", written.is_merged.to_string())];
            return Ok(
                (status, etag(written.version), merged, text.unwrap_or_default()).into_response()
            );
        }
        Err(refused) => refused,
    };
    let take_turns = [(header::RETRY_AFTER, place_in_line.to_string())];
    match refusal {
        WriteRefusal::Mismatch(Some(Note { version, text })) => {
            Ok((StatusCode::PRECONDITION_FAILED, etag(version), take_turns, text).into_response())
        }
        WriteRefusal::Mismatch(None) => Ok(StatusCode::PRECONDITION_FAILED.into_response()),
        WriteRefusal::TooLarge => Err(Problem(StatusCode::PAYLOAD_TOO_LARGE, refusal.to_string())),
        WriteRefusal::TooMany => Err(Problem(StatusCode::CONFLICT, refusal.to_string())),
        WriteRefusal::KeyReused => {
            Err(Problem(StatusCode::UNPROCESSABLE_ENTITY, refusal.to_string()))
        }
    }
}

fn author(headers: &HeaderMap) -> Result<Author, Problem> {
    let tokens = text_of(headers, HeaderName::from_static("lullbot-tokens"))
        .map(str::parse::<u32>)
        .transpose();
    let name = headers
        .get("lullbot-agent")
        .map(|name| one_line(&String::from_utf8_lossy(name.as_bytes())));
    Ok(Author {
        name: name.unwrap_or("an outside agent".into()),
        tokens: tokens
            .map_err(|_| Problem::bad_request("Lullbot-Tokens must be a whole number"))?
            .unwrap_or(0)
            .into(),
        key: super::idempotency_key(headers),
    })
}

/// `If-Match: *` would overwrite whatever is there, so it counts as no version at all.
fn base(headers: &HeaderMap) -> Result<NoteVersion, Problem> {
    let needed = "send If-Match with the ETag that you read, or If-None-Match: * to create";
    let tag = text_of(headers, header::IF_MATCH).filter(|tag| *tag != "*");
    tag.map(version_in).ok_or(Problem(StatusCode::PRECONDITION_REQUIRED, needed.into()))
}

/// A tag that is not one of ours matches no version. Proxies may have weakened ours.
fn version_in(tag: &str) -> NoteVersion {
    NoteVersion(tag.trim_start_matches("W/").trim_matches('"').parse().unwrap_or(0))
}

fn etag(version: NoteVersion) -> [(HeaderName, String); 1] {
    [(header::ETAG, format!("\"{version}\""))]
}

fn text_of(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

fn note_id(admin: &Admin, Path((scope, name)): Named) -> Result<NoteId, Problem> {
    Ok(NoteId {
        scope: Scope::parse(&scope, admin.settings.platforms()).map_err(Problem::bad_request)?,
        name: name.parse().map_err(Problem::bad_request)?,
    })
}

fn text(body: Body) -> Result<String, Problem> {
    let body = body.map_err(|rejection| match rejection.status() {
        StatusCode::PAYLOAD_TOO_LARGE => {
            Problem(rejection.status(), WriteRefusal::TooLarge.to_string())
        }
        status => Problem(status, rejection.body_text()),
    })?;
    let text = String::from_utf8(body.into()).ok().filter(|text| !text.contains('\0'));
    text.ok_or_else(|| Problem::bad_request("a note is UTF-8 text, without NUL"))
}
