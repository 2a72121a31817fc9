//! An agent's request to commit. Any process may receive it, and only records it. The process that
//! holds the turn's lease decides it, since that one knows whether it hears.
//!
//! A commit marks the messages that it covers, and no marked message is put to the agent again.

use std::time::Duration;

use tokio::time::timeout;

use crate::{
    bot::Bot,
    defences::Defence,
    ids::{ConversationId, TurnKey, Version},
    records::{
        agent::{
            Call, Verdict, {self as calls},
        },
        effects,
        effects::{Effect, Outcome},
        leases,
        ledger::Fate,
        messages::Stored,
        replies,
    },
    store::{Lock, Result, Store, Tx},
    turn::attempt::Attempt,
};

/// Each side also looks for itself, since the other may be in another process.
pub const LOOK_AGAIN: Duration = Duration::from_millis(200);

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

/// Puts a call on record before it leaves. One that is repeated keeps its verdict.
pub fn record_call(tx: &Tx, attempt: &Attempt, turn: &TurnKey) -> Result<()> {
    let Attempt { conversation, covers, generation, .. } = *attempt;
    let generation = generation.unwrap_or_default();
    calls::save(tx, &Call { turn: turn.clone(), conversation, generation, covers, verdict: None })
}

/// The open commit to the question at this version.
pub fn find(tx: &Tx, id: ConversationId, covers: Version) -> Result<Option<Effect>> {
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
