//! Commands. They skip the window, and run in the transaction that stores them.

mod conversation;
mod forget;
mod handoff;
mod owner;
mod personal;

use strum::{Display, EnumIter, EnumString, IntoEnumIterator, IntoStaticStr};

pub use self::{conversation::begin_history, forget::go_on_forgetting};
use super::{locate::Located, operators::Speaker};
use crate::{
    bot::{Bot, Phrase, Phrasebook},
    ids::{ConversationId, MessageId, Subject},
    platform::{Event, Incoming, MenuEntry},
    records::{AccessLevel, NewMessage, Outcome, Syntax, conversations},
    settings::Settings,
    store::{Result, Tx},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumIter, EnumString, IntoStaticStr)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Command {
    Start,
    Help,
    Human,
    New,
    Stop,
    Retry,
    Resend,
    Notes,
    Usage,
    Forget,
    Id,
    Claim,
    Allow,
    Block,
    Persona,
    Model,
    Takeover,
    Resume,
    Waiting,
    /// A `/word` that is none of these.
    Unknown,
}

impl Command {
    /// Whether a stranger may give it.
    pub fn is_for_anyone(self) -> bool {
        matches!(self, Self::Claim | Self::Id | Self::Forget)
    }

    /// True if it locks only its own conversation and changes nobody's access, so it may share a
    /// transaction with other events.
    pub fn is_self_contained(self) -> bool {
        matches!(
            self,
            Self::Start | Self::Help | Self::Id | Self::Usage | Self::Resend | Self::Unknown
        )
    }

    /// True if an anonymous admin may not give it, since we must know who they are.
    pub fn needs_identity(self) -> bool {
        self.is_for_owners() || self == Self::Claim
    }

    fn is_for_owners(self) -> bool {
        matches!(self, Self::Allow | Self::Block | Self::Persona | Self::Model)
    }

    /// Owners may give these too, in their private chat.
    pub fn is_for_operators(self) -> bool {
        matches!(self, Self::Takeover | Self::Resume | Self::Waiting)
    }

    /// The bot's own words are plain, but an owner's greeting is Markdown.
    pub fn syntax_of_response(self, settings: &Settings) -> Syntax {
        match self {
            Self::Start if settings.welcome.is_some() => Syntax::Markdown,
            _ => Syntax::default(),
        }
    }

    /// True if its feature is turned on, so that help and menus list it.
    fn is_of_use(self, settings: &Settings) -> bool {
        let budget = &settings.budget;
        match self {
            Self::Human | Self::Takeover | Self::Resume | Self::Waiting => {
                settings.handoff.to.is_some()
            }
            Self::Notes => settings.tool_kinds().notes,
            Self::Persona | Self::Model => settings.agent.is_none(),
            Self::Usage => budget.daily_tokens.is_some() || budget.daily_money.is_some(),
            _ => true,
        }
    }

    fn is_for_staff(self) -> bool {
        self.is_for_owners() || self.is_for_operators() || matches!(self, Self::Claim | Self::Id)
    }

    /// Its description, and the name of its argument if it takes one.
    fn usage(self) -> Option<(Phrase, Option<&'static str>)> {
        Some(match self {
            Self::Start => (Phrase::CommandStart, None),
            Self::Help => (Phrase::CommandHelp, None),
            Self::New => (Phrase::CommandNew, None),
            Self::Stop => (Phrase::CommandStop, None),
            Self::Retry => (Phrase::CommandRetry, None),
            Self::Resend => (Phrase::CommandResend, None),
            Self::Notes => (Phrase::CommandNotes, Some("name")),
            Self::Usage => (Phrase::CommandUsage, None),
            Self::Forget => (Phrase::CommandForget, None),
            Self::Id => (Phrase::CommandId, None),
            Self::Claim => (Phrase::CommandClaim, Some("code")),
            Self::Allow => (Phrase::CommandAllow, Some("id")),
            Self::Block => (Phrase::CommandBlock, Some("id")),
            Self::Persona => (Phrase::CommandPersona, Some("text")),
            Self::Model => (Phrase::CommandModel, Some("name")),
            Self::Human => (Phrase::CommandHuman, Some("reason")),
            Self::Takeover => (Phrase::CommandTakeover, Some("id")),
            Self::Resume => (Phrase::CommandResume, Some("id")),
            Self::Waiting => (Phrase::CommandWaiting, None),
            Self::Unknown => return None,
        })
    }
}

