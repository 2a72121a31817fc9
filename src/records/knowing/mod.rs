//! What the bot keeps beyond one conversation.

pub mod note_queue;
pub mod notes;
pub mod vectors;
