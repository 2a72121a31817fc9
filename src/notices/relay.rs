//! What the operators are shown of a conversation. Every message of a relay begins with a line that
//! names the conversation.

use serde_json::json;

use crate::{
    bot::{Bot, FilledPhrase, Phrase, Phrasebook},
    ids::{ConversationId, MessageId, Version},
    platform::{MediaKind, Quote},
    records::{
        Approval, Body, Conversation, Effect, FileReference, HandOffCause, Message, Outcome,
        Purpose, Role, Section, Sections, Shown, Syntax, WantedCall, approvals::Seen,
        conversations, effects, history, media, messages, outbox,
    },
    store::{Result, Tx},
    text::{one_line, tokens},
};

const MARK: char = '👤';
const EARLIER_ENTRIES: usize = 6;
/// How far back the last question is looked for, behind effects and later messages.
const ENTRIES_READ: u32 = 100;
const TOKENS_OF_AN_EARLIER_ENTRY: i64 = 80;
const TOKENS_OF_THE_LAST_TURN: i64 = 1000;
const MOST_NEWS: u32 = 50;
const TURNS_WITH_FILES: u32 = 3;

/// The label and name of a conversation.
pub fn title(tx: &Tx, id: ConversationId) -> Result<String> {
    let (label, name) = conversations::label_and_name(tx, id)?;
    Ok(if name.is_empty() { label } else { format!("{label} · {}", one_line(&name)) })
}

pub fn heading(tx: &Tx, id: ConversationId) -> Result<String> {
    Ok(format!("{MARK} {}", title(tx, id)?))
}

/// Only for telling an operator that their words went nowhere. Replies are routed by the send's id.
pub fn looks_like_one(quote: &Quote) -> bool {
    quote.author.is_none() && quote.text.starts_with(MARK)
}

/// The first relay of a hand-off.
pub struct Opening<'a> {
    pub cause: HandOffCause,
    pub reason: &'a str,
    /// It shows the waiting messages up to this version.
    pub through: Version,
    /// Whether it also shows the last turns, with their files and what tools did.
    pub shows_past: bool,
}

pub fn opening(tx: &Tx, bot: &Bot, id: ConversationId, opening: &Opening) -> Result<()> {
    let book = bot.phrases.book(None);
    let why = book.say(match opening.cause {
        HandOffCause::Asked => Phrase::RelayAsked,
        HandOffCause::Responder => Phrase::RelayResponder,
        HandOffCause::Takeover | HandOffCause::AccountOwner | HandOffCause::RoomOperator => {
            Phrase::RelayTakeover
        }
        HandOffCause::Budget => Phrase::RelayBudget,
        HandOffCause::Failure => Phrase::RelayFailure,
    });
    let mut relay = Relay::new(tx, id, Version(0))?;
    relay
        .lines
        .push(format!("{why} {}", tokens::ends(opening.reason, 200)).trim_end().to_owned() + "\n");
    if opening.shows_past {
        relay.add_past(tx, &book)?;
    }
    relay.add_waiting(tx, opening.through)?;
    if opening.shows_past {
        relay.add_effects(&effects::open(tx, id)?, &book);
    }
    let shown = relay.lines.join("\n");
    relay.lines = vec![format!("{}\n\n{}", shown.trim_end(), book.say(Phrase::RelayHow))];
    relay.push(tx)
}

/// Relays the messages that came after one version and up to another, as one.
pub fn burst(tx: &Tx, id: ConversationId, after: Version, through: Version) -> Result<()> {
    let mut relay = Relay::new(tx, id, after)?;
    relay.add_waiting(tx, through)?;
    relay.push(tx)
}

