//! A turn: the work of answering a conversation's unanswered messages, in seven steps.
//!
//! 1. [`receive`] stores a message, raises the version and sets the timer.
//! 2. [`acquire`] takes the lease when the timer is due.
//! 3. [`generate`] asks the [`Responder`], and hangs up if the version rises.
//! 4. [`stage`] puts the reply in the outbox.
//! 5. [`gate`] checks that the reply is still fresh, right before each part leaves.
//! 6. The adapter sends the part.
//! 7. [`settle`] records what came of it, and after the last part ends the turn.
//!
//! Step 1 is called by intake, and the rest run below. All but 3 and 6 are one transaction, and
//! every write after step 2 goes through [`Turn::step`], which requires our fence.
//!
//! A turn can also end without a reply: [`skip`], [`no_reply`], [`failure`], [`cancel`] and
//! [`takeover`] each describe one way, built from the pieces in [`ending`].

mod acquire;
pub mod acting;
pub mod approval;
mod attempt;
pub mod cancel;
mod conclude;
mod context;
mod cut;
pub mod delivery;
pub mod effect;
mod ending;
mod entries;
mod error;
mod failure;
mod freshness;
mod gate;
mod generate;
mod generation;
pub mod handoff;
pub mod head_start;
mod hearing;
pub mod held;
mod held_gate;
mod lease;
pub mod lost;
mod no_reply;
pub mod outgoing;
mod question;
pub mod receive;
mod responder;
pub mod revise;
mod settle;
mod skip;
mod stage;
pub mod takeover;
mod unseen;

use std::time::Duration;

use tokio::{sync::OwnedSemaphorePermit, time::sleep};
use tracing::Instrument;

use self::{
    acquire::{Acquired, acquire_or_count_fault},
    attempt::{Ended, Step},
    gate::gate,
    generate::generate,
    lease::Turn,
    settle::{Next, settle},
    stage::stage,
};
pub use self::{
    attempt::{ATTEMPTS, Attempt},
    context::Context,
    error::{Blame, FailedAttempt, GenerationError},
    generation::Generation,
    question::{MessageWithFiles, Question},
    responder::{Answer, Ask, ReplyText, Responder, Slots, Trial},
};
use crate::{
    ids::ConversationId,
    platform::{Priority, Sent},
    support::time::back_off,
};

pub struct Permits {
    /// Held until step 2 has ended.
    pub start: OwnedSemaphorePermit,
    /// Held until step 3 has ended.
    pub slot: OwnedSemaphorePermit,
}

/// Takes a conversation whose timer is due through steps 2 to 7.
pub async fn run(
    context: Context<'_>,
    responder: &dyn Responder,
    conversation: ConversationId,
    permits: Permits,
) {
    let watch = context.store.shared.signals.watch(conversation);

    // 2. Acquire.
    let Some(acquired) = acquire_or_count_fault(context, conversation, permits.start).await else {
        return;
    };
    let Attempt { covers, fence, .. } = acquired.attempt;
    let turn = Turn::new(context, acquired.attempt, acquired.conversation.address.clone(), watch);

    let span = tracing::info_span!("turn", %conversation, version = %covers, %fence);
    // Boxed, or each future that wraps it would hold another copy.
    let answer = Box::pin(answer(&turn, responder, acquired, permits.slot));
    let answered = turn.renewing_lease(answer).instrument(span).await;
    if let Some(nonce) = turn.unmade_effect.take() {
        let _ = context.store.commit(move |tx, _| effect::withdraw(tx, conversation, &nonce)).await;
    }
    if let (Err(Ended), Some(written)) = (answered, turn.written.take()) {
        unseen::keep(context.store, conversation, written).await;
    }
}

async fn answer(
    turn: &Turn<'_>,
    responder: &dyn Responder,
    acquired: Acquired,
    slot: OwnedSemaphorePermit,
) -> Step<()> {
    if acquired.has_staged_reply {
        // The last holder has paid for a reply, and left it in the outbox.
        drop(slot);
    } else {
        acting::approved::carry_out(turn, responder).await?;
        // 3. Generate.
        let draft = generate(turn, responder, acquired, slot).await?;
        // 4. Stage.
        turn.step(move |tx, bot, attempt| stage(tx, bot, attempt, &draft).map(Ok)).await?;
    }
    let (adapter, mut failed_sends) = (turn.context.adapter, 0);
    loop {
        // 5. Gate, after any wait for a rate limit.
        turn.watching(adapter.wait_to_send(&turn.room, Priority::Reply)).await?;
        let outgoing = turn.step_while_hearing(gate).await?;

        // 6. Send. Nothing interrupts this, for its outcome would then be unknown.
        let (sent, part) = (outgoing.send(turn.context).await, outgoing.part);
        failed_sends = match &sent {
            Sent::Delivered(_) | Sent::RefusedMarkup | Sent::RefusedToken => 0,
            Sent::RefusedForNow(cause)
            | Sent::RefusedForGood(cause)
            | Sent::Unknown(cause)
            | Sent::UnknownForGood(cause) => {
                tracing::warn!(cause, "a part of the reply was not confirmed");
                failed_sends + 1
            }
        };

        // 7. Settle. If this write fails it is retried, and the send never is.
        match turn
            .step(move |tx, bot, attempt| settle(tx, bot, attempt, &part, &sent).map(Ok))
            .await?
        {
            Next::Done => break,
            Next::Part { begun } => turn.has_sent_a_part.set(begun),
        }
        if failed_sends > 0 {
            turn.watching(sleep(back_off(failed_sends, Duration::from_secs(30)))).await?;
        }
    }
    tracing::info!("turn settled");
    Ok(())
}
