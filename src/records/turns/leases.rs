//! Who is working on a conversation's turn. Fences only rise, so rows are never deleted.

use std::time::Duration;

use crate::{
    ids::{ConversationId, Fence, GenerationId, Version, WorkerId},
    records::CLOCK_SLACK,
    store::{Result, Signal, Tx, from_row, params},
    support::time::Time,
};

#[derive(Default)]
pub struct Lease {
    pub fence: Fence,
    pub holder: Option<WorkerId>,
    renewed_at: Time,
    expires_at: Time,
    pub generation: Option<GenerationId>,
}

from_row!(Lease: fence, holder, renewed_at, expires_at, generation);

impl Lease {
    /// A lease that was renewed in the future shows that the clock has stepped back.
    pub fn is_live(&self, now: Time) -> bool {
        self.holder.is_some() && self.expires_at > now && self.renewed_at <= now + CLOCK_SLACK
    }

    /// An expired lease is still its holder's until somebody takes it.
    pub fn is_held_with(&self, fence: Fence) -> bool {
        self.holder.is_some() && self.fence == fence
    }
}

pub fn get(tx: &Tx, id: ConversationId) -> Result<Lease> {
    let get = "SELECT fence, holder, renewed_at, expires_at, generation_id FROM leases
               WHERE conversation_id = ?1";
    Ok(tx.optional(get, params![id])?.unwrap_or_default())
}

/// Takes the lease, if its fence is still the one that was read.
pub fn take(
    tx: &Tx,
    id: ConversationId,
    read: Fence,
    covers: Version,
    holder: &WorkerId,
    ttl: Duration,
) -> Result<Option<Fence>> {
    let taken = tx.execute(
        "INSERT INTO leases (conversation_id, fence, holder, renewed_at, expires_at, covers)
         VALUES (?1, 1, ?3, ?4, ?5, ?6)
         ON CONFLICT (conversation_id) DO UPDATE
             SET fence = leases.fence + 1, holder = ?3, renewed_at = ?4, expires_at = ?5,
                 covers = ?6, generation_id = NULL
             WHERE leases.fence = ?2",
        params![id, read, holder, tx.now, tx.now + ttl, covers],
    )?;
    Ok((taken > 0).then_some(Fence(read.0 + 1)))
}

pub fn assign(tx: &Tx, id: ConversationId, generation: GenerationId) -> Result<()> {
    let assign = "UPDATE leases SET generation_id = ?2 WHERE conversation_id = ?1";
    tx.write(assign, params![id, generation])
}

pub fn renew(tx: &Tx, id: ConversationId, ttl: Duration) -> Result<()> {
    let renew = "UPDATE leases SET renewed_at = ?2, expires_at = ?3 WHERE conversation_id = ?1";
    tx.write(renew, params![id, tx.now, tx.now + ttl])
}

pub fn release(tx: &Tx, id: ConversationId) -> Result<()> {
    let release =
        "UPDATE leases SET holder = NULL, generation_id = NULL WHERE conversation_id = ?1";
    tx.write(release, params![id])
}

/// Releases the lease and raises the fence, so that its holder can write no more.
pub fn revoke(tx: &Tx, id: ConversationId) -> Result<()> {
    tx.signal(Signal::Overtaken(id));
    tx.write("UPDATE leases SET fence = fence + 1 WHERE conversation_id = ?1", params![id])?;
    release(tx, id)
}

/// The turns of this holder that nothing has overtaken.
pub fn undisturbed(tx: &Tx, holder: &WorkerId) -> Result<Vec<ConversationId>> {
    tx.all(
        "SELECT l.conversation_id FROM leases l JOIN versions v USING (conversation_id)
         WHERE l.holder = ?1 AND v.current = l.covers",
        params![holder],
    )
}
