//! A group in which people answer too: who is asking the bot, and whose question a message answers.

use std::collections::BTreeSet;

use super::operators::words_of;
use crate::{
    bot::Bot,
    ids::{ConversationId, RoomId, Subject, UserId},
    platform::{Address, Incoming, Mention, Quote, Thread},
    records::{NewMessage, Outcome, conversations, handoffs, messages, rooms},
    settings::RoomRules,
    store::{Result, Tx},
    support::time::MINUTE,
    turn::{cancel, head_start, takeover},
};

/// What a room's rules make of a message that does not name the bot.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    Chatter,
    /// The model reads it, and may stay silent.
    Offered,
    Question,
    /// It would have been offered or a question, but for this reason.
    PassedOver(&'static str),
}

/// A message's part in its room.
pub struct InRoom {
    pub standing: Standing,
    pub is_operator: bool,
    pub has_head_start: bool,
    /// The conversations whose questions it may answer.
    pub askers: Vec<ConversationId>,
}

impl InRoom {
    /// `places` are the message's chats, server and roles.
    pub fn of(tx: &Tx, bot: &Bot, message: &Incoming, places: &[Subject]) -> Result<Self> {
        let rules = RoomRules::of(places.iter().filter_map(|place| bot.settings.rooms.get(place)));
        let (is_shared, sender) =
            (message.room.is_group && rules.is_shared(), bot.id().subject(&message.sender));
        // An anonymous admin writes as the group itself, and could be any of its operators.
        let is_hidden_admin = message.is_anonymous && message.is_admin;
        let is_operator = is_shared
            && rules
                .operators
                .iter()
                .any(|id| is_hidden_admin || **id == sender || places.contains(id));
        let author = message.thread.as_ref().and_then(|thread| thread.author.as_ref());
        let usual = match rules {
            RoomRules { always: true, .. } => Standing::Question,
            RoomRules { when_useful: true, .. } => Standing::Offered,
            _ if is_shared && author.is_some() => Standing::Question,
            _ => Standing::Chatter,
        };
        let has_head_start = is_shared && !rules.head_start.is_zero();
        let standing = match usual {
            Standing::Chatter => usual,
            _ if is_operator => Standing::PassedOver(
                "an operator of the room is answered only when they address the bot",
            ),
            _ if author.is_some_and(|author| *author != message.sender) => Standing::PassedOver(
                "in a forum's post, only its author is answered without a mention",
            ),
            _ if message.is_for_others && (is_shared || author.is_some()) => {
                Standing::PassedOver("it replies to, or mentions, somebody else")
            }
            Standing::Question if has_head_start && head_start::is_left_to_others(tx, &sender)? => {
                Standing::Offered
            }
            _ => usual,
        };

        let askers = match is_operator {
            true if message.addressed && !corrects_the_bot(message) => Vec::new(),
            false if !has_head_start => Vec::new(),
            _ => spoken_to(tx, bot, message, is_operator)?,
        };
        Ok(Self { standing, is_operator, has_head_start, askers })
    }

    /// Lets the message overtake the bot, where it answers a question. Returns whether that has stored it too.
    pub fn answer(&self, tx: &Tx, bot: &Bot, new: &NewMessage) -> Result<bool> {
        let (mut askers, words) = (Vec::new(), words_of(new.message));
        for &id in &self.askers {
            if self.is_operator || head_start::is_running(tx, bot, id)? {
                askers.push(id);
            }
        }
        if !self.is_operator || askers.is_empty() {
            tx.lock_all(cancel::locks(tx, &askers)?)?;
            return askers
                .iter()
                .try_for_each(|id| head_start::give_way(tx, bot, *id, new.conversation))
                .map(|()| false);
        }
        takeover::answer_in_room(tx, bot, &askers, new.record(tx, Outcome::InRoom, "")?, &words)
            .map(|()| true)
    }
}

