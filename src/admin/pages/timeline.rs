//! A conversation as timelines, so that a race is plain at a glance.

use std::time::Duration;

use maud::{Markup, html};

use super::{ROWS, percent, room, when};
use crate::{
    admin::{Admin, Problem},
    ids::Version,
    records::{
        CallPurpose, GenerationOutcome, Outcome,
        reports::{
            Filter,
            timeline::{GenerationRow, MessageRow},
        },
    },
    report::{
        View, period, ratio, seconds,
        story::{self, Story, StoryEvent},
    },
    support::time::{HOUR, MINUTE, Time},
};

/// `race` may be a time. Also returns the time before which there is more.
pub async fn show(
    admin: &Admin,
    mut filter: Filter,
    race: &str,
) -> Result<(Markup, Option<Time>), Problem> {
    let (race, view) = (race.parse().ok().map(Time), &admin.view);
    if let Some(at) = race {
        (filter.since, filter.until) = (None, Some(at + HOUR));
    }
    let nothing = period::nothing_in(&filter);
    let story = admin.store.report(move |tx| story::tell(tx, &filter)).await?;
    let episodes = episodes(&story.events);
    let (left_out, shown) = episodes.split_at(episodes.len().saturating_sub(ROWS));
    let cut_at = shown.first().filter(|_| !left_out.is_empty()).map(|events| events[0].at());
    let race = race
        .and_then(|at| episodes.iter().find_map(|events| Some((events, place_of(events, at)?))));
    let timeline = html! {
        p.legend {
            @for (class, name) in [("window", "window"), ("lease", "lease"), ("used", "generation"), ("dropped", "dropped generation")] {
                span { svg aria-hidden="true" { rect class=(class) width="100%" height="100%" {} } (name) }
            }
            span { svg aria-hidden="true" { circle.reply cx="50%" cy="50%" r="3" {} } "reply sent" }
        }
        @if let Some((events, marked)) = race {
            div #race { h2 { "This race" } (episode(events, Some(marked), &story, view)) }
            h2 { "Around it, latest first" }
        }
        @if episodes.is_empty() { p.muted { (nothing) } }
        @for events in shown.iter().rev() { (episode(events, None, &story, view)) }
    };
    Ok((timeline, cut_at.or(story.cut_at)))
}

/// An episode is of one conversation, and ends with a reply, or with a long pause between turns.
fn episodes(events: &[StoryEvent]) -> Vec<Vec<&StoryEvent>> {
    let mut episodes = Vec::<Vec<&StoryEvent>>::new();
    for event in events {
        let is_sent = |earlier: &&StoryEvent| {
            matches!(
                earlier,
                StoryEvent::Generation(GenerationRow {
                    purpose: CallPurpose::Reply,
                    fate: GenerationOutcome::Used,
                    ..
                })
            ) && end(earlier) < event.at()
        };
        let goes_on = |episode: &&mut Vec<&StoryEvent>| {
            let is_near = |earlier: &&StoryEvent| {
                event.at().since(end(earlier)) < MINUTE / 2 || is_of_one_turn(earlier, event)
            };
            !episode.iter().any(is_sent) && episode.iter().any(is_near)
        };
        let is_own = |episode: &&mut Vec<&StoryEvent>| {
            event.conversation().is_some_and(|id| episode[0].conversation() == Some(id))
        };
        match episodes.iter_mut().rfind(is_own).filter(goes_on) {
            Some(episode) => episode.push(event),
            None => episodes.push(vec![event]),
        }
    }
    episodes
}

fn is_of_one_turn(earlier: &StoryEvent, later: &StoryEvent) -> bool {
    match (earlier, later) {
        (StoryEvent::Message(earlier), StoryEvent::Message(later)) => {
            earlier.turn == later.turn && later.turn != Some(Version(0))
        }
        (_, StoryEvent::Generation(generation)) => generation.purpose == CallPurpose::Reply,
        _ => false,
    }
}

/// The place of the conflict, or else of the generation, of this time.
fn place_of(events: &[&StoryEvent], at: Time) -> Option<usize> {
    let find = |is_it: fn(&StoryEvent) -> bool| {
        events.iter().position(|event| event.at() == at && is_it(event))
    };
    find(|event| matches!(event, StoryEvent::Conflict(_)))
        .or_else(|| find(|event| matches!(event, StoryEvent::Generation(_))))
}

