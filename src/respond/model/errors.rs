//! Servers that refuse or fail: what that means for the turn, and what the owners are told.

use std::{convert::Infallible, sync::Arc, time::Duration};

use tokio::time::sleep;

use super::{ModelResponder, models::Candidate};
use crate::{
    bot::{Bot, Phrase, alerts, budget},
    ids::ConversationId,
    mcp,
    model::{Ability, ErrorKind, Meter, ModelError, RefusedAbility, Usage},
    records::{Alert, CallPurpose, GenerationOutcome},
    store::Tx,
    support::{
        jobs::Jobs,
        time::{HOUR, SECOND},
    },
    turn::{Ask, Blame, FailedAttempt, Generation, GenerationError},
};

impl ModelResponder {
    pub(super) async fn report_losses(&self, model: &Candidate, losses: &[RefusedAbility]) {
        for RefusedAbility { ability, is_lasting, .. } in losses {
            let alert = match ability {
                Ability::Images => Alert::NoImages,
                Ability::Tools => Alert::NoTools,
                Ability::Reasoning => Alert::NoReasoning,
                Ability::Tool(_) => Alert::ToolSchema,
            };
            let span = if *is_lasting { "for an hour" } else { "for one request" };
            tracing::warn!(
                model = model.name,
                "the server refuses {ability}; going without {span}"
            );
            if *is_lasting {
                let _ = self.store.commit(move |tx, _| alerts::raise(tx, alert)).await;
            }
        }
    }

    /// Decides whether an error is an outage or the turn's own.
    pub(super) async fn judge(
        &self,
        ask: &Ask,
        generation: &Generation<'_>,
        model: &Candidate,
        error: ModelError,
    ) -> Result<GenerationError, GenerationError> {
        tracing::warn!(attempt = generation.attempt_number, model = model.name, "{error}");
        let (models, of_room) = (&self.models, self.store.bot.model(&ask.conversation));
        let fallback_is_up =
            |spent| models.choose(spent + 1, of_room).is_some_and(|next| next != *model);
        if error.kind == ErrorKind::Outage {
            let meter = Meter::default();
            let is_down = generation
                .waiting_out(models.is_down(model, of_room, error.retry_after, &meter))
                .await;
            self.book_probe(model, meter.usage()).await;
            if is_down? {
                return Ok(GenerationError::Outage {
                    fallback_is_up: fallback_is_up(generation.attempt_number - 1),
                });
            }
        }
        let spent = models.spend(model, of_room, generation.attempt_number, error.kind);
        let longest = self.store.bot.settings.limits.answer_characters;
        let (blame, words) = match error.kind {
            ErrorKind::Key => (Blame::Setup(Alert::Key), None),
            ErrorKind::Credit => (Blame::Setup(Alert::Credit), None),
            ErrorKind::UnknownModel => (Blame::Setup(Alert::Model), None),
            ErrorKind::NoRoomToAnswer => (Blame::Setup(Alert::OutputLimit), None),
            ErrorKind::TooLong => {
                (Blame::Question, Some(Phrase::AnswerTooLong.with("limit", longest)))
            }
            ErrorKind::Overflow | ErrorKind::Refused => (Blame::Question, None),
            ErrorKind::Outage | ErrorKind::BadAnswer => (Blame::Unknown, None),
        };
        let words = words.unwrap_or(Phrase::Failed.into());
        Ok(GenerationError::Failure(FailedAttempt {
            cause: error.cause,
            spent,
            fallback_is_up: fallback_is_up(spent),
            blame,
            words,
        }))
    }

    /// Alerts the owners of a server that one restart has not brought back.
    pub(super) async fn watch_tool_servers(&self) {
        let is_down = |server: &Arc<dyn mcp::McpServer>| {
            matches!(server.state(), mcp::ServerState::Down { failures: 2.., .. })
        };
        while !self.tool_servers.is_empty() {
            sleep(SECOND).await;
            if self.tool_servers.iter().any(is_down) {
                let _ = self.store.commit(|tx, _| alerts::raise(tx, Alert::ToolServer)).await;
                sleep(HOUR).await;
            }
        }
    }

    /// Finds out when a model is back, so that no person's turn has to.
    pub(super) async fn probe_models(&self) -> (Infallible, Infallible) {
        let probes = Jobs::default();
        let find_due = async {
            loop {
                sleep(SECOND).await;
                self.models.due_for_a_probe().into_iter().for_each(|model| probes.offer(model, ()));
            }
        };
        let probe = async |model: Candidate, ()| {
            let meter = Meter::default();
            self.models.probe(&model, Duration::ZERO, &meter).await;
            self.book_probe(&model, meter.usage()).await;
        };
        futures_util::join!(find_due, probes.work(probe))
    }

    async fn book_probe(&self, model: &Candidate, usage: Usage) {
        let name = model.name.clone();
        let book = move |tx: &Tx, bot: &Bot| {
            budget::book_aside(
                tx,
                &bot.settings,
                ConversationId(0),
                CallPurpose::Probe,
                &name,
                &usage,
                GenerationOutcome::Used,
            )
        };
        if usage.prompt_tokens > 0 {
            let _ = self.store.commit(book).await;
        }
    }
}
