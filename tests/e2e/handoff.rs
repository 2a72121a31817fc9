//! People take conversations over. Person 1 is a customer, 8 an operator and 9 the owner.

use serde_json::{Value, json};

use crate::{
    fakes::{
        Chats, Fault, Platform, Post, Sent,
        discord::Discord,
        model::{refusal, tool_call},
        telegram::Telegram,
    },
    stage::Stage,
};

everywhere! {
    the_model_calls_a_person_who_answers_and_gives_back,
    a_takeover_drops_the_running_answer_and_is_for_owners,
    a_hand_off_outlasts_a_crash,
    files_pass_both_ways,
    if_nobody_comes_there_is_one_reminder_and_the_bot_goes_on,
    an_operator_learns_what_did_not_arrive,
    an_owners_private_chat_serves_for_both,
    a_refused_relay_is_answered_by_no_reply,
    an_operators_words_all_go_before_the_bots,
    in_a_group_no_mention_is_needed_and_without_operators_the_bot_goes_on,
}

const DESK: i64 = -50;

/// Discord has no negative ids.
pub fn desk(platform: &impl Platform) -> i64 {
    if platform.name() == "telegram" { DESK } else { -DESK }
}

pub fn with_operators<P: Platform>(mut stage: Stage<P>) -> Stage<P> {
    let (name, desk) = (stage.platform.name(), desk(&stage.platform));
    stage.set(&format!("handoff.to = '{name}:{desk}'\naccess.owners = ['{name}:9']\naccess.open = false\naccess.allow = ['{name}:1']"));
    stage
}

pub fn at_desk<'a>(platform: &impl Platform, sender: i64, text: &'a str) -> Post<'a> {
    Post { chat: desk(platform), ..Post::private(sender, text) }
}

pub fn sent_to(platform: &impl Platform, chat: i64) -> Vec<Sent> {
    platform.chats().get().sent.iter().filter(|sent| sent.chat == chat).cloned().collect()
}

async fn the_model_calls_a_person_who_answers_and_gives_back(stage: Stage<impl Platform>) {
    let mut stage = with_operators(stage);
    stage.set("admin.show_text = true");
    stage.model.script(|number, _| {
        (number == 0).then(|| tool_call("hand_off", json!({ "reason": "a refund" })))
    });
    let (_bot, admin) = stage.start_with_admin().await;
    let platform = &stage.platform;
    stage.say("a person, please");
    assert!(stage.hears("a refund").await.text.contains("a person, please"));
    stage.say("it came");
    stage.say("broken");
    let relay = stage.hears("broken").await;
    platform.post(at_desk(platform, 8, "what a nuisance"));
    platform.post(at_desk(platform, 8, "/waiting"));
    stage.hears("waiting for 0 min").await;
    platform.reply(&relay, at_desk(platform, 8, "We will pay"));
    assert_eq!(stage.hears("We will pay").await.chat, 1);
    platform.reply(&relay, at_desk(platform, 8, "/resume"));
    stage.hears("answering you again").await;
    stage.chat("thanks").await;

    assert_eq!((stage.model.calls(), sent_to(platform, 1).len()), (2, 4));
    let prompt = stage.model.asked("thanks").await.to_string();
    assert!(
        prompt.contains("not you]\\nWe will pay")
            && prompt.contains("broken")
            && !prompt.contains("nuisance")
    );
    let why = stage.cli("why 1").await;
    assert!(
        why.contains("the bot called for a person") && why.contains("after a wait of"),
        "{why}"
    );
    assert!(stage.cli("transcript 1").await.contains("operator\n    We will pay"));
    assert!(
        admin.get("/metrics").await.contains("handoff_wait_seconds_count{outcome=\"answered\"} 1")
    );
}

async fn a_takeover_drops_the_running_answer_and_is_for_owners(stage: Stage<impl Platform>) {
    let stage = with_operators(stage);
    let (_bot, platform) = (stage.start().await, &stage.platform);
    stage.model.hold();
    stage.say("in stock");
    stage.model.asked("in stock").await;
    platform.post(at_desk(platform, 8, "/takeover 1"));
    stage.hears("Only an owner").await;
    platform.post(at_desk(platform, 9, "/takeover 1"));
    stage.model.state.until(|calls| calls.hang_ups == 1).await;
    stage.model.release();
    stage.hears("A person will answer").await;
    platform.post(at_desk(platform, 8, &format!("/resume {}:1", platform.name())));
    stage.hears("Re: in stock").await;
    assert_eq!((stage.model.calls(), sent_to(platform, 1).len()), (2, 3));
    assert_eq!(stage.conflict_kinds().await, ["stopped"]);
}

