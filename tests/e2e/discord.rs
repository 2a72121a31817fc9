//! What is particular to Discord.

use serde_json::json;

use crate::{
    fakes::{
        Platform, Post,
        discord::{BOT_ROLE, SERVER},
    },
    stage::Stage,
};

const MESSAGE_CONTENT: u64 = 1 << 15;

#[tokio::test]
async fn every_send_has_a_nonce_and_pings_nobody() {
    let stage = Stage::discord().await;
    let bot = stage.start().await;
    assert!(bot.says("oauth2/authorize?").await.contains("permissions=274878008320"));
    stage.say("@everyone");
    let request = stage.hears("@everyone").await.request;
    assert_eq!(
        (&request["allowed_mentions"]["parse"], &request["enforce_nonce"]),
        (&json!([]), &json!(true))
    );
    assert!((1..=25).contains(&request["nonce"].as_str().unwrap().len()));
}

#[tokio::test]
async fn a_slash_command_is_acknowledged_even_while_the_store_is_locked() {
    let stage = Stage::discord().await;
    let _bot = stage.start().await;
    stage.chat("hello").await;
    let (lock, id) =
        (crate::storage::lock(&stage), stage.platform.state.change(|server| server.snowflake()));
    let command = json!({ "id": id.to_string(), "application_id": "900", "type": 2, "token": "SECRET", "channel_id": "1", "user": { "id": "1" }, "data": { "name": "new" } });
    stage.platform.dispatch("INTERACTION_CREATE", command);
    let called = async |name: &str, words: &str| {
        stage
            .platform
            .chats
            .until(|chats| {
                chats
                    .calls
                    .iter()
                    .any(|(call, body)| call.starts_with(name) && body.to_string().contains(words))
            })
            .await;
    };
    called("POST interactions", "\"type\":5").await;
    drop(lock);
    called("PATCH webhooks", "Starting afresh").await;
    called("PUT applications/900/commands", "resend").await;
}

#[tokio::test]
async fn threads_inherit_access_roles_grant_it_and_the_managed_role_is_a_mention() {
    let mut stage = Stage::discord().await;
    stage.set("access.open = false\naccess.allow = ['discord:50', 'discord:88']\naccess.deny = ['discord:4']");
    let _bot = stage.start().await;
    let discord = &stage.platform;
    let post = |chat, sender, text| Post { chat, sender, text, mentions_bot: true, file: None };
    discord.dispatch("THREAD_CREATE", json!({ "id": "51", "type": 11, "parent_id": "50" }));
    discord.post(post(50, 4, "denied"));
    discord.post(post(51, 2, "in a thread"));
    discord.post_with(post(60, 3, "by my role"), json!({ "member": { "roles": ["88"] } }));
    discord.post_with(
        Post { mentions_bot: false, ..post(50, 5, &format!("<@&{BOT_ROLE}> you there")) },
        json!({ "mention_roles": [BOT_ROLE] }),
    );
    for words in ["Person2: in a thread", "Person3: by my role", "Person5: you there"] {
        stage.hears(words).await;
    }
    assert_eq!(stage.model.calls(), 3);
}

#[tokio::test]
async fn edits_and_deletions_during_downtime_are_found_before_it_speaks() {
    let stage = Stage::discord().await;
    let bot = stage.start().await;
    stage.model.hold();
    let (edited, deleted) = (stage.say("Rome"), stage.say("regret"));
    stage.model.asked("regret").await;
    bot.stop().await;
    stage.platform.edit(edited, "Paris");
    stage.platform.delete(deleted);
    stage.model.release();
    let _bot = stage.start().await;
    stage.hears("Paris").await;
    assert_eq!(stage.transcript().await, ["Re: Paris"]);
}

#[tokio::test]
async fn a_broken_connection_is_resumed_and_a_final_close_names_the_fix() {
    let stage = Stage::discord().await;
    let mut bot = stage.start().await;
    stage.platform.state.change(|server| server.close_with = Some(4000));
    stage.chat("while it was away").await;
    assert_eq!(stage.platform.state.get().greetings[1]["op"], 6);
    stage.platform.state.change(|server| server.close_with = Some(4004));
    bot.says("reset it on the Bot page").await;
    assert!(!bot.ends().await);
}

