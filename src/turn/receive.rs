//! Step 1: store what has happened on a platform. No model call starts here.

use std::borrow::Cow;

use super::revise;
use crate::{
    commands::{self, Command},
    debounce,
    defences::Defence,
    ids::{ChatId, ConversationId, RoomId, Subject, UserId},
    notes::shelf,
    phrases::Phrase,
    platform::{Address, Event, Incoming, Receipt},
    prompt,
    records::{
        access::{self, Standing},
        conflicts::{Conflict, ConflictKind},
        conversations,
        media::{self, State},
        messages::{self, New, Outcome},
        outbox::Notice,
        people::{self, Person},
        rooms, timers, versions,
    },
    store::{Lock, Result, Tx},
    time::MINUTE,
    worker::Bot,
};

/// Whether an event may be stored in one transaction with others. One that locks a history or notes
/// may not: the next event's conversation would be locked out of order.
pub fn may_share_transaction(event: &Event) -> bool {
    match event {
        Event::Message(message) => {
            commands::parse(message).is_none_or(|(command, _)| command.is_self_contained())
        }
        Event::Typing { .. } | Event::Garbled => true,
        Event::Edit(_) | Event::Deletion { .. } | Event::Moved { .. } => false,
    }
}

/// Finds every event's conversations first, so that they can be locked in order of id.
pub fn receive(tx: &Tx, bot: &Bot, events: &[Event]) -> Result<Vec<Receipt>> {
    let (mut found, mut conversations) = (Vec::new(), Vec::new());
    for event in events {
        let located = match event {
            Event::Message(message) | Event::Edit(message) => locate(tx, bot, message)?,
            _ => None,
        };
        conversations.extend(match (event, &located) {
            (_, Some(Located { message, standing, conversation, .. })) => {
                let others = commands::other_conversations(tx, bot, message, *standing)?;
                [others, vec![*conversation]].concat()
            }
            (Event::Typing { room, person }, _) => Vec::from_iter(typist(tx, bot, room, person)?),
            (Event::Moved { from, .. }, _) => conversations::in_chat(tx, bot.id(), from)?,
            _ => Vec::new(),
        });
        found.push(located);
    }
    tx.lock_all(conversations.into_iter().map(Lock::Conversation))?;
    events.iter().zip(found).map(|(event, located)| apply(tx, bot, event, located)).collect()
}

/// Stores the least that can be said of an event whose own transaction keeps failing.
pub fn record_fault(tx: &Tx, bot: &Bot, event: &Event, fault: &str) -> Result<Receipt> {
    let located = match event {
        Event::Message(message) | Event::Edit(message) => locate(tx, bot, message)?,
        _ => None,
    };
    let conversation = located.as_ref().map(|located| located.conversation);
    tx.lock_all(conversation.map(Lock::Conversation))?;
    let detail = format!("an event could not be stored: {fault}");
    Conflict::new(ConflictKind::Failed, conversation, &detail).log(tx)?;
    let Some(located) = located else { return Ok(Receipt::Quiet) };
    let (new, message) = (located.as_new(), &located.message);
    match messages::find(tx, new.room, message.id)? {
        None => drop(new.record(tx, Outcome::Failed, "")?),
        Some(stored) if stored.revision >= message.revision => return Ok(Receipt::Duplicate),
        Some(_) => {}
    }
    if !located.standing.is_admitted() || !(new.addressed || commands::parse(message).is_some()) {
        return Ok(Receipt::Quiet);
    }
    let words = bot.phrases.voice(message.language.as_deref()).say(Phrase::NotStored);
    bot.tell(tx, new.conversation, &words, message.to_reply_to()).map(|()| Receipt::Noticed)
}

fn apply(tx: &Tx, bot: &Bot, event: &Event, located: Option<Located>) -> Result<Receipt> {
    match (event, located) {
        (_, Some(located)) => return arrive(tx, bot, &located, matches!(event, Event::Edit(_))),
        (Event::Message(_) | Event::Edit(_), None) => {}
        (Event::Deletion { room, id }, _) => match moved(tx, bot, room)? {
            Some(room) => revise::delete(tx, bot, &room, id.after_move())?,
            None => revise::delete(tx, bot, room, *id)?,
        },
        (Event::Typing { room, person }, _) => {
            if let Some(id) = typist(tx, bot, room, person)? {
                timers::extend(tx, id, bot.settings.debounce.max_wait)?;
            }
        }
        (Event::Moved { from, to }, _) => {
            rooms::move_chat(tx, bot.id(), from, to)?;
            let scope = |chat| bot.id().subject(chat).into();
            shelf::move_scope(tx, &scope(from), &scope(to))?;
        }
        (Event::Garbled, _) => {
            let detail = "the platform sent an event in which no sender could be made out";
            Conflict::new(ConflictKind::Failed, None, detail).log(tx)?;
        }
    }
    Ok(Receipt::Quiet)
}

