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
    answer::AgentAnswer,
    client::{Agent, AgentError},
    forgetting::Forget,
    request::AgentRequest,
};
use crate::{
    bot::{BotStore, Phrase, alerts},
    ids::TurnKey,
    model::Usage,
    records::{AgentCall, Alert, CommitVerdict, agent_calls},
    settings,
    support::{defences::Defence, secret},
    turn::{
        ATTEMPTS, Answer, Ask, Blame, FailedAttempt, Generation, GenerationError, Question,
        ReplyText, Responder, acting::CommitGate, effect::commit,
    },
};

pub struct AgentResponder {
    pub store: BotStore,
    pub settings: settings::Agent,
    pub agent: Arc<dyn Agent>,
}

#[async_trait(?Send)]
impl Responder for AgentResponder {
    async fn respond(
        &self,
        ask: &Ask,
        generation: &Generation<'_>,
    ) -> Result<Answer, GenerationError> {
        let (id, gate) = (ask.conversation.id, CommitGate::of(generation));
        let mut earlier = self
            .store
            .read(move |tx, _| agent_calls::unanswered(tx, id))
            .await
            .map_err(|_| GenerationError::Ended)?;
        let repeated = self.to_repeat(generation, &mut earlier)?;
        let turn = match &repeated {
            Some(call) => call.turn.clone(),
            None => TurnKey(secret::random().map_err(|_| GenerationError::Ended)?),
        };
        let request = AgentRequest::of(&self.store, ask, turn.clone(), &earlier)
            .await
            .map_err(|_| GenerationError::Ended)?;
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
            error = gate.decide_commit(&turn) => return Err(error),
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
                            reported
                                .iter()
                                .try_for_each(|turn| agent_calls::mark_reported(tx, turn))
                        })
                        .await?;
                }
                self.answer(ask, said)
            }
            Err(AgentError::Unreachable(cause)) => {
                tracing::warn!("the agent cannot be reached: {cause}");
                if repeated.is_none() {
                    generation.write(move |tx, _| agent_calls::delete(tx, &turn)).await?;
                    gate.undo_commit().await?;
                }
                Err(GenerationError::Outage { fallback_is_up: false })
            }
            Err(fault) => {
                // An agent whose commit was refused has done nothing, whatever it answers.
                gate.drop_if_refused(&turn).await?;
                if matches!(fault, AgentError::TurnedAway(_))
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
    /// Decides what to do about this turn's last unanswered call. With `safe_to_repeat` it is taken
    /// off the list and returned, to be sent again. If it may have acted, the turn is in doubt.
    fn to_repeat(
        &self,
        generation: &Generation<'_>,
        earlier: &mut Vec<AgentCall>,
    ) -> Result<Option<AgentCall>, GenerationError> {
        let Some(last) = earlier.last().filter(|_| Defence::CallOnce.is_up()) else {
            return Ok(None);
        };
        match last.verdict {
            _ if last.covers != generation.covers() => Ok(None),
            // It was told to do nothing, and its key could never commit now.
            Some(CommitVerdict::Refused) => Ok(None),
            _ if self.settings.safe_to_repeat => Ok(earlier.pop()),
            // It was still waiting for its commit, which will now be refused, so it has done
            // nothing.
            Some(CommitVerdict::Awaited) => Ok(None),
            _ => {
                let cause = "a call may have reached the agent, and its answer was lost".into();
                Err(GenerationError::Doubt { cause })
            }
        }
    }

    fn answer(&self, ask: &Ask, said: AgentAnswer) -> Result<Answer, GenerationError> {
        let (settings, AgentAnswer { text, mut hand_off, enclosures, .. }) =
            (&self.store.bot.settings, said);
        let Question { text: question, mut remarks, .. } =
            Question::merge(&ask.messages, ask.conversation.speaker(), settings.prompt_limit());
        let longest = settings.limits.answer_characters;
        if text.chars().count() > longest {
            let cause = "the agent's answer is past limits.answer_characters";
            let words = Phrase::AnswerTooLong.with("limit", longest);
            return Err(GenerationError::Failure(FailedAttempt {
                words,
                ..failure(cause, ATTEMPTS)
            }));
        }
        let (text, layout) = enclosures.around(&text);
        if hand_off.take_if(|_| !ask.may_hand_off).is_some() {
            let cause = "the agent asked for a person, but handoff.to is not set, this is an owner's private chat, or this person has just been handed off";
            if text.is_empty() {
                return Err(GenerationError::Failure(failure(cause, ATTEMPTS)));
            }
            tracing::warn!("{cause}");
            remarks.push(Phrase::NobodyCalled.into());
        }
        Ok(ReplyText {
            question,
            text,
            layout,
            remarks,
            held: Default::default(),
            then_hand_off: hand_off,
        }
        .into())
    }

    async fn judge(&self, generation: &Generation<'_>, fault: AgentError) -> GenerationError {
        tracing::warn!(attempt = generation.attempt_number, "{fault}");
        let cause = fault.to_string();
        match fault {
            AgentError::TurnedAway(_) => GenerationError::Failure(failure(&cause, ATTEMPTS)),
            AgentError::Broken(_) if self.settings.safe_to_repeat => {
                GenerationError::Failure(failure(&cause, generation.attempt_number))
            }
            _ => {
                let _ = self.store.commit(|tx, _| alerts::raise(tx, Alert::Agent)).await;
                GenerationError::Doubt { cause }
            }
        }
    }
}

fn failure(cause: &str, spent: u32) -> FailedAttempt {
    FailedAttempt {
        cause: cause.into(),
        spent,
        fallback_is_up: false,
        blame: Blame::Setup(Alert::Agent),
        words: Phrase::Failed.into(),
    }
}
