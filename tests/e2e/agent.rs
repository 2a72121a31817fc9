//! The owner's agent answers in place of a model.

use axum::{
    Json,
    http::StatusCode,
    response::{IntoResponse, Redirect},
};
use serde_json::{Value, json};

use crate::{
    fakes::{
        Fault, Platform, Post,
        agent::{Agent, TOKEN},
    },
    stage::{Admin, Bot, Stage, http},
};

on_both_stores! {
    only_a_question_that_stands_can_commit_and_its_answer_is_sealed,
    another_process_passes_a_commit_on,
    a_crash_does_not_run_the_agent_again,
    a_safe_call_is_repeated_with_its_key,
    it_may_stay_silent_and_write_later,
    no_edit_has_a_committed_message_asked_again,
    neither_retry_nor_resume_has_a_committed_message_asked_again,
    a_safe_retry_has_the_same_key_and_says_that_it_has_committed,
    a_commit_that_waits_at_shutdown_is_refused_and_its_question_asked_again,
    a_later_message_is_in_the_history_once_it_is_seen_and_behind_its_question,
}

pub fn set_up(stage: &mut Stage<impl Platform>, url: &str) {
    ["name", "api_key", "base_url"]
        .iter()
        .for_each(|key| drop(stage.unset(&format!("model.{key}"))));
    stage.set(&format!(
        "agent.url = '{url}'\nagent.token = '{TOKEN}'\ndebounce.before_effects = '300ms'"
    ));
}

pub async fn start(stage: &mut Stage<impl Platform>) -> (Agent, Bot, Admin) {
    let agent = Agent::start().await;
    set_up(stage, &agent.url);
    let (bot, admin) = stage.start_with_admin().await;
    (agent, bot, admin)
}

fn as_agent(admin: &Admin, method: &str, path: &str) -> reqwest012::RequestBuilder {
    http().request(method.parse().unwrap(), format!("{}{path}", admin.url)).bearer_auth(TOKEN)
}

async fn status(request: reqwest012::RequestBuilder) -> u16 {
    request.send().await.unwrap().status().as_u16()
}

async fn commit(admin: &Admin, call: &Value) -> u16 {
    status(as_agent(
        admin,
        "POST",
        &format!("/api/turns/{}/commit", call["turn"].as_str().unwrap()),
    ))
    .await
}

async fn outcome(admin: &Admin, call: &Value) -> Value {
    let request = as_agent(admin, "GET", &format!("/api/turns/{}", call["turn"].as_str().unwrap()));
    request.send().await.unwrap().json::<Value>().await.unwrap()["outcome"].take()
}

async fn only_a_question_that_stands_can_commit_and_its_answer_is_sealed(
    mut stage: Stage<impl Platform>,
) {
    let (agent, _bot, admin) = start(&mut stage).await;
    stage.say("book Friday");
    let first = agent.call(0).await;
    stage.say("sorry, Saturday");
    let second = agent.call(1).await;
    assert_eq!(
        (&second["dropped"], &second["person"]["id"]),
        (&json!([first["turn"]]), &json!("telegram:1"))
    );
    assert_eq!([commit(&admin, &first).await, commit(&admin, &second).await], [409, 200]);
    stage.say("for two");
    stage.say("/id");
    stage.hears("Your id").await;
    assert_eq!(
        (commit(&admin, &second).await, outcome(&admin, &second).await),
        (200, json!("running"))
    );
    agent.answer(1, "Booked").await;
    stage.hears("Booked").await;

    let third = agent.call(2).await;
    assert_eq!(
        (&third["chatInput"], &third["sessionId"]),
        (&json!("for two"), &first["sessionId"])
    );
    assert_eq!(third["history"][0]["committed"], true);
    assert_eq!(
        [outcome(&admin, &first).await, outcome(&admin, &second).await],
        ["dropped", "delivered"]
    );
    assert_eq!(commit(&admin, &json!({ "turn": "guessed" })).await, 404);
    for (number, command) in [(3, "/new"), (4, "/forget")] {
        stage.say(command);
        stage.say("hello");
        assert_ne!(
            agent.call(number).await["sessionId"],
            agent.call(number - 1).await["sessionId"]
        );
    }
}

