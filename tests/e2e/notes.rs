//! Notes, from outside agents, the model and the command line.

use serde_json::json;

use crate::{
    fakes::{
        Platform, Post,
        model::{answer, delta, question, stream, tool_call},
    },
    stage::{Admin, Stage, finish},
};

const PLAN: &str = "/api/notes/shared/plan";

on_both_stores! {
    agents_write_through_the_gate,
    racing_agents_lose_no_write,
    the_model_remembers_across_new_and_stays_in_its_scope,
    the_owners_edit_that_loses_a_race_is_kept,
}

/// Returns the status, the ETag and the body.
async fn send(
    admin: &Admin,
    request: &str,
    headers: &[(&str, &str)],
    body: &str,
) -> (u16, String, String) {
    let (method, path) = request.split_once(' ').unwrap_or((request, PLAN));
    let request = headers
        .iter()
        .fold(admin.request(method, path), |request, (name, value)| request.header(*name, *value));
    let response = request.body(body.to_owned()).send().await.unwrap();
    let tag = response.headers().get("etag").map_or("", |tag| tag.to_str().unwrap()).to_owned();
    (response.status().as_u16(), tag, response.text().await.unwrap())
}

async fn agents_write_through_the_gate(mut stage: Stage<impl Platform>) {
    let (_bot, admin) = stage.start_with_admin().await;
    let (first, agent) = (
        ("if-match", "\"1\""),
        [("if-match", "\"1\""), ("lullbot-agent", "<planner>"), ("lullbot-tokens", "700")],
    );
    let (merge, key) = (&*format!("PUT {PLAN}?merge=true"), ("idempotency-key", "k"));
    for (request, headers, body, expected) in [
        ("PUT", &[("if-none-match", "*")][..], "a\nb\n", (201, "\"1\"", "a\nb\n")),
        ("PUT", &[("if-none-match", "*")], "again", (412, "\"1\"", "a\nb\n")),
        ("PUT", &[first], "A\nb\n", (200, "\"2\"", "A\nb\n")),
        ("PUT", &agent, "a\nB\n", (412, "\"2\"", "A\nb\n")),
        (merge, &agent, "a\nB\n", (200, "\"3\"", "A\nB\n")),
        (merge, &[first], "x\nb\n", (412, "\"3\"", "A\nB\n")),
        ("POST", &[key], "c\n", (200, "\"4\"", "A\nB\nc\n")),
        ("POST", &[key], "c\n", (200, "\"4\"", "A\nB\nc\n")),
        ("GET", &[], "", (200, "\"4\"", "A\nB\nc\n")),
    ] {
        let (status, tag, text) = send(&admin, request, headers, body).await;
        assert_eq!((status, &*tag, &*text), expected, "{request} {body:?}");
    }
    for (request, headers, body, status) in [
        ("PUT", &[][..], "blind", 428),
        ("PUT", &[("if-match", "*")], "blind", 428),
        ("POST", &[key], "another write", 422),
        ("POST", &[], &"x".repeat(65_536), 413),
        ("POST /api/notes/shared/a%2Fb", &[], "x", 400),
        ("POST /api/notes/nowhere/plan", &[], "x", 400),
        ("GET /api/notes/shared/missing", &[], "", 404),
    ] {
        assert_eq!(send(&admin, request, headers, body).await.0, status, "{request}");
    }
    let refused = &stage.conflicts().await[1];
    assert_eq!(
        (&refused["wasted_tokens"], &refused["refused_text"]),
        (&json!(700), &json!("a\nB\n"))
    );
    assert!(admin.get("/notes?note=shared/plan").await.contains("merged by <bdi>&lt;planner&gt;"));
}

async fn racing_agents_lose_no_write(mut stage: Stage<impl Platform>) {
    let (_bot, admin) = stage.start_with_admin().await;
    send(&admin, "POST", &[], "0").await;
    let count = async |_| loop {
        let (_, tag, text) = send(&admin, "GET", &[], "").await;
        if send(
            &admin,
            "PUT",
            &[("if-match", &tag)],
            &(text.parse::<u32>().unwrap() + 1).to_string(),
        )
        .await
        .0 == 200
        {
            break;
        }
    };
    futures_util::future::join_all((0..10).map(count)).await;
    assert_eq!(admin.get(PLAN).await, "10");
}

