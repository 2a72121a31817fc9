//! lullbot is a program, not a library: see its README. `docs/architecture.md` has a map of this code.

#![cfg_attr(not(test), warn(clippy::unwrap_used, clippy::expect_used, clippy::string_slice))]

#[path = "../adapters/mod.rs"]
mod adapters;
mod admin;
#[cfg(feature = "bench")]
#[doc(hidden)]
pub mod bench;
mod bot;
mod cli;
mod debounce;
mod document;
mod ids;
mod intake;
mod knowledge;
mod layout;
mod mcp;
mod media;
mod model;
mod net;
mod notes;
mod notices;
mod platform;
mod records;
mod render;
mod report;
mod respond;
mod settings;
#[cfg(test)]
mod simulation;
mod store;
mod support;
mod text;
mod turn;
mod worker;

#[doc(hidden)]
pub use cli::main;
