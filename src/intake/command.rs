//! Which commands there are, who may give each, and how one is told from a message.

use strum::{Display, EnumIter, EnumString, IntoEnumIterator, IntoStaticStr};

use crate::{
    bot::Phrasebook,
    intake::Phrase,
    platform::{EntryPoint, Event, Incoming, MenuEntry},
    records::Syntax,
    settings::Settings,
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
    Teach,
    Facts,
    Unteach,
    Unanswered,
    Answer,
    Try,
    Takeover,
    Resume,
    Waiting,
    Approve,
    Refuse,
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

    pub(super) fn is_for_owners(self) -> bool {
        matches!(self, Self::Allow | Self::Block | Self::Persona | Self::Model)
            || self.is_for_teaching()
    }

    pub(super) fn is_for_teaching(self) -> bool {
        matches!(
            self,
            Self::Teach | Self::Facts | Self::Unteach | Self::Unanswered | Self::Answer | Self::Try
        )
    }

    /// Owners may give these too, in their private chat.
    pub fn is_for_operators(self) -> bool {
        matches!(self, Self::Takeover | Self::Resume | Self::Waiting | Self::Approve | Self::Refuse)
    }

    /// The bot's own words are plain, but an owner's greeting is Markdown.
    pub fn syntax_of_response(self, settings: &Settings) -> Syntax {
        match self {
            Self::Start if settings.welcome.is_some() => Syntax::Markdown,
            _ => Syntax::default(),
        }
    }

    /// True if its feature is turned on, so that help and menus list it.
    pub(super) fn is_of_use(self, settings: &Settings) -> bool {
        let budget = &settings.budget;
        match self {
            Self::Human | Self::Takeover | Self::Resume | Self::Waiting => settings.has_operators(),
            Self::Approve | Self::Refuse => settings.has_approvals(),
            Self::Notes => settings.tool_kinds().notes,
            Self::Persona | Self::Model => settings.agent.is_none(),
            _ if self.is_for_teaching() => settings.agent.is_none(),
            Self::Usage => budget.daily_tokens.is_some() || budget.daily_money.is_some(),
            _ => true,
        }
    }

    pub(super) fn is_for_staff(self) -> bool {
        self.is_for_owners() || self.is_for_operators() || matches!(self, Self::Claim | Self::Id)
    }

    /// Its description, and the name of its argument if it takes one.
    pub(super) fn usage(self) -> Option<(Phrase, Option<&'static str>)> {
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
            Self::Teach => (Phrase::CommandTeach, Some("text")),
            Self::Facts => (Phrase::CommandFacts, None),
            Self::Unteach => (Phrase::CommandUnteach, Some("number")),
            Self::Unanswered => (Phrase::CommandUnanswered, None),
            Self::Answer => (Phrase::CommandAnswer, Some("text")),
            Self::Try => (Phrase::CommandTry, Some("question")),
            Self::Human => (Phrase::CommandHuman, Some("reason")),
            Self::Takeover => (Phrase::CommandTakeover, Some("id")),
            Self::Resume => (Phrase::CommandResume, Some("id")),
            Self::Waiting => (Phrase::CommandWaiting, None),
            Self::Approve => (Phrase::CommandApprove, Some("number")),
            Self::Refuse => (Phrase::CommandRefuse, Some("reason")),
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

/// Anything else that starts with a slash, such as a path, is a message. So is a forwarded command, a choice,
/// and any in the chat of somebody's account.
pub fn parse(message: &Incoming) -> Option<(Command, &str)> {
    let rest = message.text.trim().strip_prefix('/').filter(|_| {
        message.forwarded_from.is_none()
            && message.room.account.is_none()
            && !message.is_echo
            && message.entry_point != EntryPoint::Choice
    })?;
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
        argument.split_whitespace().count() > 1
            && !command.is_for_operators()
            && !command.is_for_teaching()
    };
    parse(message)
        .filter(|&(command, argument)| !(replies_to_relay && is_a_sentence(command, argument)))
}

pub fn names_a_model(event: &Event) -> bool {
    matches!(event, Event::Message(message) if matches!(parse(message), Some((Command::Model, name)) if !name.is_empty()))
}

pub fn needs_admin_status(message: &Incoming) -> bool {
    matches!(parse(message), Some((Command::New | Command::Notes, _)))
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