pub fn listings(settings: &Settings, book: &Phrasebook) -> Vec<MenuEntry> {
    let list = |command: Command| {
        let (phrase, argument) = command.usage()?;
        Some(MenuEntry {
            name: command.into(),
            description: book.say(phrase),
            argument,
            is_for_staff: command.is_for_staff() || !command.is_of_use(settings),
            is_private: !matches!(
                command,
                Command::New
                    | Command::Stop
                    | Command::Retry
                    | Command::Resend
                    | Command::Takeover
                    | Command::Resume
            ),
        })
    };
    let is_offered = |command: &Command| command.is_of_use(settings) || *command == Command::Usage;
    Command::iter().filter(is_offered).filter_map(list).collect()
}

/// Anything else that starts with a slash, such as a path, is a message. So is a forwarded command,
/// and any in the chat of somebody's account.
pub fn parse(message: &Incoming) -> Option<(Command, &str)> {
    let rest = message
        .text
        .trim()
        .strip_prefix('/')
        .filter(|_| message.forwarded_from.is_none() && message.room.account.is_none())?;
    let (name, argument) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
    let is_word = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        // Before a sentence it is a path, as in "/api returns 404".
        && argument.split_whitespace().count() < 2 && !argument.contains('?');
    let command = name.parse().ok().filter(|command| *command != Command::Unknown);
    let command = command.or((is_word && message.addressed).then_some(Command::Unknown))?;
    Some((command, argument.trim()))
}

/// In reply to a relay, a sentence that begins with a command is an operator explaining that command.
pub fn parse_in_context(message: &Incoming, replies_to_relay: bool) -> Option<(Command, &str)> {
    let is_a_sentence = |command: Command, argument: &str| {
        argument.split_whitespace().count() > 1 && !command.is_for_operators()
    };
    parse(message)
        .filter(|&(command, argument)| !(replies_to_relay && is_a_sentence(command, argument)))
}

/// True if the sender may change what the room shares, such as its history: an owner, a group's
/// admin, or anybody in a private chat.
pub fn governs_room(message: &Incoming, level: AccessLevel) -> bool {
    level == AccessLevel::Owner || message.is_admin || !message.room.is_group
}

pub fn names_a_model(event: &Event) -> bool {
    matches!(event, Event::Message(message) if matches!(parse(message), Some((Command::Model, name)) if !name.is_empty()))
}

pub fn needs_admin_status(message: &Incoming) -> bool {
    matches!(parse(message), Some((Command::New | Command::Notes, _)))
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
    /// The conversation of the relay that they replied to.
    pub relay: Option<ConversationId>,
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
    governs_room: bool,
    argument: &'a str,
    book: Phrasebook<'a>,
}

impl CommandCall<'_> {
    fn chat(&self) -> Subject {
        self.bot.id().subject(&self.new.message.room.chat)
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
    Sender { level, is_operator, relay }: Sender,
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
        relay,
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
        Command::Resume
            if !call.is_operator
                && argument.is_empty()
                && (!call.is_owner || conversations::get(tx, call.id)?.is_with_people) =>
        {
            handoff::resume_own(tx, call)
        }
        _ if command.is_for_operators() && !is_staff => call.says(Phrase::OnlyOwners),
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
        Command::Persona => owner::persona(tx, call),
        Command::Model => owner::model(tx, call),
    }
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

#[cfg(test)]
mod tests {
    use super::{Command::*, *};

    #[test]
    fn what_is_a_command() {
        for (text, addressed, expected) in [
            ("/new", true, Some((New, ""))),
            (" /NEW ", false, Some((New, ""))),
            ("/allow  telegram:5 ", true, Some((Allow, "telegram:5"))),
            ("/persona\nBe brief.\nBe kind.", true, Some((Persona, "Be brief.\nBe kind."))),
            ("/helo", true, Some((Unknown, ""))),
            ("/helo", false, None),
            ("/unblock 5", true, Some((Unknown, "5"))),
            ("/var/log/x", true, None),
            ("/tmp is full", true, None),
            ("/", true, None),
            ("try /new", true, None),
        ] {
            let message = Incoming { text: text.into(), addressed, ..Incoming::default() };
            assert_eq!(parse(&message), expected, "{text}");
            assert_eq!(parse(&Incoming { forwarded_from: Some("x".into()), ..message }), None);
        }
    }
}