/// A message that is to be stored, and where.
struct Located<'a> {
    message: Cow<'a, Incoming>,
    standing: Standing,
    addressed: bool,
    room: RoomId,
    conversation: ConversationId,
}

impl Located<'_> {
    fn as_new(&self) -> New<'_> {
        let Self { room, conversation, addressed, .. } = *self;
        New { room, conversation, message: &self.message, addressed }
    }
}

/// Returns nothing for chatter from people without access, which is not stored.
fn locate<'a>(tx: &Tx, bot: &Bot, message: &'a Incoming) -> Result<Option<Located<'a>>> {
    let message = match moved(tx, bot, &message.room)? {
        Some(room) => Cow::Owned(Incoming { room, id: message.id.after_move(), ..message.clone() }),
        None => Cow::Borrowed(message),
    };
    let sender = bot.id().subject(&message.sender);
    let places = places(tx, bot, &message)?;
    let standing = access::standing(tx, bot, &sender, &places)?;
    let is_always_on =
        places.iter().any(|place| bot.settings.rooms.get(place).is_some_and(|room| room.always));
    let addressed = message.addressed || (is_always_on && standing.is_admitted());
    if !addressed && !standing.is_admitted() {
        return Ok(None);
    }
    let (room, conversation) = conversations::open(tx, bot.id(), &message.room, &sender)?;
    Ok(Some(Located { message, standing, addressed, room, conversation }))
}

/// Events from before a group's move can come after it, when a page is delivered again.
fn moved(tx: &Tx, bot: &Bot, room: &Address) -> Result<Option<Address>> {
    if !room.is_group || !Defence::FormerChats.is_up() {
        return Ok(None);
    }
    Ok(rooms::moved_to(tx, bot.id(), &room.chat)?.map(|chat| Address { chat, ..room.clone() }))
}

fn arrive(tx: &Tx, bot: &Bot, located: &Located, is_edit: bool) -> Result<Receipt> {
    let (new, standing) = (located.as_new(), located.standing);
    let New { room, message, .. } = new;
    let sender = bot.id().subject(&message.sender);
    message.parent.as_ref().map_or(Ok(()), |parent| rooms::set_parent(tx, room, parent))?;
    if bot.capabilities.needs_cursors {
        let is_in_sequence = !is_edit && !message.out_of_band;
        rooms::advance_cursor(tx, room, message.id, is_in_sequence)?;
    }

    match messages::find(tx, room, message.id)? {
        Some(stored) if message.revision > stored.revision && standing.is_admitted() => {
            return revise::edit(tx, bot, &new, &stored);
        }
        Some(_) => return Ok(Receipt::Duplicate),
        // An edit may overtake its original. One of a message from long ago is no new question.
        None if is_edit && tx.now.since(message.sent_at) > MINUTE * 10 => {
            return Ok(Receipt::Quiet);
        }
        None => {}
    }

    let mut arrival = Arrival { bot, new, standing, person: people::get(tx, &sender)? };
    let receipt = arrival.sort(tx)?;
    if matches!(commands::parse(message), Some((Command::Forget, _))) && standing.is_admitted() {
        return Ok(receipt);
    }
    let name =
        if standing.is_admitted() { prompt::one_line(&message.sender_name) } else { String::new() };
    people::save(tx, &sender, &name, message.language.as_deref(), &arrival.person)?;
    Ok(receipt)
}

/// The chats, server and roles that rules may name.
fn places(tx: &Tx, bot: &Bot, message: &Incoming) -> Result<Vec<Subject>> {
    let Address { chat, server, is_group, .. } = &message.room;
    let former = if *is_group { rooms::former_chat(tx, bot.id(), chat)? } else { None };
    let chats = [Some(chat), former.as_ref(), message.parent.as_ref()].into_iter().flatten();
    let ids = chats.map(|ChatId(id)| id).chain(server).chain(&message.roles);
    Ok(ids.map(|id| bot.id().subject(id)).collect())
}

fn typist(tx: &Tx, bot: &Bot, room: &Address, person: &UserId) -> Result<Option<ConversationId>> {
    let Some(room) = rooms::find(tx, bot.id(), room)? else { return Ok(None) };
    conversations::find(tx, room, &bot.id().subject(person))
}

/// A message that has not been seen before.
struct Arrival<'a> {
    bot: &'a Bot,
    new: New<'a>,
    standing: Standing,
    person: Person,
}

