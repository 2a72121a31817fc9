//! Webhooks, and several processes on PostgreSQL.

use serde_json::Value;

use crate::{
    fakes::{Platform, Post, telegram::Telegram},
    stage::{Bot, Stage, http, on_server},
};

/// Starts a process with a webhook, and returns the address at which it listens.
async fn start_hooked(stage: &mut Stage<Telegram>) -> (Bot, String) {
    stage.set("telegram.webhook_url = 'https://example.org/hook'\ntelegram.webhook_listen = '127.0.0.1:0'");
    let bot = stage.spawn();
    bot.says("the webhook is registered").await;
    let address = bot.says("listening for webhooks on ").await;
    (bot, format!("http://{address}/hook"))
}

/// Repeats the update at one address after another until it gets a 200, as Telegram does.
async fn deliver(telegram: &Telegram, update: &Value, addresses: impl Iterator<Item = &String>) {
    let secret = telegram.state.get().webhook["secret_token"].as_str().unwrap().to_owned();
    for address in addresses {
        let sent = http()
            .post(address)
            .header("x-telegram-bot-api-secret-token", &secret)
            .json(update)
            .send()
            .await;
        if sent.is_ok_and(|response| response.status() == 200) {
            return;
        }
    }
    panic!("no process took {update}");
}

fn take_updates(telegram: &Telegram) -> Vec<Value> {
    telegram.state.change(|server| std::mem::take(&mut server.updates))
}

