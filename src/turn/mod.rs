//! A turn: the work of answering a conversation's unanswered messages, in seven steps.
//!
//! 1. [`receive`] stores a message, raises the version and sets the timer.
//! 2. [`acquire`] takes the lease when the timer is due.
//! 3. [`generate`] calls the model, and hangs up if the version rises.
//! 4. [`stage`] puts the reply in the outbox.
//! 5. [`gate`] checks that the reply is still fresh, right before each part leaves.
//! 6. The adapter sends the part.
//! 7. [`settle`] records what came of it, and after the last part ends the turn.
//!
//! Step 1 runs in the adapter's inbox, and the rest below. All but 3 and 6 are one transaction,
//! and every write after step 2 goes through [`Turn::step`], which requires our fence.

mod acquire;
pub mod delivery;
pub mod ending;
mod gate;
mod generate;
mod lease;
mod outage;
pub mod receive;
pub mod revise;
mod settle;
mod stage;

use std::time::Duration;

use tokio::{sync::OwnedSemaphorePermit, time::sleep};
use tracing::Instrument;

use self::{
    acquire::{Work, acquire},
    gate::gate,
    generate::generate,
    lease::{Attempt, Ended, Step, Turn},
    settle::{Next, settle},
    stage::stage,
};
use crate::{
    ids::ConversationId,
    platform::{Priority, Sent},
    time::back_off,
    worker::Worker,
};

/// Takes a conversation whose timer is due through steps 2 to 7.
pub async fn run(worker: &Worker, conversation: ConversationId, slot: OwnedSemaphorePermit) {
    let watch = worker.store.shared.signals.watch(conversation);
    let models = worker.models.clone();

    // 2. Acquire.
    let acquired = worker.store.commit(move |tx, bot| acquire(tx, bot, &models, conversation));
    let (attempt, room, work) = match acquired.await {
        Ok(Some(acquired)) => acquired,
        Ok(None) => return,
        Err(fault) => {
            drop(slot);
            return count_fault(worker, conversation, fault.to_string()).await;
        }
    };
    let turn = Turn::new(worker, attempt, room, watch);

    let span = tracing::info_span!("turn", %conversation, version = %attempt.covers, fence = %attempt.fence);
    let _ = turn.renewing_lease(answer(&turn, work, slot)).instrument(span).await;
}

async fn count_fault(worker: &Worker, conversation: ConversationId, fault: String) {
    let count =
        worker.store.commit(move |tx, bot| ending::count_fault(tx, bot, conversation, &fault));
    if count.await.is_err() {
        // The timer is still due. The scheduler passes over it for as long as this turn lasts.
        worker.stopping.run_until_cancelled(sleep(Duration::from_secs(5))).await;
    }
}

async fn answer(turn: &Turn<'_>, work: Work, slot: OwnedSemaphorePermit) -> Step<()> {
    match work {
        Work::Generate(plan) => {
            // 3. Generate.
            let answer = generate(turn, *plan, slot).await?;
            // 4. Stage.
            turn.step(move |tx, _, attempt| stage(tx, attempt, &answer).map(Ok)).await?;
        }
        // The last holder has paid for a reply, and left it in the outbox.
        Work::Resume => drop(slot),
    }
    let (adapter, mut setbacks) = (&turn.worker.adapter, 0);
    loop {
        // 5. Gate, after any wait for a rate limit.
        turn.watching(adapter.wait_to_send(&turn.room, Priority::Reply)).await?;
        let part = turn.step_while_hearing(gate).await?;

        // 6. Send. Nothing interrupts this, for its outcome would then be unknown.
        let sent = adapter.send(&part.outgoing).await;
        setbacks = match &sent {
            Sent::Delivered | Sent::RefusedMarkup => 0,
            Sent::RefusedForNow(cause) | Sent::RefusedForGood(cause) | Sent::Unknown(cause) => {
                tracing::warn!(cause, "a part of the reply was not confirmed");
                setbacks + 1
            }
        };

        // 7. Settle. If this write fails it is retried, and the send never is.
        match turn
            .step(move |tx, bot, attempt| settle(tx, bot, attempt, &part, &sent).map(Ok))
            .await?
        {
            Next::Done => break,
            Next::Part { begun } => turn.set_begun(begun),
        }
        if setbacks > 0 {
            turn.watching(sleep(back_off(setbacks, Duration::from_secs(30)))).await?;
        }
    }
    tracing::info!("turn settled");
    Ok(())
}
