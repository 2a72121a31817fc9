//! Whoever answers in step 3. No other step knows which responder ran.

use std::{cell::Cell, convert::Infallible, sync::Arc};

use async_trait::async_trait;
use tokio::{
    sync::{Notify, OwnedSemaphorePermit, Semaphore, watch},
    time::sleep,
};

use super::{Attempt, Ended, Turn, held::Held, question::Message};
use crate::{
    ids::{GenerationId, Version},
    model::Meter,
    notices::{alerts::Alert, outage},
    phrases::Words,
    platform::Activity,
    records::{
        conversations::Conversation,
        leases,
        ledger::{
            Purpose, {self},
        },
        versions,
    },
    store::{
        Tx, {self},
    },
};

#[async_trait(?Send)]
pub trait Responder {
    /// Makes one generation. It must call [`Ask::begin`] before it spends anything. The future is
    /// dropped when the turn is overtaken, and must then hang up.
    async fn respond(&self, ask: &Ask<'_>) -> Result<Answer, Setback>;

    /// What `/model` may choose from. Empty if that is not known.
    async fn model_names(&self) -> Vec<String> {
        Vec::new()
    }

    /// Work that no turn waits for. It is polled for as long as the worker runs.
    async fn chores(&self) -> Infallible;
}

/// One turn's question. `conversation.history` names its history.
pub struct Ask<'a> {
    pub conversation: Conversation,
    pub is_owner: bool,
    /// Whether there are operators to hand this turn to.
    pub may_hand_off: bool,
    /// Those that the turn covers, in order. At least one can be read.
    pub messages: Vec<Message>,
    /// Counted from one.
    pub attempt_number: u32,
    pub(super) turn: &'a Turn<'a>,
    pub(super) slot: Cell<Option<OwnedSemaphorePermit>>,
    pub(super) generation: Cell<Option<GenerationId>>,
    /// Whether the person is shown that the bot is at work.
    pub(super) is_working: watch::Sender<bool>,
}

#[derive(Default)]
pub struct Answer {
    /// As the responder saw it, for the history.
    pub question: String,
    /// Markdown. Empty for silence.
    pub text: String,
    /// What the bot must add about things left out.
    pub remarks: Vec<Words>,
    pub held: Held,
    /// The reason for calling a person, once `text` is sent. [`Ask::may_hand_off`] must allow it.
    pub hand_off: Option<String>,
}

pub enum Setback {
    /// Not this turn's fault, so it spends no attempt. `has_other` is set if somebody else can answer.
    Outage {
        has_other: bool,
    },
    Failure(Failure),
    /// The question may have been acted on, so it is not asked again.
    Doubt {
        cause: String,
    },
    /// The lease is lost, or the store has faulted. There is nothing to record.
    Ended,
}

impl From<Ended> for Setback {
    fn from(Ended: Ended) -> Self {
        Self::Ended
    }
}

pub struct Failure {
    /// For the log. It holds no key and nobody's text.
    pub cause: String,
    /// The attempts that the turn has now spent. A failure that no retry can cure spends several.
    pub spent: u32,
    /// Whether somebody else takes the next attempt, which so need not wait.
    pub has_other: bool,
    pub blame: Blame,
    /// For the person, if that was the last attempt.
    pub words: Words,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Blame {
    /// Only the owner can mend it.
    Setup(Alert),
    /// The question itself was refused, and would be again in any later prompt.
    Question,
    Unknown,
}

impl Ask<'_> {
    /// Counts the attempt and books the prompt, before it is sent, so that a crash hides neither.
    pub async fn begin(&self, model: &str, prompt_tokens: i64) -> Result<(), Setback> {
        let (model, number) = (model.to_owned(), self.attempt_number);
        let begin = self.turn.step(move |tx, _, attempt| {
            if let Some(begun_before) = attempt.generation {
                return Ok(Ok(begun_before));
            }
            let id = attempt.conversation;
            versions::count_attempt(tx, id, attempt.covers, number)?;
            let generation = ledger::open(tx, id, Purpose::Reply, &model, prompt_tokens)?;
            leases::assign(tx, id, generation).map(|()| Ok(generation))
        });
        self.generation.set(Some(begin.await.map_err(|_| Setback::Ended)?));
        self.set_working(!self.may_stay_silent());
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
    ) -> Result<(), Setback> {
        Ok(self.turn.step(move |tx, _, attempt| write(tx, attempt).map(Ok)).await?)
    }

    /// Has a process that is asked to stop wait some seconds for this generation.
    pub fn mark_unrepeatable(&self) {
        self.turn.is_unrepeatable.set(true);
    }

    pub async fn show_call(&self, tool: &str) {
        self.turn.context.adapter.show(&self.turn.room, Activity::Calling(tool)).await;
    }

    /// Lends the turn's slot to others while it waits for something else than the model.
    pub async fn without_slot<T>(&self, wait: impl Future<Output = T>) -> T {
        let slots = self.slot.take().map(|slot| slot.semaphore().clone());
        let done = wait.await;
        if let Some(slots) = slots {
            self.slot.set(slots.acquire_owned().await.ok());
        }
        done
    }

    /// Whether none of it was addressed to the bot.
    pub fn may_stay_silent(&self) -> bool {
        !self.messages.iter().any(|message| message.stored.addressed)
    }

    /// Counts the generation's tokens as they come.
    pub fn meter(&self) -> &Meter {
        &self.turn.meter
    }

    /// For a wait on a server that is failing. It frees the turn's slot, and tells the person if
    /// the wait is long.
    pub async fn waiting_out<T>(&self, wait: impl Future<Output = T>) -> Result<T, Setback> {
        self.slot.take();
        self.set_working(false);
        let tell = async {
            loop {
                sleep(outage::LOOK_AGAIN).await;
                let tell = self
                    .turn
                    .step(|tx, bot, attempt| outage::note(tx, bot, attempt.conversation).map(Ok));
                tell.await.map_err(|_| Setback::Ended)?;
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

/// How many generations a process runs at once, over all its bots.
pub struct Slots {
    pub free: Arc<Semaphore>,
    /// Asks background work to give up its slot to a turn.
    pub wanted: Notify,
}

impl Slots {
    pub fn new(count: usize) -> Self {
        Self { free: Arc::new(Semaphore::new(count)), wanted: Notify::new() }
    }
}
