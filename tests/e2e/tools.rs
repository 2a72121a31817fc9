//! Tools of MCP servers. Person 1 is a customer, and 9 the owner.

use serde_json::{Value, json};

use crate::{
    fakes::{
        Platform, Post,
        mcp::Shop,
        model::{answer, question, tool_call},
    },
    stage::{Bot, Stage},
};

on_both_stores! {
    a_corrected_request_is_booked_once,
    a_booking_outlasts_its_dropped_answer_and_a_retry,
    a_crash_leaves_a_booking_in_doubt_and_it_is_not_repeated,
    stop_says_that_a_booking_may_have_happened,
}

/// The model calls the tool that the question begins with, for the last day that it names, and then
/// repeats the result.
pub fn with_shop<P: Platform>(mut stage: Stage<P>, reach: &str) -> Stage<P> {
    stage.set(reach);
    stage.set("tools.shop.everyone = ['hours', 'book']\ndebounce.before_effects = '300ms'");
    stage.set("access.owners = ['telegram:9']\nadmin.show_text = true");
    stage.model.script(|_, body| {
        let last = body["messages"].as_array().unwrap().last().unwrap();
        if last["role"] == "tool" {
            let result: String = last["content"].as_str().unwrap().chars().take(60).collect();
            return Some(answer(&format!("Result: {result}")));
        }
        let words: Vec<_> = question(body).split_whitespace().collect();
        let day = words.iter().rfind(|word| word.ends_with("day"))?;
        Some(tool_call(&format!("shop__{}", words[0]), json!({ "day": day })))
    });
    stage
}

pub async fn open<P: Platform>(stage: Stage<P>) -> (Stage<P>, Shop, Bot) {
    let shop = Shop::default();
    let stage = with_shop(stage, &shop.over_http().await);
    let bot = stage.start().await;
    shop.state.until(|ledger| ledger.listings > 0).await;
    (stage, shop, bot)
}

pub fn offered(body: &Value) -> Vec<&str> {
    let names = body["tools"].as_array().unwrap().iter().map(|tool| &tool["function"]["name"]);
    names.filter_map(|name| name.as_str()?.strip_prefix("shop__")).collect()
}

async fn a_corrected_request_is_booked_once(stage: Stage<impl Platform>) {
    let (stage, shop, _bot) = open(stage).await;
    stage.model.hold();
    stage.say("book Friday");
    stage.model.asked("Friday").await;
    stage.say("sorry, Saturday");
    stage.model.asked("Saturday").await;
    stage.model.release();
    stage.hears("receipt 4417").await;
    let [call] = &shop.calls()[..] else { panic!("{:?}", shop.calls()) };
    assert_eq!(call["arguments"], json!({ "day": "Saturday" }));
    assert_eq!(call["_meta"]["lullbot/person"], "telegram:1");
    assert!(stage.cli("why 1").await.contains("shop__book: done"));
    assert!(stage.cli("transcript 1").await.contains("{\"day\":\"Saturday\"}"));
}

async fn a_booking_outlasts_its_dropped_answer_and_a_retry(stage: Stage<impl Platform>) {
    let (stage, shop, _bot) = open(stage).await;
    shop.hold(true);
    stage.say("book Friday");
    shop.until_called().await;
    stage.say("by the window");
    stage.say("/id");
    stage.hears("Your id").await;
    shop.hold(false);
    assert!(stage.model.asked("window").await.to_string().contains("receipt 4417"));
    stage.hears("Result: receipt").await;
    stage.say("/retry");
    stage.platform.chats().until(|chats| chats.sent.len() == 3).await;
    stage.chat("thanks").await;
    assert_eq!(stage.model.asked("thanks").await.to_string().matches("already called").count(), 1);
    assert_eq!(
        (shop.calls().len(), stage.conflict_kinds().await),
        (1, vec!["stale_generation".into()])
    );
}

async fn a_crash_leaves_a_booking_in_doubt_and_it_is_not_repeated(stage: Stage<impl Platform>) {
    let (stage, shop, bot) = open(stage).await;
    shop.hold(true);
    stage.say("book Friday");
    shop.until_called().await;
    bot.kill().await;
    let _bot = stage.start().await;
    stage.hears("outcome is unknown").await;
    assert!(shop.calls().len() == 1 && stage.conflict_kinds().await.contains(&"in_doubt".into()));
}

