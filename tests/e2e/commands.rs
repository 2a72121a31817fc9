//! `chat`, `init`, `doctor` and `replay`.

use std::{fs, os::unix::fs::PermissionsExt};

use crate::{
    fakes::telegram::TOKEN,
    stage::{Bot, Stage, finish},
};

#[tokio::test]
async fn with_nothing_set_the_bare_command_rehearses() {
    let stage = Stage::telegram().await;
    let bare = stage.command(&[]);
    fs::remove_file(stage.path("lullbot.toml")).unwrap();
    assert_eq!(
        finish(bare, "hi\r\nthere\n").await.unwrap(),
        "bot> (rehearsal model) You wrote “hi”, “there”\n"
    );
}

#[tokio::test]
async fn chat_leaves_other_platforms_turns_alone() {
    let stage = Stage::telegram().await;
    let bot = stage.start().await;
    stage.model.hold();
    stage.say("for Telegram");
    stage.model.asked("Telegram").await;
    bot.stop().await;
    stage.model.release();
    assert_eq!(stage.try_cli("chat", "hello").await.unwrap(), "bot> Re: hello\n");
    assert_eq!(stage.model.calls(), 2);
}

#[tokio::test]
async fn a_dotenv_file_is_enough_to_run() {
    let stage = Stage::telegram().await;
    let bare = stage.command(&[]);
    fs::remove_file(stage.path("lullbot.toml")).unwrap();
    let (telegram, model) = (&stage.platform.url, &stage.model.url);
    let variables = format!(
        "\u{feff}TELEGRAM_BOT_TOKEN=\" {TOKEN} \"\r\nTELEGRAM_API_URL={telegram}\r\nexport OPENAI_BASE_URL={model}/\r\nLULLBOT_MODEL=m\r\n"
    );
    fs::write(stage.path(".env"), variables).unwrap();
    let bot = Bot::watch(bare);
    stage.say(&format!("/claim {}", bot.says("/claim ").await));
    stage.chat("Is it on?").await;
}

#[tokio::test]
async fn the_proxy_variables_are_respected() {
    let mut stage = Stage::telegram().await;
    // Nothing listens there, and the fake serves as the proxy.
    stage.set("model.base_url = 'http://127.0.0.1:9/v1'");
    let mut chat = stage.command(&["chat"]);
    chat.env("HTTP_PROXY", stage.model.url.trim_end_matches("/v1"));
    assert_eq!(finish(chat, "hello").await.unwrap(), "bot> Re: hello\n");
}

#[tokio::test]
async fn init_writes_a_private_file_that_suits_a_local_model_and_overwrites_nothing() {
    let stage = Stage::telegram().await;
    let init = |token: &str| {
        format!(
            "init -c new.toml --platform telegram --token {token} --api-url {} --base-url {}",
            stage.platform.url, stage.model.url
        )
    };
    assert!(stage.try_cli(&init("700:wrong"), "").await.unwrap_err().contains("@BotFather"));
    assert!(!stage.path("new.toml").exists());
    stage.cli(&init(TOKEN)).await;
    let written = fs::read_to_string(stage.path("new.toml")).unwrap();
    assert!(
        ["name = \"test-model\"", "max_concurrent = 1", "context_tokens = 8192"]
            .iter()
            .all(|line| written.contains(line)),
        "{written}"
    );
    assert_eq!(fs::metadata(stage.path("new.toml")).unwrap().permissions().mode() & 0o777, 0o600);
    assert!(stage.try_cli(&init(TOKEN), "").await.unwrap_err().contains("--force"));
    assert!(!stage.cli("doctor -c new.toml").await.contains("FAIL"));
}

#[tokio::test]
async fn init_sets_up_an_agent_and_what_the_bot_is_for() {
    let stage = Stage::telegram().await;
    let init = format!("init -c new.toml --force --no-check --platform telegram --token {TOKEN}");
    let written =
        || fs::read_to_string(stage.path("new.toml")).unwrap().parse::<toml::Table>().unwrap();
    stage
        .cli(&format!("{init} --agent http://127.0.0.1:9/hook --allow telegram:5,telegram:-6"))
        .await;
    assert_eq!(written()["agent"]["token"].as_str().unwrap().len(), 32);
    assert_eq!(written()["access"]["allow"].as_array().unwrap().len(), 2);
    assert!(written()["admin"].get("token").is_none() && !written().contains_key("model"));

    stage.cli(&format!("{init} --persona Sell\"bikes --patience patient --open --admin")).await;
    assert_eq!(written()["persona"].as_str(), Some("Sell\"bikes"));
    assert_eq!(written()["debounce"]["patience"].as_str(), Some("patient"));
    assert!(written()["admin"].get("token").is_some() && written().contains_key("budget"));
}

#[tokio::test]
async fn doctor_gives_each_failure_its_fix_and_never_polls() {
    let stage = Stage::telegram().await;
    stage
        .platform
        .state
        .change(|server| server.webhook = serde_json::json!({ "url": "https://example.org" }));
    stage.model.script(|_, _| Some(crate::fakes::model::refusal(404, "no")));
    let report = stage.try_cli("doctor", "").await.unwrap_err();
    assert!(
        ["deleteWebhook", "set name to one of test-model", "2 of the checks failed"]
            .iter()
            .all(|words| report.contains(words)),
        "{report}"
    );
    assert!(stage.platform.chats.get().connections == 0 && !stage.path("data").exists());
}

#[tokio::test]
async fn replay_reads_logs_as_people_save_them() {
    let stage = Stage::telegram().await;
    let clean = "{\"at\":1,\"chat\":\"1\",\"sender\":\"2\",\"text\":\"so,\"}\n{\"at\":3,\"chat\":\"1\",\"sender\":\"2\",\"text\":\"Why?\"}";
    let saved = format!("\u{feff}{}\r\n\r\n", clean.replace('\n', "\r\n").replace("\"2\"", "2"));
    let windows = stage.try_cli("replay - --windows", clean).await.unwrap();
    assert!(windows.ends_with("000}\n{\"window_ms\": 100}\n"), "{windows}");
    assert_eq!(stage.try_cli("replay - --windows", &saved).await.unwrap(), windows);
    for (broken, words) in [
        (clean.replace(":3,", ":1700000000000,"), "line 2: `at` must be in Unix seconds"),
        (clean.replace("text", "txt"), "line 1: missing field `text`"),
    ] {
        assert!(stage.try_cli("replay -", &broken).await.unwrap_err().contains(words));
    }
    let line = |n: u32| {
        format!(
            "{{\"at\":{},\"chat\":1,\"sender\":1,\"text\":\"{}\"}}\n",
            n / 2 * 60 + n % 2,
            ["so,", "why?"][n as usize % 2]
        )
    };
    assert!(
        stage
            .try_cli("replay -", &(0..200).map(line).collect::<String>())
            .await
            .unwrap()
            .contains("With patience = \"patient\": 0 split answers")
    );
}
