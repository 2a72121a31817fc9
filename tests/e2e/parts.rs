//! Pictures, files and choices.

use axum::Json;
use serde_json::json;

use crate::{
    fakes::{
        Fault, Platform, Post,
        agent::{Agent, TOKEN},
        model::answer,
    },
    stage::Stage,
};

everywhere!(
    a_picture_is_sent_in_its_place_and_again_by_resend,
    a_choice_counts_once_and_only_for_the_asker
);

async fn with_agent(stage: &mut Stage<impl Platform>) -> Agent {
    let agent = Agent::start().await;
    stage.set(&format!("agent = {{ url = '{}', token = '{TOKEN}' }}", agent.url));
    agent
}

fn shown(stage: &Stage<impl Platform>) -> Vec<String> {
    let sent = &stage.platform.chats().get().sent;
    sent.iter().map(|sent| sent.request["file"][0].as_str().unwrap_or(&sent.text).into()).collect()
}

async fn a_picture_is_sent_in_its_place_and_again_by_resend(mut stage: Stage<impl Platform>) {
    std::fs::create_dir(stage.path("knowledge")).unwrap();
    image::RgbImage::new(9, 9).save(stage.path("knowledge/lemon cake.png")).unwrap();
    stage.set("knowledge.folder = 'knowledge'");
    stage.model.script(|_, _| Some(answer("Here ![](lemon cake.png) Enjoy ![](../lullbot.png)")));
    let bot = stage.start().await;
    stage.say("show me");
    assert!(stage.model.asked("show me").await.to_string().contains("![](lemon cake.png)"));
    stage.hears("I have no picture ../lullbot.png").await;
    bot.says("turn settled").await;
    stage.say("/resend");
    stage.platform.chats().until(|chats| chats.sent.len() == 6).await;
    let shown = shown(&stage);
    assert_eq!(
        [&shown[..2], &shown[3..]].concat(),
        ["Here", "lemon cake.png", "Here", "lemon cake.png", "Enjoy"]
    );
}

async fn a_choice_counts_once_and_only_for_the_asker(mut stage: Stage<impl Platform>) {
    let agent = with_agent(&mut stage).await;
    let (_bot, platform) = (stage.start().await, &stage.platform);
    platform.post(Post { chat: 50, mentions_bot: true, ..Post::private(2, "order") });
    agent.answer(0, Json(json!({ "output": "Sure?", "choices": ["/forget", "No"] }))).await;
    let offer = stage.hears("Sure?").await;
    platform.press(&offer, "No", 3).await;
    platform.press(&offer, "/forget", 2).await;
    assert_eq!(agent.call(1).await["chatInput"], "/forget");
    platform.press(&offer, "/forget", 2).await;
    // Another button is a correction.
    platform.press(&offer, "No", 2).await;
    assert_eq!(agent.call(2).await["chatInput"], "/forget\nNo");
    platform
        .chats()
        .until(|chats| format!("{:?}", chats.calls).contains("for somebody else"))
        .await;
}

#[tokio::test]
async fn a_refused_file_costs_no_other_part_and_forget_erases_what_was_sent() {
    let mut stage = Stage::telegram().await;
    let agent = with_agent(&mut stage).await;
    let (_bot, admin) = stage.start_with_admin().await;
    let message = json!({ "text": "Pay?", "files": [{ "name": "bill.txt", "mime": "text/plain", "base64": "aGk=" }], "choices": ["Yes"] });
    stage.fail_next_send(Fault::Blocked);
    stage.say("my bill");
    agent.answer(0, Json(message.clone())).await;
    stage.hears("Pay?").await;
    stage.hears("couldn't send bill.txt").await;

    let later = async |body| {
        admin
            .request("POST", "/api/conversations/telegram:1/messages")
            .json(&body)
            .send()
            .await
            .unwrap()
    };
    let refusal = later(json!({ "text": "Pay?", "choices": Vec::from_iter(0..11) })).await;
    assert_eq!(
        (refusal.status().as_u16(), &*refusal.text().await.unwrap()),
        (400, "it has over 10 `choices`\n")
    );
    assert_eq!(later(message).await.status(), 202);
    stage.platform.chats().until(|chats| chats.sent.len() == 4).await;
    assert_eq!(shown(&stage)[2..], ["bill.txt", "Pay?"]);
    stage.say("/forget");
    stage.hears("erased").await;
    let left = "SELECT (SELECT COUNT(*) FROM uploads) + (SELECT COUNT(*) FROM offers)";
    assert_eq!(stage.open_file().query_row(left, [], |row| row.get(0)), Ok(0));
}

#[tokio::test]
async fn without_buttons_choices_are_a_list_and_a_number_chooses() {
    let mut stage = Stage::telegram().await;
    let agent = with_agent(&mut stage).await;
    let first = agent.answer(0, Json(json!({ "output": "Size?", "files": [{ "name": "a.txt", "base64": "aGk=" }], "choices": ["Small", "Large"] })));
    let (shown, _) = tokio::join!(stage.try_cli("chat", "a cake"), first);
    assert_eq!(shown.unwrap(), "bot> [a.txt, 1 KB]\nbot> Size?\n\n1. Small\n2. Large\n");
    let (_, call) = tokio::join!(stage.try_cli("chat", "2"), agent.answer(1, "Fine"));
    assert_eq!(call["chatInput"], "Large");
}

#[tokio::test]
async fn a_choice_counts_once_across_copies_and_not_at_all_if_a_limit_refuses_it() {
    let mut stage = Stage::telegram().await;
    let agent = with_agent(&mut stage).await;
    stage.set("limits.waiting_messages = 1");
    let (bot, telegram) = (stage.start().await, &stage.platform);
    stage.say("order");
    agent.answer(0, Json(json!({ "output": "Sure?", "choices": ["Pay", "No"] }))).await;
    bot.says("turn settled").await;
    stage.say("/resend");
    telegram.chats().until(|chats| chats.sent.len() == 2).await;
    let offers = telegram.chats().get().sent.clone();
    stage.say("wait");
    agent.call(1).await;
    telegram.press(&offers[0], "Pay", 1).await;
    telegram.until_confirmed().await;
    agent.answer(1, "Fine").await;
    bot.log.until(|log| log.matches("turn settled").count() == 2).await;
    telegram.press(&offers[0], "Pay", 1).await;
    assert_eq!(agent.call(2).await["chatInput"], "Pay");
    telegram.press(&offers[1], "Pay", 1).await;
    telegram
        .chats()
        .until(|chats| format!("{:?}", chats.calls).contains("chosen that already"))
        .await;
}
