//! What an owner meets in the first minutes with a running bot.

use crate::stage::Stage;

#[tokio::test]
async fn an_unclaimed_bot_says_how_to_claim_it_at_each_start_and_then_lists_who_is_let_in() {
    let mut stage = Stage::telegram().await;
    stage.unset("access.open");
    stage.unset("access.owners");
    stage.set("access.deny = ['telegram:66']");
    let bot = stage.start().await;
    stage.say("/start");
    stage.hears("no owner yet").await;
    stage.say("/start");
    stage.say(&format!("/claim {}", bot.says("/claim ").await));
    stage.hears("You now own").await;
    let told = stage.transcript().await;
    assert_eq!(told.iter().filter(|line| line.contains("no owner yet")).count(), 2, "{told:?}");

    stage.say("/allow 55");
    stage.say("/allow");
    let list = stage.hears("Owners:").await.text;
    assert!(list.contains("Allowed:\n• telegram:55\n\nBlocked:\n• telegram:66\n"), "{list}");
}

#[tokio::test]
async fn the_owners_welcome_is_formatted() {
    let mut stage = Stage::telegram().await;
    stage.set("welcome = 'Welcome to **Hats & Co**!'");
    let _bot = stage.start().await;
    stage.say("/start");
    assert_eq!(stage.hears("Welcome").await.text, "Welcome to <b>Hats &amp; Co</b>!");
}

#[tokio::test]
async fn a_hang_up_is_logged_and_the_bot_goes_on() {
    let stage = Stage::telegram().await;
    let bot = stage.start().await;
    bot.signal("HUP").await;
    bot.says("SIGHUP").await;
    stage.chat("Still there?").await;
}

#[tokio::test]
async fn only_commands_that_ask_a_model_need_its_name() {
    let mut stage = Stage::telegram().await;
    stage.unset("model.name");
    stage.try_cli("notes put hours", "9 to 5").await.unwrap();
    assert!(stage.cli("notes show hours").await.contains("9 to 5"));
    stage.cli("conflicts").await;
    assert!(stage.try_cli("run", "").await.unwrap_err().contains("model.name is not set"));
}

#[tokio::test]
async fn health_needs_a_running_bot_and_no_listener() {
    let stage = Stage::telegram().await;
    stage.cli("notes put hours").await;
    assert!(
        stage.try_cli("health", "").await.unwrap_err().contains("telegram is not being served")
    );
    let _bot = stage.start().await;
    let is_served = async { while stage.try_cli("health", "").await.is_err() {} };
    tokio::time::timeout(crate::fakes::PATIENCE, is_served).await.unwrap();
}

#[tokio::test]
async fn init_sets_a_shop_up_with_its_folder_and_says_what_to_send() {
    let stage = Stage::telegram().await;
    let init = async |zone| {
        let mut command = stage.command(&[
            "init",
            "--platform",
            "telegram",
            "--token",
            "1:a",
            "--api-key",
            "k",
            "--no-check",
            "--force",
        ]);
        command.args([
            "--shop",
            "Hats & Co",
            "--language",
            "th",
            "--timezone",
            zone,
            "--currency",
            "THB",
            "--hours",
            "Mo-Fr 09:00-18:00",
        ]);
        crate::stage::finish(command, "").await
    };
    assert!(
        init("Bankok").await.unwrap_err().contains("timezone") && !stage.path("knowledge").exists()
    );
    assert!(init("São Paulo").await.unwrap().contains("(America/Sao_Paulo)"));
    for (flag, cause) in [("--language fr", "no phrases for `fr`"), ("--currency THB", "--shop")] {
        let refusal =
            stage.try_cli(&format!("init --platform telegram --no-check --force {flag}"), "").await;
        assert!(refusal.unwrap_err().contains(cause), "{flag}");
    }
    let said = init("bangkok").await.unwrap();
    assert!(
        ["/claim", "/teach", "/try", "not let in yet", "(Asia/Bangkok)"]
            .iter()
            .all(|words| said.contains(words)),
        "{said}"
    );
    let written: toml::Table =
        std::fs::read_to_string(stage.path("lullbot.toml")).unwrap().parse().unwrap();
    assert_eq!(written["budget"]["monthly_tokens"].as_integer(), Some(20_000_000));
    let values = [
        &written["language"],
        &written["timezone"],
        &written["handoff"]["hours"],
        &written["debounce"]["patience"],
    ];
    assert_eq!(
        values.map(|value| value.as_str().unwrap()),
        ["th", "Asia/Bangkok", "Mo-Fr 09:00-18:00", "patient"]
    );
    let has = |key: &str, words| written[key].as_str().unwrap().contains(words);
    assert!(
        has("persona", "Hats & Co")
            && has("welcome", "Hats & Co")
            && stage.path("knowledge").is_dir()
    );
    assert!(
        has("persona", "THB") && !written.contains_key("currency"),
        "the model is not paid in it"
    );
}