async fn stop_says_that_a_booking_may_have_happened(stage: Stage<impl Platform>) {
    let (stage, shop, _bot) = open(stage).await;
    shop.hold(true);
    stage.say("book Friday");
    shop.until_called().await;
    stage.say("/stop");
    stage.hears("may still have happened").await;
    stage.say("well?");
    shop.hold(false);
    stage.model.state.until(|calls| calls.bodies.len() > 1).await;
    assert!(stage.model.state.get().bodies[1].to_string().contains("receipt 4417"));
}

#[tokio::test]
async fn no_call_waits_behind_others_once_it_has_passed_its_gate() {
    let (stage, shop, _bot) = open(Stage::discord().await).await;
    shop.hold(true);
    for person in 1..=20 {
        stage.platform.post(Post::private(person, "book Friday"));
    }
    shop.state.until(|ledger| ledger.calls.len() == 20).await;
}

#[tokio::test]
async fn a_call_past_its_deadline_is_in_doubt() {
    let mut stage = Stage::telegram().await;
    stage.set("tools.shop.timeout = '500ms'");
    let (stage, shop, _bot) = open(stage).await;
    shop.hold(true);
    stage.say("book Friday");
    stage.hears("outcome is unknown").await;
    assert_eq!((shop.calls().len(), stage.conflict_kinds().await), (1, vec!["in_doubt".into()]));
}

#[tokio::test]
async fn an_unlisted_tool_is_only_for_an_owner_in_private() {
    let (stage, shop, _bot) = open(Stage::telegram().await).await;
    stage.say("close Monday");
    stage.hears("no such tool").await;
    assert_eq!(offered(&stage.model.asked("Monday").await), ["hours", "book"]);
    stage.platform.post(Post { chat: -5, mentions_bot: true, ..Post::private(9, "in a group") });
    assert_eq!(offered(&stage.model.asked("in a group").await), ["hours", "book"]);
    assert!(shop.calls().is_empty());
    stage.platform.post(Post::private(9, "close Tuesday"));
    stage.hears("receipt").await;
    let report = stage.cli("doctor").await;
    assert!(report.contains("hours: everyone; read-only") && report.contains("close: owners only"));
}

#[tokio::test]
async fn a_read_only_tool_waits_for_no_lull_and_its_long_result_is_cut() {
    let (mut stage, _shop, bot) = open(Stage::telegram().await).await;
    bot.stop().await;
    stage.set("debounce.before_effects = '1h'");
    assert!(stage.try_cli("chat", "hours Sunday").await.unwrap().contains("Result: receipt"));
    let prompt = stage.model.asked("Sunday").await.to_string();
    assert!(prompt.contains("[… cut …]") && prompt.len() < 20_000);
}

#[tokio::test]
async fn a_server_gets_no_secret_is_restarted_and_ends_with_the_bot() {
    let shop = Shop::default();
    let mut stage = with_shop(Stage::telegram().await, &shop.over_stdio().await);
    stage.set("tools.shop.env.BRANCH = 'north'");
    let mut run = stage.command(&["run"]);
    run.env("OPENAI_API_KEY", "SECRET-key");
    let bot = Bot::watch(run);
    shop.state.until(|ledger| ledger.listings == 1).await;
    let read = |name| std::fs::read_to_string(stage.path(name)).unwrap();
    assert!(read("env.txt").contains("BRANCH=north") && !read("env.txt").contains("SECRET"));

    let kill = format!("kill -s KILL -- -{}", read("pid.txt"));
    assert!(std::process::Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    shop.state.until(|ledger| (ledger.listings, ledger.running) == (2, 1)).await;
    stage.say("book Friday");
    stage.hears("receipt").await;
    bot.kill().await;
    shop.state.until(|ledger| ledger.running == 0).await;
}

#[tokio::test]
async fn a_server_that_is_down_is_told_to_the_model_and_the_owner() {
    let stage = with_shop(Stage::telegram().await, "tools.shop.command = 'no-such-program'");
    let _bot = stage.start().await;
    assert_eq!(stage.hears("A tool server is down").await.chat, 9);
    stage.chat("hello").await;
    assert!(stage.model.asked("hello").await.to_string().contains("is down"));
    assert!(
        stage.try_cli("doctor", "").await.unwrap_err().contains("`no-such-program` cannot be run")
    );
}
