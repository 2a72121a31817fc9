//! One holder's attempt at a turn, and how its steps say that it is over.

use crate::{
    ids::{ConversationId, Fence, GenerationId, Version},
    store::Result,
};

/// A turn fails after so many generations of its own have failed or crashed.
pub const ATTEMPTS: u32 = 5;

/// What a holder knows of its turn.
#[derive(Clone, Copy)]
pub struct Attempt {
    pub conversation: ConversationId,
    pub fence: Fence,
    /// Set once the responder has begun, or when a staged reply is resumed.
    pub generation: Option<GenerationId>,
    pub covers: Version,
}

/// The turn is no longer ours. All that had to be recorded is, and there is nothing left to do.
pub struct Ended;

pub type Step<T> = Result<T, Ended>;
