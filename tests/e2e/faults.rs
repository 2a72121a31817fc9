//! Transitions that fail, and events that cannot be read.

use serde_json::json;

use crate::{
    fakes::{Post, telegram::Telegram},
    stage::Stage,
};

on_both_stores!(
    a_message_whose_transaction_faults_is_on_record_and_its_sender_is_told,
    a_message_that_cannot_even_be_recorded_is_not_acknowledged,
    a_turn_that_faults_as_it_is_acquired_runs_out_of_attempts,
);

async fn break_inserts(stage: &Stage<Telegram>, table: &str) {
    let action = match stage.server() {
        Some(_) => {
            let fail = "CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'broken'; END $$";
            stage.sql(fail).await;
            "EXECUTE FUNCTION fail()"
        }
        None => "BEGIN SELECT RAISE(ABORT, 'broken'); END",
    };
    stage.sql(&format!("CREATE TRIGGER fail BEFORE INSERT ON {table} FOR EACH ROW {action}")).await;
}

async fn mend_inserts(stage: &Stage<Telegram>) {
    stage.sql(stage.server().map_or("DROP TRIGGER fail", |_| "DROP FUNCTION fail CASCADE")).await;
}

async fn a_message_whose_transaction_faults_is_on_record_and_its_sender_is_told(
    stage: Stage<Telegram>,
) {
    let mut bot = stage.start().await;
    bot.expects_faults = true;
    break_inserts(&stage, "timers").await;
    stage.say("hello");
    stage.say("/id");
    stage.hears("couldn't take your message").await;
    stage.hears("Your id is").await;
    mend_inserts(&stage).await;
    assert!(stage.cli("why 1").await.contains("failed: an event could not be stored"));
    assert_eq!(stage.transcript().await.len(), 2);
}

async fn a_message_that_cannot_even_be_recorded_is_not_acknowledged(stage: Stage<Telegram>) {
    let mut bot = stage.start().await;
    bot.expects_faults = true;
    break_inserts(&stage, "messages").await;
    stage.say("hello");
    bot.says("broken").await;
    assert_eq!(stage.platform.state.get().updates.len(), 1);
    mend_inserts(&stage).await;
    stage.platform.chats.until(|chats| chats.sent.len() == 1).await;
}

async fn a_turn_that_faults_as_it_is_acquired_runs_out_of_attempts(stage: Stage<Telegram>) {
    let mut bot = stage.start().await;
    bot.expects_faults = true;
    break_inserts(&stage, "leases").await;
    stage.say("hello");
    stage.hears("/retry").await;
    mend_inserts(&stage).await;
    stage.say("/retry");
    stage.hears("Re: hello").await;
    assert_eq!(stage.conflict_kinds().await, ["failed"]);
}

#[tokio::test]
async fn a_turn_whose_question_cannot_be_read_runs_out_of_attempts() {
    let stage = Stage::telegram().await;
    let mut bot = stage.start().await;
    bot.expects_faults = true;
    let spoil = "CREATE TRIGGER spoil AFTER INSERT ON messages BEGIN
                 INSERT INTO media (stored_id, conversation_id, kind, name, reference, state)
                 VALUES (NEW.id, NEW.conversation_id, 'image', '', '', 'nonsense'); END";
    stage.sql(spoil).await;
    stage.say("hello");
    stage.hears("/retry").await;
    assert_eq!(stage.conflict_kinds().await, ["failed"]);
}

#[tokio::test]
async fn an_odd_field_costs_only_itself_on_telegram() {
    let stage = Stage::telegram().await;
    let _bot = stage.start().await;
    let post = |person, text, fields| stage.platform.post_with(Post::private(person, text), fields);
    post(1, "cut HALF_AN_EMOJI here", json!({}));
    post(
        2,
        "titled",
        json!({ "chat": { "id": 2, "type": "private", "title": "A", "first_name": "B" } }),
    );
    post(3, "look", json!({ "photo": "not a list" }));
    post(4, "from nobody", json!({ "chat": null }));
    stage.hears("Re: cut \u{fffd} here").await;
    stage.hears("Re: titled").await;
    assert!(stage.hears("look").await.text.contains("I left out a part of the message"));
    assert_eq!(stage.conflict_kinds().await, ["failed"]);
}

#[tokio::test]
async fn an_odd_field_costs_only_itself_on_discord_live_and_in_history() {
    let stage = Stage::discord().await;
    let bot = stage.start().await;
    let post = |text| stage.platform.post_with(Post::private(1, text), json!({ "mentions": 7 }));
    post("live");
    assert!(stage.hears("live").await.text.contains("I left out a part of the message"));
    bot.stop().await;
    post("missed");
    let _bot = stage.start().await;
    stage.hears("missed").await;
}
