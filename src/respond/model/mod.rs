//! Answers with a language model. Prompts, tools, the fallback, overflow and summaries are all here.

pub mod checkup;
mod clock;
mod converse;
mod errors;
mod models;
mod occasion;
mod past;
mod pictures;
mod pinned;
mod prompt;
mod silence;
mod summariser;
mod summary;
pub mod tools;
mod trial;

use std::{convert::Infallible, sync::Arc};

use async_trait::async_trait;

use self::{
    converse::Finished,
    occasion::{Consulted, Occasion},
    prompt::PromptParts,
    tools::{
        ForTheGate, Toolbox,
        documents::Documents,
        hand_off::HandOffTool,
        mcp::McpTools,
        notes::{NoteAccess, NoteTools},
        teaching::{NotKnown, Teach},
    },
};
pub use self::{models::Models, pinned::Pinned};
use crate::{
    bot::{Bot, BotStore, BotTransition, Phrase},
    ids::{ConversationId, HistoryId, Scope},
    knowledge::{Excerpts, Library},
    mcp,
    model::FinishReason,
    notes::Write,
    settings::ToolKinds,
    store::Tx,
    support::{jobs::Jobs, time::SECOND},
    text::tokens,
    turn::{
        Answer, Ask, Generation, GenerationError, Question, ReplyText, Responder, Slots, Trial,
    },
};

pub struct ModelResponder {
    store: BotStore,
    models: Arc<Models>,
    slots: Arc<Slots>,
    pub tool_servers: Vec<Arc<dyn mcp::McpServer>>,
    library: Arc<Library>,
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
        let occasion = Occasion::Turn { ask, generation };
        let (conversation, notes) = (ask.conversation.clone(), NoteAccess::of(ask));
        let read = move |tx: &Tx, bot: &Bot| {
            PromptParts::read(tx, bot, &conversation, notes.clone(), limit)
        };
        let question = Question::merge(&ask.messages, ask.conversation.speaker(), limit);
        let (parts, toolbox) = self.gather(occasion, read, question).await?;
        generation.begin(&model.name, parts.estimate(limit)).await?;
        match converse::run(self, occasion, &model, &parts, toolbox, limit).await? {
            Ok(mut finished) => {
                self.models.note_answer(&model);
                let passages = finished
                    .prompt
                    .excerpts
                    .iter()
                    .map(|all| Consulted::passages("from the documents", all));
                let consulted = Consulted::facts(&parts.facts).into_iter().chain(passages);
                occasion.record(&self.store.bot.settings, consulted.collect()).await?;
                self.list_what_is_handed_off(ask, &mut finished.of_tools).await;
                Ok(self.answer(ask, parts, finished, limit).await)
            }
            Err(error) => Err(self.judge(ask, generation, &model, error).await?),
        }
    }

    async fn try_out(&self, question: &str, payer: ConversationId) -> Trial {
        trial::run(self, question, payer).await
    }

    async fn model_names(&self) -> Vec<String> {
        self.models.names().await
    }

    fn tool_server(&self, name: &str) -> Option<&dyn mcp::McpServer> {
        self.tool_servers.iter().find(|server| server.name() == name).map(|server| &**server)
    }

    async fn chores(&self) -> Infallible {
        futures_util::join!(
            summariser::run(self),
            self.probe_models(),
            self.watch_tool_servers(),
            self.library.follow_lessons()
        )
        .0
    }
}

impl ModelResponder {
    pub fn new(
        store: BotStore,
        models: Arc<Models>,
        slots: Arc<Slots>,
        library: Arc<Library>,
    ) -> Self {
        Self { store, models, slots, tool_servers: Vec::new(), library, summaries: Jobs::default() }
    }

    /// So that a message which has waited for the start is not answered without its documents or tools.
    async fn until_started(&self) {
        self.library.until_read(SECOND).await;
        for server in &self.tool_servers {
            server.until_started(SECOND * 2).await;
        }
    }

