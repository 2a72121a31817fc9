//! A transcript, laid out as a chat.

use axum::{
    extract::Path,
    http::{StatusCode, header},
    response::IntoResponse,
};
use maud::{Markup, html};

use super::{race_link, room, when};
use crate::{
    admin::{Admin, Problem, State},
    ids::MediaId,
    records::{media, reports::Filter},
    report::{
        View, period,
        transcript::{self, Line, Transcript},
    },
    support::time::Time,
};

/// Also returns the time before which there is more.
pub async fn show(admin: &Admin, filter: Filter) -> Result<(Markup, Option<Time>), Problem> {
    let nothing = period::nothing_in(&filter);
    let Transcript { lines, cut_at } =
        admin.store.report(move |tx| transcript::read(tx, &filter, transcript::PAGE)).await?;
    let chat = html! {
        @if lines.is_empty() { p.muted { (nothing) } }
        @if lines.len() > 10 { p { a href="#latest" { "Go to the latest" } } }
        @for run in lines.chunk_by(|a, b| a.room == b.room) {
            section.chat {
                h2 { (room(&run[0].place)) }
                @for line in run { (bubble(line, &admin.view)) }
            }
        }
        span #latest {}
    };
    Ok((chat, cut_at))
}

fn bubble(line: &Line, view: &View) -> Markup {
    html! {
        article.(line.role).unseen[line.unseen] {
            small.muted {
                @if line.role != "event" { b { bdi { (line.name) } } " " }
                (when(line.at, view))
                @if !line.remark.is_empty() { " · " span.bad[line.unseen] { bdi { (line.remark) } } }
                @if line.unseen { " · " a href=(race_link(&line.conversation, line.at)) { "see the race" } }
            }
            @for file in &line.files {
                @if file.has_image {
                    img src={ "/image/" (file.id) } alt=(file.name) loading="lazy";
                } @else {
                    p { "[" bdi { (file.name) } "] " bdi { (file.spoken.as_deref().unwrap_or_default()) } }
                }
            }
            @if !line.text.is_empty() { p dir="auto" { (line.text) } }
        }
    }
}

pub async fn image(admin: State, Path(id): Path<MediaId>) -> Result<impl IntoResponse, Problem> {
    if !admin.view.shows_text {
        return Err(Problem(StatusCode::FORBIDDEN, transcript::NEEDS_SHOW_TEXT.into()));
    }
    let image = admin.store.report(move |tx| media::image(tx, id, u32::MAX as usize)).await?;
    let typed =
        image.and_then(|bytes| Some((image::guess_format(&bytes).ok()?.to_mime_type(), bytes)));
    let (mime, bytes) =
        typed.ok_or(Problem(StatusCode::NOT_FOUND, "images are kept for two days".into()))?;
    Ok(([(header::CONTENT_TYPE, mime)], bytes))
}
