//! Merges a turn's messages and their files into one user turn.

use crate::{
    bot::{Bot, FilledPhrase, Phrase},
    ids::MediaId,
    platform::{Incoming, MediaKind, Quote, Thread},
    records::{Conversation, FileState, Message, MessageFile, media},
    store::{Result, Tx},
    support::time::Time,
    text::{one_line, tokens},
};

/// About the longest message that a platform allows.
const QUOTE_TOKENS: i64 = 2000;

pub struct MessageWithFiles {
    pub stored: Message,
    pub files: Vec<MessageFile>,
}

pub fn with_files(tx: &Tx, messages: Vec<Message>) -> Result<Vec<MessageWithFiles>> {
    tx.read_ahead(|| messages.iter().for_each(|stored| drop(media::of(tx, stored.id))))?;
    messages
        .into_iter()
        .map(|stored| Ok(MessageWithFiles { files: media::of(tx, stored.id)?, stored }))
        .collect()
}

impl MessageWithFiles {
    /// Whether there is anything in it that could be answered.
    pub fn is_readable(&self) -> bool {
        let Message { text, context, .. } = &self.stored;
        !text.is_empty()
            || !context.is_empty()
            || self.files.iter().any(|file| file.state.is_read())
    }
}

#[derive(Clone, Default)]
pub struct Question {
    pub text: String,
    /// When its last message came.
    pub at: Time,
    pub images: Vec<MediaId>,
    /// What the reply must say about files.
    pub remarks: Vec<FilledPhrase>,
}

impl Question {
    /// Files share half of `limit` tokens between them.
    pub fn merge(messages: &[MessageWithFiles], speaker: Option<&str>, limit: i64) -> Self {
        let files = messages.iter().flat_map(|message| &message.files);
        let share = limit / 2 / files.filter(|file| !file.text.is_empty()).count().max(1) as i64;

        let (mut question, mut lines) = (Self::default(), Vec::new());
        for MessageWithFiles { stored, files } in messages {
            question.at = question.at.max(stored.stored_at);
            lines.push(stored.context.clone());
            lines.extend(files.iter().map(|file| question.take_in(file, share)));
            lines.push(stored.text.clone());
        }
        lines.retain(|line| !line.is_empty());
        question.remarks.dedup();
        question.text = match speaker {
            Some(name) if !lines.is_empty() => format!("{name}: {}", lines.join("\n")),
            _ => lines.join("\n"),
        };
        question
    }

    /// The question as a history entry, for turns in which no responder ran. Returns `None` if none
    /// of it can be read.
    pub fn for_history(
        tx: &Tx,
        bot: &Bot,
        conversation: &Conversation,
        messages: Vec<Message>,
    ) -> Result<Option<String>> {
        let (messages, limit) = (with_files(tx, messages)?, bot.settings.prompt_limit());
        let text = Self::merge(&messages, conversation.speaker(), limit).text;
        Ok(messages
            .iter()
            .any(MessageWithFiles::is_readable)
            .then(|| tokens::ends(&text, limit).into()))
    }

    /// Returns the file's text, or a placeholder for it. Adds a remark if it was cut or could not
    /// be read.
    fn take_in(&mut self, file: &MessageFile, share: i64) -> String {
        let MessageFile { id, kind, name, state, text, is_quoted } = file;
        let (sent, said) = match is_quoted {
            true => ("That message has", "Said aloud in that message"),
            false => ("Sent", "Said aloud"),
        };
        let trouble = match state {
            FileState::Ready => None,
            FileState::PartlyRead => {
                self.remarks.push(Phrase::FilePartlyRead.with("name", name));
                None
            }
            FileState::Locked => Some(Phrase::FileLocked),
            FileState::Textless => Some(Phrase::FileTextless),
            FileState::Wordless => {
                self.remarks.push(Phrase::FileWordless.into());
                return format!("[{sent} a recording with no words in it]");
            }
            FileState::TooLarge => Some(Phrase::FileTooLarge),
            FileState::Unsupported => Some(Phrase::FileUnsupported),
            FileState::NotUnicode => Some(Phrase::FileNotUnicode),
            FileState::Broken | FileState::Pending | FileState::Unwanted => {
                Some(Phrase::FileBroken)
            }
        };
        if let Some(phrase) = trouble {
            self.remarks.push(phrase.with("name", name));
            return format!("[{sent} {name}, which you cannot open]");
        }
        let shown = tokens::ends(text, share);
        if shown != *text {
            self.remarks.push(Phrase::FileCut.with("name", name));
        }
        match kind {
            MediaKind::Image => {
                self.images.push(*id);
                format!("[{sent} an image]")
            }
            MediaKind::Audio => format!("[{said}] {shown}"),
            _ => format!("[Start of {name}]\n{shown}\n[End of {name}]"),
        }
    }
}

/// Where a message comes from, which thread it begins the bot's part in, and what it replies to.
pub fn context_of(message: &Incoming, thread: Option<&Thread>) -> String {
    let forwarded =
        message.forwarded_from.iter().map(|from| format!("[Forwarded from {}]", one_line(from)));
    let title = thread.map(|thread| format!("[In the thread \"{}\"]", one_line(&thread.title)));
    let opening = thread
        .and_then(|thread| thread.opening.as_ref())
        .map(|quote| cite("It was begun on a message from", quote));
    let replied_to = message.quote.as_ref().map(|quote| cite("Replying to", quote));
    forwarded.chain(title).chain(opening).chain(replied_to).collect::<Vec<_>>().join("\n")
}

fn cite(relation: &str, quote: &Quote) -> String {
    let author = quote.author.as_ref().map_or("you".into(), |(_, name)| one_line(name));
    match tokens::ends(&quote.text, QUOTE_TOKENS) {
        text if !text.is_empty() => format!("[{relation} {author}: \"{text}\"]"),
        _ if quote.attachments.is_empty() => format!("[{relation} {author}, which you cannot see]"),
        _ => format!("[{relation} {author}]"),
    }
}
