//! Answers with a language model. Prompts, tools, the fallback, overflow and summaries are all here.

mod clock;
mod converse;
mod models;
mod past;
mod pinned;
mod prompt;
mod silence;
mod summariser;
mod summary;
pub mod tools;
pub mod trial;

use std::{convert::Infallible, sync::Arc, time::Duration};

use async_trait::async_trait;
use tokio::time::sleep;

use self::{
    converse::Draft,
    models::Candidate,
    prompt::PromptParts,
    tools::{
        Toolbox,
        documents::Documents,
        hand_off::HandOff,
        mcp::McpTools,
        notes::{NoteAccess, NoteTools},
    },
};
pub use self::{models::Models, pinned::Pinned};
use crate::{
    bot::{Bot, BotStore},
    budget,
    ids::{ConversationId, HistoryId},
    jobs::Jobs,
    knowledge::{self, Excerpts, Library},
    mcp,
    model::{self, Ability, Ending, Loss, Meter, ModelError, Usage},
    notices::alerts::{self, Alert},
    phrases::Phrase,
    records::ledger::{Fate, Purpose},
    store::Tx,
    time::SECOND,
    tokens,
    turn::{Answer, Ask, Blame, Failure, Question, Responder, Setback, Slots},
};

pub struct ModelResponder {
    store: BotStore,
    models: Arc<Models>,
    slots: Arc<Slots>,
    pub tool_servers: Vec<Arc<dyn mcp::Server>>,
    pub library: Option<Library>,
    /// Histories to summarise, each with the conversation that pays.
    summaries: Jobs<HistoryId, ConversationId>,
}

#[async_trait(?Send)]
impl Responder for ModelResponder {
    async fn respond(&self, ask: &Ask<'_>) -> Result<Answer, Setback> {
        let of_room = self.store.bot.model(&ask.conversation);
        let model = self
            .models
            .choose(ask.attempt_number, of_room)
            .ok_or(Setback::Outage { has_other: false })?;
        let limit = self.models.server(model.rank).prompt_limit(ask.conversation.history);
        self.until_started().await;
        let parts = self.gather(ask, limit).await?;
        ask.begin(&model.name, parts.estimate(limit)).await?;
        match converse::draft(self, ask, &model, &parts).await? {
            Ok(draft) => {
                self.models.note_answer(&model);
                if let Some((documents, excerpts)) =
                    self.documents(ask).zip(draft.prompt.excerpts.as_ref())
                {
                    documents.record("from the documents", excerpts).await?;
                }
                Ok(self.answer(ask, parts, draft, limit))
            }
            Err(error) => Err(self.judge(ask, &model, error).await?),
        }
    }

    async fn model_names(&self) -> Vec<String> {
        self.models.names().await
    }

    async fn chores(&self) -> Infallible {
        futures_util::join!(summariser::run(self), self.probe_models(), self.watch_tool_servers()).0
    }
}

impl ModelResponder {
    pub fn new(store: BotStore, models: Arc<Models>, slots: Arc<Slots>) -> Self {
        Self {
            store,
            models,
            slots,
            tool_servers: Vec::new(),
            library: None,
            summaries: Jobs::default(),
        }
    }

    /// So that a message which has waited for the start is not answered without its documents or tools.
    async fn until_started(&self) {
        if let Some(library) = &self.library {
            library.until_read(SECOND).await;
        }
        for server in &self.tool_servers {
            server.until_started(SECOND * 2).await;
        }
    }

