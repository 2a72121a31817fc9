//! What admins can read of what was said, and how they name people and times.

use serde_json::{Value, json};

use crate::{
    admin::race,
    fakes::{Platform, Post, telegram::Telegram},
    stage::Stage,
};

on_both_stores!(
    a_transcript_has_files_answers_and_dropped_answers_until_forget,
    people_and_groups_are_found_by_any_name,
    rooms_are_named_and_an_edit_shows,
    a_transcript_has_notices_and_times_of_writing,
    long_lists_have_pages,
);

pub async fn lines(stage: &Stage<impl Platform>, who: &str) -> Vec<Value> {
    let json = stage.cli(&format!("transcript {who} --json")).await;
    json.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

async fn a_transcript_has_files_answers_and_dropped_answers_until_forget(
    mut stage: Stage<Telegram>,
) {
    assert!(stage.try_cli("transcript 1", "").await.unwrap_err().contains("show_text"));
    stage.set("admin.show_text = true\ntimezone = 'Asia/Bangkok'");
    let (bot, admin) = stage.start_with_admin().await;
    // The first answer is whole, and waits out a flood limit as the correction comes.
    stage.fail_next_send(crate::fakes::Fault::Flood);
    stage.say("Rome");
    stage.platform.chats.until(|chats| !chats.attempts.is_empty()).await;
    stage.platform.post(Post {
        file: Some(("plan.txt", "text/plain", b"x")),
        ..Post::private(1, "<b>Paris")
    });
    bot.says("turn settled").await;
    stage.chat("thanks").await;

    let said = lines(&stage, "Person1").await;
    let outline: Vec<_> =
        said.iter().take(4).map(|line| json!([line["role"], line["unseen"]])).collect();
    assert_eq!(
        json!(outline),
        json!([["person", false], ["bot", true], ["person", false], ["bot", false]])
    );
    assert_eq!(
        (&said[1]["text"], &said[2]["files"][0]["name"]),
        (&json!("Re: Rome"), &json!("plan.txt"))
    );
    assert!(
        stage
            .cli("transcript 1")
            .await
            .contains("+07  bot (unseen: dropped as stale)\n    Re: Rome")
    );
    let page = admin.get("/conversation?conversation=1").await;
    assert!(
        ["&lt;b&gt;Paris", "see the race", "+07"].iter().all(|words| page.contains(words)),
        "{page}"
    );

    stage.say("/forget");
    stage.hears("erased").await;
    let left = stage.cli("transcript 1").await;
    assert!(!left.contains("Rome") && !left.contains("Person1"), "{left}");
}

async fn people_and_groups_are_found_by_any_name(mut stage: Stage<Telegram>) {
    stage.set("access.open = false\naccess.allow = ['telegram:1', 'telegram:-5']");
    let (_bot, admin) = stage.start_with_admin().await;
    race(&stage, &["one", "two"]).await;
    for (id, last_name, username) in [(2, "Éclair", "baker"), (3, "Stone", "mason")] {
        let from =
            json!({ "id": id, "first_name": "Test", "last_name": last_name, "username": username });
        stage.platform.post_with(Post::private(id, "hello"), json!({ "from": from }));
        stage.hears(&format!("telegram:{id}")).await;
    }
    let group = json!({ "chat": { "id": -5, "type": "supergroup", "title": "Book club" } });
    stage
        .platform
        .post_with(Post { chat: -5, mentions_bot: true, ..Post::private(1, "news?") }, group);
    stage.hears("news?").await;

    for (written, id) in [
        ("test+éclair", "2"),
        ("@Mason", "3"),
        ("ton", "3"),
        ("eclair", "2"),
        ("book", "-5"),
        ("-5", "-5"),
    ] {
        let page = admin.get(&format!("/conversation?conversation={written}")).await;
        assert!(page.contains(&format!("telegram:{id}</h1>")), "{written}: {page}");
    }
    let from = json!({ "id": 4, "first_name": "Stoner" });
    stage.platform.post_with(Post::private(4, "hello"), json!({ "from": from }));
    stage.hears("telegram:4").await;
    let both = admin.get("/conversation?conversation=stone").await;
    assert!(both.split_once("@mason").unwrap().1.contains("Stoner"));
    let namesakes = admin.get("/conversation?conversation=test").await;
    assert!(namesakes.contains("@baker") && namesakes.contains("@mason"));
    assert!(
        stage
            .try_cli("why test", "")
            .await
            .unwrap_err()
            .contains("telegram:2 (Test Éclair @baker)")
    );
    assert!(stage.cli("why @baker").await.contains("denied"));
    for (who, found) in [("1", 1), ("person1", 1), ("-5", 0)] {
        assert_eq!(
            stage.cli(&format!("conflicts --json --conversation {who}")).await.lines().count(),
            found
        );
    }
    assert!(
        stage
            .try_cli("conflicts --conversation zed", "")
            .await
            .unwrap_err()
            .contains("no such person")
    );
    for (path, words) in [
        ("/conflicts?conversation=zed", "no such person"),
        ("/conflicts?since=today&until=today", "Person1"),
        ("/conflicts?until=now", "Person1"),
        ("/?since=soon", "<nav"),
    ] {
        assert!(admin.get(path).await.contains(words), "{path}");
    }
}

async fn rooms_are_named_and_an_edit_shows(mut stage: Stage<Telegram>) {
    let (_bot, admin) = stage.start_with_admin().await;
    stage.model.hold();
    let id = stage.say("Rome");
    stage.model.asked("Rome").await;
    stage.platform.edit(id, "Paris");
    stage.model.asked("Paris").await;
    stage.model.release();
    let group = json!({ "chat": { "id": -5, "type": "supergroup", "title": "Book club" } });
    stage
        .platform
        .post_with(Post { chat: -5, mentions_bot: true, ..Post::private(1, "news?") }, group);
    stage.hears("news?").await;

    let page = admin.get("/conversation?conversation=1").await;
    assert!(
        ["in private", "in <bdi>Book club</bdi> (-5)", "was edited"]
            .iter()
            .all(|words| page.contains(words)),
        "{page}"
    );
    assert!(stage.cli("why 1").await.contains("a message was edited"));
}

#[tokio::test]
async fn a_conflict_leads_to_its_own_race_among_many() {
    let mut stage = Stage::telegram().await;
    stage.set("admin.show_text = true");
    let (_bot, admin) = stage.start_with_admin().await;
    race(&stage, &["first", "second", "third", "fourth", "fifth"]).await;
    let log = admin.get("/conflicts").await;
    let link =
        log.split("href=\"").filter(|link| link.starts_with("/conversation?")).nth(2).unwrap();
    let page = admin.get(&link.split('#').next().unwrap().replace("&amp;", "&")).await;
    let race = page.split_once("id=\"race\"").unwrap().1.split_once("</section>").unwrap().0;
    let shown =
        ["first", "second", "third", "fourth"].map(|words| race.contains(&format!(">{words}<")));
    assert_eq!((shown, race.matches("marked").count()), ([true; 4], 1), "{race}");
}

async fn a_transcript_has_notices_and_times_of_writing(mut stage: Stage<Telegram>) {
    stage.set("admin.show_text = true");
    let (_bot, admin) = stage.start_with_admin().await;
    let written = jiff::Timestamp::now().as_second() - 3 * 86_400 - 60;
    stage.platform.post_with(Post::private(1, "late"), json!({ "date": written }));
    stage.hears("Re: late").await;
    stage.say("/id");
    stage.hears("id is").await;
    // Only a later answer shows that the notice is on record as sent.
    stage.chat("thanks").await;
    let said = lines(&stage, "1").await;
    assert_eq!(
        said[0]["at"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap().as_second(),
        written
    );
    assert!(said[0]["remark"].as_str().unwrap().starts_with("it reached the bot 3d"), "{said:?}");
    assert!(
        said.iter().any(|line| line["role"] == "bot"
            && line["remark"] == "a notice"
            && line["text"] != ""),
        "{said:?}"
    );
    for (period, is_listed) in [("since=4d&until=2d", true), ("since=2d&until=1d", false)] {
        assert_eq!(
            admin.get(&format!("/conversation?{period}")).await.contains("Person1"),
            is_listed
        );
    }
}

#[tokio::test]
async fn an_answer_stays_in_the_transcript_when_its_question_is_deleted() {
    let mut stage = Stage::discord().await;
    stage.set("admin.show_text = true");
    let bot = stage.start().await;
    let id = stage.say("4242");
    bot.says("turn settled").await;
    stage.platform.delete(id);
    stage.chat("thanks").await;
    assert!(!stage.model.asked("thanks").await.to_string().contains("4242"));
    let said = lines(&stage, "1").await;
    assert_eq!(
        json!([said[0]["text"], said[1]["text"], said[1]["unseen"]]),
        json!(["", "Re: 4242", false])
    );
}

async fn long_lists_have_pages(mut stage: Stage<Telegram>) {
    stage.set("admin.show_text = true\nlimits.messages_per_minute = 1000");
    let (_bot, admin) = stage.start_with_admin().await;
    for line in 0..51 {
        admin
            .request("POST", "/api/notes/shared/plan")
            .body(line.to_string())
            .send()
            .await
            .unwrap();
    }
    assert!(admin.get("/notes?note=plan").await.contains("page=1"));
    assert!(admin.get("/notes?note=plan&page=1").await.contains("Version 1 "));

    for number in 0..400 {
        stage
            .platform
            .post(Post { chat: -5, ..Post::private(number % 60 + 1, &format!("line {number}")) });
    }
    stage.platform.until_confirmed().await;
    assert_eq!(lines(&stage, "-5").await.len(), 400);
    assert!(admin.get("/conversation?conversation=-5").await.contains("Earlier"));
    assert_eq!(admin.get("/conversation?page=1").await.matches("<tr>").count(), 1 + 11);
}
