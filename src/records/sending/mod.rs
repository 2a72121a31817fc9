//! What is to be sent, and what has been.

pub mod outbox;
pub mod replies;
pub mod sends;
