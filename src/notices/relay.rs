//! What the operators are shown of a conversation. Every message of a relay begins with a line that
//! names the conversation, so a reply to it needs no other record to find its way.

use crate::{
    bot::Bot,
    ids::{ConversationId, Version},
    phrases::{Phrase, Words},
    platform::{Incoming, MediaKind},
    records::{
        conversations,
        handoffs::Cause,
        history::{self, Role},
        media, messages,
        outbox::{self, File, Lane, Notice},
    },
    store::{Result, Tx},
    text::one_line,
    tokens,
};

const MARK: char = '👤';
const EARLIER_ENTRIES: u32 = 6;
const TOKENS_OF_AN_EARLIER_ENTRY: i64 = 80;

/// The label and name of a conversation.
pub fn title(tx: &Tx, id: ConversationId) -> Result<String> {
    let (label, name) = conversations::label_and_name(tx, id)?;
    Ok(if name.is_empty() { label } else { format!("{label} · {}", one_line(&name)) })
}

pub fn heading(tx: &Tx, id: ConversationId) -> Result<String> {
    Ok(format!("{MARK} {}", title(tx, id)?))
}

/// The label in the heading of the relay that this message replies to. The label stands before the
/// name, so a name cannot pass for one. In a channel, the bot's messages are signed by the channel.
pub fn label_replied_to(message: &Incoming) -> Option<String> {
    let quote = message.quote.as_ref()?;
    let is_ours = quote
        .author
        .as_ref()
        .is_none_or(|(author, _)| message.room.is_group && author.0 == message.room.chat.0);
    let label = quote.first_line.strip_prefix(MARK).filter(|_| is_ours)?.split('·').next()?;
    // Without whatever the platform's markup has put between its letters.
    Some(label.replace(|c: char| c == '\\' || !c.is_ascii(), "").trim().into())
}

/// Says why the conversation is handed off, and shows its last messages.
pub fn opening(
    tx: &Tx,
    bot: &Bot,
    id: ConversationId,
    (cause, reason): (Cause, &str),
    through: Version,
) -> Result<()> {
    let voice = bot.phrases.voice(None);
    let why = voice.say(match cause {
        Cause::Asked => Phrase::RelayAsked,
        Cause::Responder => Phrase::RelayResponder,
        Cause::Takeover | Cause::AccountOwner => Phrase::RelayTakeover,
        Cause::Budget => Phrase::RelayBudget,
        Cause::Failure => Phrase::RelayFailure,
    });
    let mut before = format!("{why} {}", tokens::ends(reason, 200)).trim_end().to_owned() + "\n";
    for entry in
        history::latest(tx, conversations::get(tx, id)?.history, id, EARLIER_ENTRIES)?.iter().rev()
    {
        let sign = match entry.role {
            Role::Person => "›",
            Role::Bot => "🤖",
            Role::Operator => "💬",
            Role::Effect => "⚙",
        };
        before += &format!("\n{sign} {}", tokens::ends(&entry.text, TOKENS_OF_AN_EARLIER_ENTRY));
    }
    push_messages(
        tx,
        id,
        (Version(0), through),
        [&before, &format!("\n\n{}", voice.say(Phrase::RelayHow))],
    )
}

/// Relays the messages that came after one version and up to another, as one.
pub fn burst(tx: &Tx, id: ConversationId, after: Version, through: Version) -> Result<()> {
    push_messages(tx, id, (after, through), ["", ""])
}

fn push_messages(
    tx: &Tx,
    id: ConversationId,
    (after, through): (Version, Version),
    [before, behind]: [&str; 2],
) -> Result<()> {
    let (mut said, mut files) = (String::new(), Vec::new());
    let person = conversations::get(tx, id)?.person;
    for message in messages::between(tx, id, after, through)? {
        let mut lines = vec![message.context];
        for (kind, name, reference) in media::references(tx, message.row)? {
            lines.push(format!("[{} {name}]", if kind == MediaKind::Image { "🖼" } else { "📎" }));
            files.push(File { platform: person.platform().into(), reference, name });
        }
        lines.push(message.text);
        lines.retain(|line| !line.is_empty());
        said += &format!("\n› {}", lines.join("\n"));
    }
    let (heading, body) = (heading(tx, id)?, format!("{before}{said}").trim().to_owned() + behind);
    if body.is_empty() {
        return Ok(());
    }
    let relay = Notice { lane: Lane::Relay, ..Notice::default() };
    outbox::push_notice(
        tx,
        id,
        Notice { text: &format!("{heading}\n{body}"), follows: Some(after), ..relay },
    )?;
    files.iter().try_for_each(|file| {
        outbox::push_notice(tx, id, Notice { text: &heading, file: Some(file), ..relay })
    })
}

/// Tells the operators something about the conversation.
pub fn say(tx: &Tx, bot: &Bot, id: ConversationId, words: impl Into<Words>) -> Result<()> {
    let text =
        &format!("{}\n{}", heading(tx, id)?, words.into().in_voice(&bot.phrases.voice(None)));
    outbox::push_notice(tx, id, Notice { text, lane: Lane::Relay, ..Notice::default() })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{ids::UserId, platform::Quote};

    #[test]
    fn only_the_first_line_of_the_bots_own_message_names_a_conversation() {
        let label = |first_line: &str, author: Option<&str>| {
            let author = author.map(|id| (UserId(id.into()), String::new()));
            let quote = Quote { first_line: first_line.into(), author, ..Quote::default() };
            label_replied_to(&Incoming { quote: Some(quote), ..Incoming::default() })
        };
        assert_eq!(label("👤 chat:1@\\-5/7 · 👤 chat:2 · A", None).unwrap(), "chat:1@-5/7");
        assert_eq!(label("👤 chat:1", None).unwrap(), "chat:1");
        assert_eq!(label("👤 chat:1", Some("3")), None);
        assert_eq!(label("see 👤 chat:1", None), None);
    }
}
