//! An agent's request to commit. Any process may receive it, and only records it. The process that
//! holds the turn's lease decides it, since that one knows whether it hears.
//!
//! A commit marks the messages that it covers, and no marked message is put to the agent again.

use std::{pin::pin, time::Duration};

use tokio::time::timeout;

use super::{is_overtaken, record};
use crate::{
    bot::Bot,
    defences::Defence,
    ids::{ConversationId, Nonce, TurnKey, Version},
    model::Usage,
    records::{
        agent::{
            Call, Verdict, {self as calls},
        },
        effects::{
            Action, Effect, Outcome, {self},
        },
        journal::{
            Kind, {self},
        },
        leases,
        ledger::Fate,
        messages::{
            Stored, {self},
        },
        replies,
    },
    store::{Lock, Result, Store, Tx},
    turn::{Ask, Attempt, Setback, Step, ending},
};

/// Each side also looks for itself, since the other may be in another process.
const LOOK_AGAIN: Duration = Duration::from_millis(200);

/// Returns whether the agent may act, or nothing if there is no such turn.
pub async fn request(store: &Store, turn: &TurnKey) -> Result<Option<bool>> {
    if turn.is_for_a_test() {
        return Ok(Some(false));
    }
    loop {
        let own = turn.clone();
        let verdict = store.write(move |tx| record_request(tx, &own)).await?;
        if verdict != Some(Verdict::Awaited) {
            return Ok(verdict.map(|verdict| verdict == Verdict::Granted));
        }
        let _ = timeout(LOOK_AGAIN, store.signals.commits.notified()).await;
    }
}

fn record_request(tx: &Tx, turn: &TurnKey) -> Result<Option<Verdict>> {
    let Some(Call { conversation, .. }) = calls::get(tx, turn)? else { return Ok(None) };
    tx.lock(Lock::Conversation(conversation))?;
    let Some(call) = calls::get(tx, turn)? else { return Ok(None) };
    if call.verdict == Some(Verdict::Granted) {
        return confirm(tx, &call).map(Some);
    }
    let lease = leases::get(tx, conversation)?;
    let is_awaited = lease.is_live(tx.now)
        && lease.generation == Some(call.generation)
        && replies::get(tx, conversation)?.is_none();
    let verdict = match call.verdict {
        Some(Verdict::Refused) => Verdict::Refused,
        _ if is_awaited => Verdict::Awaited,
        _ => Verdict::Refused,
    };
    if call.verdict != Some(verdict) {
        calls::set_verdict(tx, turn, verdict)?;
    }
    Ok(Some(verdict))
}

/// A commit is asked for again before a second action. It no longer holds once the bot has stopped
/// waiting for the call: after `/stop`, a takeover or a failure.
fn confirm(tx: &Tx, call: &Call) -> Result<Verdict> {
    Ok(match calls::ending(tx, call)?.map(|ending| ending.fate) {
        Some(Fate::Running | Fate::Used | Fate::Undeliverable) => Verdict::Granted,
        _ => Verdict::Refused,
    })
}

impl Ask<'_> {
    /// The holder's side. It runs beside the call, and returns only if the generation is dropped.
    pub async fn decide_commit(&self, turn: &TurnKey) -> Setback {
        let context = self.turn.context;
        loop {
            let changed = pin!(context.store.shared.signals.commits.notified());
            let decided = match self.verdict(turn).await {
                // A process that is stopping hears nothing more, so it can only refuse.
                Some(Verdict::Awaited) => {
                    tracing::debug!("the agent asks to commit");
                    match context.stopping.run_until_cancelled(self.commit(turn)).await {
                        Some(decided) => decided,
                        None => self.refuse(turn.clone()).await,
                    }
                }
                Some(Verdict::Refused) => Err(self.drop_refused().await),
                Some(Verdict::Granted) => std::future::pending().await,
                None => timeout(LOOK_AGAIN, changed).await.or(Ok(())),
            };
            if let Err(setback) = decided {
                return setback;
            }
        }
    }

    /// Grants the call its commit and seals this generation, if its question still stands. Otherwise
    /// the generation is dropped.
    pub async fn commit(&self, turn: &TurnKey) -> Result<(), Setback> {
        self.until_lull().await;
        let (turn, usage) = (turn.clone(), self.meter().usage());
        let grant =
            move |tx: &Tx, bot: &Bot, attempt: &Attempt| grant(tx, bot, attempt, &turn, &usage);
        Ok(self.turn.step_on_fresh_hearing(grant).await?)
    }

    /// Takes back this generation's commit, for a call that is known not to have run.
    pub async fn undo_commit(&self) -> Result<(), Setback> {
        self.write(|tx, attempt| match find(tx, attempt.conversation, attempt.covers)? {
            Some(commit) if commit.generation == attempt.generation => {
                messages::set_acted_on(tx, attempt.conversation, attempt.covers, false)?;
                effects::delete(tx, commit.id)
            }
            _ => Ok(()),
        })
        .await
    }

    /// Another process refuses a commit if the lease has run out, though its holder may yet wake.
    pub async fn drop_if_refused(&self, turn: &TurnKey) -> Result<(), Setback> {
        match self.verdict(turn).await {
            Some(Verdict::Refused) => Err(self.drop_refused().await),
            _ => Ok(()),
        }
    }

    async fn refuse(&self, turn: TurnKey) -> Result<(), Setback> {
        self.write(move |tx, _| calls::set_verdict(tx, &turn, Verdict::Refused)).await
    }

    /// The agent has done nothing, so the question is asked again, and no attempt is spent.
    async fn drop_refused(&self) -> Setback {
        let usage = self.meter().usage();
        self.turn
            .end(move |tx, bot, attempt| ending::hand_over(tx, bot, attempt, &usage))
            .await
            .into()
    }

    async fn verdict(&self, turn: &TurnKey) -> Option<Verdict> {
        let turn = turn.clone();
        self.turn.context.store.read(move |tx, _| calls::get(tx, &turn)).await.ok()??.verdict
    }
}