async fn a_hand_off_outlasts_a_crash(stage: Stage<impl Platform>) {
    let stage = with_operators(stage);
    let (bot, platform) = (stage.start().await, &stage.platform);
    stage.say("/human");
    let relay = stage.hears("asked for a person").await;
    // Relays leave one by one, so this shows that the first one's id is stored.
    stage.say("anybody there?");
    stage.hears("anybody there?").await;
    bot.kill().await;
    platform.reply(&relay, at_desk(platform, 8, "I am here"));
    let _bot = stage.start().await;
    stage.hears("I am here").await;
    stage.say("good");
    assert_eq!(stage.hears("good").await.chat, desk(platform));
    assert_eq!(sent_to(platform, 1).iter().filter(|sent| sent.text == "I am here").count(), 1);
    stage.say("/forget");
    stage.hears("erased").await;
    platform.reply(&relay, at_desk(platform, 8, "too late"));
    stage.hears("reached nobody").await;
    stage.chat("hello").await;
    assert_eq!(stage.model.calls(), 1);
}

pub async fn file_in(platform: &impl Platform, chat: i64) -> Sent {
    let is_it = |sent: &Sent| sent.chat == chat && !sent.request["file"].is_null();
    platform.chats().until(|chats| chats.sent.iter().any(is_it)).await;
    sent_to(platform, chat).into_iter().find(is_it).unwrap()
}

async fn pass_files(customers: &impl Platform, operators: &impl Platform) {
    customers.post(Post::private(1, "/human"));
    customers.post(Post {
        file: Some(("slip.bin", "application/zip", b"paid")),
        ..Post::private(1, "")
    });
    let relay = file_in(operators, desk(operators)).await;
    assert_eq!(relay.request["file"], json!(["slip.bin", "paid"]));
    operators.reply(
        &relay,
        Post { file: Some(("map.png", "image/png", b"here")), ..at_desk(operators, 8, "") },
    );
    assert_eq!(file_in(customers, 1).await.request["file"], json!(["map.png", "here"]));
}

async fn files_pass_both_ways(stage: Stage<impl Platform>) {
    let stage = with_operators(stage);
    let _bot = stage.start().await;
    pass_files(&stage.platform, &stage.platform).await;
}

#[tokio::test]
async fn operators_may_be_on_the_other_platform() {
    async fn across(mut stage: Stage<impl Platform>, operators: impl Platform) {
        stage.set(&format!(
            "{}\nhandoff.to = '{}:{}'",
            operators.settings(),
            operators.name(),
            desk(&operators)
        ));
        let _bot = stage.start().await;
        operators.chats().until(|chats| chats.connections > 0).await;
        pass_files(&stage.platform, &operators).await;
    }
    across(Stage::telegram().await, Discord::start().await).await;
    across(Stage::discord().await, Telegram::start().await).await;
}

async fn if_nobody_comes_there_is_one_reminder_and_the_bot_goes_on(stage: Stage<impl Platform>) {
    let mut stage = with_operators(stage);
    stage.set("handoff.resume_after = '2s'");
    stage.model.script(|_, _| Some(refusal(400, "no")));
    let _bot = stage.start().await;
    stage.say("hello");
    stage.hears("/retry").await;
    stage.hears("has this conversation again").await;
    let words = |chat, at: std::ops::Range<usize>| -> Vec<String> {
        sent_to(&stage.platform, chat)
            .iter()
            .map(|sent| sent.text.lines().last().unwrap()[at.clone()].into())
            .collect()
    };
    assert_eq!(words(1, 0..13), ["A person will", "Sorry, nobody", "Sorry, I coul"]);
    assert_eq!(words(desk(&stage.platform), 0..8), ["Reply to", "They are", "The bot "]);
}