async fn another_process_passes_a_commit_on(mut stage: Stage<impl Platform>) {
    let (agent, _bot, _) = start(&mut stage).await;
    ["token", "api_url", "messages_per_second"]
        .iter()
        .for_each(|key| drop(stage.unset(&format!("telegram.{key}"))));
    let listener = stage.spawn();
    let other = Admin { url: listener.says("the admin page is at ").await };
    stage.say("book Friday");
    assert_eq!(commit(&other, &agent.call(0).await).await, 200);
    for (path, expected) in [
        ("/api/notes/shared/plan", 201),
        ("/api/notes/telegram:1/plan", 403),
        ("/api/conflicts", 403),
    ] {
        assert_eq!(status(as_agent(&other, "POST", path).body("a line")).await, expected);
    }
}

async fn a_crash_does_not_run_the_agent_again(mut stage: Stage<impl Platform>) {
    let (agent, bot, admin) = start(&mut stage).await;
    stage.say("order ten");
    assert_eq!(commit(&admin, &agent.call(0).await).await, 200);
    bot.kill().await;
    stage.say("and quickly");
    let _bot = stage.start().await;
    stage.hears("can't tell whether").await;
    let next = agent.call(1).await;
    assert_eq!(
        (&next["chatInput"], &next["history"][0]["committed"]),
        (&json!("and quickly"), &json!(true))
    );
    assert!(stage.conflict_kinds().await.contains(&"in_doubt".into()));
}

async fn no_edit_has_a_committed_message_asked_again(mut stage: Stage<impl Platform>) {
    let (agent, _bot, admin) = start(&mut stage).await;
    let message = stage.say("book Friday");
    assert_eq!(commit(&admin, &agent.call(0).await).await, 200);
    stage.platform.edit(message, "book Friday please");
    stage.hears("edit came too late").await;
    agent.answer(0, StatusCode::NOT_FOUND).await;
    stage.hears("can't tell whether").await;

    let message = stage.say("book Monday");
    let call = agent.call(1).await;
    assert_eq!(commit(&admin, &call).await, 200);
    agent.answer(1, StatusCode::NO_CONTENT).await;
    while outcome(&admin, &call).await != "silent" {}
    stage.platform.edit(message, "book Monday please");
    stage.say("thanks");
    let next = agent.call(2).await;
    assert_eq!(
        (&next["chatInput"], &next["history"][0]["committed"]),
        (&json!("thanks"), &json!(true))
    );
}

async fn neither_retry_nor_resume_has_a_committed_message_asked_again(
    mut stage: Stage<impl Platform>,
) {
    stage.set("handoff.to = 'telegram:-50'");
    let (agent, _bot, admin) = start(&mut stage).await;
    stage.say("book Friday");
    assert_eq!(commit(&admin, &agent.call(0).await).await, 200);
    agent.answer(0, Json(json!({ "hand_off": "check the deposit" }))).await;
    assert!(stage.hears("check the deposit").await.text.contains("› book Friday"));
    stage.platform.post(Post { chat: -50, ..Post::private(8, "/resume 1") });
    stage.hears("answering you again").await;

    stage.say("book Monday");
    let call = agent.call(1).await;
    assert_eq!((&call["chatInput"], commit(&admin, &call).await), (&json!("book Monday"), 200));
    stage.say("/stop");
    stage.hears("may still have happened").await;
    assert_eq!(commit(&admin, &call).await, 409);
    stage.say("/retry");
    stage.hears("could do it twice").await;
    assert_eq!((agent.calls(), stage.conflict_kinds().await), (2, vec!["stopped".into()]));
}

async fn a_safe_retry_has_the_same_key_and_says_that_it_has_committed(
    mut stage: Stage<impl Platform>,
) {
    stage.set("agent.safe_to_repeat = true");
    let (agent, bot, admin) = start(&mut stage).await;
    stage.say("book Friday");
    assert_eq!(commit(&admin, &agent.call(0).await).await, 200);
    let first = agent.answer(0, "Booked").await;
    bot.says("turn settled").await;
    stage.say("/retry");
    let again = agent.call(1).await;
    assert_eq!(
        [&first["committed"], &again["committed"], &again["turn"]],
        [&json!(false), &json!(true), &first["turn"]]
    );
}

