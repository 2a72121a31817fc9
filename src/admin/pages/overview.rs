//! Health, what conflicts cost, and whether it is getting worse.

use axum::{extract::Query, response::IntoResponse};
use maud::{Markup, html};

use super::{link, page_with_form, percent};
use crate::{
    admin::{State, api::LogQuery, health},
    records::reports::totals::Slice,
    report::{
        ABOUT_ESTIMATES, View, count, ratio,
        summary::{Figure, Summary, summarise},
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
            a href=(link("/", &[("since", period)])) aria-current=[(period == since).then_some("true")] { (name) }
        }
    }
    };
    let content = async {
        let filter = query.filter(&admin)?;
        Ok(figures(
            &admin.store.report(move |tx| summarise(tx, &filter)).await?,
            since,
            &admin.view,
        ))
    };
    page_with_form("/", "Overview", form, content.await)
}

fn figures(summary: &Summary, since: &str, view: &View) -> Markup {
    let total = &summary.total;
    html! {
        dl.answers {
            @for Figure { question, answer, detail } in summary.figures(view) {
                div { dt { (question) } dd { b { (answer) } small.muted { (detail) } } }
            }
        }
        div.plots {
            (plot(summary, view, "Turns", |slice| slice.turns as f64, |turns| count(turns as i64)))
            (plot(summary, view, "Conflicts a turn", Slice::rate, |rate| format!("{rate:.2}")))
            (plot(summary, view, "Wasted tokens", |slice| slice.tally.waste.tokens as f64, |tokens| count(tokens as i64)))
            (plot(summary, view, "Failed turns", |slice| slice.failed_turns as f64, |turns| count(turns as i64)))
        }
        h2 { "By kind" }
        table {
            thead { tr { th { "Kind" } th.number { "Count" } th.number { "A turn" } th.number { "Tokens" } th.number { "Money" } th { "What it means" } } }
            tbody {
                @for (kind, tally) in summary.kinds.iter().filter(|(_, tally)| tally.conflicts > 0) {
                    tr {
                        td { a href=(link("/conflicts", &[("kind", kind.into()), ("since", since)])) { (kind) } }
                        td.number data-label="Count" { (count(tally.conflicts)) }
                        td.number data-label="A turn" { (format!("{:.3}", ratio(tally.conflicts, total.all_turns()))) }
                        td.number data-label="Tokens" { (tally.waste.tokens_in_words()) }
                        td.number data-label="Money" { (tally.waste.cost_in_words(view)) }
                        td.muted { (kind.meaning()) }
                    }
                }
            }
        }
        @if total.tally.conflicts == 0 { p.muted { "No conflicts in this period." } }
        p.muted { (ABOUT_ESTIMATES) }
    }
}

fn plot(
    summary: &Summary,
    view: &View,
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
                    rect x=(percent(at as f64 * width)) width=(percent(width * 0.8)) y=(percent(1.0 - height)) height=(percent(height)) {
                        title { (day(slice.since)) ": " (show(value(slice))) }
                    }
                }
            }
            div.axis { span { (summary.since.in_zone(&view.zone, "%d %b %H:%M")) } span { (day(summary.until)) } }
        }
    }
}
