//! What a turn needs of its process.

use tokio_util::sync::CancellationToken;

use crate::{
    bot::BotStore,
    platform::{Adapter, Address, HearingMonitor},
};

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub store: &'a BotStore,
    pub adapter: &'a dyn Adapter,
    pub hearing: &'a HearingMonitor,
    pub stopping: &'a CancellationToken,
}

impl Context<'_> {
    /// True if every message that the platform has for this room is stored, and the store takes
    /// writes.
    pub fn hears(&self, room: &Address) -> bool {
        self.hearing.is_caught_up()
            && !self.store.shared.is_failing()
            && self.adapter.has_caught_up(room)
    }
}