async fn a_commit_that_waits_at_shutdown_is_refused_and_its_question_asked_again(
    mut stage: Stage<impl Platform>,
) {
    let agent = Agent::start().await;
    set_up(&mut stage, &agent.url);
    stage.set("debounce.before_effects = '1h'\nlog.level = 'debug'");
    let (bot, admin) = stage.start_with_admin().await;
    stage.say("book Friday");
    let first = agent.call(0).await;
    let stop = async {
        bot.says("the agent asks to commit").await;
        bot.stop().await;
    };
    assert_eq!(tokio::join!(commit(&admin, &first), stop).0, 409);
    let _bot = stage.start().await;
    assert_eq!(agent.call(1).await["dropped"], json!([first["turn"]]));
    assert!(stage.conflict_kinds().await.is_empty());
}

async fn a_later_message_is_in_the_history_once_it_is_seen_and_behind_its_question(
    mut stage: Stage<impl Platform>,
) {
    let (agent, _bot, admin) = start(&mut stage).await;
    stage.say("make the report");
    agent.call(0).await;
    stage.fail_next_send(Fault::Blocked);
    for text in ["Unseen", "Working on it"] {
        let later = as_agent(&admin, "POST", "/api/conversations/telegram:1/messages");
        assert_eq!(status(later.body(text)).await, 202);
    }
    stage.hears("Working on it").await;
    stage.say("/id");
    stage.hears("Your id").await;
    agent.answer(0, "Done").await;
    stage.hears("Done").await;
    stage.say("thanks");
    let history = agent.call(1).await["history"].take();
    let texts: Vec<_> = history.as_array().unwrap().iter().map(|entry| &entry["text"]).collect();
    assert_eq!(texts, ["make the report", "Working on it", "Done"]);
}

async fn a_safe_call_is_repeated_with_its_key(mut stage: Stage<impl Platform>) {
    stage.set("agent.safe_to_repeat = true");
    let (agent, bot, _) = start(&mut stage).await;
    stage.say("hello");
    let first = agent.answer(0, StatusCode::BAD_GATEWAY).await;
    assert_eq!(agent.answer(1, ([("lullbot-tokens", "77")], "Hi")).await["turn"], first["turn"]);
    bot.says("turn settled").await;
    stage.say("/usage");
    stage.hears("77 tokens").await;
}

