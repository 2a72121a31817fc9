//! An agent's request to commit. Any process may receive it, and only records it. The process that
//! holds the turn's lease decides it, since that one knows whether it hears.
//!
//! A commit marks the messages that it covers, and no marked message is put to the agent again.

use std::time::Duration;

use tokio::time::timeout;

use crate::{
    bot::Bot,
    ids::{ConversationId, TurnKey, Version},
    records::{
        AgentCall, CommitVerdict, Effect, EffectOutcome, GenerationOutcome, Message, agent_calls,
        effects, leases, replies,
    },
    store::{Lock, Result, Store, Tx},
    support::defences::Defence,
    turn::attempt::Attempt,
};

/// How often the request and the lease's holder poll the database. They may be in different
/// processes, where the signal does not reach.
pub const LOOK_AGAIN: Duration = Duration::from_millis(200);

/// Returns whether the agent may act, or nothing if there is no such turn.
pub async fn request(store: &Store, turn: &TurnKey) -> Result<Option<bool>> {
    if turn.is_for_a_test() {
        return Ok(Some(false));
    }
    loop {
        let own = turn.clone();
        let verdict = store.write(move |tx| record_request(tx, &own)).await?;
        if verdict != Some(CommitVerdict::Awaited) {
            return Ok(verdict.map(|verdict| verdict == CommitVerdict::Granted));
        }
        let _ = timeout(LOOK_AGAIN, store.signals.commits.notified()).await;
    }
}

fn record_request(tx: &Tx, turn: &TurnKey) -> Result<Option<CommitVerdict>> {
    let Some(AgentCall { conversation, .. }) = agent_calls::get(tx, turn)? else { return Ok(None) };
    tx.lock(Lock::Conversation(conversation))?;
    let Some(call) = agent_calls::get(tx, turn)? else { return Ok(None) };
    if call.verdict == Some(CommitVerdict::Granted) {
        return confirm(tx, &call).map(Some);
    }
    let lease = leases::get(tx, conversation)?;
    let is_awaited = lease.is_live(tx.now)
        && lease.generation == Some(call.generation)
        && replies::get(tx, conversation)?.is_none();
    let verdict = match call.verdict {
        Some(CommitVerdict::Refused) => CommitVerdict::Refused,
        _ if is_awaited => CommitVerdict::Awaited,
        _ => CommitVerdict::Refused,
    };
    if call.verdict != Some(verdict) {
        agent_calls::set_verdict(tx, turn, verdict)?;
    }
    Ok(Some(verdict))
}

/// An agent may ask again before a second action. The answer turns to `Refused` once the call's
/// generation has been closed by `/stop`, a takeover or a failure.
fn confirm(tx: &Tx, call: &AgentCall) -> Result<CommitVerdict> {
    Ok(match agent_calls::ending(tx, call)?.map(|ending| ending.fate) {
        Some(
            GenerationOutcome::Running | GenerationOutcome::Used | GenerationOutcome::Undeliverable,
        ) => CommitVerdict::Granted,
        _ => CommitVerdict::Refused,
    })
}

/// Records a call before it is sent, so that after a crash we know that the agent may have run. A
/// repeated call keeps its verdict.
pub fn record_call(tx: &Tx, attempt: &Attempt, turn: &TurnKey) -> Result<()> {
    let Attempt { conversation, covers, generation, .. } = *attempt;
    let generation = generation.unwrap_or_default();
    agent_calls::save(
        tx,
        &AgentCall { turn: turn.clone(), conversation, generation, covers, verdict: None },
    )
}

/// The open commit to the question at this version.
pub fn find(tx: &Tx, id: ConversationId, covers: Version) -> Result<Option<Effect>> {
    let mut open = effects::open(tx, id)?.into_iter();
    Ok(open.find(|effect| effect.outcome == EffectOutcome::Committed && effect.covers == covers))
}

/// Whether the agent has been told to act on this attempt's question.
pub fn is_granted(tx: &Tx, bot: &Bot, attempt: &Attempt) -> Result<bool> {
    Ok(bot.settings.agent.is_some() && find(tx, attempt.conversation, attempt.covers)?.is_some())
}

/// True if the agent has committed to this message, which must then not be put to it again. With a
/// model this is false: a repeated tool call gets its stored result instead.
pub fn covers(bot: &Bot, message: &Message) -> bool {
    bot.settings.agent.is_some() && message.is_acted_on && Defence::CommitOnce.is_up()
}

/// Whether the owner has said that a call may be made again, with its key.
pub fn is_safe_to_repeat(bot: &Bot) -> bool {
    bot.settings.agent.as_ref().is_some_and(|agent| agent.safe_to_repeat)
}

/// For `/retry`: has the turn at this version repeat the call that committed, with the same key.
pub fn repeat_at(tx: &Tx, id: ConversationId, version: Version) -> Result<()> {
    let mut open = effects::open(tx, id)?.into_iter();
    let Some(commit) = open.rfind(|effect| effect.outcome == EffectOutcome::Committed) else {
        return Ok(());
    };
    agent_calls::move_commit(tx, id, commit.covers, version)?;
    effects::set_covers(tx, commit.id, version)
}

/// What became of a call, as its agent is told.
pub fn outcome(tx: &Tx, turn: &TurnKey) -> Result<Option<&'static str>> {
    let Some(call) = agent_calls::get(tx, turn)? else { return Ok(None) };
    Ok(agent_calls::ending(tx, &call)?.map(|ending| match ending.fate {
        GenerationOutcome::Running => "running",
        GenerationOutcome::Used if ending.is_sent => "delivered",
        GenerationOutcome::Used if ending.is_silent => "silent",
        GenerationOutcome::Used => "handed_off",
        GenerationOutcome::Stale | GenerationOutcome::NoteConflict => "dropped",
        GenerationOutcome::Stopped => "stopped",
        GenerationOutcome::Undeliverable => "undeliverable",
        GenerationOutcome::Error | GenerationOutcome::Crashed | GenerationOutcome::HandedOver => {
            "in_doubt"
        }
    }))
}
