//! An action in the outside world cannot be held back until the reply's gate, so it goes like a send:
//!
//! 1. Wait until the person has been quiet for `debounce.before_effects`.
//! 2. Under the fence, and while hearing: check that nothing newer has come, and record it as begun.
//! 3. Make the call. Nothing may wait between steps 2 and 3, and only its deadline interrupts it.
//! 4. Store the result, with no fence.
//!
//! An agent's [`commit`] is steps 1 and 2.

pub mod commit;
mod record;
mod replay;

use std::time::Duration;

use tokio::time::{sleep, timeout};

pub(super) use self::record::{doubt_abandoned, enter_in_history, is_under_way, locks, withdraw};
pub use self::{
    record::{doubt_overdue, in_words},
    replay::Trail,
};
use super::{Ask, Attempt, Setback, Step, gate};
pub use crate::records::effects::Outcome;
use crate::{
    bot::Bot,
    defences::Defence,
    ids::{EffectId, Nonce},
    model::Usage,
    records::{
        effects::{
            Action, Effect, {self},
        },
        journal::{
            Kind, {self},
        },
        messages, versions,
    },
    store::{Result, Tx},
};

const OVERTAKEN: &str =
    "Refused, and not run: the person has written again. Tell them that it is not done yet.";
const TOOL_IN_DOUBT: &str = "Refused, and not run: this tool's last call may or may not have taken effect. Tell the person so.";

enum Verdict {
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

impl Ask<'_> {
    /// Runs `call` unless this turn has done so before, and returns what the model is told. `trail`
    /// has the calls that the model has made so far in this generation.
    pub async fn act(
        &self,
        tool: &str,
        arguments: &str,
        most_time: Duration,
        trail: &mut Trail,
        call: impl Future<Output = (Outcome, String)>,
    ) -> Result<String, Setback> {
        let action = Action {
            nonce: Nonce::random(),
            tool: tool.into(),
            arguments: arguments.into(),
            outcome: Outcome::Begun,
            most_time,
        };
        let id = match self.pass_gate(action, trail.clone()).await? {
            Verdict::Begun(id) => id,
            Verdict::Earlier { id, told } => {
                trail.note_replayed(id);
                return Ok(told);
            }
            Verdict::Overtaken => return Ok(OVERTAKEN.into()),
            Verdict::ToolInDoubt => return Ok(TOOL_IN_DOUBT.into()),
        };
        trail.note_made(id);
        self.turn.is_acting.send_replace(Defence::EffectRunsOn.is_up());
        self.show_call(tool).await;
        let (outcome, result) =
            timeout(most_time, call).await.unwrap_or((Outcome::InDoubt, "it took too long".into()));
        let (told, store) = (record::told(outcome, &result), self.turn.context.store);
        let _ = store.commit(move |tx, _| record::end(tx, id, outcome, &result)).await;
        self.turn.is_acting.send_replace(false);
        // Before the model is asked again, since whatever came meanwhile has gone unheeded.
        let usage = self.meter().usage();
        self.turn
            .step(move |tx, bot, attempt| gate::drop_if_stale(tx, bot, attempt, &usage))
            .await?;
        Ok(told)
    }

    async fn pass_gate(&self, action: Action, trail: Trail) -> Step<Verdict> {
        self.until_lull().await;
        let usage = self.meter().usage();
        self.turn.unmade_effect.set(Some(action.nonce.clone()));
        let gate = move |tx: &Tx, bot: &Bot, attempt: &Attempt| {
            begin(tx, bot, attempt, &action, &trail, &usage)
        };
        let verdict = self.turn.step_while_hearing(gate).await?;
        self.turn.unmade_effect.set(None);
        Ok(verdict)
    }

    async fn until_lull(&self) {
        let id = self.conversation.id;
        let lull = self.turn.context.store.read(move |tx, bot| {
            let quiet = tx.now.since(versions::get(tx, id)?.raised_at);
            Ok(bot.settings.debounce.before_effects.saturating_sub(quiet))
        });
        if Defence::EffectLull.is_up() {
            sleep(lull.await.unwrap_or_default()).await;
        }
    }
}

fn begin(
    tx: &Tx,
    bot: &Bot,
    attempt: &Attempt,
    action: &Action,
    trail: &Trail,
    usage: &Usage,
) -> Result<Step<Verdict>> {
    let id = attempt.conversation;
    let mut earlier = effects::open(tx, id)?;
    // This step runs again if its verdict came too late to act on. Nothing has been called yet.
    let own = earlier.extract_if(.., |effect| effect.nonce == action.nonce).next();
    own.iter().try_for_each(|own| effects::delete(tx, own.id))?;
    earlier.retain(|effect| effect.outcome != Outcome::Unsent && Defence::EffectRecord.is_up());
    if let Some(same) = trail.to_replay(&earlier, action) {
        effects::set_covers(tx, same.id, attempt.covers)?;
        return Ok(Ok(Verdict::Earlier { id: same.id, told: replay::told(same, &earlier) }));
    }
    if is_overtaken(tx, attempt)? {
        return Ok(gate::drop_if_stale(tx, bot, attempt, usage)?.map(|()| Verdict::Overtaken));
    }
    let last_written = messages::waiting(tx, id)?.iter().map(|message| message.stored_at).max();
    let is_in_doubt = |effect: &Effect| {
        effect.tool == action.tool
            && effect.outcome == Outcome::InDoubt
            && Some(effect.ends_at) >= last_written
    };
    if earlier.iter().any(is_in_doubt) {
        return Ok(Ok(Verdict::ToolInDoubt));
    }
    if own.is_none() {
        journal::add(tx, id, Kind::Tool, &format!("{} began", action.tool), &action.arguments)?;
    }
    record::begin(tx, attempt, action).map(|id| Ok(Verdict::Begun(id)))
}

fn is_overtaken(tx: &Tx, attempt: &Attempt) -> Result<bool> {
    let current = versions::get(tx, attempt.conversation)?.current;
    Ok(current != attempt.covers && Defence::EffectGate.is_up())
}
