//! What the bot keeps beyond one conversation.

pub mod askings;
pub mod lessons;
pub mod note_queue;
pub mod notes;
pub mod vectors;
