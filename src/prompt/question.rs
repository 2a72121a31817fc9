//! Merges a turn's messages and their files into one user turn.

use crate::{
    ids::MediaId,
    phrases::{Phrase, Voice},
    platform::{Incoming, MediaKind},
    records::{
        media::{self, File, State},
        messages::Stored,
    },
    store::{Result, Tx},
    text::one_line,
    tokens,
};

const QUOTE_TOKENS: i64 = 300;

#[derive(Clone, Default)]
pub struct Question {
    pub text: String,
    pub images: Vec<MediaId>,
    /// What the reply must say about files, with their names.
    pub remarks: Vec<(Phrase, String)>,
    /// Whether there is anything in it that a model could answer.
    pub is_readable: bool,
}

impl Question {
    /// Files share half of `limit` between them.
    pub fn merge(tx: &Tx, messages: &[Stored], speaker: Option<&str>, limit: i64) -> Result<Self> {
        let files: Vec<_> =
            messages.iter().map(|message| media::of(tx, message.row)).collect::<Result<_>>()?;
        let with_text = files.iter().flatten().filter(|file| !file.text.is_empty()).count();
        let share = limit / 2 / with_text.max(1) as i64;

        let (mut question, mut lines) = (Self::default(), Vec::new());
        for (message, files) in messages.iter().zip(files) {
            lines.push(message.context.clone());
            lines.extend(files.into_iter().map(|file| question.take_in(file, share)));
            lines.push(message.text.clone());
            question.is_readable |= !message.text.is_empty() || !message.context.is_empty();
        }
        lines.retain(|line| !line.is_empty());
        question.text = match speaker {
            Some(name) if !lines.is_empty() => format!("{name}: {}", lines.join("\n")),
            _ => lines.join("\n"),
        };
        Ok(question)
    }

    pub fn remarks_in(&self, voice: &Voice) -> Vec<String> {
        let mut remarks: Vec<_> =
            self.remarks.iter().map(|(phrase, name)| voice.fill(*phrase, "name", name)).collect();
        remarks.dedup();
        remarks
    }

    /// Returns what stands in the file's place in the text.
    fn take_in(&mut self, File { id, kind, name, state, text }: File, share: i64) -> String {
        let trouble = match state {
            State::Ready => None,
            State::TooLarge => Some(Phrase::FileTooLarge),
            State::Unsupported => Some(Phrase::FileUnsupported),
            State::Broken | State::Pending | State::Unwanted => Some(Phrase::FileBroken),
        };
        if let Some(phrase) = trouble {
            self.remarks.push((phrase, name.clone()));
            return format!("[Sent {name}, which you cannot open]");
        }
        self.is_readable = true;
        let shown = tokens::head(&text, share);
        if shown.len() < text.len() {
            self.remarks.push((Phrase::FileCut, name.clone()));
        }
        match kind {
            MediaKind::Image => {
                self.images.push(id);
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
