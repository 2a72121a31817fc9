//! The questions that the bot could not answer, and what owners have taught it.

use axum::{extract::Query, response::IntoResponse};
use maud::html;

use super::{ROWS, page_with_form, pager, when};
use crate::{
    admin::{State, api::LogQuery},
    knowledge::open_questions,
    records::lessons,
};

pub async fn teaching(admin: State, Query(query): Query<LogQuery>) -> impl IntoResponse {
    let content = async {
        let (questions, lessons) =
            admin.store.report(|tx| Ok((open_questions::all(tx)?, lessons::in_use(tx)?))).await?;
        let skipped = query.page.saturating_mul(ROWS);
        Ok(html! {
            h2 { "Open questions" }
            @if questions.is_empty() { p.muted { "None." } } @else {
                p.muted { "An owner answers one in their chat with the bot: /answer NUMBER TEXT." }
                table {
                    thead { tr { th { "Number" } th { "Question" } th.number { "Asked" } } }
                    tbody { @for open in questions.iter().skip(skipped).take(ROWS) { tr {
                        td { "#" (open.number) }
                        td { @if admin.view.shows_text { bdi { (open.question) } } @else { span.muted { "admin.show_text shows it" } } }
                        td.number data-label="Asked" { (open.count) }
                    } } }
                }
            }
            h2 { "Facts and taught files" }
            @if lessons.is_empty() { p.muted { "None. An owner teaches one with /teach." } } @else {
                table {
                    thead { tr { th { "Number" } th { "What" } th { "Taught" } th { "By" } } }
                    tbody { @for lesson in lessons.iter().skip(skipped).take(ROWS) { tr {
                        td { "#" (lesson.id) " " (<&str>::from(lesson.kind)) }
                        td { bdi { (lesson.words) } }
                        td { (when(lesson.at, &admin.view)) }
                        td { (lesson.author) }
                    } } }
                }
            }
            (pager("/teaching", &[], query.page, questions.len().max(lessons.len()) > skipped.saturating_add(ROWS)))
        })
    };
    page_with_form("/teaching", "Teaching".into(), html! {}, content.await)
}