    fn toolbox<'a>(
        &'a self,
        occasion: Occasion<'a>,
        parts: &PromptParts,
        excerpts: Option<&Excerpts>,
    ) -> Toolbox<'a> {
        let (settings, library, ask) = (&self.store.bot.settings, &self.library, occasion.ask());
        let (mut toolbox, kinds, payer) =
            (Toolbox::default(), settings.tool_kinds(), occasion.payer());
        if excerpts.is_some_and(|some| !some.is_whole) {
            toolbox.add(Documents { library, settings, occasion });
        }
        if excerpts.is_some_and(|some| !some.is_whole || some.count() > 0)
            || !parts.facts.is_empty()
        {
            toolbox.add(NotKnown {
                library,
                payer,
                asked: ask.map(Ask::words).unwrap_or_default(),
                questions: Vec::new(),
            });
        }
        // With all other tools off, the model may be one that takes none.
        if ask.is_some_and(Ask::is_owners_own) && kinds != ToolKinds::default() {
            toolbox.add(Teach::default());
        }
        if kinds.notes {
            toolbox.add(NoteTools::new(
                &self.store,
                payer,
                ask.map_or_else(NoteAccess::of_nobody, NoteAccess::of),
            ));
        }
        if ask.map_or(settings.handoff.to.is_some(), |ask| ask.may_hand_off) {
            toolbox.add(HandOffTool::default());
        }
        if !self.tool_servers.is_empty() {
            toolbox.add(McpTools::new(&self.tool_servers, occasion, settings.prompt_limit() / 2));
        }
        toolbox
    }

    /// Adds the facts, the passages and the tools to what `read` finds in the store.
    async fn gather<'a>(
        &'a self,
        occasion: Occasion<'a>,
        read: impl BotTransition<PromptParts>,
        question: Question,
    ) -> Result<(PromptParts, Toolbox<'a>), GenerationError> {
        self.until_started().await;
        let mut parts = self.store.read(read).await.map_err(|_| GenerationError::Ended)?;
        let taught = self
            .library
            .taught(parts.lessons_revision)
            .await
            .map_err(|_| GenerationError::Ended)?;
        parts.facts.clone_from(&taught.facts);
        parts.excerpts = self
            .library
            .search(
                parts.query(&question, occasion.payer()),
                parts.passage_tokens,
                occasion.payer(),
            )
            .await;
        let toolbox = self.toolbox(occasion, &parts, parts.excerpts.as_ref());
        Ok((parts.asking(question, occasion.may_stay_silent(), &toolbox), toolbox))
    }

    /// A question that the model passes to a person is an open question too.
    async fn list_what_is_handed_off(&self, ask: &Ask, of_tools: &mut ForTheGate) {
        let words = of_tools.handed_off_question.take().unwrap_or_else(|| ask.words());
        if of_tools.hand_off.is_some()
            && of_tools.held.questions.is_empty()
            && !words.trim().is_empty()
        {
            of_tools
                .held
                .questions
                .push(self.library.open_question(&words, ask.conversation.id).await);
        }
    }

    /// Adds a word on whatever was left out, and asks for a summary if the history has grown long.
    async fn answer(
        &self,
        ask: &Ask,
        parts: PromptParts,
        finished: Finished,
        limit: i64,
    ) -> Answer {
        let Finished { mut completion, prompt, of_tools } = finished;
        // Nobody wants to hear that the bot does not know what it was not asked.
        let is_unasked = !ask.messages.iter().any(|message| message.stored.expects_an_answer());
        let has_nothing_to_add =
            is_unasked && !of_tools.held.questions.is_empty() && of_tools.hand_off.is_none();
        if has_nothing_to_add || (ask.may_stay_silent() && silence::is_chosen(&completion.text)) {
            // A saved note, or a request for approval, is confirmed below a reply.
            let needs_a_reply = !(of_tools.held.notes.is_empty()
                && of_tools.held.requests.is_empty())
                && of_tools.hand_off.is_none();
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
        let ForTheGate { held, hand_off, .. } = of_tools;
        // In an account's chat remarks go to its owner, who need not hear of each note.
        let saved = held.notes.iter().filter(|_| ask.conversation.address.account.is_none());
        remarks.extend(saved.map(|Write { note, .. }| {
            let phrase = if note.scope == Scope::shared() {
                Phrase::NoteSavedShared
            } else {
                Phrase::NoteSaved
            };
            phrase.with("name", note.name.as_str())
        }));
        remarks.extend((!held.requests.is_empty()).then(|| Phrase::AwaitsApproval.into()));
        ReplyText {
            layout: pictures::lay_out(&self.store, &completion.text, &mut remarks).await,
            question: prompt.question,
            text: completion.text,
            remarks,
            held,
            then_hand_off: hand_off,
        }
        .into()
    }
}
