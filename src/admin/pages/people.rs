//! The list of people and groups, and the way to each one's chat and timeline.

use axum::{extract::Query, response::IntoResponse};
use maud::{Markup, html};

use super::{ROWS, Title, chat, field, link, page_with_form, pager, room, timeline, when};
use crate::{
    admin::{Admin, Problem, State, api::LogQuery},
    records::reports::{
        Filter, Who,
        directory::{self, Known},
    },
    report::{
        period,
        who::{self, Found},
    },
};

pub async fn conversation(admin: State, Query(query): Query<LogQuery>) -> impl IntoResponse {
    let form = html! {
        form.filters {
            (field("Person or group", "conversation", &query.conversation, "an id, a name or @username"))
            (field("Since", "since", &query.since, "7d, tuesday"))
            (field("Until", "until", &query.until, "now"))
            button { "Show" }
        }
    };
    let mut title = Title::from("People");
    let content = async {
        let filter = query.filter(&admin)?;
        let known = match query.who(&admin).await? {
            None => return list(&admin, &query, filter, admin.store.report(who::all).await?).await,
            Some(Found::Several(all)) => return list(&admin, &query, filter, all).await,
            Some(found) => found.one(&query.conversation).map_err(Problem::bad_request)?,
        };
        title = Title { name: known.name, rest: known.who.to_string() };
        one(&admin, &query, Filter { who: Some(known.who), ..filter }).await
    };
    let content = content.await;
    page_with_form("/conversation", title, form, content)
}

async fn one(admin: &Admin, query: &LogQuery, filter: Filter) -> Result<Markup, Problem> {
    let is_chat = admin.view.shows_text && query.race.is_empty();
    let who = filter.who.as_ref().map(Who::to_string).unwrap_or_default();
    let here = [("conversation", &*who), ("since", &query.since)];
    let to = |race, until: &str| {
        link("/conversation", &[&here[..], &[("race", race), ("until", until)]].concat())
    };
    let (content, cut_at) = match is_chat {
        true => chat::show(admin, filter).await?,
        false => timeline::show(admin, filter, &query.race).await?,
    };
    let earlier = cut_at.map(|until| to(if is_chat { "" } else { "all" }, &until.to_string()));
    let earlier =
        html! { @if let Some(earlier) = earlier { p.pager { a href=(earlier) { "Earlier" } } } };
    Ok(html! {
        @if admin.view.shows_text {
            nav aria-label="View" {
                a href=(to("", &query.until)) aria-current=[is_chat.then_some("true")] { "Chat" }
                a href=(to("all", &query.until)) aria-current=[(!is_chat).then_some("true")] { "Timeline" }
            }
        }
        @if is_chat { (earlier) (content) } @else { (content) (earlier) }
    })
}

async fn list(
    admin: &Admin,
    query: &LogQuery,
    filter: Filter,
    all: Vec<Known>,
) -> Result<Markup, Problem> {
    let nobody =
        if all.is_empty() { "Nobody has written yet." } else { period::nothing_in(&filter) };
    let all = admin.store.report(move |tx| who::active(tx, all.clone(), &filter)).await?;
    let mut pages = all.chunks(ROWS).skip(query.page);
    let shown = pages.next().unwrap_or_default().to_vec();
    let rows = admin.store.report(move |tx| {
        let with_places =
            |known: &Known| Ok((known.clone(), directory::places_of(tx, &known.who.to_string())?));
        shown.iter().map(with_places).collect::<Result<Vec<_>, _>>()
    });
    let rows = rows.await?;
    let period = [("since", &*query.since), ("until", &*query.until)];
    let about = |who| [&[("conversation", who)][..], &period].concat();
    let to = |who: &str| link("/conversation", &[&[("conversation", who)][..], &period].concat());
    Ok(html! {
        @if rows.is_empty() {
            p.muted { (nobody) }
        } @else {
            table {
                thead { tr { th { "Name" } th { "Id" } th { "Rooms" } th { "Last wrote" } } }
                tbody {
                    @for (known, places) in &rows {
                        tr {
                            td { b { bdi { (known.name) } } }
                            td { a href=(to(&known.who.to_string())) { (known.who) } }
                            td.muted {
                                @if matches!(known.who, Who::Group(_)) { "a group" } @else {
                                    @for (at, place) in places.iter().enumerate() {
                                        @if at > 0 { ", " }
                                        @if place.is_group { a href=(to(&place.label)) { (room(place)) } } @else { (place.room()) }
                                    }
                                }
                            }
                            td { @if known.seen_at.0 > 0 { (when(known.seen_at, &admin.view)) } }
                        }
                    }
                }
            }
            (pager("/conversation", &about(&query.conversation), query.page, pages.next().is_some()))
        }
    })
}
