//! The lease holder's side of an agent's commit. Only the holder decides one, since only it knows
//! whether its process has stored every message.

use std::{pin::pin, time::Duration};

use tokio::time::timeout;

use super::{is_overtaken, until_lull};
use crate::{
    bot::Bot,
    ids::{Nonce, TurnKey},
    model::Usage,
    records::{
        CommitVerdict, EffectOutcome, JournalKind, NewEffect, agent_calls, effects, journal,
        messages,
    },
    store::{Result, Tx},
    turn::{
        attempt::{Attempt, Step},
        effect::{
            self,
            commit::{LOOK_AGAIN, find, record_call},
        },
        ending,
        error::GenerationError,
        generation::Generation,
        lease::Turn,
    },
};

pub struct CommitGate<'a> {
    turn: &'a Turn<'a>,
}

impl<'a> CommitGate<'a> {
    pub fn of(generation: &Generation<'a>) -> Self {
        Self { turn: generation.turn }
    }

    /// Runs beside the agent's call, and grants or refuses its request to commit. Returns only if
    /// the generation is dropped.
    pub async fn decide_commit(&self, turn: &TurnKey) -> GenerationError {
        let context = self.turn.context;
        loop {
            let changed = pin!(context.store.shared.signals.commits.notified());
            let decided = match self.verdict(turn).await {
                // On shutdown no new messages are stored, so the gate cannot be trusted. Refuse.
                Some(CommitVerdict::Awaited) => {
                    tracing::debug!("the agent asks to commit");
                    match context.stopping.run_until_cancelled(self.commit(turn)).await {
                        Some(decided) => decided,
                        None => self.refuse(turn.clone()).await,
                    }
                }
                Some(CommitVerdict::Refused) => Err(self.drop_refused().await),
                Some(CommitVerdict::Granted) => std::future::pending().await,
                None => timeout(LOOK_AGAIN, changed).await.or(Ok(())),
            };
            if let Err(error) = decided {
                return error;
            }
        }
    }

    /// Grants the call its commit and seals this generation, if its question still stands. Otherwise
    /// the generation is dropped.
    pub async fn commit(&self, turn: &TurnKey) -> Result<(), GenerationError> {
        until_lull(self.turn).await;
        let (turn, usage) = (turn.clone(), self.turn.meter.usage());
        let grant =
            move |tx: &Tx, bot: &Bot, attempt: &Attempt| grant(tx, bot, attempt, &turn, &usage);
        Ok(self.turn.step_on_fresh_hearing(grant).await?)
    }

    /// Takes back this generation's commit, for a call that is known not to have run.
    pub async fn undo_commit(&self) -> Result<(), GenerationError> {
        self.turn
            .write(|tx, attempt| match find(tx, attempt.conversation, attempt.covers)? {
                Some(commit) if commit.generation == attempt.generation => {
                    messages::set_acted_on(tx, attempt.conversation, attempt.covers, false)?;
                    effects::delete(tx, commit.id)
                }
                _ => Ok(()),
            })
            .await
    }

    /// A process that finds our lease expired refuses the commit itself. If that has happened, the
    /// agent did nothing, so its answer is dropped.
    pub async fn drop_if_refused(&self, turn: &TurnKey) -> Result<(), GenerationError> {
        match self.verdict(turn).await {
            Some(CommitVerdict::Refused) => Err(self.drop_refused().await),
            _ => Ok(()),
        }
    }

    async fn refuse(&self, turn: TurnKey) -> Result<(), GenerationError> {
        self.turn
            .write(move |tx, _| agent_calls::set_verdict(tx, &turn, CommitVerdict::Refused))
            .await
    }

    /// The agent has done nothing, so the question is asked again, and no attempt is spent.
    async fn drop_refused(&self) -> GenerationError {
        let usage = self.turn.meter.usage();
        self.turn
            .end(move |tx, bot, attempt| ending::postpone(tx, bot, attempt, &usage))
            .await
            .into()
    }

    async fn verdict(&self, turn: &TurnKey) -> Option<CommitVerdict> {
        let turn = turn.clone();
        self.turn.context.store.read(move |tx, _| agent_calls::get(tx, &turn)).await.ok()??.verdict
    }
}

fn grant(tx: &Tx, bot: &Bot, attempt: &Attempt, turn: &TurnKey, usage: &Usage) -> Result<Step<()>> {
    if agent_calls::get(tx, turn)?.is_some_and(|call| call.verdict == Some(CommitVerdict::Refused))
    {
        return Ok(Ok(()));
    }
    if find(tx, attempt.conversation, attempt.covers)?.is_none() {
        if is_overtaken(tx, attempt)? {
            return ending::drop_stale(tx, bot, attempt, Some(usage)).map(Err);
        }
        let action = NewEffect {
            nonce: Nonce::random(),
            tool: "commit".into(),
            arguments: String::new(),
            outcome: EffectOutcome::Committed,
            most_time: Duration::ZERO,
        };
        effect::begin(tx, attempt, &action)?;
        journal::add(tx, attempt.conversation, JournalKind::Tool, "the agent committed", "")?;
    }
    record_call(tx, attempt, turn)?;
    agent_calls::set_verdict(tx, turn, CommitVerdict::Granted).map(Ok)
}
