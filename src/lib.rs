//! lullbot is a program, not a library: see its README. `docs/architecture.md` has a map of this code.

#![cfg_attr(not(test), warn(clippy::unwrap_used, clippy::expect_used, clippy::string_slice))]

mod access;
#[path = "../adapters/mod.rs"]
mod adapters;
mod admin;
#[cfg(feature = "bench")]
#[doc(hidden)]
pub mod bench;
mod bot;
mod budget;
mod cli;

mod debounce;
mod defences;
mod files;
mod http_server;
mod ids;
mod intake;
mod jobs;
mod knowledge;
mod mcp;
mod media;
mod metrics;
mod model;
mod net;
mod notes;
mod notices;
mod phrases;
mod platform;

mod records;
mod render;
mod report;
mod respond;
mod secret;
mod settings;
#[cfg(test)]
mod simulation;
mod store;
mod text;
mod time;
mod tokens;
mod turn;
mod worker;

#[doc(hidden)]
pub use cli::main;