impl Arrival<'_> {
    /// Decides what the message is, and stores it as that.
    fn sort(&mut self, tx: &Tx) -> Result<Receipt> {
        let (message, settings) = (self.new.message, &self.bot.settings);
        let command = commands::parse(message);
        let is_public = command.is_some_and(|(command, _)| command.is_for_anyone());
        if self.standing == Standing::Denied || (self.standing == Standing::Stranger && !is_public)
        {
            return self.turn_away(tx);
        }
        let max_wait = settings.debounce.max_wait;
        if !self.new.addressed
            && command.is_none()
            && !messages::is_near_open_turn(tx, self.new.conversation, message.sent_at, max_wait)?
        {
            let row = self.new.record(tx, Outcome::Overheard, &message.text)?;
            return media::attach(tx, settings, row, &self.new, State::Unwanted)
                .map(|()| Receipt::Quiet);
        }

        let limits = &settings.limits;
        let is_stop = matches!(command, Some((Command::Stop, _)));
        if self.person.count_message(message.sent_at) > limits.messages_per_minute && !is_stop {
            return self.over_limit(tx, Phrase::TooFast, limits.messages_per_minute);
        }
        if let Some((command, argument)) = command {
            return match commands::run(tx, self.bot, &self.new, self.standing, command, argument)? {
                Some(response) => self.respond(tx, &response),
                None => Ok(Receipt::Quiet),
            };
        }
        if message.room.is_group
            && settings.groups.away_after.is_some_and(|age| tx.now.since(message.sent_at) > age)
        {
            let is_news = rooms::note_absence(tx, self.new.room, message.sent_at)?;
            return self.refuse(
                tx,
                Outcome::Away,
                is_news.then(|| self.words(Phrase::Away, "", "")),
            );
        }
        if message.text.trim().is_empty() && message.attachments.is_empty() {
            let words = self.new.addressed.then(|| self.words(Phrase::Unreadable, "", ""));
            return self.refuse(tx, Outcome::Unreadable, words);
        }
        if messages::count_waiting(tx, self.new.conversation)? >= limits.waiting_messages {
            return self.over_limit(tx, Phrase::TooManyWaiting, limits.waiting_messages);
        }
        self.enqueue(tx).map(|()| Receipt::Quiet)
    }

    /// Raises the version and sets the timer.
    fn enqueue(&mut self, tx: &Tx) -> Result<()> {
        let (New { conversation, message, .. }, debounce) = (self.new, self.bot.settings.debounce);
        let window = debounce::choose(debounce, &message.into(), &mut self.person.rhythm);
        let version = versions::raise(tx, conversation)?;
        let row = self.new.enqueue(tx, &prompt::context_of(message), version, window)?;
        media::attach(tx, &self.bot.settings, row, &self.new, State::Pending)?;
        if message.room.server.is_some() {
            conversations::set_roles(tx, conversation, &message.roles)?;
        }
        if message.room.is_group && self.new.addressed {
            // People often ask first, and mention the bot afterwards.
            for earlier in messages::overheard_near(tx, &self.new, debounce.max_wait)? {
                messages::requeue(tx, earlier, version)?;
                media::want(tx, earlier)?;
            }
        }
        timers::set(tx, conversation, window.length, debounce.max_wait)
    }

    fn turn_away(&mut self, tx: &Tx) -> Result<Receipt> {
        let is_news = self.standing == Standing::Stranger && !self.person.told_stranger;
        let id = self.bot.id().subject(&self.new.message.sender);
        let words = is_news.then(|| self.words(Phrase::Stranger, "id", id));
        let receipt = self.refuse(tx, Outcome::Denied, words)?;
        self.person.told_stranger |= receipt == Receipt::Noticed;
        Ok(receipt)
    }

    fn over_limit(&mut self, tx: &Tx, phrase: Phrase, limit: u32) -> Result<Receipt> {
        let is_news = self.person.hit_limit(tx.now);
        self.refuse(tx, Outcome::OverLimit, is_news.then(|| self.words(phrase, "limit", limit)))
    }

    /// Records the refusal without the message's text.
    fn refuse(&self, tx: &Tx, outcome: Outcome, words: Option<String>) -> Result<Receipt> {
        self.new.record(tx, outcome, "")?;
        words.map_or(Ok(Receipt::Quiet), |words| self.respond(tx, &words))
    }

    fn respond(&self, tx: &Tx, words: &str) -> Result<Receipt> {
        // `/attempt` may just have made a stranger the owner.
        let sender = self.bot.id().subject(&self.new.message.sender);
        let is_refusal = !self.standing.is_admitted() && !access::is_owner(tx, self.bot, &sender)?;
        let reply_to = self.new.message.to_reply_to();
        let notice = Notice { text: words, reply_to, is_refusal, ..Notice::default() };
        Ok(if self.bot.respond(tx, &self.new, notice)? { Receipt::Noticed } else { Receipt::Quiet })
    }

    fn words(&self, phrase: Phrase, blank: &str, value: impl std::fmt::Display) -> String {
        self.bot.phrases.voice(self.new.message.language.as_deref()).fill(phrase, blank, value)
    }
}
