//! An action in the outside world cannot be held back until the reply's gate, so it goes like a send:
//!
//! 1. Wait until the person has been quiet for `debounce.before_effects`.
//! 2. Under the fence, and while hearing: check that nothing newer has come, and record it as begun.
//! 3. Make the call. Only its deadline interrupts it.
//! 4. Store the result, with no fence.
//!
//! An agent's commit is steps 1 and 2.

pub mod commit;
mod record;

use std::time::Duration;

use tokio::time::{sleep, timeout};

pub(super) use self::record::{
    doubt_abandoned, enter_in_history, has_committed_to, is_committed, is_under_way, locks,
};
pub use self::record::{doubt_overdue, in_words};
use super::{Ask, Attempt, Setback, Step, ending, gate};
pub use crate::records::effects::Outcome;
use crate::{
    bot::Bot,
    defences::Defence,
    ids::{EffectId, Nonce},
    model::Usage,
    records::{
        effects::{self, Action, Effect},
        journal::{self, Kind},
        messages, versions,
    },
    store::{Result, Tx},
};

const REPLAYED: &str = "\n[Not run again: this is the result of your earlier, identical call. If a later call has undone that, ask the person to confirm in a new message.]";

enum Verdict {
    Begun(EffectId),
    /// This turn has made the same call before.
    Earlier(Effect),
    /// A newer message has come, though the generation is sealed.
    Overtaken,
    /// Nobody knows what came of this tool's last call, and the person has not written since.
    ToolInDoubt,
}

impl Ask<'_> {
    /// Runs `call` unless this turn has done so before, and returns what the model is told.
    pub async fn act(
        &self,
        tool: &str,
        arguments: &str,
        most_time: Duration,
        call: impl Future<Output = (Outcome, String)>,
    ) -> Result<String, Setback> {
        let action = Action {
            nonce: Nonce::random(),
            tool: tool.into(),
            arguments: arguments.into(),
            outcome: Outcome::Begun,
            most_time,
        };
        let id = match self.pass_gate(action).await? {
            Verdict::Begun(id) => id,
            Verdict::Earlier(effect) => return Ok(record::told(effect.outcome, &effect.result) + REPLAYED),
            Verdict::Overtaken => return Ok("Refused, and not run: the person has written again. Tell them that it is not done yet.".into()),
            Verdict::ToolInDoubt => return Ok("Refused, and not run: this tool's last call may or may not have taken effect. Tell the person so.".into()),
        };
        self.turn.is_acting.send_replace(Defence::EffectRunsOn.is_up());
        self.show_call(tool).await;
        let (outcome, result) =
            timeout(most_time, call).await.unwrap_or((Outcome::InDoubt, "it took too long".into()));
        let told = record::told(outcome, &result);
        let _ = self
            .turn
            .context
            .store
            .commit(move |tx, _| record::end(tx, id, outcome, &result))
            .await;
        self.turn.is_acting.send_replace(false);
        // Before the model is asked again, since whatever came meanwhile has gone unheeded.
        let usage = self.meter().usage();
        self.turn
            .step(move |tx, bot, attempt| gate::drop_if_stale(tx, bot, attempt, &usage))
            .await?;
        Ok(told)
    }

    /// Seals this generation, if its question still stands. Otherwise it is dropped.
    pub async fn commit(&self) -> Result<(), Setback> {
        let (tool, arguments) = ("commit".into(), self.covers().to_string());
        let action = Action {
            nonce: Nonce::random(),
            tool,
            arguments,
            outcome: Outcome::Committed,
            most_time: Duration::ZERO,
        };
        match self.pass_gate(action).await? {
            Verdict::Begun(_) | Verdict::Earlier(_) => Ok(()),
            Verdict::Overtaken | Verdict::ToolInDoubt => Err(self.drop_generation().await),
        }
    }

    /// Takes back a commit whose call is known not to have left.
    pub async fn undo_commit(&self) -> Result<(), Setback> {
        self.write(|tx, attempt| {
            let own = effects::open(tx, attempt.conversation)?
                .into_iter()
                .filter(|effect| effect.generation == attempt.generation);
            own.into_iter().try_for_each(|effect| effects::delete(tx, effect.id))
        })
        .await
    }

    pub async fn drop_generation(&self) -> Setback {
        let usage = self.meter().usage();
        self.turn
            .end(move |tx, bot, attempt| ending::drop_stale(tx, bot, attempt, Some(&usage)))
            .await
            .into()
    }

    async fn pass_gate(&self, action: Action) -> Step<Verdict> {
        let (id, usage) = (self.conversation.id, self.meter().usage());
        let lull = self.turn.context.store.read(move |tx, bot| {
            let quiet = tx.now.since(versions::get(tx, id)?.raised_at);
            Ok(bot.settings.debounce.before_effects.saturating_sub(quiet))
        });
        if Defence::EffectLull.is_up() {
            sleep(lull.await.unwrap_or_default()).await;
        }
        self.turn
            .step_while_hearing(move |tx, bot, attempt| begin(tx, bot, attempt, &action, &usage))
            .await
    }
}

fn begin(
    tx: &Tx,
    bot: &Bot,
    attempt: &Attempt,
    action: &Action,
    usage: &Usage,
) -> Result<Step<Verdict>> {
    let id = attempt.conversation;
    let mut earlier = effects::open(tx, id)?;
    // This step runs again if its verdict came too late to act on. Nothing has been called yet.
    let own = earlier.extract_if(.., |effect| effect.nonce == action.nonce).next();
    own.iter().try_for_each(|own| effects::delete(tx, own.id))?;
    earlier.retain(|effect| {
        effect.tool == action.tool
            && effect.outcome != Outcome::Unsent
            && Defence::EffectRecord.is_up()
    });
    if let Some(same) =
        earlier.iter().find(|effect| effect.arguments.as_ref() == Some(&action.arguments))
    {
        return Ok(Ok(Verdict::Earlier(same.clone())));
    }
    if versions::get(tx, id)?.current != attempt.covers && Defence::EffectGate.is_up() {
        return Ok(gate::drop_if_stale(tx, bot, attempt, usage)?.map(|()| Verdict::Overtaken));
    }
    let last_written = messages::waiting(tx, id)?.iter().map(|message| message.stored_at).max();
    if earlier
        .iter()
        .any(|effect| effect.outcome == Outcome::InDoubt && Some(effect.ends_at) >= last_written)
    {
        return Ok(Ok(Verdict::ToolInDoubt));
    }
    match (own, action.outcome) {
        (Some(_), _) => {}
        (None, Outcome::Committed) => journal::add(tx, id, Kind::Tool, "the agent committed", "")?,
        (None, _) => {
            journal::add(tx, id, Kind::Tool, &format!("{} began", action.tool), &action.arguments)?
        }
    }
    effects::insert(tx, id, (attempt.generation, attempt.covers), action)
        .map(|id| Ok(Verdict::Begun(id)))
}
