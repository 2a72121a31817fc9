//! Sorts a message that has not been seen before.

use std::time::Duration;

use super::{
    command::Command,
    commands,
    community::{InRoom, Standing},
    limits,
    operators::{self, Speaker},
};
use crate::{
    bot::{Bot, FilledPhrase, Phrase, access},
    ids::ConversationId,
    intake::command,
    notices,
    platform::{Incoming, Receipt},
    records::{
        AccessLevel, Body, JournalKind, NewMessage, Outcome, Person, Purpose, Shown, Syntax,
        conversations, handoffs, journal, messages, rooms,
    },
    store::{Result, Tx},
    turn::{handoff, receive},
};

/// A file that a member posted this long before mentioning the bot joins their question.
const FILE_BEFORE_MENTION: Duration = Duration::from_mins(2);
const REMINDERS_A_MINUTE: u32 = 3;

pub struct Arrival<'a> {
    pub bot: &'a Bot,
    pub new: NewMessage<'a>,
    pub level: AccessLevel,
    pub speaker: Speaker,
    pub relay: Option<ConversationId>,
    pub request: Option<Shown>,
    pub in_room: &'a InRoom,
    pub person: Person,
}

impl Arrival<'_> {
    /// Decides what the message is, and stores it as that.
    pub fn sort(&mut self, tx: &Tx) -> Result<Receipt> {
        let (message, limits) = (self.new.message, &self.bot.settings.limits);
        let command = command::parse_in_context(message, self.relay.is_some());
        let is_public = command.is_some_and(|(command, _)| command.is_for_anyone());
        if message.is_anonymous && command.is_some_and(|(command, _)| command.needs_identity()) {
            if let Some((Command::Claim, code)) = command {
                access::void_code(tx, self.bot, code)?;
            }
            let words = (self.level != AccessLevel::Denied).then_some(Phrase::Anonymous.into());
            return self.refuse(tx, Outcome::Denied, words);
        }
        if command.is_none()
            && self.level != AccessLevel::Denied
            && self.in_room.answer(tx, self.bot, &self.new)?
        {
            return Ok(Receipt::Quiet);
        }
        if self.level == AccessLevel::Stranger && !self.new.addressed {
            return self.refuse(tx, Outcome::Overheard, None);
        }
        if self.level == AccessLevel::Denied || (self.level == AccessLevel::Stranger && !is_public)
        {
            return self.turn_away(tx, command.is_some());
        }
        match self.speaker {
            Speaker::AccountOwner => {
                return operators::note_account_owner(tx, self.bot, &self.new)
                    .map(|()| Receipt::Quiet);
            }
            // A "yes" must not reach the customer, and must not pass for an approval either.
            Speaker::Operator if command.is_none() && self.request.is_some() => {
                return self.refuse(tx, Outcome::Unreadable, Some(Phrase::WordsToRequest.into()));
            }
            Speaker::Operator if command.is_none() => {
                return self.say(tx, operators::pass_on(tx, self.bot, &self.new, self.relay)?);
            }
            Speaker::Operator | Speaker::Person => {}
        }
        let is_offered = self.in_room.standing == Standing::Offered;
        let is_for_an_operator = command.is_none() && self.is_for_an_operator(tx)?;
        self.new.addressed &= !is_for_an_operator;
        self.new.is_follow_up = command.is_none()
            && !self.new.addressed
            && !is_for_an_operator
            && self.follows_up(tx)?;
        let is_read_anyway =
            (is_for_an_operator || (is_offered && !message.is_for_others)) && !self.was_missed(tx);
        if command.is_none() && !(self.new.addressed || self.new.is_follow_up || is_read_anyway) {
            if let Standing::PassedOver(reason) = self.in_room.standing {
                journal::add(tx, self.new.conversation, JournalKind::Silence, reason, "")?;
            }
            return receive::overhear(tx, self.bot, &self.new).map(|()| Receipt::Quiet);
        }
        let is_stop = matches!(command, Some((Command::Stop, _)));
        let count = limits::count_message(&mut self.person, message.sent_at);
        if is_offered
            && !self.new.addressed
            && command.is_none()
            && count > limits.messages_per_minute / 2
        {
            // In a `when_useful` room, chatter may use half of the rate limit. The rest is kept for
            // messages that address the bot.
            self.person.minute_count -= 1;
            return receive::overhear(tx, self.bot, &self.new).map(|()| Receipt::Quiet);
        }
        if count > limits.messages_per_minute && !is_stop {
            return self.over_limit(tx, Phrase::TooFast, limits.messages_per_minute);
        }
        match command {
            Some((Command::New, question)) if self.brings_a_question(question) => {
                self.ask_afresh(tx, question)
            }
            Some((command, argument)) => {
                let response =
                    commands::run(tx, self.bot, &self.new, self.sender(), command, argument)?;
                let syntax = command.syntax_of_response(&self.bot.settings);
                response.map_or(Ok(Receipt::Quiet), |text| self.respond(tx, &text, syntax))
            }
            None => self.consider(tx),
        }
    }

    /// Whether the person is with their room's operators. What they say then waits, and should no operator answer it, the
    /// model may stay silent on it. Addressing the bot calls it back.
    fn is_for_an_operator(&self, tx: &Tx) -> Result<bool> {
        let NewMessage { conversation, message, .. } = self.new;
        if !message.room.is_group || !self.bot.settings.has_operators() {
            return Ok(false);
        }
        if message.addressed {
            handoff::resume_when_addressed(tx, self.bot, conversation)?;
        }
        Ok(handoffs::open(tx, conversation)?.is_some_and(|open| open.is_in_room))
    }

    fn sender(&self) -> commands::Sender {
        commands::Sender {
            level: self.level,
            is_operator: self.speaker == Speaker::Operator,
            is_operator_of_room: self.in_room.is_operator,
            relay: self.relay,
            request: self.request,
            asker: self.in_room.askers.first().copied().filter(|_| self.in_room.is_operator),
        }
    }

    fn brings_a_question(&self, text: &str) -> bool {
        let message = self.new.message;
        (!text.is_empty() || !message.attachments.is_empty())
            && !message.is_slash_command()
            && commands::governs_room(message, self.level)
    }

    /// `/new QUESTION` is stored as the first question of the new history.
    fn ask_afresh(&mut self, tx: &Tx, question: &str) -> Result<Receipt> {
        commands::begin_history(tx, self.bot, &self.new)?;
        let book = self.bot.phrases.book(self.new.message.language.as_deref());
        let message = &Incoming { text: question.into(), ..self.new.message.clone() };
        let new = NewMessage { message, addressed: true, ..self.new };
        receive::receive(tx, self.bot, &new, &[], &mut self.person.rhythm)?;
        self.note_roles(tx)?;
        self.respond(tx, &book.say(Phrase::NewHistory), Syntax::default())
    }

    /// Takes a question, unless it is too old, blank, or one too many.
    fn consider(&mut self, tx: &Tx) -> Result<Receipt> {
        let (message, limits) = (self.new.message, &self.bot.settings.limits);
        if self.was_missed(tx) {
            let is_news = rooms::note_absence(tx, self.new.room, message.sent_at)?;
            return self.refuse(tx, Outcome::Away, is_news.then_some(Phrase::Away.into()));
        }
        if message.text.trim().is_empty() && message.attachments.is_empty() {
            let phrase = if message.is_withheld { Phrase::Withheld } else { Phrase::Unreadable };
            return self.refuse(
                tx,
                Outcome::Unreadable,
                self.new.addressed.then_some(phrase.into()),
            );
        }
        // An echo answers what was written before it, also if that comes after it.
        if self.bot.capabilities.reorders
            && !message.room.is_group
            && messages::has_echo_after(tx, self.new.conversation, message.sent_at)?
        {
            return self.new.record(tx, Outcome::HandedOff, &message.text).map(|_| Receipt::Quiet);
        }
        if messages::count_waiting(tx, self.new.conversation)? >= limits.waiting_messages {
            return self.over_limit(tx, Phrase::TooManyWaiting, limits.waiting_messages);
        }
        self.ask(tx)
    }

    /// True if a group message continues its author's question: it comes within `max_wait` of a
    /// waiting mention, during their hand-off, or within `groups.follow_up` of a mention. Only
    /// mentions start that time.
    fn follows_up(&self, tx: &Tx) -> Result<bool> {
        let (NewMessage { conversation, message, .. }, settings) = (self.new, &self.bot.settings);
        // A reply to somebody's question is no part of one's own.
        if !self.in_room.askers.is_empty() {
            return Ok(false);
        }
        if messages::is_near_open_turn(
            tx,
            conversation,
            message.sent_at,
            settings.debounce.max_wait,
        )? {
            return Ok(true);
        }
        if message.is_for_others
            || self.in_room.is_operator
            || matches!(self.in_room.standing, Standing::PassedOver(_))
        {
            return Ok(false);
        }
        if settings.handoff.to.is_some() && handoffs::open(tx, conversation)?.is_some() {
            return Ok(true);
        }
        let span = settings.groups.follow_up;
        Ok(!span.is_zero()
            && !self.was_missed(tx)
            && messages::has_just_asked(tx, conversation, message.sent_at, span)?)
    }

    /// True for a group message older than `groups.away_after`, such as one sent while the bot was
    /// down.
    fn was_missed(&self, tx: &Tx) -> bool {
        let (message, away_after) = (self.new.message, self.bot.settings.groups.away_after);
        message.room.is_group && away_after.is_some_and(|age| tx.now.since(message.sent_at) > age)
    }

    fn ask(&mut self, tx: &Tx) -> Result<Receipt> {
        // People often ask first, and mention the bot afterwards.
        let earlier = match self.new.message.room.is_group && self.new.addressed {
            true => messages::overheard_near(
                tx,
                &self.new,
                self.bot.settings.debounce.max_wait,
                FILE_BEFORE_MENTION,
            )?,
            false => Vec::new(),
        };
        receive::receive(tx, self.bot, &self.new, &earlier, &mut self.person.rhythm)?;
        self.note_roles(tx).map(|()| Receipt::Quiet)
    }

    fn note_roles(&self, tx: &Tx) -> Result<()> {
        let NewMessage { conversation, message, .. } = self.new;
        match message.room.server {
            Some(_) => conversations::set_roles(tx, conversation, &message.roles),
            None => Ok(()),
        }
    }

    /// Refuses somebody without access. A stranger is told once, and again for each command.
    fn turn_away(&mut self, tx: &Tx, is_command: bool) -> Result<Receipt> {
        let message = self.new.message;
        if self.level != AccessLevel::Stranger || (self.person.told_stranger && !is_command) {
            return self.refuse(tx, Outcome::Denied, None);
        }
        let is_unowned = access::is_unowned(tx, self.bot)?;
        let is_due = !self.person.told_stranger
            || limits::count_message(&mut self.person, message.sent_at) <= REMINDERS_A_MINUTE;
        let phrase = if is_unowned { Phrase::Unclaimed } else { Phrase::Stranger };
        let words = is_due.then(|| phrase.with("id", self.bot.id().subject(&message.sender)));
        let receipt = self.refuse(tx, Outcome::Denied, words)?;
        self.person.told_stranger |= receipt == Receipt::Noticed;
        Ok(receipt)
    }

    fn over_limit(&mut self, tx: &Tx, phrase: Phrase, limit: u32) -> Result<Receipt> {
        let is_news = limits::note_refusal(&mut self.person, tx.now);
        self.refuse(tx, Outcome::OverLimit, is_news.then(|| phrase.with("limit", limit)))
    }

    /// Records the refusal without the message's text.
    fn refuse(&self, tx: &Tx, outcome: Outcome, words: Option<FilledPhrase>) -> Result<Receipt> {
        self.new.record(tx, outcome, "")?;
        self.say(tx, words)
    }

    fn say(&self, tx: &Tx, words: Option<FilledPhrase>) -> Result<Receipt> {
        let book = self.bot.phrases.book(self.new.message.language.as_deref());
        words.map_or(Ok(Receipt::Quiet), |words| {
            self.respond(tx, &words.in_book(&book), Syntax::default())
        })
    }

    fn respond(&self, tx: &Tx, text: &str, syntax: Syntax) -> Result<Receipt> {
        // Check ownership again: `/claim` may just have made this stranger the owner.
        let sender = self.bot.id().subject(&self.new.message.sender);
        let is_refusal = !self.level.is_admitted() && !access::is_owner(tx, self.bot, &sender)?;
        let purpose = if is_refusal { Purpose::Refusal } else { Purpose::Notice };
        let body = Body::Unrendered { text: text.into(), syntax };
        let has_responded =
            notices::respond(tx, self.bot, &self.new, &purpose, &body, self.new.to_reply_to(tx)?)?;
        Ok(if has_responded { Receipt::Noticed } else { Receipt::Quiet })
    }
}
