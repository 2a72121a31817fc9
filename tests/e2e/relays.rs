//! What operators are shown, and what they are told of all that does not pass. Person 1 is a customer,
//! 8 an operator and 9 the owner.

use serde_json::json;

use crate::{
    fakes::{
        Fault, Platform, Post,
        model::{delta, question, stream},
    },
    handoff::{at_desk, desk, file_in, sent_to, with_operators},
    stage::Stage,
};

everywhere! {
    words_beside_a_hand_off_go_first_and_the_operators_get_the_earlier_file,
    a_request_stays_listed_until_it_is_dismissed,
    operators_see_an_edit_and_what_a_command_follows,
    forget_takes_back_an_operators_waiting_words_and_says_so,
}

/// The model calls for a person when it is asked to, and says these words beside the call.
fn calling_a_person(stage: &Stage<impl Platform>, words: &'static str) {
    stage.model.script(move |_, body| {
        let call = json!({ "function": { "name": "hand_off", "arguments": "{\"reason\": \"as asked\"}" } });
        let said = delta(json!({ "content": words, "tool_calls": [call] }), Some("tool_calls"));
        question(body).contains("a person").then(|| stream(&[said]))
    });
}

async fn words_beside_a_hand_off_go_first_and_the_operators_get_the_earlier_file(
    stage: Stage<impl Platform>,
) {
    let stage = with_operators(stage);
    calling_a_person(&stage, "Unplug it now.");
    let (_bot, platform) = (stage.start().await, &stage.platform);
    platform.post(Post {
        file: Some(("slip.txt", "text/plain", b"paid")),
        ..Post::private(1, "my slip")
    });
    stage.hears("my slip").await;
    stage.say("it smokes, get a person");
    let relay = stage.hears("as asked").await.text;
    assert!(relay.contains("› it smokes, get a person\n🤖 Unplug it now."), "{relay}");
    assert_eq!(
        file_in(platform, desk(platform)).await.request["file"],
        json!(["slip.txt", "paid"])
    );
    stage.hears("A person will answer").await;
    assert_eq!(sent_to(platform, 1)[1].text, "Unplug it now.");
}

async fn a_request_stays_listed_until_it_is_dismissed(stage: Stage<impl Platform>) {
    let mut stage = with_operators(stage);
    stage.set("handoff.resume_after = '1s'");
    let (_bot, platform) = (stage.start().await, &stage.platform);
    stage.say("/human");
    stage.hears("nobody could come").await;
    for (command, response) in [
        ("/waiting", "the bot answers meanwhile"),
        ("/resume 1", "is off the waiting list"),
        ("/waiting", "Nobody is waiting"),
    ] {
        platform.post(at_desk(platform, 8, command));
        stage.hears(response).await;
    }
}

async fn operators_see_an_edit_and_what_a_command_follows(stage: Stage<impl Platform>) {
    let stage = with_operators(stage);
    let (_bot, platform) = (stage.start().await, &stage.platform);
    let order = stage.say("order 17");
    stage.hears("Re: order 17").await;
    stage.say("/human");
    stage.hears("asked for a person").await;
    platform.edit(order, "order 71");
    stage.say("call me back");
    stage.say("/new");
    assert_eq!(stage.hears("It now says: order 71").await.chat, desk(platform));
    assert_eq!(stage.hears("call me back").await.chat, desk(platform));
}

async fn forget_takes_back_an_operators_waiting_words_and_says_so(stage: Stage<impl Platform>) {
    let stage = with_operators(stage);
    let (_bot, platform) = (stage.start().await, &stage.platform);
    stage.say("/human");
    let relay = stage.hears("asked for a person").await;
    stage.hears("A person will answer").await;
    stage.fail_next_send(Fault::Flood);
    platform.reply(&relay, at_desk(platform, 8, "your passport is AB4417"));
    platform.chats().until(|chats| chats.faults.is_empty()).await;
    stage.say("/forget");
    stage.hears("erased").await;
    assert_eq!(stage.hears("used /forget").await.chat, desk(platform));
    assert!(sent_to(platform, 1).iter().all(|sent| !sent.text.contains("AB4417")));
}

#[tokio::test]
async fn a_thread_on_a_relay_is_not_passed_on_and_its_author_is_told() {
    let stage = with_operators(Stage::discord().await);
    let (_bot, discord) = (stage.start().await, &stage.platform);
    stage.say("/human");
    let relay = stage.hears("asked for a person").await;
    let thread = json!({ "id": "51", "type": 11, "parent_id": "50", "guild_id": "4194304", "name": "refund" });
    discord.dispatch("THREAD_CREATE", thread);
    let opening =
        json!({ "id": "51", "author": { "id": "900", "bot": true }, "content": relay.text });
    let in_thread = |text| Post { chat: 51, ..Post::private(8, text) };
    discord.post_with(in_thread(""), json!({ "type": 21, "referenced_message": opening }));
    discord.post(in_thread("what a nuisance"));
    assert_eq!(stage.hears("did not reach them").await.chat, 51);
    assert!(sent_to(discord, 1).iter().all(|sent| !sent.text.contains("nuisance")));
}

#[tokio::test]
async fn a_hand_off_in_the_terminal_stays_there() {
    let stage = with_operators(Stage::telegram().await);
    calling_a_person(&stage, "");
    let _bot = stage.start().await;
    let printed = stage.try_cli("chat", "get me a person").await.unwrap();
    assert!(printed.contains("your staff would see> 👤 terminal:1"), "{printed}");
    assert_eq!(stage.try_cli("chat", "hello").await.unwrap(), "bot> Re: hello\n");
    stage.platform.post(at_desk(&stage.platform, 8, "/waiting"));
    stage.hears("Nobody is waiting").await;
    assert_eq!(stage.transcript().await.len(), 1);
}

#[tokio::test]
async fn an_operators_words_arrive_without_what_was_worded_for_the_model() {
    let stage = with_operators(Stage::telegram().await);
    let (_bot, telegram) = (stage.start().await, &stage.platform);
    stage.say("/human");
    let relay = telegram.quote(&stage.hears("👤").await);
    let link =
        json!([{ "type": "text_link", "offset": 4, "length": 4, "url": "https://a.test/pay" }]);
    telegram.post_with(
        at_desk(telegram, 8, "Pay here"),
        json!({ "reply_to_message": relay, "entities": link }),
    );
    assert_eq!(stage.hears("Pay here").await.request["text"], "Pay here\nhttps://a.test/pay");
    telegram.post_with(
        at_desk(telegram, 8, ""),
        json!({ "reply_to_message": relay, "sticker": { "emoji": "👍" } }),
    );
    assert_eq!(stage.hears("did not get that sticker").await.chat, desk(telegram));
}