/// Asks for an approval. `since` is what the operators were shown the last time, if it is not the first.
pub fn request(
    tx: &Tx,
    bot: &Bot,
    approval: &Approval,
    since: Option<Seen>,
    shows_messages: bool,
) -> Result<()> {
    let (id, book) = (approval.conversation, bot.phrases.book(None));
    let mut relay = Relay::new(tx, id, Version(0))?;
    relay.lines.extend(
        since.filter(|since| *since != approval.seen).map(|_| book.say(Phrase::RequestAgain)),
    );
    match since {
        _ if !shows_messages => {}
        Some(since) => relay.add_news(tx, approval, since, &book)?,
        None => {
            relay.add_past(tx, &book)?;
            relay.add_waiting(tx, Version(i64::MAX))?;
        }
    }
    let WantedCall { server, tool, arguments, .. } = &approval.wanted;
    let call = format!(
        "#{} {tool} ({server})\n{}",
        approval.id,
        with_all_visible(&format!("{:#}", json!(arguments)))
    );
    relay.lines.push(format!(
        "\n{}\n\n{}",
        book.fill(Phrase::Request, "call", call),
        book.say(Phrase::HowToDecide)
    ));
    let text = format!("{}\n{}", heading(tx, id)?, relay.lines.join("\n"));
    let choices = [Phrase::ApproveButton, Phrase::RefuseButton].map(|label| book.say(label)).into();
    let sections =
        Sections(vec![Section::Text { text: text.clone(), syntax: Syntax::Plain, choices }]);
    let purpose = Purpose::Relay {
        follows: None,
        request: Some(Shown { approval: approval.id, seen: approval.seen }),
    };
    outbox::push(tx, id, &purpose, &Body::Unarranged { text, sections }, None)?;
    relay.push_files(tx)
}

/// Writes out the characters that cannot be seen, or that would show a text in another order than it has.
fn with_all_visible(json: &str) -> String {
    let is_unseen = |c| {
        matches!(c, '\u{7f}'..='\u{9f}' | '\u{ad}' | '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}'
        | '\u{2060}'..='\u{206f}' | '\u{feff}' | '\u{e0000}'..='\u{e007f}')
    };
    json.chars()
        .map(|c| if is_unseen(c) { c.escape_unicode().to_string() } else { c.into() })
        .collect()
}

/// One relay while it is put together: a text, and the files that follow it.
struct Relay {
    conversation: Conversation,
    /// The version up to which earlier relays have gone.
    follows: Version,
    lines: Vec<String>,
    files: Vec<FileReference>,
}

impl Relay {
    fn new(tx: &Tx, id: ConversationId, follows: Version) -> Result<Self> {
        let conversation = conversations::get(tx, id)?;
        Ok(Self { conversation, follows, lines: Vec::new(), files: Vec::new() })
    }

    /// The hand-off may be about the last turn, so its question is shown whole and its answer at length.
    fn add_past(&mut self, tx: &Tx, book: &Phrasebook) -> Result<()> {
        let Conversation { id, history, .. } = self.conversation;
        let entries = history::latest(tx, history, id, ENTRIES_READ)?;
        let last_turn = entries.iter().map(|entry| entry.turn).max();
        for (age, entry) in entries.into_iter().enumerate().rev() {
            let most = match (Some(entry.turn) == last_turn, entry.role) {
                (true, Role::Person) => i64::from(i32::MAX),
                (true, _) => TOKENS_OF_THE_LAST_TURN,
                (false, _) if age < EARLIER_ENTRIES => TOKENS_OF_AN_EARLIER_ENTRY,
                (false, _) => continue,
            };
            let (sign, text) = match entry.role {
                // The entry itself is worded for the model, and holds the text of files.
                Role::Person => {
                    let said = messages::of_turn(tx, id, entry.turn)?
                        .into_iter()
                        .filter(Message::is_from_person)
                        .map(|message| as_written(tx, message));
                    ("›", said.collect::<Result<Vec<_>>>()?.join("\n"))
                }
                Role::Bot => ("🤖", entry.text),
                Role::Operator => ("💬", entry.text),
                Role::Effect => {
                    let mut effects = effects::of_turn(tx, id, entry.turn)?;
                    effects.retain(|effect| effect.entry == Some(entry.id));
                    self.add_effects(&effects, book);
                    continue;
                }
            };
            if !text.is_empty() {
                self.lines.push(format!("{sign} {}", tokens::ends(text.trim(), most)));
            }
        }
        let since = history::get(tx, history)?.began_at;
        for message in messages::of_last_turns(tx, id, TURNS_WITH_FILES, since)? {
            // Those that an operator answered were passed on then, and stopped ones were taken back.
            if !matches!(message.outcome, Outcome::HandedOff | Outcome::Stopped) {
                self.add_files(tx, message.id)?;
            }
        }
        Ok(())
    }

