//! What is particular to Telegram.

use serde_json::json;

use crate::{
    fakes::{Platform, Post, discord::Discord},
    stage::Stage,
};

#[tokio::test]
async fn strange_updates_stop_nothing_and_lose_no_text() {
    let stage = Stage::telegram().await;
    let _bot = stage.start().await;
    let telegram = &stage.platform;
    telegram.push(json!({ "message": "nonsense" }));
    telegram.push(json!({ "a_new_kind": {} }));
    telegram.post_with(Post::private(1, ""), json!({ "pinned_message": {} }));
    telegram.post_with(Post::private(3, "beep"), json!({ "from": { "id": 3, "is_bot": true } }));
    telegram.post_with(Post::private(1, ""), json!({ "hologram": {} }));
    stage.hears("can't read").await;
    telegram.post_with(
        Post::private(1, "at noon"),
        json!({ "entities": [{ "type": "from_the_future", "offset": 3, "length": 4 }] }),
    );
    stage.hears("Re: at noon").await;
    assert_eq!(stage.transcript().await.len(), 2);
}

#[tokio::test]
async fn the_commands_are_registered_and_answered_in_the_persons_language() {
    let stage = Stage::telegram().await;
    let _bot = stage.start().await;
    stage.platform.post_with(
        Post::private(1, "/stop@test_bot"),
        json!({ "from": { "id": 1, "language_code": "th" } }),
    );
    stage.hears("ไม่มีอะไรให้หยุด").await;
    stage
        .platform
        .chats
        .until(|chats| chats.calls.iter().any(|(_, request)| request["language_code"] == "th"))
        .await;
    let menu = stage
        .platform
        .chats
        .get()
        .calls
        .iter()
        .find(|(name, _)| name == "setMyCommands")
        .unwrap()
        .1
        .to_string();
    assert!(
        ["start", "help", "new", "stop", "retry", "resend"]
            .iter()
            .all(|name| menu.contains(&format!("\"{name}\"")))
    );
}

#[tokio::test]
async fn a_wrong_token_a_webhook_and_a_rival_each_say_what_to_do() {
    let mut stage = Stage::telegram().await;
    stage.platform.state.change(|server| server.has_rival = true);
    let bot = stage.spawn();
    bot.says("another program is polling").await;
    bot.stop().await;
    stage
        .platform
        .state
        .change(|server| server.webhook = json!({ "url": "https://example.org/other" }));
    assert!(stage.try_cli("run", "").await.unwrap_err().contains("deleteWebhook"));
    stage.set("telegram.token = '700:SECRET-wrong'");
    assert!(stage.try_cli("run", "").await.unwrap_err().contains("@BotFather"));
}

#[tokio::test]
async fn its_failure_does_not_stop_discord() {
    let (mut stage, discord) = (Stage::telegram().await, Discord::start().await);
    stage.set(&format!("telegram.token = '700:SECRET-wrong'\n{}", discord.settings()));
    let bot = stage.spawn();
    bot.says("rejected the bot's token").await;
    discord.chats.until(|chats| chats.connections == 1).await;
    discord.post(Post::private(1, "hello"));
    discord.chats.until(|chats| chats.sent.len() == 1).await;
}

#[tokio::test]
async fn topics_have_their_own_histories_and_quotes_reach_the_model() {
    let stage = Stage::telegram().await;
    let _bot = stage.start().await;
    let ask = |text, fields| {
        stage
            .platform
            .post_with(Post { chat: -5, sender: 2, text, mentions_bot: true, file: None }, fields)
    };
    ask("about cats", json!({ "message_thread_id": 7, "is_topic_message": true }));
    assert_eq!(stage.hears("cats").await.request["message_thread_id"], 7);
    let quoted = json!({ "message_id": 90, "chat": { "id": -5 }, "from": { "id": 3, "first_name": "Person3" }, "text": "dogs bark" });
    ask(
        "true?",
        json!({ "message_thread_id": 90, "reply_to_message": quoted, "forward_origin": { "type": "hidden_user", "sender_user_name": "A" } }),
    );
    let prompt =
        stage.model.asked("[Forwarded from A]\n[Replying to Person3: \"dogs bark\"]\ntrue?").await;
    assert!(!prompt.to_string().contains("cats"));
}

#[tokio::test]
async fn a_group_that_becomes_a_supergroup_keeps_its_history_and_access() {
    let mut stage = Stage::telegram().await;
    stage.set("access.open = false\naccess.allow = ['telegram:-5']");
    let _bot = stage.start().await;
    let post = |chat, text| Post { chat, sender: 2, text, mentions_bot: true, file: None };
    let before = stage.platform.post(post(-5, "before"));
    stage.hears("before").await;
    stage.platform.post_with(post(-5, ""), json!({ "migrate_to_chat_id": -1005 }));
    stage.platform.redeliver(before);
    stage.platform.post_with(post(-1005, "after"), json!({ "message_id": 1 }));
    assert_eq!(stage.hears("Person2: after").await.chat, -1005);
    assert!(stage.model.asked("after").await.to_string().contains("before"));
    assert_eq!(stage.model.calls(), 2);
}

#[tokio::test]
async fn a_preview_is_a_draft_and_the_answer_still_passes_the_gate() {
    use futures_util::{StreamExt, stream};
    let mut stage = Stage::telegram().await;
    stage.set("telegram.preview = true");
    stage.model.script(|number, _| {
        let chunk =
            crate::fakes::model::delta(json!({ "content": "<think>hm</think>Rome is" }), None);
        let endless =
            stream::iter([Ok::<_, String>(format!("data: {chunk}\n\n"))]).chain(stream::pending());
        (number == 0).then(|| axum::response::Response::new(axum::body::Body::from_stream(endless)))
    });
    let _bot = stage.start().await;
    stage.say("Rome?");
    stage
        .platform
        .chats
        .until(|chats| {
            chats
                .calls
                .iter()
                .any(|(name, draft)| name == "sendMessageDraft" && draft["text"] == "Rome is")
        })
        .await;
    stage.say("Paris?");
    stage.hears("Paris").await;
    assert_eq!(stage.transcript().await, ["Re: Rome? + Paris?"]);
}

#[tokio::test]
async fn every_part_stays_in_its_comment_thread_or_direct_topic() {
    let stage = Stage::telegram().await;
    stage.model.script(|_, _| Some(crate::fakes::model::answer(&("word ".repeat(1000) + "end"))));
    let _bot = stage.start().await;
    let direct = json!({ "direct_messages_topic": { "topic_id": 7 } });
    let id = stage.platform.post_with(Post { chat: -50, ..Post::private(1, "hello") }, direct);
    let last = stage.hears("end").await;
    assert_eq!((last.reply_to, &last.request["direct_messages_topic_id"]), (Some(id), &json!(7)));
}
