//! What every transition of a worker goes by, and how it speaks to a person.

use std::sync::Arc;

use crate::{
    ids::{BotId, ConversationId, MessageId, WorkerId},
    phrases::{Phrase, Phrases},
    platform::Capabilities,
    prompt,
    records::{
        conversations::{self, Conversation},
        messages::{self, New},
        outbox::{self, Notice},
    },
    settings::{Room, Settings},
    store::{Result, Tx},
};

/// Bounds what a flood of commands can leave waiting in one conversation.
const MOST_NOTICES: u32 = 20;
/// Bounds what strangers can leave waiting in all. One who is not told now is told next time.
pub const MOST_REFUSALS: u32 = 100;

pub struct Bot {
    pub settings: Arc<Settings>,
    pub phrases: Arc<Phrases>,
    pub capabilities: Capabilities,
    pub worker: WorkerId,
}

impl Bot {
    pub fn id(&self) -> &BotId {
        &self.capabilities.bot
    }

    /// Puts a notice in the outbox. Notices never enter the history.
    pub fn tell(
        &self,
        tx: &Tx,
        id: ConversationId,
        words: &str,
        reply_to: Option<MessageId>,
    ) -> Result<()> {
        self.push(tx, id, Notice { text: words, reply_to, ..Notice::default() })
    }

    /// Never drops a notice, but a long queue needs only one of each text.
    pub fn push(&self, tx: &Tx, id: ConversationId, notice: Notice) -> Result<()> {
        match outbox::waiting_notices(tx, id, notice.text)? {
            (MOST_NOTICES.., true) => Ok(()),
            _ => outbox::push_notice(tx, id, notice),
        }
    }

    /// Responds to a message at once, within the limits on floods. Returns whether it has.
    pub fn respond(&self, tx: &Tx, new: &New, notice: Notice) -> Result<bool> {
        if notice.is_refusal && outbox::waiting_refusals(tx)? >= MOST_REFUSALS {
            return Ok(false);
        }
        if outbox::waiting_notices(tx, new.conversation, "")?.0 < MOST_NOTICES {
            return outbox::push_notice(tx, new.conversation, notice).map(|()| true);
        }
        let text =
            &self.phrases.voice(new.message.language.as_deref()).say(Phrase::ResponsesLeftOut);
        self.push(tx, new.conversation, Notice { text, reply_to: None, ..notice }).map(|()| false)
    }

    /// Tells the person, in their language, something about the messages that are waiting.
    pub fn say(&self, tx: &Tx, id: ConversationId, phrase: Phrase) -> Result<()> {
        self.say_filled(tx, id, phrase, "", "")
    }

    pub fn say_filled(
        &self,
        tx: &Tx,
        id: ConversationId,
        phrase: Phrase,
        blank: &str,
        value: &str,
    ) -> Result<()> {
        let conversation = conversations::get(tx, id)?;
        let about =
            if conversation.address.is_group { messages::waiting(tx, id)?.pop() } else { None };
        let words = self.phrases.voice(conversation.language.as_deref()).fill(phrase, blank, value);
        self.tell(tx, id, &words, about.map(|message| message.id))
    }

    pub fn persona<'a>(&'a self, conversation: &'a Conversation) -> &'a str {
        let of_room = self.rooms(conversation).find_map(|room| room.persona.as_ref());
        let chosen = conversation.persona.as_ref().or(of_room).or(self.settings.persona.as_ref());
        chosen.map_or(prompt::PERSONA, String::as_str)
    }

    /// The room's own model, if it has one.
    pub fn model<'a>(&'a self, conversation: &'a Conversation) -> Option<&'a str> {
        conversation
            .model
            .as_deref()
            .or_else(|| self.rooms(conversation).find_map(|room| room.model.as_deref()))
    }

    /// The settings that name this room, the most particular first.
    fn rooms<'a>(&'a self, conversation: &'a Conversation) -> impl Iterator<Item = &'a Room> {
        let Conversation { address, former_chat, parent_chat, person, .. } = conversation;
        let chats = [Some(&address.chat), former_chat.as_ref(), parent_chat.as_ref()];
        let ids = chats.into_iter().flatten().map(|chat| &chat.0).chain(&address.server);
        let subjects =
            ids.map(|id| self.id().subject(id)).chain((!address.is_group).then(|| person.clone()));
        subjects.filter_map(|subject| self.settings.rooms.get(&subject))
    }
}
