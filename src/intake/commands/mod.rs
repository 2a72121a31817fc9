//! Runs commands. They skip the window, and run in the transaction that stores them.

mod approvals;
mod conversation;
mod forget;
mod handoff;
mod owner;
mod personal;
mod teaching;

use strum::IntoEnumIterator;

pub use self::{conversation::begin_history, forget::go_on_forgetting};
use super::{
    command::{Command, parse},
    locate::Located,
    operators::Speaker,
};
use crate::{
    bot::{Bot, Phrase, Phrasebook},
    ids::{ConversationId, MessageId, Subject},
    notices,
    platform::{Incoming, Receipt},
    records::{AccessLevel, Message, NewMessage, Outcome, Shown, conversations, messages},
    store::{Result, Tx},
    turn::approval::Decision,
};

/// True if the sender may change what the room shares, such as its history: an owner, a group's
/// admin, or anybody in a private chat.
pub fn governs_room(message: &Incoming, level: AccessLevel) -> bool {
    level == AccessLevel::Owner || message.is_admin || !message.room.is_group
}

/// The conversations that a command may change, besides the one it is given in.
pub(super) fn other_conversations(
    tx: &Tx,
    bot: &Bot,
    located: &Located,
) -> Result<Vec<ConversationId>> {
    let (message, level) = (&*located.message, located.level);
    match parse(message) {
        Some((Command::Takeover | Command::Resume, argument))
            if level == AccessLevel::Owner || located.speaker == Speaker::Operator =>
        {
            Ok(Vec::from_iter(handoff::named(tx, bot, located.relay, argument)?))
        }
        Some((Command::Approve | Command::Refuse, argument))
            if level == AccessLevel::Owner || located.speaker == Speaker::Operator =>
        {
            Ok(Vec::from_iter(
                approvals::numbered(tx, bot, argument)?.map(|open| open.conversation),
            ))
        }
        Some((Command::Forget, _)) => {
            conversations::of_person(tx, &bot.id().subject(&message.sender))
        }
        Some((Command::Block, argument)) if level == AccessLevel::Owner => {
            let blocked = owner::named(bot, message, argument);
            blocked.map_or(Ok(Vec::new()), |blocked| conversations::pending_under(tx, &blocked))
        }
        _ => Ok(Vec::new()),
    }
}

/// Who gave a command.
pub(super) struct Sender {
    pub level: AccessLevel,
    pub is_operator: bool,
    pub is_operator_of_room: bool,
    /// The conversation of the relay that they replied to.
    pub relay: Option<ConversationId>,
    /// Set if that relay asks for an approval.
    pub request: Option<Shown>,
    /// For a room's operator: the conversation of the asker whom they replied to.
    pub asker: Option<ConversationId>,
}

/// One command, as it was given.
struct CommandCall<'a> {
    bot: &'a Bot,
    new: &'a NewMessage<'a>,
    row: MessageId,
    id: ConversationId,
    sender: Subject,
    is_owner: bool,
    /// Whether it was given in the operators' chat.
    is_operator: bool,
    relay: Option<ConversationId>,
    request: Option<Shown>,
    governs_room: bool,
    argument: &'a str,
    book: Phrasebook<'a>,
}

impl CommandCall<'_> {
    fn chat(&self) -> Subject {
        self.bot.id().subject(&self.new.message.room.chat)
    }

    /// Whether people other than owners and operators may see the response.
    fn is_in_public(&self) -> bool {
        let message = self.new.message;
        message.room.is_group && !self.is_operator && !message.is_slash_command()
    }

    fn says(&self, phrase: Phrase) -> Response {
        Ok(Some(self.book.say(phrase)))
    }

    fn fills(&self, phrase: Phrase, blank: &str, value: impl std::fmt::Display) -> Response {
        Ok(Some(self.book.fill(phrase, blank, value)))
    }
}

/// What the bot says back, if anything.
type Response = Result<Option<String>>;

