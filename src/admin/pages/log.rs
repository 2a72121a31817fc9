//! The conflict log, with filters.

use axum::extract::Query;
use maud::{Markup, html};
use strum::VariantNames;

use super::{field, link, page, when};
use crate::{
    admin::{Problem, State, api::LogQuery},
    records::{conflicts::ConflictKind, reports::log::Entry},
    time::MINUTE,
};

pub async fn conflicts(admin: State, Query(query): Query<LogQuery>) -> Markup {
    let found = query.page(&admin).await;
    let LogQuery { kind, conversation, since, until, .. } = &query;
    let content = html! {
        form.filters {
            label {
                "Kind"
                select name="kind" {
                    option value="" { "all" }
                    @for name in ConflictKind::VARIANTS { option selected[name == kind] { (name) } }
                }
            }
            (field("Conversation", "conversation", conversation, "a person's id"))
            (field("Since", "since", since, "2h, tuesday"))
            (field("Until", "until", until, "now"))
            button { "Filter" }
        }
        @if let Ok(kind) = kind.parse::<ConflictKind>() { p.muted { (kind.meaning()) } }
        @match found {
            Err(Problem(_, words)) => p.bad role="alert" { (words) },
            Ok(found) => {
                (table(&found.conflicts, admin.settings.admin.show_text))
                @if let Some(next) = &found.next {
                    @let query = [("kind", &**kind), ("conversation", conversation), ("since", since), ("until", until), ("before", next)];
                    p { a href=(link("/conflicts", &query)) { "Older" } }
                }
            }
        }
    };
    page("/conflicts", "Conflicts", content)
}

pub fn table(entries: &[Entry], shows_text: bool) -> Markup {
    html! {
        @if entries.is_empty() {
            p.muted { "No conflicts." }
        } @else {
            table {
                thead { tr { th { "When" } th { "Kind" } th { "Conversation" } th.number { "Wasted" } th { "Detail" } } }
                tbody { @for entry in entries { (row(entry, shows_text)) } }
            }
        }
    }
}

fn row(entry: &Entry, shows_text: bool) -> Markup {
    let [since, until] = [entry.at - MINUTE * 10, entry.at + MINUTE * 10].map(|at| at.to_string());
    html! {
        tr {
            td { (when(entry.at)) }
            td { span title=(entry.kind.meaning()) { (entry.kind) } }
            td {
                @if let Some(label) = &entry.conversation {
                    a href=(link("/conversation", &[("conversation", label), ("since", &since), ("until", &until)])) { (label) }
                }
            }
            td.number data-label="Wasted" {
                (entry.waste.tokens_in_words()) " tokens"
                @if entry.waste.cost_max.is_priced() { ", " (entry.waste.cost_in_words()) }
            }
            td.muted {
                @if let Some(note) = &entry.note { (super::notes::name(note, shows_text)) ": " }
                (entry.detail)
                @if let (Some(text), true) = (&entry.refused_text, shows_text) {
                    details { summary { "The refused text" } pre dir="auto" { (text) } }
                }
            }
        }
    }
}
