//! Answers with a language model. Prompts, tools, the fallback, overflow and summaries are all here.

mod clock;
mod converse;
mod errors;
mod models;
mod past;
mod pinned;
mod prompt;
mod silence;
mod summariser;
mod summary;
pub mod tools;
pub mod trial;

use std::{convert::Infallible, sync::Arc};

use async_trait::async_trait;

use self::{
    converse::Finished,
    prompt::PromptParts,
    tools::{
        ForTheGate, Toolbox,
        documents::Documents,
        hand_off::HandOffTool,
        mcp::McpTools,
        notes::{NoteAccess, NoteTools},
    },
};
pub use self::{models::Models, pinned::Pinned};
use crate::{
    bot::{BotStore, Phrase},
    ids::{ConversationId, HistoryId},
    knowledge::{Excerpts, Library},
    mcp,
    model::FinishReason,
    support::{jobs::Jobs, time::SECOND},
    text::tokens,
    turn::{Answer, Ask, Generation, GenerationError, Question, ReplyText, Responder, Slots},
};

pub struct ModelResponder {
    store: BotStore,
    models: Arc<Models>,
    slots: Arc<Slots>,
    pub tool_servers: Vec<Arc<dyn mcp::McpServer>>,
    pub library: Option<Library>,
    /// Histories to summarise, each with the conversation that pays.
    summaries: Jobs<HistoryId, ConversationId>,
}

#[async_trait(?Send)]
impl Responder for ModelResponder {
    async fn respond(
        &self,
        ask: &Ask,
        generation: &Generation<'_>,
    ) -> Result<Answer, GenerationError> {
        let of_room = self.store.bot.model(&ask.conversation);
        let model = self
            .models
            .choose(generation.attempt_number, of_room)
            .ok_or(GenerationError::Outage { fallback_is_up: false })?;
        let limit = self.models.server(model.rank).prompt_limit(ask.conversation.history);
        self.until_started().await;
        let (parts, toolbox) = self.gather(ask, generation, limit).await?;
        generation.begin(&model.name, parts.estimate(limit)).await?;
        match converse::run(self, ask, generation, &model, &parts, toolbox, limit).await? {
            Ok(finished) => {
                self.models.note_answer(&model);
                if let Some((documents, excerpts)) =
                    self.documents(generation).zip(finished.prompt.excerpts.as_ref())
                {
                    documents.record("from the documents", excerpts).await?;
                }
                Ok(self.answer(ask, parts, finished, limit))
            }
            Err(error) => Err(self.judge(ask, generation, &model, error).await?),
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

    fn documents<'a>(&'a self, generation: &'a Generation<'a>) -> Option<Documents<'a>> {
        let settings = &self.store.bot.settings;
        self.library.as_ref().map(|library| Documents { library, generation, settings })
    }

    fn toolbox<'a>(
        &'a self,
        ask: &'a Ask,
        generation: &'a Generation<'a>,
        excerpts: Option<&Excerpts>,
    ) -> Toolbox<'a> {
        let mut toolbox = Toolbox::default();
        if let Some(documents) =
            self.documents(generation).filter(|_| excerpts.is_some_and(|some| !some.is_whole))
        {
            toolbox.add(documents);
        }
        if self.store.bot.settings.tool_kinds().notes {
            toolbox.add(NoteTools::new(&self.store, ask.conversation.id, NoteAccess::of(ask)));
        }
        if ask.may_hand_off {
            toolbox.add(HandOffTool::default());
        }
        if !self.tool_servers.is_empty() {
            let limit = self.store.bot.settings.prompt_limit();
            toolbox.add(McpTools::new(&self.tool_servers, ask, generation, limit / 2));
        }
        toolbox
    }

    async fn gather<'a>(
        &'a self,
        ask: &'a Ask,
        generation: &'a Generation<'a>,
        limit: i64,
    ) -> Result<(PromptParts, Toolbox<'a>), GenerationError> {
        let (conversation, notes) = (ask.conversation.clone(), NoteAccess::of(ask));
        let read = self
            .store
            .read(move |tx, bot| PromptParts::read(tx, bot, &conversation, notes.clone(), limit));
        let question = Question::merge(&ask.messages, ask.conversation.speaker(), limit);

        let mut parts = read.await.map_err(|_| GenerationError::Ended)?;
        if let Some(library) = &self.library {
            let id = ask.conversation.id;
            parts.excerpts = Some(
                library
                    .search(
                        parts.query(&question, id),
                        self.store.bot.settings.passage_tokens(limit),
                        id,
                    )
                    .await,
            );
        }
        let toolbox = self.toolbox(ask, generation, parts.excerpts.as_ref());
        Ok((parts.asking(question, ask.may_stay_silent(), &toolbox), toolbox))
    }

    /// Adds a word on whatever was left out, and asks for a summary if the history has grown long.
    fn answer(&self, ask: &Ask, parts: PromptParts, finished: Finished, limit: i64) -> Answer {
        let Finished { mut completion, prompt, of_tools } = finished;
        if ask.may_stay_silent() && silence::is_chosen(&completion.text) {
            // Notes are written only at the gate of a reply or a hand-off.
            let needs_a_reply = !of_tools.held.is_empty() && of_tools.hand_off.is_none();
            completion.text = if needs_a_reply { "✓" } else { "" }.into();
        }
        let added = tokens::estimate(&prompt.question) + tokens::estimate(&completion.text);
        if summary::is_needed(parts.history_tokens() + added, limit) {
            self.summaries.offer(ask.conversation.history, ask.conversation.id);
        }
        let Question { images, mut remarks, .. } = parts.question;
        for (applies, phrase) in [
            (completion.is_blind && !images.is_empty(), Phrase::ImagesUnseen),
            (prompt.is_cut, Phrase::BacklogCut),
            (completion.ending == FinishReason::AtLimit, Phrase::AnswerCut),
            (completion.ending == FinishReason::Doubtful, Phrase::AnswerDoubtful),
            (completion.ending == FinishReason::Unfinished, Phrase::AnswerUnfinished),
        ] {
            remarks.extend(applies.then(|| phrase.into()));
        }
        let ForTheGate { held, hand_off } = of_tools;
        ReplyText {
            question: prompt.question,
            text: completion.text,
            remarks,
            held,
            then_hand_off: hand_off,
        }
        .into()
    }
}
