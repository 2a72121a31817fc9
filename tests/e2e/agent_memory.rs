//! An agent with a memory of its own, and the example agents.

use std::process::Stdio;

use axum::{Router, http::StatusCode, routing::post};
use serde_json::json;

use crate::{
    agent::{set_up, start},
    fakes::{Platform, Post, Watched, agent::TOKEN, serve},
    stage::{Bot, Stage},
};

on_both_stores! {
    a_stopped_or_retried_answer_is_listed_as_dropped_once,
    forget_reaches_the_agent_though_it_refuses_at_first,
}

async fn a_stopped_or_retried_answer_is_listed_as_dropped_once(mut stage: Stage<impl Platform>) {
    let (agent, bot, _) = start(&mut stage).await;
    stage.say("my card is 4111");
    let stopped = agent.call(0).await;
    stage.say("/stop");
    stage.say("hello");
    let answered = agent.answer(1, "<think>Be brief.</think>Hi").await;
    assert_eq!(answered["dropped"], json!([stopped["turn"]]));
    assert_eq!(stage.hears("Hi").await.text, "Hi");
    bot.says("turn settled").await;
    stage.say("/retry");
    assert_eq!(agent.answer(2, "Hello again").await["dropped"], json!([answered["turn"]]));
    stage.hears("Hello again").await;
    stage.say("thanks");
    assert_eq!(agent.call(3).await["dropped"], json!([]));
}

async fn forget_reaches_the_agent_though_it_refuses_at_first(mut stage: Stage<impl Platform>) {
    stage.set("access.owners = ['telegram:9']");
    let (agent, bot, _) = start(&mut stage).await;
    stage.say("hello");
    let first = agent.call(0).await;
    stage.say("/new again");
    let second = agent.call(1).await;
    stage.say("/forget");
    stage.hears("asking it to erase").await;
    assert_eq!(stage.hears("has not confirmed").await.chat, 9);
    bot.kill().await;
    let _bot = stage.start().await;
    let expected =
        json!({ "person": "telegram:1", "sessions": [first["sessionId"], second["sessionId"]] });
    assert_eq!((agent.asked_to_forget(1).await, agent.calls()), (expected, 2));
}

/// Starts the bot and an example. It commits at `commit_url`, or else at the bot.
async fn start_example(
    stage: &mut Stage<impl Platform>,
    file: &str,
    commit_url: Option<&str>,
) -> (Bot, Bot) {
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    set_up(stage, &format!("http://127.0.0.1:{port}"));
    stage.set("debounce.before_effects = '3s'");
    let (bot, admin) = stage.start_with_admin().await;
    let mut python = tokio::process::Command::new("python3");
    python.args(["-B", file]).env("NO_PROXY", "*").env("MEMORY", stage.path("memory.db"));
    python.envs([
        ("PORT", &*port.to_string()),
        ("LULLBOT_URL", commit_url.unwrap_or(&admin.url)),
        ("AGENT_TOKEN", TOKEN),
    ]);
    python.stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    let example = Bot::watch(python);
    example.says("listening").await;
    (bot, example)
}

#[tokio::test]
#[ignore = "needs Python"]
async fn the_example_agent_books_only_what_stands() {
    let mut stage = Stage::telegram().await;
    let (_bot, example) = start_example(&mut stage, "examples/agent.py", None).await;
    stage.say("book Friday");
    example.says("asking to book Friday").await;
    stage.say("sorry, Saturday");
    stage.hears("Booked Saturday").await;
    example.says("booked Saturday").await;
    assert!(!example.log.get().contains("booked Friday"));
}

#[tokio::test]
#[ignore = "needs LangGraph"]
async fn the_langgraph_example_remembers_only_what_was_seen() {
    // The test holds each commit back, which decides the order in which the runs finish.
    let may_finish = Watched::<usize>::default();
    let (asked, gate) = (Watched::<usize>::default(), may_finish.clone());
    let commit = async move || {
        let number = asked.change(|asked| std::mem::replace(asked, *asked + 1));
        gate.wait(|may_finish| *may_finish > number).await;
        StatusCode::OK
    };
    let url = serve(Router::new().fallback(post(commit))).await;
    let mut stage = Stage::discord().await;
    let (_bot, example) =
        start_example(&mut stage, "examples/langgraph_agent.py", Some(&url)).await;
    let say = |member, text| {
        stage.platform.post(Post { chat: 50, mentions_bot: true, ..Post::private(member, text) })
    };
    let finished =
        async |runs| example.log.until(|log| log.matches("finished").count() == runs).await;
    let checkpoints_with = |words: &str| {
        let count = "SELECT COUNT(*) FROM (SELECT checkpoint AS data FROM checkpoints UNION ALL SELECT value FROM writes) WHERE instr(data, CAST(?1 AS BLOB))";
        let memory = rusqlite::Connection::open(stage.path("memory.db")).unwrap();
        memory.query_row(count, [words], |row| row.get::<_, i64>(0)).unwrap()
    };

    // A stopped run finishes after the next one.
    say(1, "Friday, with my card number");
    example.says("asking to book Friday").await;
    say(1, "/stop");
    say(1, "one");
    stage.hears("I remember: nothing").await;
    may_finish.change(|runs| *runs = 1);
    finished(2).await;
    assert_eq!(checkpoints_with("my card number"), 0);

    // Two members' runs overlap.
    say(1, "Monday");
    example.says("asking to book Monday").await;
    say(2, "two");
    stage.hears("I remember: one.").await;
    may_finish.change(|runs| *runs = 2);
    stage.hears("Booked Monday").await;
    say(2, "three");
    stage.hears("I remember: one; Monday; two.").await;

    assert!(checkpoints_with("Monday") > 0);
    say(1, "/forget");
    example.says("forgot discord:1").await;
    assert_eq!(checkpoints_with("Monday"), 0);
}
