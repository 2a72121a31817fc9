//! The tables, a module each, in folders by subject. These functions run inside a transition, take
//! values and decide nothing.

mod chats;
mod columns;
mod knowing;
mod logs;
pub mod reports;
mod sending;
mod turns;
mod upkeep;

pub use self::{chats::*, knowing::*, logs::*, sending::*, turns::*, upkeep::*};

/// How far ahead of now a stored time may be before it shows that the clock has stepped back.
const CLOCK_SLACK: std::time::Duration = crate::support::time::SECOND;

/// Sums that every turn adds to are spread over so many rows.
const LANES: i64 = 16;
