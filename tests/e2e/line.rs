//! What is LINE's own: free replies, retry keys, bundles, pictures by address, and events out of order.

use serde_json::{Value, json};

use crate::{
    fakes::{Fault, Platform, Post, model::answer},
    stage::{Stage, http},
};

#[tokio::test]
async fn a_reply_is_free_after_a_crash_and_a_push_in_doubt_is_repeated_with_its_key() {
    let stage = Stage::line().await;
    let (bot, line) = (stage.start().await, &stage.platform);
    stage.model.hold();
    stage.say("first");
    stage.model.asked("first").await;
    bot.kill().await;
    stage.model.release();
    let _bot = stage.start().await;
    stage.hears("first").await;
    assert_eq!((line.calls("message/reply"), line.calls("message/push")), (1, 0));

    line.state.change(|server| server.tokens_lapse = true);
    stage.fail_next_send(Fault::Cut);
    stage.chat("second").await;
    assert_eq!((stage.transcript().await.len(), line.calls("message/push")), (2, 3));
}

#[tokio::test]
async fn text_and_pictures_share_one_reply_and_a_picture_is_served_only_at_its_address() {
    let mut stage = Stage::line().await;
    std::fs::create_dir(stage.path("knowledge")).unwrap();
    image::RgbImage::new(9, 9).save(stage.path("knowledge/cake.png")).unwrap();
    stage.set("knowledge.folder = 'knowledge'");
    stage.model.script(|_, _| Some(answer("**Here** ![](cake.png) ~~49~~ 39")));
    let (_bot, line) = (stage.start().await, &stage.platform);
    stage.say("show me");
    stage.hears("4\u{336}9\u{336} 39").await;
    assert_eq!((line.calls("message/reply"), line.calls("message/push")), (1, 0));
    let address = line.chats().get().sent[1].request["originalContentUrl"]
        .as_str()
        .unwrap()
        .replace("https://127.0.0.1:9/line", &line.hook.url());
    let get = async |address| http().get(address).send().await.unwrap();
    assert_eq!(get(address.clone()).await.headers()["content-type"], "image/png");
    assert_eq!(get(address + "x").await.status(), 404);
}

#[tokio::test]
async fn a_forgery_a_standby_event_and_a_message_behind_its_unsend_reach_no_model() {
    let stage = Stage::line().await;
    let (_bot, line) = (stage.start().await, &stage.platform);
    let [forged, mut standby, unsent] = ["forged", "standby", "4242"]
        .map(|text| line.event(line.draft(Post::private(1, text), Value::Null)));
    let forgery = http()
        .post(line.hook.url())
        .header("x-line-signature", "AAAA")
        .json(&json!({ "events": [forged] }));
    assert_eq!(forgery.send().await.unwrap().status(), 401);
    standby["mode"] = "standby".into();
    line.push(standby);
    line.push(json!({ "type": "unsend", "source": unsent["source"], "unsend": { "messageId": unsent["message"]["id"] } }));
    line.push(unsent);
    assert_eq!((stage.transcript().await.len(), stage.model.calls()), (0, 1));
}

#[tokio::test]
async fn in_a_group_the_answer_quotes_its_question_and_a_quote_of_it_needs_no_mention() {
    let mut stage = Stage::line().await;
    stage.set("groups.follow_up = '0s'");
    let (bot, line) = (stage.start().await, &stage.platform);
    line.post(Post { chat: 50, ..Post::private(3, "lunch") });
    let asked =
        line.post(Post { chat: 50, mentions_bot: true, ..Post::private(2, "what is a lease") });
    let answer = stage.hears("lease").await;
    bot.says("turn settled").await;
    assert_eq!(answer.reply_to, Some(asked));
    line.reply(&answer, Post { chat: 50, ..Post::private(3, "and a fence") });
    stage.hears("and a fence").await;
}

#[tokio::test]
async fn doctor_says_that_the_webhook_is_off_and_how_many_pushes_are_left() {
    let report = Stage::line().await.try_cli("doctor", "").await.unwrap_err();
    assert!(
        report.contains("Use webhook is off") && report.contains("150 of this month's 200"),
        "{report}"
    );
}

#[tokio::test]
async fn an_unsent_message_leaves_its_quotes_too() {
    let stage = Stage::line().await;
    let (bot, line) = (stage.start().await, &stage.platform);
    let card = stage.say("card 4242");
    bot.says("turn settled").await;
    stage.model.script(|_, _| Some(answer("Noted")));
    let mut quoting = line.event(card);
    let quoted = quoting["message"]["id"].clone();
    quoting["message"] =
        json!({ "id": "900", "type": "text", "text": "that one", "quotedMessageId": quoted });
    line.push(quoting);
    assert!(stage.model.asked("that one").await.to_string().contains("Replying to"));
    stage.hears("Noted").await;
    line.push(json!({ "type": "unsend", "source": line.event(card)["source"], "unsend": { "messageId": quoted } }));
    stage.say("hi");
    assert!(!stage.model.asked("hi").await.to_string().contains("4242"));
}
