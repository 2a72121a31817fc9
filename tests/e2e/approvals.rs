//! A booking that an operator must approve.

use serde_json::json;

use crate::{
    fakes::{
        Platform, Post,
        mcp::Shop,
        model::{answer, question, tool_call},
    },
    stage::Stage,
};

on_every_platform!(
    a_yes_counts_once_and_only_for_what_it_saw,
    a_refusal_reaches_the_person_and_is_final,
    each_request_shows_all_and_a_result_outlasts_a_hand_off
);

async fn with_shop(stage: &mut Stage<impl Platform>) -> Shop {
    let shop = Shop::default();
    stage.set(&shop.over_http().await);
    stage.set(&format!(
        "tools.shop.everyone = ['book']\ntools.shop.approve = ['book']\nhandoff.to = '{}'",
        stage.platform.subject(desk(&stage.platform))
    ));
    stage.model.script(|_, body| {
        match (question(body), body["messages"].as_array()?.last()?["role"] == "user") {
            ("a table", true) => Some(tool_call("shop__book", json!({ "day": "Fri\u{202e}day" }))),
            ("a table", false) => Some(answer("I have asked")),
            _ => None,
        }
    });
    shop
}

/// The operators' group, or on WhatsApp the one operator.
fn desk(platform: &impl Platform) -> i64 {
    if platform.name() == "whatsapp" { 8 } else { 50 }
}

fn at_desk<'a>(platform: &impl Platform, text: &'a str) -> Post<'a> {
    Post { chat: desk(platform), ..Post::private(8, text) }
}

async fn a_yes_counts_once_and_only_for_what_it_saw(mut stage: Stage<impl Platform>) {
    let shop = with_shop(&mut stage).await;
    let (_bot, platform) = (stage.start().await, &stage.platform);
    stage.say("a table");
    let first = stage.hears("u{202e}day").await;
    stage.hears("waits for our staff").await;
    stage.chat("or maybe not").await;
    platform.press(&first, "Approve", 8).await;
    let second = stage.hears("They have written since you were asked").await;
    assert!(second.text.contains("or maybe not") && shop.calls().is_empty());
    platform.press(&first, "Approve", 8).await;
    platform.press(&second, "Approve", 8).await;
    assert!(stage.model.asked("staff have approved").await.to_string().contains("receipt 4417"));
    platform.reply(&second, at_desk(platform, "/approve"));
    stage.hears("made only once").await;
    assert_eq!(
        Vec::from_iter(shop.calls().iter().map(|call| &call["arguments"]["day"])),
        ["Fri\u{202e}day"]
    );
    assert!(
        stage
            .cli(&format!("why {}", platform.subject(1)))
            .await
            .contains(&format!("approved by {}", platform.subject(8)))
    );
}

async fn each_request_shows_all_and_a_result_outlasts_a_hand_off(mut stage: Stage<impl Platform>) {
    let _shop = with_shop(&mut stage).await;
    let (_bot, platform) = (stage.start().await, &stage.platform);
    stage.say("a table");
    let first = stage.hears("your approval").await;
    stage.chat("or not").await;
    platform.press(&first, "Approve", 8).await;
    let second = stage.hears("They have written since you were asked").await;
    stage.say("/human");
    let relay = stage.hears("asked for a person").await;
    platform.press(&second, "Approve", 8).await;
    let third = stage.hears("› /human").await;
    assert!(third.text.contains("› a table\n› or not"), "{}", third.text);
    platform.press(&third, "Approve", 8).await;
    stage.hears("#1 went through").await;
    platform.reply(&relay, at_desk(platform, "how can I help"));
    stage.hears("how can I help").await;
    platform.reply(&relay, at_desk(platform, "/resume"));
    stage.model.asked("staff have approved").await;
    assert!(!platform.chats().get().sent.iter().any(|sent| sent.text.contains("› [This is not")));
}

async fn a_refusal_reaches_the_person_and_is_final(mut stage: Stage<impl Platform>) {
    let shop = with_shop(&mut stage).await;
    let (_bot, platform) = (stage.start().await, &stage.platform);
    stage.say("a table");
    let request = stage.hears("your approval").await;
    platform.post(at_desk(platform, "/waiting"));
    stage.hears("book, waiting for approval").await;
    platform.reply(&request, at_desk(platform, "/refuse we are full"));
    stage.model.asked("Their reason: we are full").await;
    platform.press(&request, "Approve", 8).await;
    stage.hears("no longer open").await;
    assert!(shop.calls().is_empty());
}

#[tokio::test]
async fn a_request_lapses_after_a_day_and_needs_somebody_to_ask() {
    let mut stage = Stage::telegram().await;
    with_shop(&mut stage).await;
    let _bot = stage.start().await;
    stage.say("a table");
    stage.hears("your approval").await;
    stage.sql("UPDATE approvals SET at = at - 86400000").await;
    stage.model.asked("within a day").await;
    stage.unset("handoff.to");
    assert!(stage.try_cli("run", "").await.unwrap_err().contains("approve has nobody to ask"));
}