#[tokio::test]
async fn without_the_content_intent_it_serves_and_says_what_is_missing() {
    let stage = Stage::discord().await;
    stage.platform.state.change(|server| server.lacks_content_intent = true);
    let bot = stage.start().await;
    bot.says("Message Content intent is off").await;
    stage.chat("hello").await;
    assert_eq!(
        stage.platform.state.get().greetings[0]["d"]["intents"].as_u64().unwrap() & MESSAGE_CONTENT,
        0
    );
    assert!(stage.cli("doctor").await.contains("warn  discord: the Message Content intent is off"));
}

#[tokio::test]
async fn a_process_speaks_only_on_its_own_shards() {
    let mut stage = Stage::discord().await;
    stage.set("discord.shard_count = 2\ndiscord.shards = [1]");
    let _bot = stage.start().await;
    assert_eq!(
        (
            SERVER.parse::<u64>().unwrap() >> 22,
            &stage.platform.state.get().greetings[0]["d"]["shard"]
        ),
        (1, &json!([1, 2]))
    );
    stage.say("private chats are on shard 0");
    stage.platform.post(Post {
        chat: 50,
        sender: 2,
        text: "on shard 1",
        mentions_bot: true,
        file: None,
    });
    stage.hears("on shard 1").await;
    assert_eq!(stage.model.calls(), 1);
    stage.set("discord.shards = [0]");
    let _other = stage.start().await;
    stage.hears("on shard 0").await;
}

#[tokio::test]
async fn files_come_only_from_discord() {
    let stage = Stage::discord().await;
    let _bot = stage.start().await;
    let elsewhere =
        json!([{ "id": "1", "filename": "a.txt", "url": format!("{}/models", stage.model.url) }]);
    stage.platform.post_with(Post::private(1, "read this"), json!({ "attachments": elsewhere }));
    assert!(!stage.hears("I left out a.txt").await.text.contains("test-model"));
}

#[tokio::test]
async fn catching_up_looks_up_only_those_who_called_and_the_latest_speakers() {
    let stage = Stage::discord().await;
    let bot = stage.start().await;
    let say = |sender, text, mentions_bot| {
        stage.platform.post(Post { chat: 50, mentions_bot, ..Post::private(sender, text) })
    };
    say(1, "hello", true);
    stage.hears("hello").await;
    bot.kill().await;
    (100..250).for_each(|sender| _ = say(sender, "chatter", false));
    say(1, "still there?", true);
    let _bot = stage.start().await;
    stage.hears("still there?").await;
    let calls = &stage.platform.chats.get().calls;
    assert_eq!(calls.iter().filter(|(call, _)| call.contains("/members/")).count(), 8);
}

#[tokio::test]
async fn a_long_personal_response_is_private_in_all_its_parts() {
    let mut stage = Stage::discord().await;
    stage.set(&format!("access.owners = ['discord:1']\npersona = '{}'", "word ".repeat(500)));
    let _bot = stage.start().await;
    let id = stage.platform.state.change(|server| server.snowflake()).to_string();
    let command = json!({ "id": id, "application_id": "900", "type": 2, "token": "t", "channel_id": "50", "guild_id": "4194304", "member": { "user": { "id": "1" } }, "data": { "name": "persona" } });
    stage.platform.dispatch("INTERACTION_CREATE", command);
    let chats = &stage.platform.chats;
    chats
        .until(|chats| {
            chats
                .calls
                .iter()
                .any(|(call, body)| call == "POST webhooks/900/t" && body["flags"] == 68)
        })
        .await;
    assert!(chats.get().calls.iter().any(|(_, body)| body["data"]["flags"] == 64));
    assert!(chats.get().sent.is_empty());
}

#[tokio::test]
async fn a_private_response_whose_token_is_gone_goes_to_the_private_chat() {
    let stage = Stage::discord().await;
    let _bot = stage.start().await;
    let id = stage.platform.state.change(|server| server.snowflake()).to_string();
    let command = json!({ "id": id, "application_id": "900", "type": 2, "token": "expired", "channel_id": "50", "guild_id": "4194304", "member": { "user": { "id": "1" } }, "data": { "name": "id" } });
    stage.platform.dispatch("INTERACTION_CREATE", command);
    assert_eq!(stage.hears("Your id").await.chat, 1);
}