pub(super) fn run(
    tx: &Tx,
    bot: &Bot,
    new: &NewMessage,
    Sender { level, is_operator, is_operator_of_room, relay, request, asker }: Sender,
    command: Command,
    argument: &str,
) -> Response {
    let call = &CommandCall {
        bot,
        new,
        row: new.record(tx, Outcome::Command, &format!("/{command}"))?,
        id: new.conversation,
        sender: bot.id().subject(&new.message.sender),
        is_owner: level == AccessLevel::Owner,
        is_operator,
        relay: relay.or(asker),
        request,
        governs_room: governs_room(new.message, level),
        argument,
        book: bot.phrases.book(new.message.language.as_deref()),
    };
    let is_staff = call.is_operator || call.is_owner;
    match command {
        _ if command.is_for_owners() && !call.is_owner => call.says(Phrase::OnlyOwners),
        _ if (command == Command::Human || (command.is_for_operators() && !is_staff))
            && !command.is_of_use(&bot.settings) =>
        {
            call.says(Phrase::UnknownCommand)
        }
        Command::Human => handoff::human(tx, call),
        Command::Resume if asker.is_some() && argument.is_empty() => handoff::resume(tx, call),
        Command::Resume
            if is_operator_of_room
                && !is_staff
                && !conversations::get(tx, call.id)?.is_with_people =>
        {
            call.says(Phrase::ResumeByReply)
        }
        Command::Resume
            if !call.is_operator
                && argument.is_empty()
                && (!call.is_owner || conversations::get(tx, call.id)?.is_with_people) =>
        {
            handoff::resume_own(tx, call)
        }
        _ if command.is_for_operators() && !is_staff => call.says(Phrase::OnlyOwners),
        Command::Approve => approvals::decide(tx, call, &Decision::Approve),
        Command::Refuse => approvals::decide(tx, call, &Decision::Refuse { reason: argument }),
        Command::Takeover => handoff::take_over(tx, call),
        Command::Resume => handoff::resume(tx, call),
        Command::Waiting => handoff::waiting(tx, call),
        Command::Start if let Some(welcome) = &bot.settings.welcome => Ok(Some(welcome.clone())),
        Command::Start => call.says(Phrase::Start),
        Command::Help => Ok(Some(help(call))),
        Command::Unknown => call.says(Phrase::UnknownCommand),
        Command::New => conversation::start_afresh(tx, call),
        Command::Stop => conversation::stop(tx, call),
        Command::Retry => conversation::retry(tx, call),
        Command::Resend => conversation::resend(tx, call),
        Command::Notes => personal::notes(tx, call),
        Command::Usage => personal::usage(tx, call),
        Command::Forget => forget::forget(tx, call),
        Command::Id => Ok(Some(personal::id(call))),
        Command::Claim => owner::claim(tx, call),
        Command::Allow => owner::set_access(tx, call, AccessLevel::Allowed),
        Command::Block => owner::set_access(tx, call, AccessLevel::Denied),
        Command::Persona | Command::Model if bot.settings.agent.is_some() => {
            call.says(Phrase::AgentDecides)
        }
        Command::Try if bot.settings.agent.is_some() => call.says(Phrase::TrialAgent),
        _ if command.is_for_teaching() && bot.settings.agent.is_some() => {
            call.says(Phrase::AgentKnows)
        }
        Command::Facts | Command::Unanswered if call.is_in_public() => {
            call.says(Phrase::OnlyInPrivate)
        }
        Command::Teach => teaching::teach(tx, call),
        Command::Facts => teaching::facts(tx, call),
        Command::Unteach => teaching::unteach(tx, call),
        Command::Unanswered => teaching::unanswered(tx, call),
        Command::Answer => teaching::answer(tx, call),
        Command::Try => teaching::try_out(tx, call),
        Command::Persona => owner::persona(tx, call),
        Command::Model => owner::model(tx, call),
    }
}

/// An edit runs no command again. An owner who corrects a lesson so is told that.
pub(super) fn note_edit(
    tx: &Tx,
    bot: &Bot,
    new: &NewMessage,
    stored: &Message,
    level: AccessLevel,
) -> Result<Receipt> {
    if level != AccessLevel::Owner
        || !matches!(parse(new.message), Some((Command::Teach | Command::Answer, _)))
    {
        return Ok(Receipt::Quiet);
    }
    messages::rewrite(tx, stored.id, &stored.text, new.message.revision)?;
    let words = bot.phrases.book(new.message.language.as_deref()).say(Phrase::CommandEdited);
    notices::tell(tx, bot, new.conversation, &words, Some(stored.id)).map(|()| Receipt::Noticed)
}

fn help(call: &CommandCall) -> String {
    let is_useful = |command: &Command| match command {
        Command::Start | Command::Help | Command::Claim => false,
        Command::Usage | Command::Id if call.is_owner => true,
        command if !command.is_of_use(&call.bot.settings) => false,
        command if call.is_operator && !call.is_owner => command.is_for_operators(),
        command => call.is_owner || !command.is_for_staff(),
    };
    let line =
        |command: Command| Some(format!("\n/{command} – {}", call.book.say(command.usage()?.0)));
    let lines: String = Command::iter().filter(is_useful).filter_map(line).collect();
    format!("{}\n{lines}", call.book.say(Phrase::Help))
}