/// A reply to the bot that mentions somebody is said to them.
fn corrects_the_bot(message: &Incoming) -> bool {
    message.quote.as_ref().is_some_and(|quote| quote.author.is_none())
        && !message.mentions.is_empty()
}

/// The askers whom a message replies to, or in whose thread it is written. For an operator a mention is enough.
fn spoken_to(
    tx: &Tx,
    bot: &Bot,
    message: &Incoming,
    is_operator: bool,
) -> Result<Vec<ConversationId>> {
    let (mut askers, room) = (BTreeSet::new(), rooms::find(tx, bot.id(), &message.room)?);
    let of = |room: Option<RoomId>, person: &UserId| {
        room.map_or(Ok(None), |room| conversations::find(tx, room, &bot.id().subject(person)))
    };
    let asker_of = |room, quote: Option<&Quote>| match quote
        .and_then(|quote| Some((quote, &quote.author.as_ref()?.0)))
    {
        Some((quote, author)) if is_question(tx, room, quote, is_operator)? => of(room, author),
        Some((_, author)) if is_operator => if_asking(tx, bot, of(room, author)?),
        _ => Ok(None),
    };
    askers.extend(asker_of(room, message.quote.as_ref())?);
    for mention in message.mentions.iter().filter(|_| is_operator) {
        let named = match (mention, room) {
            (Mention::Id(person), _) => of(room, person)?,
            (Mention::Username(name), Some(room)) => conversations::with_username(tx, room, name)?,
            (Mention::Username(_), None) => None,
        };
        askers.extend(if_asking(tx, bot, named)?);
    }
    let names_author = |thread: &Thread| {
        message
            .mentions
            .iter()
            .any(|whom| matches!(whom, Mention::Id(id) if thread.author.as_ref() == Some(id)))
    };
    if let Some(thread) = message
        .thread
        .as_ref()
        .filter(|thread| is_operator || !message.is_for_others || names_author(thread))
    {
        // A thread that was opened on a question is its asker's, in the channel and in the thread.
        let parent = message.parent.clone().map(|chat| Address { chat, ..message.room.clone() });
        let parent = parent.map(|parent| rooms::find(tx, bot.id(), &parent)).transpose()?.flatten();
        let in_parent = asker_of(parent, thread.opening.as_ref())?;
        let opener = thread
            .opening
            .as_ref()
            .filter(|_| in_parent.is_some())
            .and_then(|opening| opening.author.as_ref());
        if let Some(author) =
            thread.author.as_ref().or(opener.map(|(id, _)| id)).filter(|id| **id != message.sender)
        {
            askers.insert(
                conversations::open(tx, bot.id(), &message.room, &bot.id().subject(author))?.1,
            );
            askers.extend(if_asking(tx, bot, in_parent)?);
        }
    }
    let own = of(room, &message.sender)?;
    Ok(askers.into_iter().filter(|id| Some(*id) != own).collect())
}

/// Only for an operator does one that has been answered count.
fn is_question(tx: &Tx, room: Option<RoomId>, quote: &Quote, is_operator: bool) -> Result<bool> {
    let Some((room, id)) = room.zip(quote.id.as_ref()) else { return Ok(false) };
    Ok(messages::find(tx, room, id)?
        .is_some_and(|stored| stored.turn.is_none_or(|turn| is_operator && turn.0 > 0)))
}

/// The conversation, if its person has a question open, or had one within `resume_after`.
fn if_asking(tx: &Tx, bot: &Bot, id: Option<ConversationId>) -> Result<Option<ConversationId>> {
    let Some(id) = id else { return Ok(None) };
    let since = tx.now - bot.settings.handoff.resume_after.unwrap_or(MINUTE * 30);
    let is_handed_off =
        handoffs::latest(tx, id)?.is_some_and(|last| last.is_open || last.requested_at.is_some());
    Ok((is_handed_off || messages::has_asked_since(tx, id, since)?).then_some(id))
}
