//! Notes, and one note's history: who wrote what, and who was refused.

use axum::extract::Query;
use maud::{Markup, html};
use similar::{ChangeTag, TextDiff};

use super::{link, log, page, when};
use crate::{
    admin::{Problem, State, api::LogQuery},
    ids::{NoteId, Scope},
    records::notes,
    report::count,
    time::SECOND,
};

const VERSIONS_SHOWN: usize = 50;

pub async fn notes(admin: State, Query(query): Query<LogQuery>) -> Result<Markup, Problem> {
    if query.note.is_empty() {
        let notes = admin.store.report(|tx| notes::list(tx, None, 200)).await?;
        return Ok(page("/notes", "Notes", list(&notes, admin.settings.admin.show_text)));
    }
    let id =
        NoteId::parse(&query.note, admin.settings.platforms()).map_err(Problem::bad_request)?;
    let is_shared = id.scope == Scope::shared();
    let versions =
        admin.store.report(move |tx| notes::history(tx, &id, VERSIONS_SHOWN as u32 + 1)).await?;
    // What a model writes in a chat is made of what was said there. Only a model spends tokens.
    let is_all_from_outside =
        versions.len() <= VERSIONS_SHOWN && versions.iter().all(|version| version.tokens == 0);
    let shows_text = admin.settings.admin.show_text || (is_shared && is_all_from_outside);
    let content = html! {
        @if !shows_text { p.muted { "Text that may come from a chat is hidden. admin.show_text shows it." } }
        @for (at, version) in versions.iter().enumerate().take(VERSIONS_SHOWN) {
            section.episode {
                h2 { "Version " (version.version) " · " (when(version.at)) }
                p {
                    (version.how) " by " bdi { (version.author) }
                    @if version.tokens > 0 { ", for " (count(version.tokens)) " tokens" }
                }
                @if shows_text {
                    (changes(versions.get(at + 1).and_then(|before| before.text.as_deref()), version.text.as_deref()))
                }
            }
        }
        h2 { "Conflicts" }
        (log::table(&query.page(&admin).await?.conflicts, admin.settings.admin.show_text))
    };
    Ok(page("/notes", &query.note, content))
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

fn list(notes: &[notes::Listed], shows_text: bool) -> Markup {
    html! {
        @if notes.is_empty() { p.muted { "No notes yet." } } @else {
            table {
                thead { tr { th { "Note" } th.number { "Version" } th { "Changed" } th { "By" } } }
                tbody {
                    @for note in notes {
                        tr {
                            td { (name(&note.id.to_string(), shows_text)) }
                            td.number data-label="Version" { (note.version) }
                            td { (when(note.at)) }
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
