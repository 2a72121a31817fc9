//! An admin's questions, by command and by HTTP.

use serde_json::{Value, json};

use crate::{
    fakes::Platform,
    stage::{ADMIN_TOKEN, Bot, Stage, http},
};

on_both_stores!(the_log_is_filtered_summed_paged_and_followed, the_pages_answer_and_hide_text);

/// One turn, after so many dropped generations.
pub async fn race(stage: &Stage<impl Platform>, messages: &[&str]) {
    stage.model.hold();
    for message in messages {
        stage.say(message);
        stage.model.asked(message).await;
    }
    stage.model.release();
    stage.hears("Re: ").await;
    // The turn has settled once the next is answered.
    stage.chat("thanks").await;
}

async fn the_log_is_filtered_summed_paged_and_followed(mut stage: Stage<impl Platform>) {
    stage.set("prices.test-model = { input = 1, output = 10 }");
    let (_bot, admin) = stage.start_with_admin().await;
    let follower = Bot::watch(stage.command(&["conflicts", "--follow", "--json"]));
    race(&stage, &["one", "two", "three"]).await;
    follower.log.until(|log| log.lines().count() == 2).await;

    for (filter, found) in [
        ("--kind stale_generation,sealed", 2),
        ("--kind fenced", 0),
        ("--conversation telegram:1", 2),
        ("--conversation telegram:2", 0),
        ("--since 1h", 2),
        ("--until 1h", 0),
        ("-n 1", 1),
    ] {
        assert_eq!(
            stage.cli(&format!("conflicts --csv {filter}")).await.lines().count(),
            found + 1,
            "{filter}"
        );
    }
    assert!(
        stage.try_cli("conflicts --kind stale", "").await.unwrap_err().contains("stale_generation")
    );
    assert!(stage.cli("conflicts").await.contains("lengthen the window"));
    let wasted: i64 =
        stage.conflicts().await.iter().map(|row| row["wasted_tokens"].as_i64().unwrap()).sum();
    for filter in ["", " --conversation telegram:1"] {
        let summary: Value =
            serde_json::from_str(&stage.cli(&format!("conflicts --summary --json{filter}")).await)
                .unwrap();
        assert_eq!(
            (&summary["total"]["wasted_tokens"], &summary["total"]["wasted_cost"]),
            (&wasted.into(), &(wasted as f64 / 1e6).into())
        );
    }
    let why = stage.cli("why Person1").await;
    assert_eq!((why.matches("merged").count(), why.matches("dropped as stale").count()), (2, 2));

    let page = async |query: &str| {
        serde_json::from_str::<Value>(&admin.get(&format!("/api/conflicts?limit=1{query}")).await)
            .unwrap()
    };
    let first = page("").await;
    let second = page(&format!("&before={}", first["next"].as_str().unwrap())).await;
    assert!(
        second["conflicts"][0]["id"].as_i64() < first["conflicts"][0]["id"].as_i64()
            && second["next"].is_null()
    );
    assert!(
        admin
            .get("/metrics")
            .await
            .contains("lullbot_conflicts_total{kind=\"stale_generation\"} 2")
    );
    assert!(stage.cli("replay").await.contains("too little data"));
    assert!(stage.cli("doctor").await.contains("ok    database"));
}

async fn the_pages_answer_and_hide_text(mut stage: Stage<impl Platform>) {
    let (_bot, admin) = stage.start_with_admin().await;
    race(&stage, &["PRIVATE", "words"]).await;
    for (path, words) in [
        ("/", "stale_generation"),
        ("/conflicts?kind=stale_generation", "telegram:1"),
        ("/conflicts?since=soon", "write an age"),
        ("/conversation", "Person1"),
        ("/conversation?conversation=1", "dropped as stale"),
        ("/notes", "No notes"),
    ] {
        let page = admin.get(path).await;
        assert!(page.contains(words) && !page.contains("PRIVATE"), "{path}: {page}");
    }
}

