//! Notes, and one note's history: who wrote what, and who was refused.

use axum::{extract::Query, response::IntoResponse};
use maud::{Markup, html};
use similar::{ChangeTag, TextDiff};

use super::{ROWS, log, page_with_form, pager, when};
use crate::{
    admin::{Admin, Problem, State, api::LogQuery},
    ids::{NoteId, NoteName},
    records::notes,
    report::{
        View,
        conflicts::{HIDDEN_NAME, origin},
        count,
    },
    support::time::SECOND,
};

pub async fn notes(admin: State, Query(query): Query<LogQuery>) -> impl IntoResponse {
    let (title, content) = match query.note.as_str() {
        "" => ("Notes", all(&admin, query.page).await),
        note => (note, versions(&admin, &query).await),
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
