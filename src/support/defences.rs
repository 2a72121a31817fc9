//! The rules that keep the promises, by name. Tests take them out one at a time, to show that the
//! checker notices. In any other build `is_up` is the constant `true`.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Defence {
    /// Every write after acquiring requires our fence.
    Fence,
    /// The lease is held until the turn has settled.
    LeaseThroughGeneration,
    LeaseRenewal,
    /// A newer message makes a generation stale.
    Versions,
    /// The version is checked right before a part leaves.
    Gate,
    /// A staged reply covers the version it was made for, whoever sends it.
    CoveredVersion,
    /// A part that may have arrived is repeated only where the platform can tell.
    NoBlindResend,
    /// Settling leaves the timer of a newer message alone.
    TimerOutlivesTurn,
    /// After a slow page of updates, the process hears only once it has polled again.
    PollAfterSlowPage,
    /// A message from a chat's former id is filed in the room that the chat has become.
    FormerChats,
    /// A takeover stops the answer under way, even a sealed one.
    Takeover,
    /// An effect waits until the person has been quiet for a while.
    EffectLull,
    /// An effect begins only if no newer message exists.
    EffectGate,
    /// Checking that the person has not written since what an approval names.
    ApprovalGate,
    /// A call that its turn has made before gets the stored result.
    EffectRecord,
    /// A newer message does not cut an effect short.
    EffectRunsOn,
    /// An answer whose agent has committed is not dropped.
    CommitSeals,
    /// A message to which an agent has committed is not put to it again.
    CommitOnce,
    /// A call that may have reached an agent is not repeated.
    CallOnce,
    /// One member's tool result is left out of another's prompt.
    OwnResults,
    NoteCheck,
    NoteMerge,
    NoteQueue,
}

impl Defence {
    #[cfg(not(test))]
    pub const fn is_up(self) -> bool {
        true
    }

    #[cfg(test)]
    pub fn is_up(self) -> bool {
        !TAKEN_OUT.get().contains(&self)
    }
}

#[cfg(test)]
thread_local! {
    pub static TAKEN_OUT: std::cell::Cell<&'static [Defence]> = const { std::cell::Cell::new(&[]) };
}
