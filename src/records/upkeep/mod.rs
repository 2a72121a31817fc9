//! Work beside the turns.

pub mod agent_erasures;
pub mod alerts;
pub mod backups;
pub mod erasures;
pub mod errands;
pub mod intake;
pub mod retention;
pub mod values;