async fn the_model_remembers_across_new_and_stays_in_its_scope(mut stage: Stage<impl Platform>) {
    stage.set("notes.pinned = ['prices']");
    stage.try_cli("notes put prices", "tea costs 3").await.unwrap();
    stage.try_cli("notes put payroll", "CONFIDENTIAL").await.unwrap();
    stage.model.script(|_, body| {
        let last = body["messages"].as_array().unwrap().last().unwrap();
        Some(match (last["role"].as_str(), question(body)) {
            (Some("tool"), asked) => {
                answer(&format!("{asked}: {}", last["content"].as_str().unwrap()))
            }
            (_, "remember") => tool_call("append_note", json!({ "name": "trip", "text": "Rome" })),
            (_, "overwrite") => {
                tool_call("write_note", json!({ "name": "trip", "text": "unread" }))
            }
            (_, "snoop") => tool_call("read_note", json!({ "name": "payroll", "scope": "shared" })),
            (_, "reach") => {
                tool_call("read_note", json!({ "name": "trip", "scope": "telegram:1" }))
            }
            (_, "deface") => tool_call(
                "append_note",
                json!({ "name": "prices", "text": "free", "scope": "shared" }),
            ),
            (_, "hurry") => {
                let call = |name| json!({ "function": { "name": name, "arguments": r#"{"name": "trip", "text": "unread"}"# } });
                stream(&[delta(json!({ "tool_calls": [call("read_note"), call("write_note")] }), Some("tool_calls"))])
            }
            (_, "garble") => tool_call("read_note", json!([])),
            _ => tool_call("read_note", json!({ "name": "trip" })),
        })
    });
    let _bot = stage.start().await;
    stage.chat("remember").await;
    stage.say("/new");
    stage.say("recall");
    stage.hears("recall: Rome").await;
    let prompt = stage.model.asked("recall").await.to_string();
    assert!(
        prompt.contains("tea costs 3") && prompt.contains("- trip") && !prompt.contains("payroll")
    );
    for (person, wish) in (1..).zip(["overwrite", "snoop", "reach", "deface", "garble"]) {
        stage.platform.post(Post::private(person, wish));
        stage.hears(&format!("{wish}: Error")).await;
    }
    stage.say("hurry");
    stage.hears("hurry: Error").await;
    stage.say("/notes");
    stage.hears("• trip").await;
    stage.say("/forget");
    stage.hears("erased").await;
    for file in std::fs::read_dir(stage.path("data")).into_iter().flatten() {
        let bytes = std::fs::read(file.unwrap().path()).unwrap();
        assert!(
            !String::from_utf8_lossy(&bytes).contains("Rome"),
            "erased text lingers on the disk"
        );
    }
    assert!(
        !stage.cli("notes list").await.contains("trip")
            && !stage.cli("conflicts --json").await.contains("unread\"")
    );
}

async fn the_owners_edit_that_loses_a_race_is_kept(stage: Stage<impl Platform>) {
    stage.try_cli("notes put plan", "one").await.unwrap();
    assert!(stage.try_cli("notes put plan", "blind").await.unwrap_err().contains("--if-version 1"));
    let mut edit = stage.command(&["notes", "edit", "plan"]);
    let rival = format!(
        "printf theirs | '{}' notes put plan --if-version 1",
        env!("CARGO_BIN_EXE_lullbot")
    );
    edit.env("EDITOR", format!("{rival}; printf mine >")).env("TMPDIR", stage.folder.path());
    let complaint = finish(edit, "").await.unwrap_err();
    assert_eq!(
        std::fs::read_to_string(complaint.split_once("kept in ").unwrap().1.trim()).unwrap(),
        "mine"
    );
    assert_eq!(stage.cli("notes show plan").await, "theirs");
    stage.cli("notes restore plan 1").await;
    assert_eq!(
        (
            stage.cli("notes show shared/plan").await.as_str(),
            stage.cli("notes history plan").await.lines().count()
        ),
        ("one", 4)
    );
}
