//! Which conversation an event belongs to, and with what access. Nothing here takes a lock.

use std::borrow::Cow;

use super::{
    command::{self, Command},
    community::{InRoom, Standing},
    operators::{self, Speaker},
    presses::{self, Meaning, Press},
    quotes,
};
use crate::{
    bot::{Bot, access},
    ids::{ChatId, ConversationId, Revision, RoomId, Subject, UserId},
    platform::{Address, Incoming},
    records::{AccessLevel, NewMessage, Shown, conversations, messages, rooms},
    store::{Result, Tx},
    support::defences::Defence,
};

/// A message that is to be stored, and where.
pub struct Located<'a> {
    pub message: Cow<'a, Incoming>,
    pub level: AccessLevel,
    pub speaker: Speaker,
    /// The conversation of the relay that it replies to.
    pub relay: Option<ConversationId>,
    /// Set if that relay asks for an approval.
    pub request: Option<Shown>,
    /// Set if it is a press.
    pub press: Option<Meaning>,
    addressed: bool,
    pub in_room: InRoom,
    room: RoomId,
    pub conversation: ConversationId,
}

impl Located<'_> {
    pub fn as_new(&self) -> NewMessage<'_> {
        let Self { room, conversation, addressed, .. } = *self;
        NewMessage {
            room,
            conversation,
            message: &self.message,
            addressed,
            is_follow_up: false,
            has_head_start: self.in_room.has_head_start && !self.message.addressed,
        }
    }
}

/// Returns nothing for what is not stored: the chatter of operators and of people without access,
/// and all that passes in the chats of a stranger's account.
pub fn locate<'a>(tx: &Tx, bot: &Bot, message: &'a Incoming) -> Result<Option<Located<'a>>> {
    let message = match moved(tx, bot, &message.room)? {
        Some(room) => Cow::Owned(Incoming { room, id: message.id.after_move(), ..message.clone() }),
        None => Cow::Borrowed(message),
    };
    let message = quotes::complete(tx, bot, &message)?.map_or(message, Cow::Owned);
    let (message, press) = match presses::read(tx, bot, &message)? {
        Some(Press { meaning: Meaning::Declined, .. }) => return Ok(None),
        Some(Press { message, meaning }) => (Cow::Owned(message), Some(meaning)),
        None => (message, None),
    };
    let Address { chat, is_group, .. } = &message.room;
    let person =
        bot.id().subject(if message.is_from_account_owner() { &chat.0 } else { &message.sender.0 });
    let former_chat = if *is_group { rooms::former_chat(tx, bot.id(), chat)? } else { None };
    let places = places(bot, &message, former_chat.as_ref());
    let mut level = access::level(tx, bot, &person, &message.room, &places)?;
    let replied_to = operators::relay_replied_to(tx, bot, &message)?;
    let relay =
        if let Some(Meaning::Decision(relay)) = &press { Some(relay) } else { replied_to.as_ref() };
    let (relay, request) =
        (relay.map(|relay| relay.conversation), relay.and_then(|relay| relay.purpose.request()));
    let speaker =
        match operators::speaker(bot, &message, former_chat.as_ref(), level, relay.is_some()) {
            Some(speaker) => speaker,
            // An edit may come without the message that it replies to.
            None if is_edit_of_stored(tx, bot, &message)? => Speaker::Operator,
            None => return Ok(None),
        };
    let in_room = InRoom::of(tx, bot, &message, &places)?;
    if speaker == Speaker::Operator || in_room.is_operator {
        level = level.max(AccessLevel::Allowed);
    }

    // `/claim` before there is an owner, and an anonymous admin's command, get a response even
    // without access or a mention.
    let is_setting_up = match command::parse(&message) {
        Some((Command::Claim, _)) => access::is_unowned(tx, bot)?,
        Some((command, _)) => command.needs_identity() && message.is_anonymous && message.is_admin,
        None => false,
    };
    let addressed = message.addressed
        || is_setting_up
        || (in_room.standing == Standing::Question && level.is_admitted());
    // A stranger's reply within a head start counts, and is stored without its text.
    let is_strangers_reply = level == AccessLevel::Stranger && !in_room.askers.is_empty();
    if !level.is_admitted()
        && !is_strangers_reply
        && (!addressed || message.room.account.is_some() || message.is_echo)
    {
        return Ok(None);
    }
    let (room, conversation) = conversations::open(tx, bot.id(), &message.room, &person)?;
    Ok(Some(Located {
        message,
        level,
        speaker,
        relay,
        request,
        press,
        addressed,
        in_room,
        room,
        conversation,
    }))
}

fn is_edit_of_stored(tx: &Tx, bot: &Bot, message: &Incoming) -> Result<bool> {
    match rooms::find(tx, bot.id(), &message.room)?.filter(|_| message.revision > Revision(0)) {
        Some(room) => Ok(messages::find(tx, room, &message.id)?.is_some()),
        None => Ok(false),
    }
}

/// Whether a message asks something of the bot or may overtake it, as far as the settings alone can tell.
pub fn is_call(bot: &Bot, message: &Incoming) -> bool {
    let chats = [Some(&message.room.chat), message.parent.as_ref()].into_iter().flatten();
    let mut places = chats.map(|ChatId(id)| id).chain(&message.room.server);
    let is_always_on = |id| {
        bot.settings.rooms.get(&bot.id().subject(id)).is_some_and(|room| {
            room.always
                || room.when_useful
                || !room.operators.is_empty()
                || room.head_start.is_some()
        })
    };
    message.addressed || command::parse(message).is_some() || places.any(is_always_on)
}

/// The room's new address, if its chat has moved. A redelivered event may still name the old one.
pub fn moved(tx: &Tx, bot: &Bot, room: &Address) -> Result<Option<Address>> {
    if !room.is_group || !Defence::FormerChats.is_up() {
        return Ok(None);
    }
    Ok(rooms::moved_to(tx, bot.id(), &room.chat)?.map(|chat| Address { chat, ..room.clone() }))
}

/// The chats, server and roles that rules may name.
fn places(bot: &Bot, message: &Incoming, former_chat: Option<&ChatId>) -> Vec<Subject> {
    let Address { chat, server, .. } = &message.room;
    let chats = [Some(chat), former_chat, message.parent.as_ref()].into_iter().flatten();
    let ids = chats.map(|ChatId(id)| id).chain(server).chain(&message.roles);
    ids.map(|id| bot.id().subject(id)).collect()
}

pub fn typist(
    tx: &Tx,
    bot: &Bot,
    room: &Address,
    person: &UserId,
) -> Result<Option<ConversationId>> {
    let Some(room) = rooms::find(tx, bot.id(), room)? else { return Ok(None) };
    conversations::find(tx, room, &bot.id().subject(person))
}
