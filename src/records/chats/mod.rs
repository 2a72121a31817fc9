//! Who talks where, and what was said.

pub mod access;
pub mod conversations;
pub mod early_deletions;
pub mod history;
pub mod media;
pub mod messages;
pub mod people;
pub mod rooms;
