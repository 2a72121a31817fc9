//! An owner teaches the bot from a chat.

use serde_json::json;

use crate::{
    fakes::{
        Platform, Post,
        model::{question, tool_call},
    },
    stage::Stage,
};

on_both_stores!(
    a_question_that_the_owner_answers_once_is_answered_for_all,
    a_taught_file_replaces_its_namesake_and_is_tried
);

const OWNER: i64 = 9;

async fn owner_gets(stage: &Stage<impl Platform>, command: &str, words: &str) -> String {
    stage.platform.post(Post::private(OWNER, command));
    stage.hears(words).await.text
}

async fn a_question_that_the_owner_answers_once_is_answered_for_all(
    mut stage: Stage<impl Platform>,
) {
    stage.set("access.owners = ['telegram:9']");
    stage.model.script(|_, body| {
        let is_first_round = body["messages"].as_array()?.last()?["role"] == "user";
        match question(body) {
            "any parking?" if is_first_round => {
                Some(tool_call("not_known", json!({ "question": "Is there parking?" })))
            }
            "cake is 180 now" if is_first_round => {
                Some(tool_call("teach", json!({ "text": "Cake costs 180" })))
            }
            _ => None,
        }
    });
    let _bot = stage.start().await;
    owner_gets(&stage, "cake is 180 now", "for all customers:\n#1 Cake costs 180").await;
    stage.say("/teach All is free");
    stage.hears("Only an owner").await;
    stage.chat("any parking?").await;
    assert_eq!(stage.hears("#1 Is there parking? (×1)").await.chat, OWNER);
    assert_eq!(
        stage.cli("unanswered --json").await.trim(),
        r#"{"number":1,"question":"Is there parking?","count":1}"#
    );

    owner_gets(&stage, "/answer #1 Behind the shop", "#2 Q: Is there parking?\nA: Behind the shop")
        .await;
    owner_gets(&stage, "/unteach 1", "Removed: #1").await;
    stage.platform.post(Post::private(2, "where do I park?"));
    let prompt = stage.model.asked("where do I park?").await.to_string();
    assert!(
        prompt.contains("Behind the shop")
            && !prompt.contains("Cake costs")
            && !prompt.contains("free")
    );
    owner_gets(&stage, "/unanswered", "no open questions").await;
}

async fn a_taught_file_replaces_its_namesake_and_is_tried(mut stage: Stage<impl Platform>) {
    stage.set("access.owners = ['telegram:9']\nknowledge.folder = 'knowledge'");
    std::fs::create_dir(stage.path("knowledge")).unwrap();
    std::fs::write(stage.path("knowledge/prices.xlsx"), crate::files::word("Old", "99 baht"))
        .unwrap();
    let _bot = stage.start().await;
    let workbook = crate::files::workbook();
    stage.platform.post(Post {
        file: Some(("Prices.xlsx", "application/octet-stream", &workbook)),
        ..Post::private(OWNER, "/teach")
    });
    assert!(
        stage.hears("#1 📎 Prices.xlsx").await.text.contains("Hidden, and left out: sheet Costs")
    );
    owner_gets(&stage, "/try how much?", "The model had: Prices.xlsx › Prices").await;
    let prompt = stage.model.asked("how much?").await.to_string();
    assert!(
        prompt.contains("4.25") && !prompt.contains("99 baht") && !prompt.contains("\"teach\"")
    );

    std::fs::write(stage.path("quiz.csv"), "question,expect\nhello,Re: hello\nbye,farewell")
        .unwrap();
    assert!(
        stage.try_cli("quiz quiz.csv", "").await.unwrap_err().contains("1 of 2 answers are wrong")
    );
}

#[tokio::test]
async fn outside_the_hours_a_request_waits_and_the_bot_answers() {
    let mut stage = Stage::telegram().await;
    let in_two_days = jiff::Timestamp::now() + jiff::SignedDuration::from_hours(48);
    stage.set(&format!(
        "timezone = 'UTC'\nhandoff.to = 'telegram:9'\nhandoff.hours = '{} 09:00-10:00'",
        in_two_days.strftime("%a").to_string().split_at(2).0
    ));
    let _bot = stage.start().await;
    stage.say("/human");
    stage.hears(&format!("back at {} 09:00", in_two_days.strftime("%F"))).await;
    stage.chat("how much is bread?").await;
    stage.sql("UPDATE handoffs SET remind_at = 1").await;
    assert_eq!(stage.hears("while you were away").await.chat, OWNER);
}
