//! What a person sends or points at reaches the model.

use serde_json::json;

use crate::{
    fakes::{Platform, Post},
    stage::Stage,
};

fn mention(text: &str) -> Post<'_> {
    Post { chat: 50, mentions_bot: true, ..Post::private(1, text) }
}

everywhere!(a_question_after_new_is_answered, a_claim_typed_in_a_group_counts);

async fn a_question_after_new_is_answered(stage: Stage<impl Platform>) {
    let _bot = stage.start().await;
    stage.chat("my word is plum").await;
    stage.say("/new how tall?");
    stage.hears("Re: how tall?").await;
    assert!(!stage.model.asked("tall").await.to_string().contains("plum"));
}

async fn a_claim_typed_in_a_group_counts(mut stage: Stage<impl Platform>) {
    stage.set("access.open = false");
    let bot = stage.start().await;
    let claim = format!("/claim {}", bot.says("/claim ").await);
    stage.platform.post(Post { chat: 50, ..Post::private(1, &claim) });
    stage.hears("You now own").await;
    stage.platform.post(Post::private(2, &claim));
    stage.hears("does not work").await;
}

#[tokio::test]
async fn an_anonymous_admin_is_told_why_not_and_spoils_the_code() {
    let mut stage = Stage::telegram().await;
    stage.set("access.open = false");
    let bot = stage.start().await;
    let claim = format!("/claim {}", bot.says("/claim ").await);
    stage.platform.post_with(
        Post { chat: -50, ..Post::private(1, &claim) },
        json!({ "sender_chat": { "id": -50 } }),
    );
    stage.hears("anonymously").await;
    stage.say(&claim);
    stage.hears("does not work").await;
}

#[tokio::test]
async fn a_reply_brings_the_file_that_it_points_at_and_chatter_keeps_its_forward() {
    let stage = Stage::telegram().await;
    let _bot = stage.start().await;
    let file = Some(("rules.txt", "TEXT/Plain", &b"Shut the gate"[..]));
    let id = stage.platform.post(Post { chat: 50, file, ..Post::private(2, "") });
    let target = json!({ "message_id": id, "chat": { "id": 50 }, "from": { "id": 2, "first_name": "B" }, "document": { "file_id": id.to_string() } });
    let forward = json!({ "forward_origin": { "sender_user_name": "C" } });
    stage.platform.post_with(Post { chat: 50, ..Post::private(1, "we close at 5") }, forward);
    stage.platform.post_with(mention("true?"), json!({ "reply_to_message": target }));
    stage.hears("[Forwarded from C] + we close at 5 + [Replying to B] + [Start of file] + Shut the gate").await;
}

#[tokio::test]
async fn a_place_a_sticker_and_a_story_are_part_of_one_turn() {
    let stage = Stage::telegram().await;
    let _bot = stage.start().await;
    stage.model.hold();
    for fields in [
        json!({ "location": { "latitude": 1.5, "longitude": 2.5 } }),
        json!({ "story": {} }),
        json!({ "sticker": { "emoji": "🙏" } }),
    ] {
        stage.platform.post_with(Post::private(1, ""), fields);
    }
    stage.model.asked("🙏").await;
    stage.model.release();
    assert!(stage.hears("[Location: 1.5, 2.5]").await.text.contains("I left out the story"));
    assert_eq!(stage.transcript().await.len(), 1);
}

#[tokio::test]
async fn documents_are_read_and_a_legacy_encoding_is_named() {
    let stage = Stage::telegram().await;
    let _bot = stage.start().await;
    let (word, sheet) = (crate::files::word("Soups", "leek soup"), crate::files::workbook());
    let log = format!("first line\n{}last line", "all is well\n".repeat(20_000));
    for (name, content, words) in [
        ("a.docx", &word[..], "leek soup"),
        ("b.xlsx", &sheet, "# Prices +  + baht + 4.25"),
        ("c.csv", b"caf\xe9", "Save it as UTF-8"),
        ("d.log", log.as_bytes(), "the start and the end of d.log"),
    ] {
        stage.model.script(|_, body| {
            body.to_string().contains("d.log").then(|| crate::fakes::model::answer("ok"))
        });
        stage.platform.post(Post { file: Some((name, "", content)), ..Post::private(1, "") });
        stage.hears(words).await;
    }
    assert!(stage.model.asked("first line").await.to_string().contains("last line"));
}

#[tokio::test]
async fn the_model_sees_that_a_day_has_passed() {
    let mut stage = Stage::telegram().await;
    stage.set("timezone = 'Asia/Bangkok'");
    let _bot = stage.start().await;
    stage.chat("one").await;
    stage.chat("two").await;
    stage.sql("UPDATE entries SET at = at - 90000000 WHERE turn = 1").await;
    stage.chat("three").await;
    let messages = &stage.model.asked("three").await["messages"];
    assert!(messages[3].to_string().contains("UTC+07:00, a day later"), "{messages}");
}

#[tokio::test]
async fn a_thread_has_its_title_its_opening_and_its_channels_persona() {
    let mut stage = Stage::discord().await;
    stage.set("access.owners = ['discord:1']");
    let _bot = stage.start().await;
    stage.platform.post(mention("/persona Be a pirate."));
    stage.hears("persona is changed").await;
    stage.platform.dispatch(
        "THREAD_CREATE",
        json!({ "id": "51", "type": 11, "parent_id": "50", "name": "Backups" }),
    );
    let opening = json!({ "id": "51", "author": { "id": "2", "username": "B" }, "embeds": [{ "title": "Disk full" }] });
    stage.platform.post_with(
        Post { chat: 51, ..Post::private(2, "") },
        json!({ "type": 21, "referenced_message": opening }),
    );
    stage.platform.post(Post { chat: 51, ..mention("help") });
    let body = stage.model.asked("help").await.to_string();
    assert!(["pirate", "Backups", "Disk full"].iter().all(|words| body.contains(words)), "{body}");
}
