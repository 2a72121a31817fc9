//! One holder's attempt at a turn, and how its steps say that it is over.

use crate::{
    ids::{ConversationId, Fence, GenerationId, Version},
    store::Result,
};

/// A turn fails after so many generations of its own have failed or crashed.
pub const ATTEMPTS: u32 = 5;

/// One lease's attempt at a turn. `covers` is the version that it answers.
#[derive(Clone, Copy)]
pub struct Attempt {
    pub conversation: ConversationId,
    pub fence: Fence,
    /// Set once the responder has begun, or when a staged reply is resumed.
    pub generation: Option<GenerationId>,
    pub covers: Version,
}

/// This process's work on the turn is over, and everything has been recorded. Steps return it to
/// stop the turn.
pub struct Ended;

pub type Step<T> = Result<T, Ended>;
