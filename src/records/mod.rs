//! The tables, a module each, in folders by subject. These functions run inside a transition, take
//! values and decide nothing.

mod chats;
mod columns;
mod knowing;
mod logs;
pub mod reports;
mod sending;
mod turns;
mod upkeep;

pub use self::{
    access::AccessLevel,
    agent_calls::{AgentCall, CommitVerdict},
    agent_erasures::AgentErasure,
    alerts::Alert,
    approvals::{Approval, ApprovalState, Shown, WantedCall},
    bodies::{Body, Choices, FileReference, Section, Sections, Syntax, Upload},
    chats::*,
    conflicts::{Conflict, ConflictKind, Waste},
    conversations::Conversation,
    effects::{Effect, EffectOutcome, NewEffect},
    erasures::Erasure,
    errands::{Errand, Task},
    handoffs::{HandOff, HandOffCause, WaitingEntry},
    history::{Entry, History, Role},
    journal::JournalKind,
    knowing::*,
    leases::Lease,
    ledger::{CallPurpose, GenerationOutcome},
    lessons::{Lesson, LessonKind},
    logs::*,
    media::{FileContent, FileState, MessageFile, PendingFile},
    messages::{Input, Message, NewMessage, Outcome},
    notes::{NewVersion, Note},
    outbox::{Lane, Part, Purpose},
    people::{Names, Person},
    replies::{Progress, Reply},
    sending::*,
    sends::SentPart,
    spending::Spent,
    timers::DueTurn,
    turns::*,
    upkeep::*,
};

/// How far ahead of now a stored time may be before it shows that the clock has stepped back.
const CLOCK_SLACK: std::time::Duration = crate::support::time::SECOND;

/// Sums that every turn adds to are spread over so many rows.
const LANES: i64 = 16;
