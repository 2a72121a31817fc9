//! An action in the outside world cannot be held back until the reply's gate, so it goes like a send:
//!
//! 1. Wait until the person has been quiet for `debounce.before_effects`.
//! 2. Under the fence, and while hearing: check that nothing newer has come, and record it as begun.
//! 3. Make the call. Nothing may wait between steps 2 and 3, and only its deadline interrupts it.
//! 4. Store the result, with no fence.
//!
//! An agent's [commit](CommitGate) is steps 1 and 2.

pub mod approved;
mod commit;
mod replay;

use std::time::Duration;

use tokio::time::{sleep, timeout};

pub use self::commit::CommitGate;
use self::replay::CallLog;
use super::approval;
use crate::{
    bot::Bot,
    ids::{EffectId, Nonce},
    model::Usage,
    platform::Activity,
    records::{
        Effect, EffectOutcome, JournalKind, NewEffect, WantedCall, effects, journal, messages,
        versions,
    },
    store::{Result, Tx},
    support::defences::Defence,
    turn::{
        attempt::{Attempt, Step},
        effect,
        error::GenerationError,
        gate,
        generation::Generation,
        lease::Turn,
    },
};

const OVERTAKEN: &str =
    "Refused, and not run: the person has written again. Tell them that it is not done yet.";
const TOOL_IN_DOUBT: &str = "Refused, and not run: this tool's last call may or may not have taken effect. Tell the person so.";

enum GateVerdict {
    Begun(EffectId),
    /// This turn has made the same call before. `told` is that one's result, marked as such.
    Earlier {
        id: EffectId,
        told: String,
    },
    /// A newer message has come, though the generation is sealed.
    Overtaken,
    /// Nobody knows what came of this tool's last call, and the person has not written since.
    ToolInDoubt,
}

/// The gate for one generation's calls of tools that act.
pub struct ToolGate<'a> {
    turn: &'a Turn<'a>,
    trail: CallLog,
}

impl<'a> ToolGate<'a> {
    pub fn of(generation: &Generation<'a>) -> Self {
        Self { turn: generation.turn, trail: CallLog::default() }
    }

    /// Runs `call` unless this turn has made the same call before. Returns what the model is told.
    pub async fn act(
        &mut self,
        tool: &str,
        arguments: &str,
        most_time: Duration,
        call: impl Future<Output = (EffectOutcome, String)>,
    ) -> Result<String, GenerationError> {
        let action = NewEffect {
            nonce: Nonce::random(),
            tool: tool.into(),
            arguments: arguments.into(),
            outcome: EffectOutcome::Begun,
            most_time,
        };
        let id = match self.pass_gate(action, self.trail.clone()).await? {
            GateVerdict::Begun(id) => id,
            GateVerdict::Earlier { id, told } => {
                self.trail.note_replayed(id);
                return Ok(told);
            }
            GateVerdict::Overtaken => return Ok(OVERTAKEN.into()),
            GateVerdict::ToolInDoubt => return Ok(TOOL_IN_DOUBT.into()),
        };
        self.trail.note_made(id);
        self.turn.is_acting.send_replace(Defence::EffectRunsOn.is_up());
        self.turn.show(Activity::Calling(tool)).await;
        let (outcome, result) = timeout(most_time, call)
            .await
            .unwrap_or((EffectOutcome::InDoubt, "it took too long".into()));
        let (told, store) = (effect::told(outcome, &result), self.turn.context.store);
        let _ = store.commit(move |tx, _| effect::end(tx, id, outcome, &result)).await;
        self.turn.is_acting.send_replace(false);
        // Interruptions were held off during the call, so check for newer messages before the next
        // round.
        let usage = self.turn.meter.usage();
        self.turn
            .step(move |tx, bot, attempt| gate::drop_if_stale(tx, bot, attempt, &usage))
            .await?;
        Ok(told)
    }

    /// What the model is told of a call that needs approval, unless that is to become a new request.
    pub async fn in_place_of_request(
        &self,
        wanted: WantedCall,
        held: usize,
    ) -> Result<Option<String>, GenerationError> {
        let id = self.turn.attempt.conversation;
        let read = self
            .turn
            .context
            .store
            .read(move |tx, _| approval::in_place_of_request(tx, id, &wanted, held));
        read.await.map_err(|_| GenerationError::Ended)
    }

    async fn pass_gate(&self, action: NewEffect, trail: CallLog) -> Step<GateVerdict> {
        until_lull(self.turn).await;
        let usage = self.turn.meter.usage();
        self.turn.unmade_effect.set(Some(action.nonce.clone()));
        let gate = move |tx: &Tx, bot: &Bot, attempt: &Attempt| {
            begin(tx, bot, attempt, &action, &trail, &usage)
        };
        let verdict = self.turn.step_while_hearing(gate).await?;
        self.turn.unmade_effect.set(None);
        Ok(verdict)
    }
}

/// Waits until the person has been quiet for `debounce.before_effects`.
async fn until_lull(turn: &Turn<'_>) {
    let id = turn.attempt.conversation;
    let lull = turn.context.store.read(move |tx, bot| {
        let quiet = tx.now.since(versions::get(tx, id)?.raised_at);
        Ok(bot.settings.debounce.before_effects.saturating_sub(quiet))
    });
    if Defence::EffectLull.is_up() {
        sleep(lull.await.unwrap_or_default()).await;
    }
}

fn begin(
    tx: &Tx,
    bot: &Bot,
    attempt: &Attempt,
    action: &NewEffect,
    trail: &CallLog,
    usage: &Usage,
) -> Result<Step<GateVerdict>> {
    let id = attempt.conversation;
    let mut earlier = effects::open(tx, id)?;
    // `step_while_hearing` may run this twice. The first run's record is ours by its nonce, and its
    // call was never made, so delete it.
    let own = earlier.extract_if(.., |effect| effect.nonce == action.nonce).next();
    own.iter().try_for_each(|own| effects::delete(tx, own.id))?;
    earlier
        .retain(|effect| effect.outcome != EffectOutcome::Unsent && Defence::EffectRecord.is_up());
    if let Some(same) = trail.to_replay(&earlier, action) {
        effects::set_covers(tx, same.id, attempt.covers)?;
        return Ok(Ok(GateVerdict::Earlier { id: same.id, told: replay::told(same, &earlier) }));
    }
    if is_overtaken(tx, attempt)? {
        return Ok(gate::drop_if_stale(tx, bot, attempt, usage)?.map(|()| GateVerdict::Overtaken));
    }
    let last_written = messages::waiting(tx, id)?.iter().map(|message| message.stored_at).max();
    let is_in_doubt = |effect: &Effect| {
        effect.tool == action.tool
            && effect.outcome == EffectOutcome::InDoubt
            && Some(effect.ends_at) >= last_written
    };
    if earlier.iter().any(is_in_doubt) {
        return Ok(Ok(GateVerdict::ToolInDoubt));
    }
    if own.is_none() {
        journal::add(
            tx,
            id,
            JournalKind::Tool,
            &format!("{} began", action.tool),
            &action.arguments,
        )?;
    }
    effect::begin(tx, attempt, action).map(|id| Ok(GateVerdict::Begun(id)))
}

fn is_overtaken(tx: &Tx, attempt: &Attempt) -> Result<bool> {
    let current = versions::get(tx, attempt.conversation)?.current;
    Ok(current != attempt.covers && Defence::EffectGate.is_up())
}
