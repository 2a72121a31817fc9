//! Merges a turn's messages and their files into one user turn.

use crate::{
    bot::Bot,
    ids::MediaId,
    phrases::{Phrase, Words},
    platform::{Incoming, MediaKind},
    records::{
        conversations::Conversation,
        media::{self, File, State},
        messages::Stored,
    },
    store::{Result, Tx},
    text::one_line,
    tokens,
};

const QUOTE_TOKENS: i64 = 300;

pub struct Message {
    pub stored: Stored,
    pub files: Vec<File>,
}

pub fn with_files(tx: &Tx, messages: Vec<Stored>) -> Result<Vec<Message>> {
    messages
        .into_iter()
        .map(|stored| Ok(Message { files: media::of(tx, stored.row)?, stored }))
        .collect()
}

impl Message {
    /// Whether there is anything in it that could be answered.
    pub fn is_readable(&self) -> bool {
        let Stored { text, context, .. } = &self.stored;
        !text.is_empty()
            || !context.is_empty()
            || self.files.iter().any(|file| file.state == State::Ready)
    }
}

#[derive(Clone, Default)]
pub struct Question {
    pub text: String,
    pub images: Vec<MediaId>,
    /// What the reply must say about files.
    pub remarks: Vec<Words>,
}

impl Question {
    /// Files share half of `limit` tokens between them.
    pub fn merge(messages: &[Message], speaker: Option<&str>, limit: i64) -> Self {
        let files = messages.iter().flat_map(|message| &message.files);
        let share = limit / 2 / files.filter(|file| !file.text.is_empty()).count().max(1) as i64;

        let (mut question, mut lines) = (Self::default(), Vec::new());
        for Message { stored, files } in messages {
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

    /// For an entry that no responder has worded. Returns nothing if none of it can be read.
    pub fn for_history(
        tx: &Tx,
        bot: &Bot,
        conversation: &Conversation,
        messages: Vec<Stored>,
    ) -> Result<Option<String>> {
        let (messages, limit) =
            (with_files(tx, messages)?, bot.settings.model.endpoint().prompt_limit());
        let text = Self::merge(&messages, conversation.speaker(), limit).text;
        Ok(messages.iter().any(Message::is_readable).then(|| tokens::tail(&text, limit).into()))
    }

    /// Returns what stands in the file's place in the text.
    fn take_in(&mut self, File { id, kind, name, state, text }: &File, share: i64) -> String {
        let trouble = match state {
            State::Ready => None,
            State::TooLarge => Some(Phrase::FileTooLarge),
            State::Unsupported => Some(Phrase::FileUnsupported),
            State::Broken | State::Pending | State::Unwanted => Some(Phrase::FileBroken),
        };
        if let Some(phrase) = trouble {
            self.remarks.push(phrase.with("name", name));
            return format!("[Sent {name}, which you cannot open]");
        }
        let shown = tokens::head(text, share);
        if shown.len() < text.len() {
            self.remarks.push(Phrase::FileCut.with("name", name));
        }
        match kind {
            MediaKind::Image => {
                self.images.push(*id);
                "[Sent an image]".into()
            }
            MediaKind::Audio => format!("[Said aloud] {shown}"),
            _ => format!("[Start of {name}]\n{shown}\n[End of {name}]"),
        }
    }
}

/// What a message replies to, or where it comes from.
pub fn context_of(message: &Incoming) -> String {
    let forwarded =
        message.forwarded_from.iter().map(|from| format!("[Forwarded from {}]", one_line(from)));
    let quoted = message.quote.iter().filter(|quote| !quote.text.is_empty()).map(|quote| {
        let author = quote.author.as_ref().map_or("you".into(), |(_, name)| one_line(name));
        format!("[Replying to {author}: \"{}\"]", tokens::head(&quote.text, QUOTE_TOKENS))
    });
    forwarded.chain(quoted).collect::<Vec<_>>().join("\n")
}
