//! Words in a group that do not name the bot, and may be for it.

use serde_json::json;

use crate::{
    fakes::{
        Platform, Post,
        model::{answer, question},
    },
    stage::Stage,
};

fn aside(sender: i64, text: &str) -> Post<'_> {
    Post { chat: 50, ..Post::private(sender, text) }
}

everywhere!(the_rest_of_a_question_needs_no_second_mention);

async fn the_rest_of_a_question_needs_no_second_mention(stage: Stage<impl Platform>) {
    let _bot = stage.start().await;
    stage.platform.post(Post { mentions_bot: true, ..aside(1, "why does this panic?") });
    stage.hears("panic").await;
    stage.platform.post(aside(2, "lunch, anyone"));
    stage.platform.post(aside(1, "let first = names.pop()"));
    stage.hears("names.pop()").await;
    assert_eq!(stage.transcript().await.len(), 2);
}

#[tokio::test]
async fn when_useful_the_model_may_stay_silent_and_is_not_asked_about_words_for_others() {
    let mut stage = Stage::telegram().await;
    stage.set("rooms.'telegram:50'.when_useful = true");
    stage
        .model
        .script(|_, body| question(body).ends_with("thanks!").then(|| answer("**NO_REPLY**")));
    let _bot = stage.start().await;
    stage
        .platform
        .post_with(aside(3, "@other try again"), json!({ "entities": [{ "type": "mention" }] }));
    stage.platform.post(aside(2, "thanks!"));
    assert!(stage.model.asked("thanks!").await.to_string().contains("NO_REPLY"));
    stage.platform.post(aside(4, "how do I log in?"));
    stage.hears("log in").await;
    assert_eq!((stage.transcript().await.len(), stage.model.calls()), (1, 3));
    assert!(stage.cli("why 2").await.contains("stayed silent"));
}

#[tokio::test]
async fn a_failure_is_not_announced_to_those_who_did_not_ask() {
    let mut stage = Stage::telegram().await;
    stage.set("rooms.'telegram:50'.when_useful = true");
    stage.model.script(|_, body| {
        question(body).contains("lunch").then(|| crate::fakes::model::refusal(401, "no"))
    });
    let bot = stage.start().await;
    stage.platform.post(aside(2, "lunch, anyone"));
    bot.says("rejected the API key").await;
    assert_eq!(stage.transcript().await, [""; 0]);
    assert_eq!(stage.conflict_kinds().await, ["failed"]);
}