    fn documents<'a>(&'a self, ask: &'a Ask<'a>) -> Option<Documents<'a>> {
        let shows_text = self.store.bot.settings.admin.show_text;
        self.library.as_ref().map(|library| Documents { library, ask, shows_text })
    }

    fn toolbox<'a>(&'a self, ask: &'a Ask<'a>, excerpts: Option<&Excerpts>) -> Toolbox<'a> {
        let mut toolbox = Toolbox::default();
        if let Some(documents) =
            self.documents(ask).filter(|_| excerpts.is_some_and(|some| !some.is_whole))
        {
            toolbox.add(documents);
        }
        if self.store.bot.settings.notes.enabled {
            toolbox.add(NoteTools::new(&self.store, ask.conversation.id, NoteAccess::of(ask)));
        }
        if ask.may_hand_off {
            toolbox.add(HandOff::default());
        }
        if !self.tool_servers.is_empty() {
            let limit = self.store.bot.settings.model.endpoint().prompt_limit();
            toolbox.add(McpTools::new(&self.tool_servers, ask, limit / 2));
        }
        toolbox
    }

    async fn gather(&self, ask: &Ask<'_>, limit: i64) -> Result<PromptParts, Setback> {
        let (conversation, notes) = (ask.conversation.clone(), NoteAccess::of(ask));
        let read = self
            .store
            .read(move |tx, bot| PromptParts::read(tx, bot, &conversation, notes.clone(), limit));
        let question = Question::merge(&ask.messages, ask.conversation.speaker(), limit);

        let mut parts = read.await.map_err(|_| Setback::Ended)?;
        if let Some(library) = &self.library {
            parts.excerpts =
                Some(library.search(parts.query(&question), knowledge::share_of(limit)).await);
        }
        let toolbox = self.toolbox(ask, parts.excerpts.as_ref());
        Ok(parts.asking(question, ask.may_stay_silent(), &toolbox))
    }

    /// Adds a word on whatever was left out, and asks for a summary if the history has grown long.
    fn answer(&self, ask: &Ask<'_>, parts: PromptParts, draft: Draft, limit: i64) -> Answer {
        let Draft { mut completion, prompt, of_tools } = draft;
        if ask.may_stay_silent() && silence::is_chosen(&completion.text) {
            // Notes are written only at the gate of a reply.
            completion.text = if of_tools.held.is_empty() { "" } else { "✓" }.into();
        }
        let added = tokens::estimate(&prompt.question) + tokens::estimate(&completion.text);
        if summary::is_needed(parts.history_tokens() + added, limit) {
            self.summaries.offer(ask.conversation.history, ask.conversation.id);
        }
        let Question { images, mut remarks, .. } = parts.question;
        for (applies, phrase) in [
            (completion.is_blind && !images.is_empty(), Phrase::ImagesUnseen),
            (prompt.is_cut, Phrase::BacklogCut),
            (completion.ending == Ending::AtLimit, Phrase::AnswerCut),
            (completion.ending == Ending::Doubtful, Phrase::AnswerDoubtful),
        ] {
            remarks.extend(applies.then(|| phrase.into()));
        }
        Answer { question: prompt.question, text: completion.text, remarks, ..of_tools }
    }

    async fn report_losses(&self, model: &Candidate, losses: &[Loss]) {
        for Loss { ability, is_lasting, .. } in losses {
            let alert = match ability {
                Ability::Images => Alert::NoImages,
                Ability::Tools => Alert::NoTools,
                Ability::Reasoning => Alert::NoReasoning,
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
    async fn judge(
        &self,
        ask: &Ask<'_>,
        model: &Candidate,
        error: ModelError,
    ) -> Result<Setback, Setback> {
        tracing::warn!(attempt = ask.attempt_number, model = model.name, "{error}");
        let (models, of_room) = (&self.models, self.store.bot.model(&ask.conversation));
        let has_other =
            |spent| models.choose(spent + 1, of_room).is_some_and(|next| next != *model);
        if error.failure == model::Failure::Outage {
            let meter = Meter::default();
            let is_down =
                ask.waiting_out(models.is_down(model, of_room, error.retry_after, &meter)).await;
            self.book_probe(model, meter.usage()).await;
            if is_down? {
                return Ok(Setback::Outage { has_other: has_other(ask.attempt_number - 1) });
            }
        }
        let spent = models.spend(model, of_room, ask.attempt_number, error.failure);
        let longest = self.store.bot.settings.limits.answer_characters;
        let (blame, words) = match error.failure {
            model::Failure::Key => (Blame::Setup(Alert::Key), None),
            model::Failure::Credit => (Blame::Setup(Alert::Credit), None),
            model::Failure::UnknownModel => (Blame::Setup(Alert::Model), None),
            model::Failure::NoRoomToAnswer => (Blame::Setup(Alert::OutputLimit), None),
            model::Failure::TooLong => {
                (Blame::Question, Some(Phrase::AnswerTooLong.with("limit", longest)))
            }
            model::Failure::Overflow | model::Failure::Refused => (Blame::Question, None),
            model::Failure::Outage | model::Failure::BadAnswer => (Blame::Unknown, None),
        };
        let words = words.unwrap_or(Phrase::Failed.into());
        Ok(Setback::Failure(Failure {
            cause: error.cause,
            spent,
            has_other: has_other(spent),
            blame,
            words,
        }))
    }

    /// Alerts the owners of a server that one restart has not brought back.
    async fn watch_tool_servers(&self) {
        let is_down = |server: &Arc<dyn mcp::Server>| {
            matches!(server.state(), mcp::State::Down { failures: 2.., .. })
        };
        while !self.tool_servers.is_empty() {
            sleep(SECOND).await;
            if self.tool_servers.iter().any(is_down) {
                let _ = self.store.commit(|tx, _| alerts::raise(tx, Alert::ToolServer)).await;
                sleep(crate::time::HOUR).await;
            }
        }
    }

    /// Finds out when a model is back, so that no person's turn has to.
    async fn probe_models(&self) -> (Infallible, Infallible) {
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
                (ConversationId(0), Purpose::Probe, &name),
                &usage,
                Fate::Used,
            )
        };
        if usage.prompt_tokens > 0 {
            let _ = self.store.commit(book).await;
        }
    }
}
