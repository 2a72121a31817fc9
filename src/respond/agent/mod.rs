//! Answers with the owner's own agent: one POST for a generation.
//!
//! A call is recorded before it leaves. One that is found on record with no answer may have been
//! acted on, and is repeated only if the owner has said that this is safe.

pub mod answer;
pub mod client;
mod forgetting;
mod request;

use std::{convert::Infallible, sync::Arc};

use async_trait::async_trait;

pub use self::{
    answer::Said,
    client::{Agent, Fault},
    forgetting::Forget,
    request::Request,
};
use crate::{
    bot::BotStore,
    defences::Defence,
    ids::TurnKey,
    model::Usage,
    notices::{alerts, alerts::Alert},
    phrases::Phrase,
    records::agent::{
        Call, Verdict, {self as calls},
    },
    secret, settings,
    turn::{
        ATTEMPTS, Answer, Ask, Blame, Failure, Generation, Question, ReplyText, Responder, Setback,
        acting::CommitGate, effect::commit,
    },
};

pub struct AgentResponder {
    pub store: BotStore,
    pub settings: settings::Agent,
    pub agent: Arc<dyn Agent>,
}

#[async_trait(?Send)]
impl Responder for AgentResponder {
    async fn respond(&self, ask: &Ask, generation: &Generation<'_>) -> Result<Answer, Setback> {
        let (id, gate) = (ask.conversation.id, CommitGate::of(generation));
        let mut earlier = self
            .store
            .read(move |tx, _| calls::unanswered(tx, id))
            .await
            .map_err(|_| Setback::Ended)?;
        let repeated = self.to_repeat(generation, &mut earlier)?;
        let turn = match &repeated {
            Some(call) => call.turn.clone(),
            None => TurnKey(secret::random().map_err(|_| Setback::Ended)?),
        };
        let request = Request::of(&self.store, ask, turn.clone(), &earlier)
            .await
            .map_err(|_| Setback::Ended)?;
        generation.begin(settings::Agent::NAME, 0).await?;
        if self.settings.interruptible {
            let turn = turn.clone();
            generation.write(move |tx, attempt| commit::record_call(tx, attempt, &turn)).await?;
        } else {
            gate.commit(&turn).await?;
        }
        generation.mark_unrepeatable();
        let outcome = tokio::select! {
            biased;
            outcome = self.agent.call(&request) => outcome,
            setback = gate.decide_commit(&turn) => return Err(setback),
        };
        match outcome {
            Ok(said) => {
                generation
                    .meter()
                    .add(Usage { completion_tokens: said.tokens.into(), ..Usage::default() });
                gate.drop_if_refused(&turn).await?;
                if !request.dropped.is_empty() {
                    let reported = request.dropped;
                    generation
                        .write(move |tx, _| {
                            reported.iter().try_for_each(|turn| calls::mark_reported(tx, turn))
                        })
                        .await?;
                }
                self.answer(ask, said)
            }
            Err(Fault::Unreachable(cause)) => {
                tracing::warn!("the agent cannot be reached: {cause}");
                if repeated.is_none() {
                    generation.write(move |tx, _| calls::delete(tx, &turn)).await?;
                    gate.undo_commit().await?;
                }
                Err(Setback::Outage { has_other: false })
            }
            Err(fault) => {
                // An agent whose commit was refused has done nothing, whatever it answers.
                gate.drop_if_refused(&turn).await?;
                if matches!(fault, Fault::TurnedAway(_))
                    && !self.settings.interruptible
                    && repeated.is_none()
                {
                    gate.undo_commit().await?;
                }
                Err(self.judge(generation, fault).await)
            }
        }
    }

    async fn chores(&self) -> Infallible {
        forgetting::run(&self.store, &*self.agent).await
    }
}

impl AgentResponder {
    /// Looks at the turn's last call, whose answer nobody has seen. If it is to be made again, it is
    /// taken off the list and returned.
    fn to_repeat(
        &self,
        generation: &Generation<'_>,
        earlier: &mut Vec<Call>,
    ) -> Result<Option<Call>, Setback> {
        let Some(last) = earlier.last().filter(|_| Defence::CallOnce.is_up()) else {
            return Ok(None);
        };
        match last.verdict {
            _ if last.covers != generation.covers() => Ok(None),
            // It was told to do nothing, and its key could never commit now.
            Some(Verdict::Refused) => Ok(None),
            _ if self.settings.safe_to_repeat => Ok(earlier.pop()),
            // It was still waiting for leave to act, which it will not get.
            Some(Verdict::Awaited) => Ok(None),
            _ => {
                let cause = "a call may have reached the agent, and its answer was lost".into();
                Err(Setback::Doubt { cause })
            }
        }
    }

    fn answer(&self, ask: &Ask, said: Said) -> Result<Answer, Setback> {
        let (settings, Said { text, mut hand_off, .. }) = (&self.store.bot.settings, said);
        let Question { text: question, mut remarks, .. } =
            Question::merge(&ask.messages, ask.conversation.speaker(), settings.prompt_limit());
        let longest = settings.limits.answer_characters;
        if text.chars().count() > longest {
            let cause = "the agent's answer is past limits.answer_characters";
            let words = Phrase::AnswerTooLong.with("limit", longest);
            return Err(Setback::Failure(Failure { words, ..failure(cause, ATTEMPTS) }));
        }
        if hand_off.take_if(|_| !ask.may_hand_off).is_some() {
            let cause = "the agent asked for a person, but handoff.to is not set, this is an owner's private chat, or this person has just been handed off";
            if text.is_empty() {
                return Err(Setback::Failure(failure(cause, ATTEMPTS)));
            }
            tracing::warn!("{cause}");
            remarks.push(Phrase::NobodyCalled.into());
        }
        Ok(ReplyText { question, text, remarks, held: Vec::new(), then_hand_off: hand_off }.into())
    }

    async fn judge(&self, generation: &Generation<'_>, fault: Fault) -> Setback {
        tracing::warn!(attempt = generation.attempt_number, "{fault}");
        let cause = fault.to_string();
        match fault {
            Fault::TurnedAway(_) => Setback::Failure(failure(&cause, ATTEMPTS)),
            Fault::Broken(_) if self.settings.safe_to_repeat => {
                Setback::Failure(failure(&cause, generation.attempt_number))
            }
            _ => {
                let _ = self.store.commit(|tx, _| alerts::raise(tx, Alert::Agent)).await;
                Setback::Doubt { cause }
            }
        }
    }
}

fn failure(cause: &str, spent: u32) -> Failure {
    Failure {
        cause: cause.into(),
        spent,
        has_other: false,
        blame: Blame::Setup(Alert::Agent),
        words: Phrase::Failed.into(),
    }
}
