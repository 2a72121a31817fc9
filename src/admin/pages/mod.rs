//! The admin page. Its templates escape by default, and it has no scripts.

mod conversation;
mod log;
mod notes;
mod overview;

use maud::{DOCTYPE, Markup, html};

pub use self::{conversation::conversation, log::conflicts, notes::notes, overview::overview};
use crate::time::Time;

const SECTIONS: [(&str, &str); 4] = [
    ("/", "Overview"),
    ("/conflicts", "Conflicts"),
    ("/conversation", "People"),
    ("/notes", "Notes"),
];

/// `to` is the address that was asked for.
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

fn page(section: &str, title: &str, content: Markup) -> Markup {
    document(
        title,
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
            main #main { h1 { (title) } (content) }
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

fn when(at: Time) -> Markup {
    html! { time datetime=(at) { (at.local("%a %d %b %H:%M:%S")) } }
}

fn field(label: &str, name: &str, value: &str, hint: &str) -> Markup {
    html! { label { (label) input name=(name) value=(value) placeholder=(hint); } }
}

fn percent(share: f64) -> String {
    format!("{:.2}%", share * 100.0)
}