    fn add_waiting(&mut self, tx: &Tx, through: Version) -> Result<()> {
        let waiting = messages::between(tx, self.conversation.id, self.follows, through)?;
        for message in waiting.into_iter().filter(Message::is_from_person) {
            self.add_files(tx, message.id)?;
            self.lines.push(format!("› {}", as_written(tx, message)?));
        }
        Ok(())
    }

    /// All that the person has written since the first request, and the last messages before it, as they read now.
    fn add_news(
        &mut self,
        tx: &Tx,
        approval: &Approval,
        since: Seen,
        book: &Phrasebook,
    ) -> Result<()> {
        let has_changes = since.change != approval.seen.change;
        let mut news = messages::latest(tx, self.conversation.id, MOST_NEWS + 1)?;
        let is_new =
            |message: &&Message| message.id > since.message || message.stored_at >= approval.at;
        news.truncate(news.iter().take_while(is_new).count() + EARLIER_ENTRIES);
        let began_at = history::get(tx, self.conversation.history)?.began_at;
        news.retain(|message| {
            is_new(&message)
                || (message.stored_at >= began_at && message.turn != Some(Version(0)))
                || (has_changes && message.is_erased())
        });
        self.lines.extend(has_changes.then(|| book.say(Phrase::RequestChanged)));
        self.lines.extend((news.len() > MOST_NEWS as usize).then(|| "…".into()));
        for message in news.into_iter().rev() {
            if message.id > since.message {
                self.add_files(tx, message.id)?;
            }
            let words = if message.is_erased() {
                book.say(Phrase::RelayDeleted)
            } else {
                as_written(tx, message)?
            };
            self.lines.push(format!("› {words}"));
        }
        Ok(())
    }

    /// What was called, and how it ended. A result is for the person's own prompts, and is left out.
    fn add_effects(&mut self, effects: &[Effect], book: &Phrasebook) {
        self.lines.extend(effects.iter().map(|effect| match effect.outcome {
            effects::EffectOutcome::Committed => format!("⚙ {}", book.say(Phrase::RelayCommitted)),
            outcome => {
                let arguments = effect.arguments.as_deref().unwrap_or_default();
                let (arguments, outcome) =
                    (tokens::ends(arguments, TOKENS_OF_AN_EARLIER_ENTRY), <&str>::from(outcome));
                format!("⚙ {} {arguments}: {}", effect.tool, outcome.replace('_', " "))
            }
        }));
    }

    fn add_files(&mut self, tx: &Tx, row: MessageId) -> Result<()> {
        let platform = self.conversation.person.platform();
        let file =
            |(_, name, reference)| FileReference { platform: platform.into(), reference, name };
        self.files.extend(media::references(tx, row)?.into_iter().map(file));
        Ok(())
    }

    fn push(self, tx: &Tx) -> Result<()> {
        if self.lines.is_empty() {
            return Ok(());
        }
        let (id, follows) = (self.conversation.id, Some(self.follows));
        let heading = &heading(tx, id)?;
        let text = &format!("{heading}\n{}", self.lines.join("\n"));
        outbox::push(tx, id, &Purpose::relay(follows), &Body::plain(text), None)?;
        self.push_files(tx)
    }

    fn push_files(self, tx: &Tx) -> Result<()> {
        let (id, heading) = (self.conversation.id, heading(tx, self.conversation.id)?);
        self.files.into_iter().try_for_each(|file| {
            outbox::push(
                tx,
                id,
                &Purpose::relay(None),
                &Body::File { file, caption: heading.clone() },
                None,
            )
        })
    }
}

/// What a message replies to, the names of its files, and its text.
fn as_written(tx: &Tx, message: Message) -> Result<String> {
    let name =
        |(kind, name, _)| format!("[{} {name}]", if kind == MediaKind::Image { "🖼" } else { "📎" });
    let files = media::references(tx, message.id)?.into_iter().map(name);
    let lines = [message.context].into_iter().chain(files).chain([message.text]);
    Ok(lines.filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n"))
}

/// Tells the operators something about the conversation.
pub fn say(tx: &Tx, bot: &Bot, id: ConversationId, words: impl Into<FilledPhrase>) -> Result<()> {
    let text = &format!("{}\n{}", heading(tx, id)?, words.into().in_book(&bot.phrases.book(None)));
    outbox::push(tx, id, &Purpose::relay(None), &Body::plain(text), None)
}
