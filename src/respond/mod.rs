//! The responders: who answers in step 3 of a turn.

pub mod agent;
pub mod model;
