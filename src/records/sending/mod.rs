//! What is to be sent, and what has been.

pub mod bodies;
pub mod offers;
pub mod outbox;
pub mod replies;
pub mod reply_tokens;
pub mod sends;
pub mod statuses;
pub mod uploads;
