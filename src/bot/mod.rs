//! One bot in one process, as its transitions see it.

pub mod access;
pub mod alerts;
pub mod budget;
pub mod phrases;
mod pricing;

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::time::Instant;

pub use self::phrases::{FilledPhrase, Phrase, Phrasebook, Phrases};
use crate::{
    debounce::{self, ChosenWindow, Cues, Pace, Rhythm, gaps::Weights},
    ids::{BotId, WorkerId},
    platform::Capabilities,
    records::Conversation,
    settings::{Room, RoomRules, Settings},
    store::{Result, Store, Tx, TxKind},
    support::time::SECOND,
};

const DEFAULT_PERSONA: &str = "You are a helpful assistant.";

pub struct Bot {
    pub settings: Arc<Settings>,
    pub phrases: Arc<Phrases>,
    pub capabilities: Capabilities,
    /// Names this run of the process in the leases that it takes.
    pub worker: WorkerId,
    pub pace: Mutex<Pace>,
    /// What the model server listed when a `/model` last came, and when that was.
    pub model_names: Mutex<Option<(Vec<String>, Instant)>>,
}

/// The store, for transitions that are also given the [`Bot`].
#[derive(Clone)]
pub struct BotStore {
    pub shared: Store,
    pub bot: Arc<Bot>,
}

pub trait BotTransition<T>: Fn(&Tx, &Bot) -> Result<T> + Send + Sync + 'static {}
impl<T, F: Fn(&Tx, &Bot) -> Result<T> + Send + Sync + 'static> BotTransition<T> for F {}

impl BotStore {
    pub fn new(
        shared: Store,
        settings: Arc<Settings>,
        phrases: Arc<Phrases>,
        capabilities: Capabilities,
    ) -> Self {
        Self {
            shared,
            bot: Arc::new(Bot {
                settings,
                phrases,
                capabilities,
                worker: WorkerId::random(),
                pace: Pace::new(SECOND * 2).into(),
                model_names: None.into(),
            }),
        }
    }

    /// Commits a transition, however long the store takes to allow it. Fails only on a fault.
    pub async fn commit<T: Send + 'static>(&self, transition: impl BotTransition<T>) -> Result<T> {
        let bot = self.bot.clone();
        self.shared.run_with_retries(TxKind::Write, move |tx| transition(tx, &bot)).await
    }

    /// Reads, however long the store takes to allow it.
    pub async fn read<T: Send + 'static>(&self, query: impl BotTransition<T>) -> Result<T> {
        let bot = self.bot.clone();
        self.shared.run_with_retries(TxKind::Read, move |tx| query(tx, &bot)).await
    }

    /// Reads once. The caller looks again soon, so it may pass over a failure.
    pub async fn peek<T: Send + 'static>(&self, query: impl BotTransition<T>) -> Result<T> {
        let bot = self.bot.clone();
        self.shared.read(move |tx| query(tx, &bot)).await
    }
}

impl Bot {
    pub fn id(&self) -> &BotId {
        &self.capabilities.bot
    }

    pub fn window(&self, cues: &Cues, rhythm: &mut Rhythm) -> ChosenWindow {
        debounce::choose(
            self.settings.debounce,
            Weights::built_in(),
            cues,
            rhythm,
            &mut self.pace.lock(),
        )
    }

    pub fn persona<'a>(&'a self, conversation: &'a Conversation) -> &'a str {
        let of_room = self.rooms(conversation).find_map(|room| room.persona.as_ref());
        conversation.persona.as_ref().or(of_room).map_or(self.usual_persona(), String::as_str)
    }

    pub fn usual_persona(&self) -> &str {
        self.settings.persona.as_deref().unwrap_or(DEFAULT_PERSONA)
    }

    /// The room's own model, if it has one.
    pub fn model<'a>(&'a self, conversation: &'a Conversation) -> Option<&'a str> {
        conversation
            .model
            .as_deref()
            .or_else(|| self.rooms(conversation).find_map(|room| room.model.as_deref()))
    }

    /// Who answers in a group. A private chat has no such rules.
    pub fn rules_of<'a>(&'a self, conversation: &'a Conversation) -> RoomRules<'a> {
        RoomRules::of(self.rooms(conversation).filter(|_| conversation.address.is_group))
    }

    /// The settings that name this room, the most particular first.
    fn rooms<'a>(
        &'a self,
        conversation: &'a Conversation,
    ) -> impl DoubleEndedIterator<Item = &'a Room> {
        let Conversation { address, former_chat, parent_chat, person, .. } = conversation;
        let chats = [Some(&address.chat), former_chat.as_ref(), parent_chat.as_ref()];
        let ids = chats.into_iter().flatten().map(|chat| &chat.0).chain(&address.server);
        let subjects =
            ids.map(|id| self.id().subject(id)).chain((!address.is_group).then(|| person.clone()));
        subjects.filter_map(|subject| self.settings.rooms.get(&subject))
    }
}
