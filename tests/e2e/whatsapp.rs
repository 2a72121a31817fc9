//! What is WhatsApp's own: the handshake, statuses and echoes.

use serde_json::json;

use crate::{
    fakes::{Fault, Platform, Post},
    stage::{Stage, http},
};

#[tokio::test]
async fn the_handshake_needs_the_token_and_a_post_its_signature() {
    let stage = Stage::whatsapp().await;
    let (_bot, url) = (stage.start().await, stage.platform.hook.url());
    let shake = async |token| {
        http()
            .get(format!("{url}?hub.challenge=017&hub.verify_token={token}"))
            .send()
            .await
            .unwrap()
    };
    assert_eq!(shake("SECRET+words").await.text().await.unwrap(), "017");
    assert_eq!(shake("SECRET").await.status(), 403);
    assert_eq!(
        http()
            .post(&url)
            .header("x-hub-signature-256", "sha256=00")
            .body("{}")
            .send()
            .await
            .unwrap()
            .status(),
        401
    );
    assert!(stage.try_cli("doctor", "").await.unwrap_err().contains("blocked this number"));
}

#[tokio::test]
async fn a_status_settles_a_send_that_a_crash_left_in_doubt() {
    let stage = Stage::whatsapp().await;
    let (bot, whatsapp) = (stage.start().await, &stage.platform);
    whatsapp.state.change(|server| server.is_phone_off = true);
    stage.fail_next_send(Fault::Hang);
    stage.say("hello");
    let answer = stage.hears("hello").await;
    bot.kill().await;
    whatsapp.report(&answer, None);
    let _bot = stage.start().await;
    assert_eq!(stage.transcript().await, ["Re: hello"]);
}

#[tokio::test]
async fn a_late_failure_leaves_the_history_and_reaches_the_operator_who_wrote() {
    let mut stage = Stage::whatsapp().await;
    stage.set("handoff.to = 'whatsapp:TH.8'");
    let (bot, whatsapp) = (stage.start().await, &stage.platform);
    stage.chat("hello").await;
    bot.says("turn settled").await;
    whatsapp.report(&stage.hears("hello").await, Some(131_047));
    stage.say("anyone");
    assert!(!stage.model.asked("could not answer").await.to_string().contains("Re: hello"));
    assert!(stage.conflicts().await[0]["detail"].as_str().unwrap().contains("131047"));

    stage.say("/human");
    whatsapp
        .reply(&stage.hears("asked for a person").await, Post::private(8, "We will refund you"));
    whatsapp.report(&stage.hears("We will refund you").await, Some(131_047));
    assert_eq!(stage.hears("did not reach them").await.chat, 8);
}

#[tokio::test]
async fn an_echo_takes_the_chat_over_in_silence_and_joins_the_history() {
    let mut stage = Stage::whatsapp().await;
    stage.set("handoff.resume_after = '1s'");
    let _bot = stage.start().await;
    stage.model.hold();
    stage.say("open on Sunday?");
    stage.model.asked("Sunday").await;
    stage.platform.push("message_echoes", json!({ "id": "e", "to_user_id": "TH.1", "type": "text", "text": { "body": "/stop by before two" } }));
    stage.model.state.until(|calls| calls.hang_ups == 1).await;
    stage.model.release();
    assert_eq!(stage.transcript().await, [""; 0]);
    assert!(
        stage.model.asked("the end").await.to_string().contains("not you]\\n/stop by before two")
    );
}

#[tokio::test]
async fn an_echo_answers_only_what_was_written_before_it() {
    let mut stage = Stage::whatsapp().await;
    stage.set("handoff.resume_after = '1s'");
    let (_bot, whatsapp) = (stage.start().await, &stage.platform);
    let ago = |seconds: i64| (jiff::Timestamp::now().as_second() - seconds).to_string();
    stage.model.hold();
    stage.say("open now?");
    stage.model.asked("open now?").await;
    whatsapp.push("message_echoes", json!({ "id": "e", "timestamp": ago(20), "to_user_id": "TH.1", "type": "text", "text": { "body": "9 a slice" } }));
    whatsapp.post_with(Post::private(1, "how much?"), json!({ "timestamp": ago(40) }));
    stage.model.state.until(|calls| calls.hang_ups == 1).await;
    stage.model.release();
    assert_eq!(stage.hears("Re: ").await.text, "Re: open now?");
}
