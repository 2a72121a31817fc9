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
        agent::{
            Verdict, {self as calls},
        },
        effects,
        effects::{Action, Outcome},
        journal,
        journal::Kind,
        messages,
    },
    store::{Result, Tx},
    turn::{
        attempt::{Attempt, Step},
        effect,
        effect::commit::{LOOK_AGAIN, find, record_call},
        ending,
        error::Setback,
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
        until_lull(self.turn).await;
        let (turn, usage) = (turn.clone(), self.turn.meter.usage());
        let grant =
            move |tx: &Tx, bot: &Bot, attempt: &Attempt| grant(tx, bot, attempt, &turn, &usage);
        Ok(self.turn.step_on_fresh_hearing(grant).await?)
    }

    /// Takes back this generation's commit, for a call that is known not to have run.
    pub async fn undo_commit(&self) -> Result<(), Setback> {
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

    /// Another process refuses a commit if the lease has run out, though its holder may yet wake.
    pub async fn drop_if_refused(&self, turn: &TurnKey) -> Result<(), Setback> {
        match self.verdict(turn).await {
            Some(Verdict::Refused) => Err(self.drop_refused().await),
            _ => Ok(()),
        }
    }

    async fn refuse(&self, turn: TurnKey) -> Result<(), Setback> {
        self.turn.write(move |tx, _| calls::set_verdict(tx, &turn, Verdict::Refused)).await
    }

    /// The agent has done nothing, so the question is asked again, and no attempt is spent.
    async fn drop_refused(&self) -> Setback {
        let usage = self.turn.meter.usage();
        self.turn
            .end(move |tx, bot, attempt| ending::postpone(tx, bot, attempt, &usage))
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
        effect::begin(tx, attempt, &action)?;
        journal::add(tx, attempt.conversation, Kind::Tool, "the agent committed", "")?;
    }
    record_call(tx, attempt, turn)?;
    calls::set_verdict(tx, turn, Verdict::Granted).map(Ok)
}
