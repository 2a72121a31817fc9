//! The real binary against fake platforms and a fake model, all on loopback.
//!
//! Tests that need PostgreSQL, Chromium or Python are ignored by default. `.ci/run` runs them.

/// Runs each test on Telegram and Discord, and once more on PostgreSQL.
macro_rules! everywhere {
    ($($test:ident),* $(,)?) => {
        everywhere!(@in telegram, [], Stage::telegram().await, $($test)*);
        everywhere!(@in discord, [], Stage::discord().await, $($test)*);
        everywhere!(@in postgres, [ignore = "needs PostgreSQL"], Stage::telegram().await.on_postgres().await, $($test)*);
    };
    (@in $module:ident, $attributes:tt, $stage:expr, $($test:ident)*) => {
        mod $module {
            use crate::stage::Stage;
            $(everywhere!(@one $attributes, $stage, $test);)*
        }
    };
    (@one [$($attribute:meta)?], $stage:expr, $test:ident) => {
        #[tokio::test]
        $(#[$attribute])?
        async fn $test() {
            super::$test($stage).await;
        }
    };
}

/// The same, and on LINE and WhatsApp too.
macro_rules! on_every_platform {
    ($($test:ident),* $(,)?) => {
        everywhere!($($test),*);
        everywhere!(@in line, [], Stage::line().await, $($test)*);
        everywhere!(@in whatsapp, [], Stage::whatsapp().await, $($test)*);
    };
}

/// Runs each test on both stores.
macro_rules! on_both_stores {
    ($($test:ident),* $(,)?) => {
        everywhere!(@in sqlite, [], Stage::telegram().await, $($test)*);
        everywhere!(@in postgres, [ignore = "needs PostgreSQL"], Stage::telegram().await.on_postgres().await, $($test)*);
    };
}

mod admin;

mod agent;
mod agent_memory;
mod approvals;
mod browser;
mod cluster;
mod commands;
mod community;
mod conformance;
mod context;
mod crashes;
mod discord;
mod fakes;
mod faults;
mod figures;
mod files;
mod first_run;
mod forgetting;
mod groups;
mod handoff;
mod knowledge;
mod layers;
mod line;
mod media;
mod models;
mod notes;
mod openapi;
mod parts;
mod providers;
mod relays;
mod stage;
mod storage;
mod teaching;
mod telegram;
mod tool_failures;
mod tools;
mod transcripts;
mod upgrade;
mod whatsapp;
