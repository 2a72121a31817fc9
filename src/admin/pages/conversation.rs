//! A conversation as timelines, so that a race is plain at a glance.

use std::time::Duration;

use axum::extract::Query;
use maud::{Markup, html};

use super::{field, link, page, percent, when};
use crate::{
    admin::{Admin, Problem, State, api::LogQuery},
    records::{
        ledger::{Fate, Purpose},
        messages::Outcome,
        people,
        reports::{
            Filter,
            timeline::{Generation, Message},
        },
    },
    report::{
        ratio, seconds,
        story::{self, Event},
    },
    time::{MINUTE, Time},
};

const MOST_EPISODES: usize = 50;

pub async fn conversation(admin: State, Query(query): Query<LogQuery>) -> Markup {
    let content = html! {
        form.filters {
            (field("Person", "conversation", &query.conversation, "an id or a name"))
            (field("Since", "since", &query.since, "7d, tuesday"))
            (field("Until", "until", &query.until, "now"))
            button { "Show" }
        }
        (found(&admin, &query).await.unwrap_or_else(|Problem(_, words)| html! { p.bad role="alert" { (words) } }))
    };
    page(
        "/conversation",
        if query.conversation.is_empty() { "People" } else { &query.conversation },
        content,
    )
}

async fn found(admin: &Admin, query: &LogQuery) -> Result<Markup, Problem> {
    let filter = query.filter()?;
    let (written, settings) = (filter.conversation.clone(), admin.settings.clone());
    let people = admin.store.report(move |tx| match &written {
        Some(written) => story::find_people(
            tx,
            settings.platforms(),
            written.split('@').find(|part| !part.is_empty()).unwrap_or_default(),
        ),
        None => people::recent(tx),
    });
    let people = people.await?;
    let label = match (&people[..], filter.conversation.as_deref()) {
        ([(person, _)], Some(label)) => {
            if label.starts_with(person.as_str()) {
                label
            } else {
                person.as_str()
            }
        }
        _ => {
            return Ok(html! {
                @if people.is_empty() { p.muted { "No message from such a person is on record." } }
                ul.people {
                    @for (id, name) in &people {
                        li { a href=(link("/conversation", &[("conversation", id.as_str()), ("since", &query.since), ("until", &query.until)])) { (id) } " " bdi { (name) } }
                    }
                }
            });
        }
    };
    let filter = Filter { conversation: Some(label.into()), ..filter };
    let events = admin.store.report(move |tx| story::tell(tx, &filter)).await?;
    let is_down = |event: &Event| matches!(event, Event::Downtime { .. });
    let episodes: Vec<_> = events
        .chunk_by(|a, b| !is_down(a) && !is_down(b) && b.at().since(end(a)) < MINUTE / 2)
        .collect();
    Ok(html! {
        p.legend {
            @for (class, name) in [("window", "window"), ("lease", "lease"), ("used", "generation"), ("dropped", "dropped generation")] {
                span { svg aria-hidden="true" { rect class=(class) width="100%" height="100%" {} } (name) }
            }
            span { svg aria-hidden="true" { circle.reply cx="50%" cy="50%" r="3" {} } "reply sent" }
        }
        @if episodes.is_empty() { p.muted { "Nothing in this period." } }
        @for events in episodes.iter().rev().take(MOST_EPISODES) { (episode(events, admin.settings.admin.show_text)) }
        @if episodes.len() > MOST_EPISODES { p.muted { "There is more. Set Until to see it." } }
    })
}

fn end(event: &Event) -> Time {
    match event {
        Event::Message(message) => {
            message.at + Duration::from_millis(message.window_ms.unwrap_or(0).unsigned_abs())
        }
        Event::Generation(generation) => generation.closed_at.unwrap_or_else(Time::now),
        other => other.at(),
    }
}

/// Places times across a track.
struct Scale {
    start: Time,
    length: i64,
}

impl Scale {
    fn x(&self, at: Time) -> String {
        percent(ratio(at.0 - self.start.0, self.length))
    }

    fn bar(&self, class: &str, since: Time, until: Time, (y, height): (u8, u8)) -> Markup {
        let width = percent(ratio(until.0 - since.0, self.length).max(0.003));
        html! { rect class=(class) x=(self.x(since)) width=(width) y=(y) height=(height) rx="2" {} }
    }

    fn row(&self, at: Time, words: Markup, marks: Markup) -> Markup {
        html! { li { span.offset { "+" (seconds(at.0 - self.start.0)) } span { (words) } svg aria-hidden="true" { (marks) } } }
    }
}

fn episode(events: &[Event], shows_text: bool) -> Markup {
    let start = events[0].at();
    if let [Event::Downtime { until, .. }] = events {
        return html! { p.downtime { (when(start)) ": " (story::downtime_in_words(*until)) } };
    }
    let scale =
        Scale { start, length: events.iter().map(end).max().map_or(1, |last| last.0 - start.0) };
    html! {
        section.episode {
            h2 { (when(start)) }
            ol {
                @for event in events {
                    @match event {
                        Event::Message(message) => (message_row(&scale, message, end(event), shows_text)),
                        Event::Generation(generation) => (generation_row(&scale, generation, end(event))),
                        Event::Conflict(entry) => (scale.row(
                            entry.at,
                            html! { b.bad title=(entry.kind.meaning()) { (entry.kind) } " " span.muted { (entry.detail) } },
                            html! { circle.conflict cx=(scale.x(entry.at)) cy="10" r="4" {} },
                        )),
                        Event::Downtime { .. } => {}
                    }
                }
            }
        }
    }
}

fn message_row(scale: &Scale, message: &Message, window_end: Time, shows_text: bool) -> Markup {
    let words = html! {
        b { "Message" } " "
        @if (shows_text || message.outcome == Outcome::Command) && !message.text.is_empty() {
            q dir="auto" { (crate::tokens::head(&message.text, 60)) } " "
        }
        (message.outcome.in_words())
        @if let Some((window, reason)) = message.window_ms.zip(message.window_reason) {
            small.muted { "window " (seconds(window)) ": " (reason.explanation()) }
        }
    };
    let marks = html! {
        (scale.bar("window", message.at, window_end, (6, 8)))
        circle.message cx=(scale.x(message.at)) cy="10" r="5" {}
    };
    scale.row(message.at, words, marks)
}

fn generation_row(scale: &Scale, generation: &Generation, released_at: Time) -> Markup {
    let class =
        if matches!(generation.fate, Fate::Used | Fate::Running) { "used" } else { "dropped" };
    let is_reply = generation.purpose == Purpose::Reply;
    let marks = html! {
        @if is_reply { (scale.bar("lease", generation.at, released_at, (16, 3))) }
        (scale.bar(class, generation.at, generation.finished_at.unwrap_or(released_at), (3, 11)))
        @if is_reply && generation.fate == Fate::Used { circle.reply cx=(scale.x(released_at)) cy="9" r="6" {} }
    };
    scale.row(generation.at, html! { b { "Generation" } " " (generation.in_words()) }, marks)
}
