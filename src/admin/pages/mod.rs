//! The admin page. Its templates escape by default, and it has no scripts.

mod chat;
mod log;
mod notes;
mod overview;
mod people;
mod teaching;
mod timeline;

use axum::{http::StatusCode, response::IntoResponse};
use maud::{DOCTYPE, Markup, html};

pub use self::{
    chat::image,
    log::conflicts,
    notes::{collision, notes},
    overview::overview,
    people::conversation,
    teaching::teaching,
};
use super::Problem;
use crate::{
    records::reports::directory::ConversationInfo,
    report::{View, conflicts::HIDDEN_NAME},
    support::time::Time,
};

/// How many rows of a list make a page.
const ROWS: usize = 50;

const SECTIONS: [(&str, &str); 5] = [
    ("/", "Overview"),
    ("/conflicts", "Conflicts"),
    ("/conversation", "People"),
    ("/teaching", "Teaching"),
    ("/notes", "Notes"),
];

/// `to` is the page to open after logging in.
pub fn login(to: &str, has_failed: bool) -> Markup {
    document(
        "Log in",
        html! {
            main.login {
                h1 { "lullbot" }
                form method="post" action="/login" {
                    label { "Admin token" input type="password" name="token" autocomplete="current-password" required autofocus; }
                    input type="hidden" name="to" value=(to);
                    button { "Log in" }
                }
                @if has_failed { p.bad role="alert" { "That is not the token. It is admin.token in the settings." } }
            }
        },
    )
}

pub fn refusal(status: StatusCode, words: &str) -> Markup {
    let content = html! {
        p.bad role="alert" { (words) }
        p { a href="/" { "Back to the overview" } }
    };
    page("", status.canonical_reason().unwrap_or_default().into(), content)
}

/// A page's heading. `name` is somebody's own words.
#[derive(Default)]
struct Title {
    name: String,
    rest: String,
}

impl From<&str> for Title {
    fn from(rest: &str) -> Self {
        Self { rest: rest.into(), ..Self::default() }
    }
}

fn page(section: &str, Title { name, rest }: Title, content: Markup) -> Markup {
    document(
        &rest,
        html! {
            a.skip href="#main" { "Skip to the content" }
            header {
                strong { "lullbot" }
                nav aria-label="Sections" {
                    @for (path, name) in SECTIONS {
                        a href=(path) aria-current=[(path == section).then_some("page")] { (name) }
                    }
                }
                form method="post" action="/logout" { button.quiet { "Log out" } }
            }
            main #main {
                h1 { @if !name.is_empty() { bdi { (name) } " " } (rest) }
                (content)
            }
        },
    )
}

fn document(title: &str, body: Markup) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · lullbot" }
                link rel="stylesheet" href="/admin.css";
            }
            body { (body) }
        }
    }
}

fn link(path: &str, query: &[(&str, &str)]) -> String {
    let given = query.iter().filter(|(_, value)| !value.is_empty());
    format!(
        "{path}?{}",
        url::form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish()
    )
}

/// A problem is shown in the content's place, beneath the form that can mend it.
fn page_with_form(
    section: &str,
    title: Title,
    form: Markup,
    content: Result<Markup, Problem>,
) -> impl IntoResponse + use<> {
    let (status, content) = match content {
        Ok(content) => (StatusCode::OK, content),
        Err(Problem(status, words)) => (
            if status.is_client_error() { StatusCode::OK } else { status },
            html! { p.bad role="alert" { (words) } },
        ),
    };
    (status, page(section, title, html! { (form) (content) }))
}

/// Links to the pages of a list before and after this one.
fn pager(path: &str, query: &[(&str, &str)], page: usize, has_more: bool) -> Markup {
    let to = |page: usize| link(path, &[query, &[("page", &*page.to_string())]].concat());
    html! {
        p.pager {
            @if page > 0 { a href=(to(page - 1)) { "Newer" } }
            @if has_more { a href=(to(page + 1)) { "Older" } }
        }
    }
}

fn when(at: Time, view: &View) -> Markup {
    html! { time datetime=(at) { (at.in_zone(&view.zone, "%a %d %b %H:%M:%S %Z")) } }
}

/// The timeline of a conversation, with the race at this time on top.
fn race_link(label: &str, at: Time) -> String {
    link("/conversation", &[("conversation", label), ("race", &at.0.to_string())]) + "#race"
}

/// A group's title is its people's words, and may run from right to left.
fn room(place: &ConversationInfo) -> Markup {
    let words = place.room();
    html! {
        @match words.strip_prefix("in ").and_then(|rest| rest.strip_prefix(&place.title)).filter(|_| !place.title.is_empty()) {
            Some(rest) => { "in " bdi { (place.title) } (rest) }
            None => (words),
        }
    }
}

fn field(label: &str, name: &str, value: &str, hint: &str) -> Markup {
    html! { label { (label) input name=(name) value=(value) placeholder=(hint); } }
}

fn percent(share: f64) -> String {
    format!("{:.2}%", share * 100.0)
}

fn note_link(note: &str) -> Markup {
    html! {
        @match note.split_once('/') {
            Some((scope, HIDDEN_NAME)) => { "a note of " (scope) }
            _ => a href=(link("/notes", &[("note", note)])) { bdi { (note) } },
        }
    }
}
