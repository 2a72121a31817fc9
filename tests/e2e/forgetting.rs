//! `/forget` and `/block`, which reach into other conversations.

use serde_json::json;

use crate::{
    fakes::{Platform, Post},
    stage::Stage,
};

on_both_stores!(a_long_past_is_erased_in_batches_through_a_crash);

async fn a_long_past_is_erased_in_batches_through_a_crash(mut stage: Stage<impl Platform>) {
    let bot = stage.start().await;
    stage.chat("my secret").await;
    let many = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 5000)
        INSERT INTO messages (room_id, platform_id, conversation_id, outcome, turn, sent_at,
            stored_at, revision, addressed, text, context)
        SELECT room_id, -i, conversation_id, 'merged', 1, sent_at, stored_at, 0, 1, text, ''
        FROM n, messages";
    stage.sql(many).await;
    stage.say("/forget");
    stage.say("afterwards");
    stage.platform.post(Post::private(2, "/id"));
    stage.hears("Your id").await;
    bot.kill().await;

    stage.set("admin.show_text = true");
    let _bot = stage.start().await;
    stage.hears("I have erased").await;
    assert!(!stage.model.asked("afterwards").await.to_string().contains("secret"));
    assert!(!stage.cli("why 1").await.contains("secret"));
}

#[tokio::test]
async fn blocking_a_person_a_channel_or_a_role_stops_their_running_turns() {
    let mut stage = Stage::discord().await;
    stage.set("access.owners = ['discord:1']");
    let _bot = stage.start().await;
    stage.model.hold();
    let post = |chat, sender, text| Post { chat, sender, text, mentions_bot: true, file: None };
    stage.platform.post(post(2, 2, "by person"));
    stage.platform.post(post(50, 3, "by channel"));
    stage.platform.post(post(50, 1, "an owner there"));
    stage.platform.post_with(post(60, 4, "by role"), json!({ "member": { "roles": ["88"] } }));
    stage.model.state.until(|calls| calls.bodies.len() == 4).await;
    for id in [2, 50, 88] {
        stage.say(&format!("/block {id}"));
    }
    stage.model.state.until(|calls| calls.hang_ups == 3).await;
    stage.model.release();
    stage.hears("an owner there").await;
    assert_eq!(stage.conflict_kinds().await, ["stopped"; 3]);
    assert!(!stage.transcript().await.concat().contains("by "));
}
