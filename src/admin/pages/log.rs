//! The conflict log, with filters.

use axum::{extract::Query, response::IntoResponse};
use maud::{Markup, html};
use strum::VariantNames;

use super::{field, link, page_with_form, race_link, room, when};
use crate::{
    admin::{Admin, Problem, State, api::LogQuery},
    records::{
        ConflictKind,
        reports::{directory::ConversationInfo, log::ConflictRow},
    },
    report::{View, who},
};

pub async fn conflicts(admin: State, Query(query): Query<LogQuery>) -> impl IntoResponse {
    let LogQuery { kind, conversation, since, until, .. } = &query;
    let form = html! {
        form.filters {
            label {
                "Kind"
                select name="kind" {
                    option value="" { "all" }
                    @for name in ConflictKind::VARIANTS { option selected[name == kind] { (name) } }
                }
            }
            (field("Person or group", "conversation", conversation, "an id or a name"))
            (field("Since", "since", since, "2h, tuesday"))
            (field("Until", "until", until, "now"))
            button { "Filter" }
        }
        @if let Ok(kind) = kind.parse::<ConflictKind>() { p.muted { (kind.meaning()) } }
    };
    page_with_form("/conflicts", "Conflicts".into(), form, table(&admin, &query).await)
}

pub async fn table(admin: &Admin, query: &LogQuery) -> Result<Markup, Problem> {
    let found = query.page(admin).await?;
    let ids: Vec<_> = found.conflicts.iter().filter_map(|entry| entry.conversation_id).collect();
    let places = admin.store.report(move |tx| who::places(tx, ids.iter().copied())).await?;
    let LogQuery { kind, conversation, since, until, note, in_chat, .. } = query;
    Ok(html! {
        @if found.conflicts.is_empty() {
            p.muted { (found.notice.as_deref().unwrap_or("No conflicts.")) }
        } @else {
            table {
                thead { tr { th { "When" } th { "Kind" } th { "Conversation" } th.number { "Tokens" } th.number { "Money" } th { "Detail" } } }
                tbody {
                    @for entry in &found.conflicts { (row(entry, entry.conversation_id.and_then(|id| places.get(&id)), &admin.view)) }
                }
            }
        }
        @if let Some(next) = &found.next {
            @let query = [("kind", &**kind), ("conversation", conversation), ("note", note), ("since", since), ("until", until), ("in_chat", in_chat), ("before", next)];
            p.pager { a href=(link("/conflicts", &query)) { "Older" } }
        }
    })
}

fn row(entry: &ConflictRow, place: Option<&ConversationInfo>, view: &View) -> Markup {
    html! {
        tr {
            td { (when(entry.at, view)) }
            td { span title=(entry.kind.meaning()) { (entry.kind) } }
            td {
                @if let Some(place) = place {
                    a href=(race_link(&place.label, entry.at)) { (place.label) }
                    small.muted { bdi { (place.name) } " " (room(place)) }
                } @else if entry.note.is_some() {
                    "an outside agent"
                }
            }
            td.number data-label="Tokens" { (entry.waste.tokens_in_words()) }
            td.number data-label="Money" { (entry.waste.cost_in_words(view)) }
            td.detail { @if let Some(note) = &entry.note { (super::note_link(note)) ": " }
                bdi { (entry.detail) }
                @if entry.note.is_some() { " " a href=(link("/collision", &[("conflict", &entry.place().to_string())])) { "What it collided with" } }
                @if let Some(text) = &entry.refused_text {
                    details { summary { "The refused text" } pre dir="auto" { (text) } }
                }
            }
        }
    }
}
