//! A responder's handle on its turn: it books the generation, counts its tokens, and writes under the fence.

use std::cell::Cell;

use tokio::{
    sync::{OwnedSemaphorePermit, watch},
    time::sleep,
};

use super::{attempt::Attempt, error::GenerationError, lease::Turn};
use crate::{
    ids::{GenerationId, Version},
    model::Meter,
    notices::outage,
    platform::Activity,
    records::{CallPurpose, leases, ledger, versions},
    store::{self, Tx},
};

pub struct Generation<'a> {
    /// Counted from one.
    pub attempt_number: u32,
    pub(super) turn: &'a Turn<'a>,
    pub(super) slot: Cell<Option<OwnedSemaphorePermit>>,
    pub(super) id: Cell<Option<GenerationId>>,
    /// False if the responder may stay silent, since a typing indicator would promise an answer.
    pub(super) shows_typing: bool,
    /// Whether the typing indicator is on now.
    pub(super) is_working: watch::Sender<bool>,
}

impl Generation<'_> {
    /// Counts the attempt and books the prompt, before it is sent, so that a crash hides neither.
    pub async fn begin(&self, model: &str, prompt_tokens: i64) -> Result<(), GenerationError> {
        let (model, number) = (model.to_owned(), self.attempt_number);
        let begin = self.turn.step(move |tx, _, attempt| {
            if let Some(begun_before) = attempt.generation {
                return Ok(Ok(begun_before));
            }
            let id = attempt.conversation;
            versions::count_attempt(tx, id, attempt.covers, number)?;
            let generation = ledger::open(tx, id, CallPurpose::Reply, &model, prompt_tokens)?;
            leases::assign(tx, id, generation).map(|()| Ok(generation))
        });
        self.id.set(Some(begin.await.map_err(|_| GenerationError::Ended)?));
        self.set_working(self.shows_typing);
        Ok(())
    }

    /// The version that this generation answers.
    pub fn covers(&self) -> Version {
        self.turn.attempt.covers
    }

    /// Commits a responder's own record, under the turn's fence.
    pub async fn write(
        &self,
        write: impl Fn(&Tx, &Attempt) -> store::Result<()> + Send + Sync + 'static,
    ) -> Result<(), GenerationError> {
        self.turn.write(write).await
    }

    /// On shutdown, wait a few seconds for this generation: it cannot be run again.
    pub fn mark_unrepeatable(&self) {
        self.turn.is_unrepeatable.set(true);
    }

    pub async fn show_call(&self, tool: &str) {
        self.turn.show(Activity::Calling(tool)).await;
    }

    /// Frees the turn's model slot during `wait`, such as a tool's call, and takes a slot again
    /// afterwards.
    pub async fn without_slot<T>(&self, wait: impl Future<Output = T>) -> T {
        let slots = self.slot.take().map(|slot| slot.semaphore().clone());
        let done = wait.await;
        if let Some(slots) = slots {
            self.slot.set(slots.acquire_owned().await.ok());
        }
        done
    }

    /// Counts the generation's tokens as they come.
    pub fn meter(&self) -> &Meter {
        &self.turn.meter
    }

    /// Runs `wait` while a server is failing. The slot is freed, typing stops, and the person is
    /// told after 15 s.
    pub async fn waiting_out<T>(
        &self,
        wait: impl Future<Output = T>,
    ) -> Result<T, GenerationError> {
        self.slot.take();
        self.set_working(false);
        let tell = async {
            loop {
                sleep(outage::LOOK_AGAIN).await;
                let tell = self
                    .turn
                    .step(|tx, bot, attempt| outage::note(tx, bot, attempt.conversation).map(Ok));
                tell.await.map_err(|_| GenerationError::Ended)?;
            }
        };
        tokio::select! {
            biased;
            done = wait => Ok(done),
            ended = tell => ended,
        }
    }

    fn set_working(&self, now: bool) {
        self.is_working.send_if_modified(|before| std::mem::replace(before, now) != now);
    }
}
