//! The tables, a module each. These functions run inside a transition, take values and decide nothing.

pub mod access;
pub mod agent;
pub mod agent_erasures;
pub mod alerts;
pub mod backups;
mod columns;
pub mod conflicts;
pub mod conversations;
pub mod effects;
pub mod erasures;
pub mod facts;
pub mod handoffs;
pub mod history;
pub mod intake;
pub mod journal;
pub mod leases;
pub mod ledger;
pub mod media;
pub mod messages;
pub mod note_queue;
pub mod notes;
pub mod outbox;
pub mod people;
pub mod replies;
pub mod reports;
pub mod retention;
pub mod rooms;
pub mod sends;
pub mod spending;
pub mod timers;
pub mod versions;

/// How far ahead of now a stored time may be before it shows that the clock has stepped back.
const CLOCK_SLACK: std::time::Duration = crate::time::SECOND;

/// Sums that every turn adds to are spread over so many rows.
const LANES: i64 = 16;
