//! kill -9 in each phase of a turn, pauses, and two processes on one database.

use crate::{
    fakes::{Fault, Platform},
    stage::Stage,
};

everywhere! {
    killed_while_generating,
    killed_with_a_staged_reply_pays_once,
    killed_while_sending,
    stopped_while_generating_hands_over_and_logs_the_cost,
}

async fn killed_while_generating(stage: Stage<impl Platform>) {
    let bot = stage.start().await;
    stage.model.hold();
    stage.say("one");
    stage.model.asked("one").await;
    bot.kill().await;
    stage.model.release();
    let _bot = stage.start().await;
    stage.hears("one").await;
    assert_eq!(stage.transcript().await, ["Re: one"]);
    let lost = &stage.conflicts().await[0];
    assert!(lost["kind"] == "lease_expired" && lost["wasted_tokens"].as_i64() > Some(0));
}

async fn killed_with_a_staged_reply_pays_once(stage: Stage<impl Platform>) {
    let bot = stage.start().await;
    stage.fail_next_send(Fault::Flood);
    stage.say("one");
    bot.says("was not confirmed").await;
    // A later message of another person shows that the refusal is on record.
    stage.platform.post(crate::fakes::Post::private(2, "/id"));
    stage.hears("Your id").await;
    bot.kill().await;
    let _bot = stage.start().await;
    stage.hears("Re: one").await;
    assert_eq!(stage.model.calls(), 1);
}

async fn killed_while_sending(stage: Stage<impl Platform>) {
    let bot = stage.start().await;
    stage.fail_next_send(Fault::Hang);
    stage.chat("one").await;
    bot.kill().await;
    let _bot = stage.start().await;
    assert_eq!(stage.transcript().await.iter().filter(|text| *text == "Re: one").count(), 1);
    assert_eq!(stage.conflict_kinds().await, ["lease_expired", "in_doubt"]);
}

async fn stopped_while_generating_hands_over_and_logs_the_cost(mut stage: Stage<impl Platform>) {
    // A lease that was not released would outlast the test's patience.
    stage.set("lease.ttl = '1h'");
    let first = stage.start().await;
    stage.model.hold();
    stage.say("one");
    stage.model.asked("one").await;
    let second = stage.spawn();
    second
        .says(if stage.platform.name() == "telegram" { "standing by" } else { "on Discord" })
        .await;
    first.stop().await;
    stage.model.release();
    stage.hears("one").await;
    assert_eq!(stage.transcript().await, ["Re: one"]);
    assert_eq!(stage.conflict_kinds().await, ["discarded"]);
}

#[tokio::test]
async fn killed_inside_the_window() {
    let mut stage = Stage::telegram().await;
    stage.set("debounce.window = '2s'");
    let bot = stage.start().await;
    stage.model.hold();
    stage.say("one");
    stage.platform.until_confirmed().await;
    bot.kill().await;
    stage.model.release();
    let _bot = stage.start().await;
    stage.hears("one").await;
    assert_eq!(stage.transcript().await, ["Re: one"]);
}

#[tokio::test]
async fn a_process_paused_past_its_lease_is_fenced() {
    let stage = Stage::discord().await;
    let sleeper = stage.start().await;
    stage.model.hold();
    stage.say("one");
    stage.model.asked("one").await;
    // Between two writes: inside one, it would lock every process out of SQLite.
    let lock = crate::storage::lock(&stage);
    sleeper.signal("STOP").await;
    drop(lock);
    stage.model.release();
    let successor = stage.start().await;
    stage.hears("one").await;
    successor.stop().await;
    sleeper.signal("CONT").await;
    assert_eq!(stage.transcript().await, ["Re: one"]);
    assert_eq!(stage.conflict_kinds().await, ["lease_expired", "fenced"]);
}

#[tokio::test]
async fn a_standby_takes_over_polling_from_a_killed_process() {
    let stage = Stage::telegram().await;
    let (first, second) = (stage.start().await, stage.spawn());
    second.says("standing by").await;
    first.kill().await;
    stage.chat("hello").await;
    assert_eq!(stage.transcript().await, ["Re: hello"]);
}
