//! A group in which people answer too. Person 8 is its operator.

use serde_json::{Value, json};

use crate::{
    fakes::{
        Platform, Post,
        model::{question, tool_call},
        telegram::Telegram,
    },
    stage::Stage,
};

on_both_stores!(
    an_operators_reply_takes_over_through_a_restart_and_can_be_taught,
    a_reply_within_the_head_start_costs_no_call
);

fn in_group(sender: i64, text: &str) -> Post<'_> {
    Post { chat: 50, ..Post::private(sender, text) }
}

fn replying_to(id: i64, author: i64) -> Value {
    json!({ "reply_to_message": { "message_id": id, "chat": { "id": 50 }, "from": { "id": author, "first_name": "A" }, "text": "…" } })
}

async fn an_operators_reply_takes_over_through_a_restart_and_can_be_taught(
    mut stage: Stage<Telegram>,
) {
    stage.set("rooms.'telegram:50' = { always = true, operators = ['telegram:8'] }\naccess.owners = ['telegram:9']");
    let (bot, telegram) = (stage.start().await, &stage.platform);
    stage.model.hold();
    let asked = telegram.post(in_group(2, "how do I install it"));
    stage.model.asked("install").await;
    let answer = telegram.post_with(in_group(8, "run the instaler"), replying_to(asked, 2));
    stage.model.state.until(|calls| calls.hang_ups == 1).await;
    stage.model.release();
    telegram.edit(answer, "run the installer");
    telegram.until_confirmed().await;
    bot.kill().await;

    let _bot = stage.start().await;
    telegram.post(in_group(2, "which one"));
    telegram.post(in_group(8, "a new release is out"));
    telegram.post_with(in_group(9, "/teach"), replying_to(answer, 8));
    stage.hears("Q: how do I install it\nA: run the installer").await;
    assert_eq!((stage.transcript().await.len(), stage.model.calls()), (1, 2));
    telegram.post(Post { mentions_bot: true, ..in_group(2, "help") });
    assert!(
        stage
            .model
            .asked("which one\nhelp")
            .await
            .to_string()
            .contains("not you]\\nrun the installer")
    );
    assert!(stage.cli("why 2").await.contains("an operator answered in the room"));
    assert!(stage.cli("why 8").await.contains("only when they address the bot"));
    telegram.post(in_group(8, "/resume"));
    stage.hears("Nothing has changed").await;
}

async fn a_reply_within_the_head_start_costs_no_call(mut stage: Stage<Telegram>) {
    stage.set("rooms.'telegram:50' = { always = true, head_start = '1h' }");
    let (_bot, telegram) = (stage.start().await, &stage.platform);
    let asked = telegram.post(in_group(2, "how do I install it"));
    telegram.post_with(in_group(3, "run the installer"), replying_to(asked, 2));
    telegram.post(in_group(4, "is there a dark theme"));
    telegram.post(Post { mentions_bot: true, ..in_group(4, "anyone") });
    stage.hears("anyone").await;
    assert_eq!((stage.transcript().await.len(), stage.model.calls()), (1, 2));
    assert!(stage.cli("why 2").await.contains("replied within the head start"));
}

#[tokio::test]
async fn an_operator_names_the_asker_by_username() {
    let mut stage = Stage::telegram().await;
    stage.set("rooms.'telegram:50' = { always = true, operators = ['telegram:8'] }");
    let (_bot, telegram) = (stage.start().await, &stage.platform);
    stage.model.hold();
    telegram.post_with(
        in_group(2, "it hangs"),
        json!({ "from": { "id": 2, "first_name": "B", "username": "Bee_2" } }),
    );
    stage.model.asked("it hangs").await;
    telegram.post_with(
        in_group(8, "🙂 @bee_2 wait"),
        json!({ "entities": [{ "type": "mention", "offset": 3, "length": 6 }] }),
    );
    stage.model.state.until(|calls| calls.hang_ups == 1).await;
    assert_eq!(stage.conflict_kinds().await, ["stopped"]);
}

#[tokio::test]
async fn a_forum_answers_a_posts_author_and_pings_only_its_operators() {
    let mut stage = Stage::discord().await;
    stage.set("rooms.'discord:60'.operators = ['discord:8', 'discord:41']");
    stage.model.script(|_, body| {
        question(body)
            .contains("a person")
            .then(|| tool_call("hand_off", json!({ "reason": "<@3>" })))
    });
    let (_bot, discord) = (stage.start().await, &stage.platform);
    let in_post = |sender, text| Post { chat: 61, ..Post::private(sender, text) };
    discord.post(in_post(3, "mine too"));
    discord.post(in_post(2, "I need a person"));
    assert!(stage.model.asked("a person").await.to_string().contains("It hangs"));
    let ping = stage.hears("<@8> <@&41> Could one of you").await.request["allowed_mentions"].take();
    assert_eq!(
        [&ping["users"], &ping["roles"], &ping["parse"]],
        [&json!(["8"]), &json!(["41"]), &json!([])]
    );
    assert_eq!((stage.transcript().await.len(), stage.model.calls()), (1, 2));
    for who in ["3", "61", "60", "discord:60"] {
        assert!(stage.cli(&format!("why {who}")).await.contains("only its author"), "{who}");
    }
}

#[tokio::test]
async fn doctor_names_a_missing_permission_an_unknown_operator_and_a_role_that_cannot_be_pinged() {
    let mut stage = Stage::discord().await;
    stage.set("rooms.'discord:60'.operators = ['discord:404', 'discord:41']");
    let report = stage.try_cli("doctor", "").await.unwrap_err();
    for words in
        ["lacks: Read Message History;", "404 of room 60 is neither", "Helpers cannot be pinged"]
    {
        assert!(report.contains(words), "{report}");
    }
}

#[tokio::test]
async fn an_operator_corrects_the_bot_and_their_next_words_are_no_follow_up() {
    let mut stage = Stage::telegram().await;
    stage.set("rooms.'telegram:50' = { always = true, operators = ['telegram:8'] }");
    let (bot, telegram) = (stage.start().await, &stage.platform);
    telegram.post(Post { mentions_bot: true, ..in_group(8, "ping") });
    bot.says("turn settled").await;
    telegram.post(in_group(8, "the release is out"));
    stage.model.hold();
    telegram.post(in_group(2, "which version"));
    stage.model.asked("which version").await;
    let mut correction = replying_to(stage.hears("ping").await.id, 700);
    correction["entities"] = json!([{ "type": "text_mention", "offset": 0, "length": 1, "user": { "id": 2, "first_name": "B" } }]);
    telegram.post_with(in_group(8, "B use v2"), correction);
    stage.model.state.until(|calls| calls.hang_ups == 1).await;
    telegram.post(in_group(2, "/human"));
    telegram.chats().until(|chats| chats.sent.len() == 3).await;
    assert_eq!(stage.model.calls(), 2);
}
