//! What is to be sent, and what has been.

pub mod bodies;
pub mod offers;
pub mod outbox;
pub mod replies;
pub mod sends;
pub mod uploads;
