//! Notes, and one note's history: who wrote what, and who was refused.

use axum::{extract::Query, response::IntoResponse};
use maud::{Markup, html};
use similar::{ChangeTag, TextDiff};

use super::{ROWS, link, log, page_with_form, pager, when};
use crate::{
    admin::{Admin, Problem, State, api::LogQuery},
    ids::{NoteId, Scope},
    notes::compare_and_set::MODEL_AUTHOR,
    records::notes,
    report::{View, count},
    time::SECOND,
};

pub async fn notes(admin: State, Query(query): Query<LogQuery>) -> impl IntoResponse {
    let (title, content) = match query.note.as_str() {
        "" => ("Notes", all(&admin, query.page).await),
        note => (note, versions(&admin, &query).await),
    };
    page_with_form("/notes", title, html! {}, content)
}

async fn all(admin: &Admin, page: usize) -> Result<Markup, Problem> {
    let notes = admin.store.report(|tx| notes::list(tx, None, u32::MAX)).await?;
    let mut pages = notes.chunks(ROWS).skip(page);
    Ok(
        html! { (list(pages.next().unwrap_or_default(), &admin.view)) (pager("/notes", &[], page, pages.next().is_some())) },
    )
}

async fn versions(admin: &Admin, query: &LogQuery) -> Result<Markup, Problem> {
    let id =
        NoteId::parse(&query.note, admin.settings.platforms()).map_err(Problem::bad_request)?;
    let (skipped, is_shared) = (
        query.page.saturating_mul(ROWS).try_into().unwrap_or(u32::MAX),
        id.scope == Scope::shared(),
    );
    let read = admin.store.report(move |tx| {
        Ok((
            notes::history(tx, &id, skipped, ROWS as u32 + 1)?,
            notes::has_version_by(tx, &id, MODEL_AUTHOR)?,
        ))
    });
    let (versions, is_from_a_chat) = read.await?;
    // What a model writes in a chat is made of what was said there.
    let shows_text = admin.view.shows_text || (is_shared && !is_from_a_chat);
    Ok(html! {
        @if !shows_text { p.muted { "Text that may come from a chat is hidden. admin.show_text shows it." } }
        @for (at, version) in versions.iter().enumerate().take(ROWS) {
            section.episode {
                h2 { "Version " (version.version) " · " (when(version.at, &admin.view)) }
                p {
                    (version.how) " by " bdi { (version.author) }
                    @if version.tokens > 0 { ", for " (count(version.tokens)) " tokens" }
                }
                @if shows_text {
                    (changes(versions.get(at + 1).and_then(|before| before.text.as_deref()), version.text.as_deref()))
                }
            }
        }
        (pager("/notes", &[("note", &query.note)], query.page, versions.len() > ROWS))
        h2 { "Conflicts" }
        (log::table(admin, query).await?)
    })
}

/// The name of a chat's note is somebody's words too.
pub fn name(note: &str, shows_text: bool) -> Markup {
    html! {
        @match note.split_once('/') {
            Some((scope, _)) if !shows_text && scope != Scope::shared().as_str() => { "a note of " (scope) }
            _ => a href=(link("/notes", &[("note", note)])) { (note) },
        }
    }
}

fn list(notes: &[notes::Listed], view: &View) -> Markup {
    html! {
        @if notes.is_empty() { p.muted { "No notes yet." } } @else {
            table {
                thead { tr { th { "Note" } th.number { "Version" } th { "Changed" } th { "By" } } }
                tbody {
                    @for note in notes {
                        tr {
                            td { (name(&note.id.to_string(), view.shows_text)) }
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
