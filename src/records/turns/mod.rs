//! The state of turns under way: when they are due, who holds them, and what they have done.

pub mod agent_calls;
pub mod approvals;
pub mod effects;
pub mod handoffs;
pub mod leases;
pub mod timers;
pub mod versions;