async fn it_may_stay_silent_and_write_later(mut stage: Stage<impl Platform>) {
    stage.set("handoff.to = 'telegram:-50'");
    let (agent, _bot, admin) = start(&mut stage).await;
    stage.say("tell me when it ships");
    agent.answer(0, StatusCode::NO_CONTENT).await;
    let later = |to: &str, key, text: &'static str| {
        let path = format!("/api/conversations/{to}/messages");
        status(as_agent(&admin, "POST", &path).header("idempotency-key", key).body(text))
    };
    for (to, text, expected) in [
        ("telegram:1", "Shipped", 202),
        ("telegram:1", "Shipped", 202),
        ("telegram:1", "Lost", 422),
        ("telegram:2", "Hello", 404),
    ] {
        assert_eq!(later(to, "one", text).await, expected);
    }
    stage.hears("Shipped").await;
    let as_json = as_agent(&admin, "POST", "/api/conversations/telegram:1/messages");
    assert_eq!(status(as_json.json(&json!({ "text": "On its way" }))).await, 202);
    assert_eq!(stage.hears("On its way").await.text, "On its way");
    assert_eq!(later("telegram:1", "untyped", r#"{"text": "Nearly there"}"#).await, 202);
    assert_eq!(stage.hears("Nearly there").await.text, "Nearly there");
    stage.say("it is broken");
    let call = agent.answer(1, Json(json!({ "hand_off": "a refund" }))).await;
    assert!(call["history"].to_string().contains("Shipped"));
    stage.hears("a refund").await;
    assert_eq!(later("telegram:1", "two", "Sorry").await, 409);
    assert_eq!(
        stage.platform.chats().get().sent.iter().filter(|sent| sent.text == "Shipped").count(),
        1
    );
}

#[tokio::test]
async fn an_odd_answer_reaches_nobody_and_is_not_asked_for_again() {
    let mut stage = Stage::telegram().await;
    let (agent, _bot, _) = start(&mut stage).await;
    let answers = [
        Json(json!({ "message": "Workflow was started" })).into_response(),
        Json(json!({ "reply": "under another name" })).into_response(),
        Redirect::temporary("/").into_response(),
        StatusCode::INTERNAL_SERVER_ERROR.into_response(),
        "".into_response(),
        Json(json!({})).into_response(),
        "x".repeat(17 << 20).into_response(),
    ];
    for (number, answer) in answers.into_iter().enumerate() {
        stage.platform.post(Post::private(number as i64 + 1, "hello"));
        agent.answer(number, answer).await;
        stage.platform.chats().until(|chats| chats.sent.len() > number).await;
    }
    assert!(
        stage
            .platform
            .chats()
            .get()
            .sent
            .iter()
            .all(|sent| sent.text.contains("can't tell whether"))
    );
    assert_eq!((agent.calls(), stage.conflict_kinds().await), (7, vec!["in_doubt".into(); 7]));
    let why = stage.cli("why 4").await;
    assert!(
        why.contains("the agent failed") && why.contains("500") && !why.contains("model error")
    );
}

#[tokio::test]
async fn a_refused_connection_is_waited_out_and_an_uninterruptible_call_is_a_commit() {
    let (mut stage, agent) = (Stage::telegram().await, Agent::default());
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    set_up(&mut stage, &format!("http://{}", socket.local_addr().unwrap()));
    stage.set("agent.interruptible = false");
    let bot = stage.start().await;
    stage.platform.post(Post {
        file: Some(("list.txt", "text/plain", b"ten pears")),
        ..Post::private(1, "order")
    });
    bot.says("cannot be reached").await;
    tokio::spawn(axum::serve(socket.listen(8).unwrap(), agent.routes()).into_future());
    assert_eq!(agent.call(0).await["messages"][0]["files"][0]["text"], "ten pears");
    stage.say("no, five");
    stage.say("/id");
    stage.hears("Your id").await;
    agent.answer(0, "Ordered").await;
    stage.hears("Ordered").await;
    assert_eq!(agent.call(1).await["chatInput"], "no, five");
}

#[tokio::test]
async fn doctor_makes_one_marked_call_and_chat_talks_to_the_agent() {
    let mut stage = Stage::telegram().await;
    let (agent, _bot, admin) = start(&mut stage).await;
    let not_waiting = Json(json!({ "message": "Workflow was started" }));
    let (report, call) = tokio::join!(stage.try_cli("doctor", ""), agent.answer(0, not_waiting));
    assert!(report.unwrap_err().contains("When Last Node Finishes") && call["test"] == true);
    assert_eq!(commit(&admin, &call).await, 409);
    let (chat, _) = tokio::join!(
        stage.try_cli("chat", "hello"),
        agent.answer(1, Json(json!([{ "output": "Hi" }])))
    );
    assert_eq!(chat.unwrap(), "bot> Hi\n");
}

#[tokio::test]
async fn doctor_refuses_the_commit_itself_while_no_bot_runs() {
    let (mut stage, agent) = (Stage::telegram().await, Agent::start().await);
    let address = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    set_up(&mut stage, &agent.url);
    stage.set(&format!("admin.listen = '{address}'"));
    let workflow = async {
        let admin = Admin { url: format!("http://{address}") };
        assert_eq!(commit(&admin, &agent.call(0).await).await, 409);
        agent.answer(0, "Nothing was booked.").await
    };
    assert!(tokio::join!(stage.cli("doctor"), workflow).0.contains("Nothing was booked."));
}