fn grant(tx: &Tx, bot: &Bot, attempt: &Attempt, turn: &TurnKey, usage: &Usage) -> Result<Step<()>> {
    if calls::get(tx, turn)?.is_some_and(|call| call.verdict == Some(Verdict::Refused)) {
        return Ok(Ok(()));
    }
    if find(tx, attempt.conversation, attempt.covers)?.is_none() {
        if is_overtaken(tx, attempt)? {
            return ending::drop_stale(tx, bot, attempt, Some(usage)).map(Err);
        }
        let action = Action {
            nonce: Nonce::random(),
            tool: "commit".into(),
            arguments: String::new(),
            outcome: Outcome::Committed,
            most_time: Duration::ZERO,
        };
        record::begin(tx, attempt, &action)?;
        journal::add(tx, attempt.conversation, Kind::Tool, "the agent committed", "")?;
    }
    record_call(tx, attempt, turn)?;
    calls::set_verdict(tx, turn, Verdict::Granted).map(Ok)
}

/// Puts a call on record before it leaves. One that is repeated keeps its verdict.
pub fn record_call(tx: &Tx, attempt: &Attempt, turn: &TurnKey) -> Result<()> {
    let Attempt { conversation, covers, generation, .. } = *attempt;
    let generation = generation.unwrap_or_default();
    calls::save(tx, &Call { turn: turn.clone(), conversation, generation, covers, verdict: None })
}

/// The open commit to the question at this version.
fn find(tx: &Tx, id: ConversationId, covers: Version) -> Result<Option<Effect>> {
    let mut open = effects::open(tx, id)?.into_iter();
    Ok(open.find(|effect| effect.outcome == Outcome::Committed && effect.covers == covers))
}

/// Whether the agent has been told to act on this attempt's question.
pub fn is_granted(tx: &Tx, bot: &Bot, attempt: &Attempt) -> Result<bool> {
    Ok(bot.settings.agent.is_some() && find(tx, attempt.conversation, attempt.covers)?.is_some())
}

/// Whether the agent has committed to this message. A model needs no such care, since its tools'
/// calls are replayed.
pub fn covers(bot: &Bot, message: &Stored) -> bool {
    bot.settings.agent.is_some() && message.is_acted_on && Defence::CommitOnce.is_up()
}

/// Whether the owner has said that a call may be made again, with its key.
pub fn is_safe_to_repeat(bot: &Bot) -> bool {
    bot.settings.agent.as_ref().is_some_and(|agent| agent.safe_to_repeat)
}

/// For `/retry`: has the turn at this version repeat the call that committed, with the same key.
pub fn repeat_at(tx: &Tx, id: ConversationId, version: Version) -> Result<()> {
    let mut open = effects::open(tx, id)?.into_iter();
    let Some(commit) = open.rfind(|effect| effect.outcome == Outcome::Committed) else {
        return Ok(());
    };
    calls::move_commit(tx, id, commit.covers, version)?;
    effects::set_covers(tx, commit.id, version)
}

/// What became of a call, as its agent is told.
pub fn outcome(tx: &Tx, turn: &TurnKey) -> Result<Option<&'static str>> {
    let Some(call) = calls::get(tx, turn)? else { return Ok(None) };
    Ok(calls::ending(tx, &call)?.map(|ending| match ending.fate {
        Fate::Running => "running",
        Fate::Used if ending.is_sent => "delivered",
        Fate::Used if ending.is_silent => "silent",
        Fate::Used => "handed_off",
        Fate::Stale | Fate::NoteConflict => "dropped",
        Fate::Stopped => "stopped",
        Fate::Undeliverable => "undeliverable",
        Fate::Error | Fate::Crashed | Fate::HandedOver => "in_doubt",
    }))
}