#[tokio::test]
async fn a_webhook_takes_only_telegrams_updates_in_any_order_and_gives_way_to_polling() {
    let mut stage = Stage::telegram().await;
    let (bot, hook) = start_hooked(&mut stage).await;
    let secret = stage.platform.state.get().webhook["secret_token"].as_str().unwrap().to_owned();
    let post = async |secret: &str, body: String| {
        http()
            .post(&hook)
            .header("x-telegram-bot-api-secret-token", secret)
            .body(body)
            .send()
            .await
            .map(|response| response.status().as_u16())
    };
    assert_eq!(
        (
            post("wrong", "{}".into()).await.unwrap(),
            post(&secret, "nonsense".into()).await.unwrap()
        ),
        (401, 200)
    );
    assert!(post(&secret, " ".repeat(5 << 20)).await.ok().is_none_or(|status| status == 413));
    assert_eq!(http().get(hook.replace("hook", "metrics")).send().await.unwrap().status(), 404);

    stage.model.hold();
    stage.say("first");
    stage.say("second");
    let updates = take_updates(&stage.platform);
    for update in [&updates[1], &updates[0], &updates[1]] {
        deliver(&stage.platform, update, [&hook].into_iter()).await;
    }
    bot.kill().await;
    stage.say("third");
    stage.unset("telegram.webhook_url");
    stage.unset("telegram.webhook_listen");
    stage.model.release();
    let _bot = stage.start().await;
    stage.hears("third").await;
    assert_eq!(stage.transcript().await, ["Re: first + second + third"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn three_processes_answer_once_through_a_kill_and_broken_connections() {
    const PEOPLE: i64 = 30;
    let mut stage = Stage::telegram().await.on_postgres().await;
    stage.set("debounce.max_stall = 'never'\nmodel.max_concurrent = 100");
    let (mut bots, mut hooks) = (Vec::new(), Vec::new());
    for _ in 0..3 {
        let (bot, hook) = start_hooked(&mut stage).await;
        bots.push(bot);
        hooks.push(hook);
    }
    let database = stage.unset("database").unwrap();
    stage.set(&format!("database = '{database}'"));
    let name = database.rsplit('/').next().unwrap().split('?').next().unwrap();

    stage.model.hold();
    for word in ["one", "two", "three"] {
        for person in 1..=PEOPLE {
            stage.platform.post(Post::private(person, word));
        }
        for (at, update) in take_updates(&stage.platform).iter().enumerate() {
            deliver(&stage.platform, update, hooks.iter().cycle().skip(at + word.len()).take(20))
                .await;
            if word == "two" && at == 15 {
                on_server(format!("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{name}'")).await;
            }
        }
        stage.model.asked(word).await;
    }
    stage.model.release();
    stage.platform.chats.until(|chats| chats.sent.len() >= 5).await;
    bots.remove(0).kill().await;

    stage
        .platform
        .chats
        .until(|chats| (1..=PEOPLE).all(|person| chats.sent.iter().any(|sent| sent.chat == person)))
        .await;
    let conflicts = stage.conflicts().await;
    let sent = stage.platform.chats.get().sent.clone();
    for person in 1..=PEOPLE {
        let replies: Vec<_> = sent
            .iter()
            .filter(|sent| sent.chat == person && sent.text.starts_with("Re:"))
            .map(|sent| &sent.text)
            .collect();
        let is_in_doubt = conflicts.iter().any(|row| {
            row["kind"] == "in_doubt" && row["conversation"] == format!("telegram:{person}")
        });
        assert!(
            replies == ["Re: one + two + three"] || (replies.is_empty() && is_in_doubt),
            "{person} got {replies:?}"
        );
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_backlog_starts_two_turns_at_a_time_and_so_leaves_room_for_intake() {
    const PEOPLE: usize = 40;
    let mut stage = Stage::telegram().await.on_postgres().await;
    stage.set("model.max_concurrent = 100");
    let _bot = stage.start().await;
    let slow_leases_with_two_seats = "CREATE SEQUENCE unseated;
        CREATE FUNCTION seat() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            IF pg_try_advisory_xact_lock(1) THEN NULL;
            ELSIF pg_try_advisory_xact_lock(2) THEN NULL;
            ELSE PERFORM nextval('unseated');
            END IF;
            PERFORM pg_sleep(0.02);
            RETURN NEW;
        END $$;
        CREATE TRIGGER seat BEFORE INSERT ON leases FOR EACH ROW EXECUTE FUNCTION seat()";
    stage.sql(slow_leases_with_two_seats).await;
    for person in 1..=PEOPLE {
        stage.platform.post(Post::private(person as i64, "hello"));
    }
    stage.platform.chats.until(|chats| chats.sent.len() == PEOPLE).await;
    stage.sql("DO $$ BEGIN ASSERT NOT (SELECT is_called FROM unseated); END $$").await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn two_turns_that_cannot_start_do_not_hold_up_a_third() {
    let stage = Stage::telegram().await.on_postgres().await;
    let _bot = stage.start().await;
    let stuck_leases = "CREATE SEQUENCE starts;
        CREATE FUNCTION stick() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            IF nextval('starts') <= 2 THEN PERFORM pg_sleep(600); END IF;
            RETURN NEW;
        END $$;
        CREATE TRIGGER stick BEFORE INSERT ON leases FOR EACH ROW EXECUTE FUNCTION stick()";
    stage.sql(stuck_leases).await;
    for person in 1..=3 {
        stage.platform.post(Post::private(person, "hello"));
    }
    stage.platform.chats.until(|chats| !chats.sent.is_empty()).await;
    assert_eq!(stage.model.calls(), 1);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn processes_that_start_together_migrate_once() {
    let stage = Stage::discord().await.on_postgres().await;
    let _bots = [(); 4].map(|()| stage.spawn());
    stage.platform.chats.until(|chats| chats.connections == 4).await;
    stage.chat("hello").await;
    assert_eq!((stage.transcript().await.len(), stage.model.calls()), (1, 2));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_copy_into_postgresql_keeps_history_and_pending_turns() {
    let stage = Stage::telegram().await;
    let bot = stage.start().await;
    stage.chat("before").await;
    stage.model.hold();
    stage.say("pending");
    stage.model.asked("pending").await;
    let stage = stage.on_postgres().await;
    assert!(stage.try_cli("copy data/lullbot.db", "").await.unwrap_err().contains("stop it first"));
    bot.stop().await;
    stage.cli("copy data/lullbot.db").await;
    assert!(stage.try_cli("copy data/lullbot.db", "").await.unwrap_err().contains("not empty"));
    stage.model.release();
    let _bot = stage.start().await;
    stage.hears("pending").await;
    assert_eq!(stage.transcript().await, ["Re: before", "Re: pending"]);
    assert!(stage.model.asked("the end").await.to_string().contains("Re: before"));
}
