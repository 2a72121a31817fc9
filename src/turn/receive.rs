//! Step 1: store what has happened on a platform. No model call starts here.

use super::revise;
use crate::{
    commands::{self, Command},
    debounce,
    ids::{ChatId, Subject},
    notes::shelf,
    phrases::Phrase,
    platform::{Address, Event, Incoming, Receipt},
    prompt,
    records::{
        access::{self, Standing},
        conversations,
        media::{self, State},
        messages::{self, New, Outcome},
        people::{self, Person},
        rooms, timers, versions,
    },
    store::{Lock, Result, Tx},
    time::MINUTE,
    worker::Rules,
};

pub fn receive(tx: &Tx, rules: &Rules, event: &Event) -> Result<Receipt> {
    match event {
        Event::Message(message) => return arrive(tx, rules, message, false),
        Event::Edit(message) => return arrive(tx, rules, message, true),
        Event::Deletion { room, id } => revise::delete(tx, rules, room, *id)?,
        Event::Typing { room, person } => {
            hold_window(tx, rules, room, &rules.bot().subject(person))?
        }
        Event::Moved { from, to } => {
            rooms::move_chat(tx, rules.bot(), from, to)?;
            let scope = |chat| rules.bot().subject(chat).into();
            shelf::move_scope(tx, &scope(from), &scope(to))?;
        }
    }
    Ok(Receipt::Quiet)
}

fn arrive(tx: &Tx, rules: &Rules, message: &Incoming, is_edit: bool) -> Result<Receipt> {
    let sender = rules.bot().subject(&message.sender);
    let places = places(tx, rules, message)?;
    let standing = access::standing(tx, rules, &sender, &places)?;
    let is_always_on =
        places.iter().any(|place| rules.settings.rooms.get(place).is_some_and(|room| room.always));
    let addressed = message.addressed || (is_always_on && standing.is_admitted());
    if !addressed && !standing.is_admitted() {
        return Ok(Receipt::Quiet);
    }

    let (room, conversation) = conversations::open(tx, rules.bot(), &message.room, &sender)?;
    message.parent.as_ref().map_or(Ok(()), |parent| rooms::set_parent(tx, room, parent))?;
    if rules.capabilities.needs_cursors {
        let is_in_sequence = !is_edit && !message.out_of_band;
        rooms::advance_cursor(tx, room, message.id, is_in_sequence)?;
    }
    let new = New { room, conversation, message, addressed };
    match messages::find(tx, room, message.id)? {
        Some(stored) if message.revision > stored.revision && standing.is_admitted() => {
            return revise::edit(tx, rules, &new, &stored);
        }
        Some(_) => return Ok(Receipt::Duplicate),
        // An edit may overtake its original. One of a message from long ago is no new question.
        None if is_edit && tx.now.since(message.sent_at) > MINUTE * 10 => {
            return Ok(Receipt::Quiet);
        }
        None => {}
    }

    let mut arrival = Arrival { rules, new, standing, person: people::get(tx, &sender)? };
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
fn places(tx: &Tx, rules: &Rules, message: &Incoming) -> Result<Vec<Subject>> {
    let Address { chat, server, is_group, .. } = &message.room;
    let former = if *is_group { rooms::former_chat(tx, rules.bot(), chat)? } else { None };
    let chats = [Some(chat), former.as_ref(), message.parent.as_ref()].into_iter().flatten();
    let ids = chats.map(|ChatId(id)| id).chain(server).chain(&message.roles);
    Ok(ids.map(|id| rules.bot().subject(id)).collect())
}

fn hold_window(tx: &Tx, rules: &Rules, address: &Address, person: &Subject) -> Result<()> {
    let Some(room) = rooms::find(tx, rules.bot(), address)? else { return Ok(()) };
    let Some(id) = conversations::find(tx, room, person)? else { return Ok(()) };
    tx.lock(Lock::Conversation(id))?;
    timers::hold_open(tx, id, rules.settings.debounce.max_wait)
}

/// A message that has not been seen before.
struct Arrival<'a> {
    rules: &'a Rules,
    new: New<'a>,
    standing: Standing,
    person: Person,
}

impl Arrival<'_> {
    /// Decides what the message is, and stores it as that.
    fn sort(&mut self, tx: &Tx) -> Result<Receipt> {
        let (message, settings) = (self.new.message, &self.rules.settings);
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
            let entry = self.new.record(tx, Outcome::Overheard, &message.text)?;
            return media::attach(tx, settings, entry, &self.new, State::Unwanted)
                .map(|()| Receipt::Quiet);
        }

        let limits = &settings.limits;
        let is_stop = matches!(command, Some((Command::Stop, _)));
        if self.person.count_message(message.sent_at) > limits.messages_per_minute && !is_stop {
            return self.over_limit(tx, Phrase::TooFast, limits.messages_per_minute);
        }
        if let Some((command, argument)) = command {
            self.new.record(tx, Outcome::Command, &format!("/{command}"))?;
            return match commands::run(tx, self.rules, &self.new, self.standing, command, argument)?
            {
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
        let (New { conversation, message, .. }, debounce) =
            (self.new, self.rules.settings.debounce);
        let window = debounce::choose(debounce, &message.into(), &mut self.person.rhythm);
        let version = versions::raise(tx, conversation)?;
        let entry = self.new.enqueue(tx, &prompt::context_of(message), version, window)?;
        media::attach(tx, &self.rules.settings, entry, &self.new, State::Pending)?;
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
        let is_news = self.standing == Standing::Stranger
            && !std::mem::replace(&mut self.person.told_stranger, true);
        let id = self.rules.bot().subject(&self.new.message.sender);
        self.refuse(tx, Outcome::Denied, is_news.then(|| self.words(Phrase::Stranger, "id", id)))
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
        self.rules.tell(tx, self.new.conversation, words, self.new.message.to_reply_to())?;
        Ok(Receipt::Noticed)
    }

    fn words(&self, phrase: Phrase, blank: &str, value: impl std::fmt::Display) -> String {
        self.rules.phrases.voice(self.new.message.language.as_deref()).fill(phrase, blank, value)
    }
}
