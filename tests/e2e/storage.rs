//! A database that is locked, full, damaged, newer, old or restored.

use std::fs;

use rusqlite::Connection;

use crate::{
    fakes::Platform,
    stage::{Stage, http},
};

const DATABASE: &str = "data/lullbot.db";

/// Holds the write lock until dropped.
pub fn lock(stage: &Stage<impl Platform>) -> Connection {
    let connection = Connection::open(stage.path(DATABASE)).unwrap();
    connection.execute_batch("BEGIN IMMEDIATE").unwrap();
    connection
}

#[tokio::test]
async fn while_it_is_locked_nothing_is_acknowledged_and_health_fails() {
    let mut stage = Stage::telegram().await;
    let (bot, admin) = stage.start_with_admin().await;
    let lock = lock(&stage);
    stage.say("one");
    bot.says("locked by another program").await;
    assert_eq!(stage.platform.state.get().updates.len(), 1);
    assert_eq!(http().get(format!("{}/healthz", admin.url)).send().await.unwrap().status(), 503);
    bot.kill().await;
    drop(lock);
    let _bot = stage.start().await;
    stage.hears("Re: one").await;
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn after_a_full_disk_it_goes_on_by_itself() {
    let stage = Stage::telegram().await;
    let bot = stage.start().await;
    stage.chat("before").await;
    let limit_files = |size| {
        rlimit::prlimit(
            bot.id() as i32,
            rlimit::Resource::FSIZE,
            Some((size, rlimit::INFINITY)),
            None,
        )
        .unwrap()
    };
    limit_files(0);
    stage.say("during");
    bot.says("disk").await;
    assert_eq!(stage.platform.state.get().updates.len(), 1);
    limit_files(rlimit::INFINITY);
    stage.hears("during").await;
    assert_eq!(stage.transcript().await, ["Re: before", "Re: during"]);
}

#[tokio::test]
async fn a_damaged_or_newer_database_is_refused_untouched() {
    let stage = Stage::telegram().await;
    fs::create_dir(stage.path("data")).unwrap();
    Connection::open(stage.path(DATABASE))
        .unwrap()
        .pragma_update(None, "user_version", 999)
        .unwrap();
    let newer = fs::read(stage.path(DATABASE)).unwrap();
    for (content, cause) in [(newer, "newer lullbot"), (vec![b'x'; 4096], "corrupt")] {
        fs::write(stage.path(DATABASE), &content).unwrap();
        for command in ["run", "conflicts", "doctor", "backup copy.db"] {
            assert!(stage.try_cli(command, "").await.unwrap_err().contains(cause), "{command}");
        }
        assert_eq!(fs::read(stage.path(DATABASE)).unwrap(), content);
    }
}

#[tokio::test]
async fn a_restored_backup_answers_nothing_twice() {
    let stage = Stage::discord().await;
    let bot = stage.start().await;
    stage.chat("before").await;
    stage.model.hold();
    stage.say("pending");
    stage.model.asked("pending").await;
    stage.cli("backup copy.db").await;
    assert!(stage.try_cli("backup copy.db", "").await.unwrap_err().contains("exists"));
    stage.model.release();
    stage.hears("pending").await;
    stage.chat("after").await;
    bot.stop().await;

    fs::remove_dir_all(stage.path("data")).unwrap();
    fs::create_dir(stage.path("data")).unwrap();
    fs::rename(stage.path("copy.db"), stage.path(DATABASE)).unwrap();
    let _bot = stage.start().await;
    stage.hears("restored from a backup").await;
    assert_eq!(stage.transcript().await.len(), 4);
    assert!(stage.model.asked("the end").await.to_string().contains("Re: before"));
}

on_both_stores!(retention_prunes_all_but_what_a_turn_needs);

async fn retention_prunes_all_but_what_a_turn_needs(stage: Stage<impl Platform>) {
    let bot = stage.start().await;
    stage.chat("ancient").await;
    stage.model.hold();
    stage.say("pending");
    stage.model.asked("pending").await;
    bot.stop().await;
    let age = "UPDATE messages SET stored_at = 1; UPDATE entries SET at = 1; UPDATE generations SET started_at = 1";
    stage.sql(age).await;
    let bot = stage.start().await;
    bot.says("pruned").await;
    stage.model.release();
    stage.hears("pending").await;
    stage.chat("later").await;
    assert!(!stage.model.asked("later").await.to_string().contains("ancient"));
}
