//! Health, what conflicts cost, and whether it is getting worse.

use axum::{extract::Query, response::IntoResponse};
use maud::{Markup, html};

use super::{link, page_with_form, percent};
use crate::{
    admin::{State, api::LogQuery, health},
    records::{ConflictKind, reports::totals::Slice},
    report::{
        ABOUT_ESTIMATES, View, count, ratio,
        summary::{Figure, OUTSIDE_AGENTS, Summary},
    },
};

const PERIODS: [(&str, &str); 3] = [("24h", "Day"), ("7d", "Week"), ("30d", "Month")];

pub async fn overview(admin: State, Query(query): Query<LogQuery>) -> impl IntoResponse {
    let checks = health::checks(&admin).await;
    let since = if query.since.is_empty() { "7d" } else { &query.since };
    let form = html! {
    ul.health {
        @for check in checks {
            li.good[check.is_well].bad[!check.is_well] { b { (check.name) } " " (check.state) }
        }
    }
    nav.periods aria-label="Period" {
        @for (period, name) in PERIODS {
            a href=(link("/", &[("since", period), ("conversation", &query.conversation), ("kind", &query.kind)])) aria-current=[(period == since).then_some("true")] { (name) }
        }
    }
    };
    let content = query.summary(&admin).await.map(|summary| figures(&summary, &query, &admin.view));
    page_with_form("/", "Overview".into(), form, content)
}

/// Names the period to the millisecond, so that the page at the other end counts the same.
fn link_within(path: &str, slice: &Slice, query: &LogQuery, more: &[(&str, &str)]) -> String {
    let (since, until) = (slice.since.to_string(), slice.until.to_string());
    link(
        path,
        &[more, &[("conversation", &query.conversation), ("since", &since), ("until", &until)]]
            .concat(),
    )
}

fn figures(summary: &Summary, query: &LogQuery, view: &View) -> Markup {
    let total = &summary.total;
    let log = |kind: ConflictKind, in_chat| {
        let in_chat = if kind == ConflictKind::NoteConflict { in_chat } else { "" };
        link_within("/conflicts", total, query, &[("kind", kind.into()), ("in_chat", in_chat)])
    };
    let plots = Plots { summary, query, view };
    html! {
        p.muted { (summary.period_in_words(view)) }
        @let only = [&query.conversation, &query.kind].map(|filter| filter.trim());
        @if only != ["", ""] { p { "Only " b { bdi { (only[0]) } " " (only[1]) } ". " a href="/" { "Show all" } } }
        dl.answers {
            @for Figure { question, answer, detail } in summary.figures(view) {
                div {
                    dt { @if question == OUTSIDE_AGENTS { a href=(log(ConflictKind::NoteConflict, "false")) { (question) } } @else { (question) } }
                    dd { b { (answer) } small.muted { (detail) } }
                }
            }
        }
        div.plots {
            (plot(&plots, "Turns", |slice| slice.work.turns as f64, |turns| count(turns as i64)))
            (plot(&plots, "Conflicts a turn", Slice::rate, |rate| format!("{rate:.2}")))
            (plot(&plots, "Wasted tokens", |slice| slice.tally.waste.tokens as f64, |tokens| count(tokens as i64)))
            (plot(&plots, "Failed or refused turns", |slice| slice.unanswered_turns() as f64, |turns| count(turns as i64)))
        }
        h2 { "By kind" }
        table {
            thead { tr { th { "Kind" } th.number { "Count" } th.number { "A turn" } th.number { "Tokens" } th.number { "Money" } th { "What it means" } } }
            tbody {
                @for (kind, tally) in summary.kinds.iter().filter(|(_, tally)| tally.conflicts > 0) {
                    tr {
                        td { a href=(log(*kind, "true")) { (kind) } }
                        td.number data-label="Count" { (count(tally.conflicts)) }
                        td.number data-label="A turn" { (format!("{:.3}", ratio(tally.conflicts, total.all_turns()))) }
                        td.number data-label="Tokens" { (tally.waste.tokens_in_words()) }
                        td.number data-label="Money" { (tally.waste.cost_in_words(view)) }
                        td.detail { (kind.meaning()) }
                    }
                }
            }
        }
        @if total.tally.conflicts == 0 { p.muted { "No conflicts in this period." } }
        p.muted { (ABOUT_ESTIMATES) }
        @if !summary.platforms.is_empty() {
            h2 { "By platform" }
            table #platforms {
                thead { tr { th { "Platform" } th.number { "Messages received" } th.number { "Paid messages sent" } } }
                tbody {
                    @for (platform, traffic) in &summary.platforms {
                        tr {
                            td { (platform) }
                            td.number data-label="Messages received" { (count(traffic.received)) }
                            td.number data-label="Paid messages sent" { (count(traffic.paid_sent)) }
                        }
                    }
                }
            }
        }
    }
}

struct Plots<'a> {
    summary: &'a Summary,
    query: &'a LogQuery,
    view: &'a View,
}

/// Each bar links to the overview of its own period.
fn plot(
    Plots { summary, query, view }: &Plots,
    title: &str,
    value: impl Fn(&Slice) -> f64,
    show: impl Fn(f64) -> String,
) -> Markup {
    let peak = summary.slices.iter().map(&value).fold(0.0, f64::max);
    let width = 1.0 / summary.slices.len().max(1) as f64;
    let (overall, day) = (show(value(&summary.total)), |at: crate::support::time::Time| {
        at.in_zone(&view.zone, "%d %b %H:%M %Z")
    });
    html! {
        figure {
            figcaption { (title) b { (overall) } }
            small.muted { "peak " (show(peak)) ", a bar for each " (humantime::format_duration(summary.step)) }
            svg role="img" aria-label={ (title) ": " (overall) " overall, with a peak of " (show(peak)) } {
                @for (at, slice) in summary.slices.iter().enumerate().filter(|(_, slice)| value(slice) > 0.0) {
                    @let height = value(slice) / peak;
                    a href=(link_within("/", slice, query, &[("kind", &query.kind)])) tabindex="-1" {
                        rect x=(percent(at as f64 * width)) width=(percent(width * 0.8)) y=(percent(1.0 - height)) height=(percent(height)) {
                            title { (day(slice.since)) " to " (day(slice.until)) ": " (show(value(slice))) }
                        }
                    }
                }
            }
            div.axis { span { (summary.since.in_zone(&view.zone, "%d %b %H:%M")) } span { (day(summary.until)) } }
        }
    }
}