fn end(event: &StoryEvent) -> Time {
    match event {
        StoryEvent::Message(message) => {
            message.at + Duration::from_millis(message.window_ms.unwrap_or(0).unsigned_abs())
        }
        StoryEvent::Generation(generation) => generation.closed_at.unwrap_or_else(Time::now),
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

    fn bar(&self, class: &str, since: Time, until: Time, y: u8, height: u8) -> Markup {
        let width = percent(ratio(until.0 - since.0, self.length).max(0.003));
        html! { rect class=(class) x=(self.x(since)) width=(width) y=(y) height=(height) rx="2" {} }
    }

    fn row(&self, at: Time, words: Markup, marks: Markup) -> Markup {
        html! { span.offset { "+" (seconds(at.0 - self.start.0)) } span { (words) } svg aria-hidden="true" { (marks) } }
    }

    fn moment(&self, at: Time, class: &str, words: Markup) -> Markup {
        self.row(at, words, html! { circle class=(class) cx=(self.x(at)) cy="10" r="4" {} })
    }
}

fn episode(events: &[&StoryEvent], marked: Option<usize>, story: &Story, view: &View) -> Markup {
    let start = events[0].at();
    if let [StoryEvent::Downtime { until, .. }] = events {
        return html! { p.downtime { (when(start, view)) ": " (story::downtime_in_words(*until, view)) } };
    }
    let scale = Scale {
        start,
        length: events.iter().copied().map(end).max().map_or(1, |last| last.0 - start.0),
    };
    let place = events[0].conversation().and_then(|id| story.places.get(&id));
    let row = |event: &StoryEvent| match event {
        StoryEvent::Message(message) => message_row(&scale, message, end(event), view.shows_text),
        StoryEvent::Generation(generation) => generation_row(&scale, generation, end(event)),
        StoryEvent::Remark(remark) => {
            scale.moment(remark.at, "message", html! { b { bdi { (remark.in_words()) } } })
        }
        StoryEvent::Conflict(entry) => {
            let words = html! { b.bad title=(entry.kind.meaning()) { (entry.kind) } " " bdi.muted { (entry.detail) } };
            scale.moment(entry.at, "conflict", words)
        }
        StoryEvent::Downtime { .. } => html! {},
    };
    html! {
        section.episode {
            h2 { (when(start, view)) @if let Some(place) = place { " · " bdi { (place.person()) } " " (room(place)) } }
            ol {
                @for (at, event) in events.iter().enumerate() {
                    li.marked[marked == Some(at)] aria-current=[(marked == Some(at)).then_some("true")] { (row(event)) }
                }
            }
        }
    }
}

fn message_row(scale: &Scale, message: &MessageRow, window_end: Time, shows_text: bool) -> Markup {
    let words = html! {
        b { "Message" } " "
        @if (shows_text || message.outcome == Outcome::Command) && !message.text.is_empty() {
            q { bdi { (crate::text::tokens::ends(&message.text, 60)) } } " "
        }
        (message.outcome.in_words())
        @if let Some((window, reason)) = message.window_ms.zip(message.window_reason) {
            small.muted { "window " (seconds(window)) ": " (reason.explanation()) }
        }
    };
    let marks = html! {
        (scale.bar("window", message.at, window_end, 6, 8))
        circle.message cx=(scale.x(message.at)) cy="10" r="5" {}
    };
    scale.row(message.at, words, marks)
}

fn generation_row(scale: &Scale, generation: &GenerationRow, released_at: Time) -> Markup {
    let class = if matches!(generation.fate, GenerationOutcome::Used | GenerationOutcome::Running) {
        "used"
    } else {
        "dropped"
    };
    let is_reply = generation.purpose == CallPurpose::Reply;
    let marks = html! {
        @if is_reply { (scale.bar("lease", generation.at, released_at, 16, 3)) }
        (scale.bar(class, generation.at, generation.finished_at.unwrap_or(released_at), 3, 11))
        @if is_reply && generation.fate == GenerationOutcome::Used { circle.reply cx=(scale.x(released_at)) cy="9" r="6" {} }
    };
    scale.row(generation.at, html! { b { "Generation" } " " (generation.in_words()) }, marks)
}
