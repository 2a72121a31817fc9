//! Notes, and one note's history: who wrote what, and who was refused.

use axum::{extract::Query, response::IntoResponse};
use maud::{Markup, html};
use similar::{ChangeTag, TextDiff};

use super::{ROWS, Title, log, page_with_form, pager, when};
use crate::{
    admin::{Admin, Problem, State, api::LogQuery},
    ids::{NoteId, NoteName},
    records::{notes, notes::Past, reports::log::LogPosition},
    report::{
        View,
        conflicts::{self, Collision, HIDDEN_NAME, origin},
        count,
    },
    support::time::SECOND,
};

const HIDDEN_TEXT: &str = "Text that may come from a chat is hidden. admin.show_text shows it.";

pub async fn notes(admin: State, Query(query): Query<LogQuery>) -> impl IntoResponse {
    let (title, content) = match query.note.as_str() {
        "" => ("Notes".into(), all(&admin, query.page).await),
        note => {
            (Title { name: note.into(), rest: "(a note)".into() }, versions(&admin, &query).await)
        }
    };
    page_with_form("/notes", title, html! {}, content)
}

async fn all(admin: &Admin, page: usize) -> Result<Markup, Problem> {
    let shows_text = admin.view.shows_text;
    let read = admin.store.report(move |tx| {
        let mut rest = notes::list(tx, None, u32::MAX)?.into_iter().skip(page.saturating_mul(ROWS));
        let mut shown: Vec<_> = rest.by_ref().take(ROWS).collect();
        for note in shown.iter_mut().filter(|_| !shows_text) {
            if origin(tx, &note.id)?.is_named_in_a_chat == Some(true) {
                note.id.name = NoteName(HIDDEN_NAME.into());
            }
        }
        Ok((shown, rest.next().is_some()))
    });
    let (notes, has_more) = read.await?;
    Ok(html! { (list(&notes, &admin.view)) (pager("/notes", &[], page, has_more)) })
}

async fn versions(admin: &Admin, query: &LogQuery) -> Result<Markup, Problem> {
    let id =
        NoteId::parse(&query.note, admin.settings.platforms()).map_err(Problem::bad_request)?;
    let skipped = query.page.saturating_mul(ROWS).try_into().unwrap_or(u32::MAX);
    let read = admin.store.report(move |tx| {
        Ok((notes::history(tx, &id, skipped, ROWS as u32 + 1)?, origin(tx, &id)?))
    });
    let (versions, origin) = read.await?;
    let shows_text = admin.view.shows_text || !origin.has_words_of_a_chat;
    Ok(html! {
        @if !shows_text { p.muted { (HIDDEN_TEXT) } }
        @for (at, past) in versions.iter().enumerate().take(ROWS) { (version(past, versions.get(at + 1), shows_text, &admin.view)) }
        (pager("/notes", &[("note", &query.note)], query.page, versions.len() > ROWS))
        h2 { "Conflicts" }
        (log::table(admin, query).await?)
    })
}

fn version(past: &Past, before: Option<&Past>, shows_text: bool, view: &View) -> Markup {
    html! {
        section.episode {
            h2 { "Version " (past.version) " · " (when(past.at, view)) }
            p { (past.how) " by " bdi { (past.author) } @if past.tokens > 0 { ", for " (count(past.tokens)) " tokens" } }
            @if shows_text { (changes(before.and_then(|before| before.text.as_deref()), past.text.as_deref())) }
        }
    }
}

#[derive(Default, serde::Deserialize)]
#[serde(default)]
pub struct CollisionQuery {
    conflict: String,
}

/// A refused write, beside the version that had come first.
pub async fn collision(admin: State, Query(query): Query<CollisionQuery>) -> impl IntoResponse {
    let content = async {
        let place: LogPosition = query
            .conflict
            .parse()
            .map_err(|_| Problem::bad_request("follow a link from the conflict log"))?;
        let view = &admin.view;
        let shows_text = view.shows_text;
        let found =
            admin.store.report(move |tx| conflicts::collision(tx, place, shows_text)).await?;
        let Collision { refused, versions, shows_versions } =
            found.ok_or(Problem::bad_request("no such refused write is on record"))?;
        Ok(html! {
            p { (super::note_link(refused.note.as_deref().unwrap_or_default())) }
            h2 { "What came first" }
            @match versions.first() {
                Some(first) => (version(first, versions.get(1), shows_versions, view)),
                None => p.muted { "The note had no version then, or that version is no longer kept." },
            }
            h2 { "What was refused" }
            section.episode {
                h2 { (when(refused.at, view)) }
                p { bdi { (refused.detail) } }
                @if let Some(text) = &refused.refused_text { pre dir="auto" { (text) } }
            }
            @if !shows_text { p.muted { (HIDDEN_TEXT) } }
        })
    };
    page_with_form("/notes", "A refused write".into(), html! {}, content.await)
}

fn list(notes: &[notes::NoteSummary], view: &View) -> Markup {
    html! {
        @if notes.is_empty() { p.muted { "No notes yet." } } @else {
            table {
                thead { tr { th { "Note" } th.number { "Version" } th { "Changed" } th { "By" } } }
                tbody {
                    @for note in notes {
                        tr {
                            td { (super::note_link(&note.id.to_string())) }
                            td.number data-label="Version" { (note.version) }
                            td { (when(note.at, view)) }
                            td { bdi { (note.author) } }
                        }
                    }
                }
            }
        }
    }
}

fn changes(before: Option<&str>, after: Option<&str>) -> Markup {
    let [before, after] =
        [before, after].map(|text| text.unwrap_or_default().lines().collect::<Vec<_>>());
    let diff = TextDiff::configure().timeout(SECOND / 100).diff_slices(&before, &after);
    html! {
        pre {
            @for change in diff.iter_all_changes() {
                @match change.tag() {
                    ChangeTag::Insert => ins dir="auto" { "+ " (change.value()) },
                    ChangeTag::Delete => del dir="auto" { "− " (change.value()) },
                    ChangeTag::Equal => {}
                }
            }
        }
    }
}