async fn an_operator_learns_what_did_not_arrive(stage: Stage<impl Platform>) {
    let mut stage = with_operators(stage);
    stage.set("budget.daily_tokens = 0\nadmin.show_text = true");
    let (_bot, platform) = (stage.start().await, &stage.platform);
    stage.say("hello");
    let relay = stage.hears("limit on spending").await;
    stage.hears("A person will answer").await;
    stage.fail_next_send(Fault::Blocked);
    let reply = platform.reply(&relay, at_desk(platform, 8, "Hello"));
    assert_eq!(stage.hears("did not reach them").await.chat, relay.chat);
    platform.edit(reply, "Hello again");
    stage.hears("Edits are not passed on").await;
    let relays =
        |chats: &Chats| chats.sent.iter().filter(|sent| sent.text.contains("› hello")).count();
    platform.chats().until(|chats| relays(chats) == 2).await;
    assert!(stage.cli("transcript 1").await.contains("unseen: it could not be delivered"));
    assert!(!stage.cli("why 8").await.contains("Hello"));
}

async fn a_refused_relay_is_answered_by_no_reply(stage: Stage<impl Platform>) {
    let stage = with_operators(stage);
    let (_bot, platform) = (stage.start().await, &stage.platform);
    stage.say("/human");
    let relay = stage.hears("asked for a person").await;
    stage.hears("A person will answer").await;
    stage.fail_next_send(Fault::Blocked);
    stage.say("unheard");
    stage.hears("chat cannot be reached").await;
    platform.reply(&relay, at_desk(platform, 8, "/forget erases your data"));
    assert_eq!(stage.hears("erases your data").await.chat, 1);
    platform.reply(&relay, at_desk(platform, 8, "/resume"));
    stage.hears("Re: unheard").await;
}

async fn an_operators_words_all_go_before_the_bots(stage: Stage<impl Platform>) {
    let stage = with_operators(stage);
    let (_bot, platform) = (stage.start().await, &stage.platform);
    stage.say("refund");
    stage.say("/human");
    let relay = stage.hears("asked for a person").await;
    stage.hears("A person will answer").await;
    stage.fail_next_send(Fault::Flood);
    for text in ["No refund", "Sorry", "Goodbye", "/resume"] {
        platform.reply(&relay, at_desk(platform, 8, text));
    }
    stage.hears("The bot has").await;
    stage.chat("why not").await;
    let told: Vec<_> = sent_to(platform, 1).into_iter().map(|sent| sent.text).collect();
    assert!(
        told.ends_with(
            &["Goodbye", "The bot is answering you again.", "Re: why not"].map(String::from)
        ),
        "{told:?}"
    );
    assert!(stage.model.asked("why not").await.to_string().contains("No refund"));
}

async fn in_a_group_no_mention_is_needed_and_without_operators_the_bot_goes_on(
    stage: Stage<impl Platform>,
) {
    let mut stage = with_operators(stage);
    stage.set("groups.follow_up = '0s'");
    let (bot, chat) = (stage.start().await, desk(&stage.platform) * 2);
    let post = |text, mentions_bot| Post { chat, mentions_bot, ..Post::private(1, text) };
    stage.platform.post(post("/human", true));
    stage.hears("asked for a person").await;
    stage.platform.post(post("order 17", false));
    assert_eq!(stage.hears("order 17").await.chat, desk(&stage.platform));
    bot.stop().await;

    stage.unset("handoff.to");
    let _bot = stage.start().await;
    stage.platform.post(post("anybody", true));
    assert_eq!(stage.hears("anybody").await.chat, chat);
}

async fn an_owners_private_chat_serves_for_both(stage: Stage<impl Platform>) {
    let mut stage = with_operators(stage);
    stage.set(&format!("handoff.to = '{}:9'", stage.platform.name()));
    let (_bot, platform) = (stage.start().await, &stage.platform);
    stage.say("/human");
    let relay = stage.hears("asked for a person").await;
    platform.post(Post::private(9, "for the bot"));
    let answer = stage.hears("Re: for the bot").await;
    platform.reply(&answer, Post::private(9, "and this"));
    stage.model.asked("and this").await;
    platform.reply(&relay, Post::private(9, "for the customer"));
    assert_eq!(stage.hears("for the customer").await.chat, 1);
}

#[tokio::test]
async fn retry_does_not_undo_an_operators_answer() {
    let stage = with_operators(Stage::discord().await);
    let (_bot, platform) = (stage.start().await, &stage.platform);
    stage.say("/human");
    stage.say("refund");
    let relay = stage.hears("refund").await;
    platform.reply(&relay, at_desk(platform, 8, "No"));
    platform.reply(&relay, at_desk(platform, 8, "/resume"));
    stage.hears("answering you again").await;
    stage.say("/stop");
    stage.say("/retry");
    stage.hears("nothing to try again").await;
}

