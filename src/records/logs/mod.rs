//! What happened, and what it cost.

pub mod conflicts;
pub mod journal;
pub mod ledger;
pub mod spending;