#[tokio::test]
async fn all_but_health_needs_the_token_and_a_cookie_only_reads() {
    let mut stage = Stage::telegram().await;
    let (_bot, admin) = stage.start_with_admin().await;
    stage.chat("hello").await;
    let status = async |method: &str, path: &str, cookie: &str| {
        let request = http().request(method.parse().unwrap(), format!("{}{path}", admin.url));
        request.header("cookie", cookie).send().await.unwrap().status().as_u16()
    };
    for path in [
        "/",
        "/conflicts",
        "/conversation",
        "/notes",
        "/metrics",
        "/api/conflicts",
        "/api/notes/shared/plan",
    ] {
        assert_eq!(
            status(
                "GET",
                &format!("{path}?token={ADMIN_TOKEN}"),
                "lullbot_session=99999999999999.forged"
            )
            .await,
            401,
            "{path}"
        );
    }
    assert_eq!(status("GET", "/healthz", "").await, 200);
    let login = http()
        .post(format!("{}/login", admin.url))
        .form(&[("token", ADMIN_TOKEN)])
        .send()
        .await
        .unwrap();
    let cookie = login.headers()["set-cookie"].to_str().unwrap();
    assert!(!cookie.contains(ADMIN_TOKEN));
    assert_eq!(
        (status("GET", "/", cookie).await, status("POST", "/api/notes/shared/plan", cookie).await),
        (200, 401)
    );
    assert_eq!(status("GET", "/api/conflicts", cookie).await, 401);
    let second = http()
        .post(format!("{}/login", admin.url))
        .form(&[("token", ADMIN_TOKEN)])
        .send()
        .await
        .unwrap();
    let second = second.headers()["set-cookie"].to_str().unwrap();
    status("POST", "/logout", second).await;
    assert_eq!((status("GET", "/", cookie).await, status("GET", "/", second).await), (401, 401));
}

#[tokio::test]
async fn without_show_text_no_page_or_log_has_a_notes_words_from_a_chat() {
    let mut stage = Stage::telegram().await;
    stage.set("access.owners = ['telegram:1']");
    stage.model.script(|number, _| {
        let notes = [
            json!({ "name": "plum", "text": "a" }),
            json!({ "name": "plan", "scope": "shared", "text": "plum" }),
            json!({ "name": "plum jam", "scope": "shared", "text": "a" }),
        ];
        notes.get(number).map(|note| crate::fakes::model::tool_call("append_note", note.clone()))
    });
    let (_bot, admin) = stage.start_with_admin().await;
    stage.chat("hello").await;
    stage
        .sql(
            "INSERT INTO conflicts (at, kind, conversation_id, note, refused_text, detail, wasted_tokens,
                 wasted_tokens_max, wasted_cost, wasted_cost_max, estimated)
             SELECT at, 'note_conflict', 1, scope || '/' || name, 'plum', '', 0, 0, 0, 0, 0 FROM note_versions",
        )
        .await;
    for command in ["conflicts", "conflicts --json", "conflicts --csv"] {
        let printed = stage.cli(command).await;
        assert!(printed.contains("telegram:1/[hidden]") && !printed.contains("plum"), "{printed}");
    }
    for (path, words) in [
        ("/notes", "a note of telegram:1"),
        ("/notes?note=shared/plan", "Version 1"),
        ("/conflicts", "a note of shared"),
        ("/api/conflicts", "shared/[hidden]"),
    ] {
        let request = http().get(format!("{}{path}", admin.url)).bearer_auth(ADMIN_TOKEN);
        let page = request.send().await.unwrap().text().await.unwrap();
        assert!(page.contains(words) && !page.contains("plum"), "{page}");
    }
}

#[tokio::test]
async fn without_a_token_the_listener_does_not_start() {
    let mut stage = Stage::telegram().await;
    stage.set("admin.listen = '127.0.0.1:0'\nlog.format = 'json'");
    let bot = stage.start().await;
    bot.says("admin.token is not").await;
    assert!(
        bot.log.get().lines().all(|line| serde_json::from_str::<Value>(line).is_ok()
            && !line.contains("admin page is at"))
    );
}

#[tokio::test]
async fn logging_in_leads_to_the_page_asked_for_and_never_elsewhere() {
    let mut stage = Stage::telegram().await;
    let (_bot, admin) = stage.start_with_admin().await;
    let form = http().get(format!("{}/conflicts?kind=failed", admin.url)).send().await.unwrap();
    assert!(form.text().await.unwrap().contains("value=\"/conflicts?kind=failed\""));
    for (to, location) in [("/notes", "/notes"), ("//127.0.0.1:1", "/"), ("/%0Ax", "/")] {
        let login = http()
            .post(format!("{}/login", admin.url))
            .header("content-type", "application/x-www-form-urlencoded");
        let answer = login.body(format!("token={ADMIN_TOKEN}&to={to}")).send().await.unwrap();
        assert_eq!(answer.headers()["location"], location);
    }
}

#[tokio::test]
async fn an_earlier_version_of_a_note_can_be_read() {
    let mut stage = Stage::telegram().await;
    let (_bot, admin) = stage.start_with_admin().await;
    let url = format!("{}/api/notes/shared/plan", admin.url);
    for line in ["one", "two"] {
        http().post(&url).bearer_auth(ADMIN_TOKEN).body(line).send().await.unwrap();
    }
    let get = async |version| {
        http()
            .get(format!("{url}?version={version}"))
            .bearer_auth(ADMIN_TOKEN)
            .send()
            .await
            .unwrap()
    };
    assert_eq!(get(1).await.text().await.unwrap().trim(), "one");
    assert_eq!(get(3).await.status(), 404);
}