#[tokio::test]
async fn nobody_can_flood_the_operators_and_without_them_nothing_is_offered() {
    let stage = Stage::discord().await;
    let bot = stage.start().await;
    stage.say("/human");
    stage.hears("don't know that command").await;
    stage.chat("hello").await;
    assert!(!stage.model.asked("hello").await.to_string().contains("hand_off"));
    bot.stop().await;

    let stage = with_operators(stage);
    let _bot = stage.start().await;
    for command in ["/human", "/resume"].repeat(4) {
        stage.say(command);
    }
    stage.hears("3 times in an hour").await;
}

#[tokio::test]
async fn every_message_of_a_long_relay_names_its_conversation_and_one_in_doubt_is_repeated() {
    let stage = with_operators(Stage::telegram().await);
    let _bot = stage.start().await;
    stage.say("/human");
    stage.hears("asked for a person").await;
    stage.hears("A person will answer").await;
    stage.fail_next_send(Fault::Cut);
    stage.say(&format!("{} last", "word ".repeat(1000)));
    stage.hears("last").await;
    let relays = sent_to(&stage.platform, DESK);
    let headings: Vec<_> = relays.iter().filter_map(|sent| sent.text.lines().next()).collect();
    assert_eq!(headings, ["👤 telegram:1 · Person1"; 4]);
}

fn write_in_business_chat(telegram: &Telegram, id: i64, sender: i64, fields: Value) {
    let mut message = json!({ "message_id": id, "date": jiff::Timestamp::now().as_second(), "business_connection_id": "link",
        "chat": { "id": 1, "type": "private" }, "from": { "id": sender, "first_name": "Somebody" } });
    message.as_object_mut().unwrap().extend(fields.as_object().cloned().unwrap());
    telegram.push(json!({ "business_message": message }));
}

async fn with_business_account(account: i64) -> Stage<Telegram> {
    let mut stage = Stage::telegram().await;
    stage.set("access.owners = ['telegram:9']");
    let connection = json!({ "id": "link", "user": { "id": account }, "is_enabled": true, "rights": { "can_reply": true } });
    stage.platform.state.change(|server| server.connection = connection);
    stage
}

#[tokio::test]
async fn a_business_account_is_answered_until_its_owner_writes() {
    let mut stage = with_business_account(9).await;
    stage.set("access.open = false");
    let (_bot, telegram) = (stage.start().await, &stage.platform);
    // From a customer, this flag means only that the message was scheduled.
    write_in_business_chat(telegram, 1, 1, json!({ "text": "/help", "is_from_offline": true }));
    write_in_business_chat(
        telegram,
        2,
        9,
        json!({ "text": "We are away", "is_from_offline": true }),
    );
    assert_eq!(stage.hears("Re: /help").await.request["business_connection_id"], "link");
    write_in_business_chat(telegram, 3, 1, json!({ "story": {} }));
    assert_eq!(stage.hears("did not tell them").await.chat, 9);

    stage.model.hold();
    write_in_business_chat(telegram, 4, 1, json!({ "text": "on Sunday" }));
    stage.model.asked("Sunday").await;
    write_in_business_chat(telegram, 5, 9, json!({ "text": "Until two" }));
    stage.model.state.until(|calls| calls.hang_ups == 1).await;
    stage.model.release();
    write_in_business_chat(telegram, 6, 9, json!({ "text": "a slip" }));
    write_in_business_chat(telegram, 7, 1, json!({ "text": "taken back" }));
    write_in_business_chat(telegram, 8, 1, json!({ "text": "and Monday" }));
    telegram.push(json!({ "deleted_business_messages": { "business_connection_id": "link", "chat": { "id": 1 }, "message_ids": [6, 7] } }));
    telegram.post(Post::private(9, "/resume telegram:1@business:9"));
    assert_eq!(stage.hears("Monday").await.text, "Re: and Monday");
    let prompt = stage.model.asked("Monday").await.to_string();
    assert!(
        prompt.contains("Until two")
            && !prompt.contains("taken back")
            && !prompt.contains("a slip")
    );
    assert_eq!(sent_to(telegram, 1).len(), 2);
}

#[tokio::test]
async fn a_strangers_business_account_costs_nothing_though_access_is_open() {
    let stage = with_business_account(8).await;
    let _bot = stage.start().await;
    write_in_business_chat(&stage.platform, 1, 1, json!({ "text": "are you open" }));
    assert_eq!((stage.transcript().await.len(), stage.model.calls()), (0, 1));
}
