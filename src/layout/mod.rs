//! An answer's text, files and choices, and how they become the parts that a platform takes.

pub mod enclosures;

use std::sync::Arc;

use crate::{
    bot::{Phrase, Phrasebook},
    ids::{ConversationId, Nonce},
    platform::Capabilities,
    records::{Body, Choices, Conflict, ConflictKind, Section, Sections, Syntax, Upload, uploads},
    render::{self, Piece, utf16_len},
    store::{Result, Tx},
};

/// An answer that has more than text, with its files' bytes.
#[derive(Clone, Default)]
pub struct Layout {
    pub sections: Sections,
    files: Vec<(Nonce, Arc<Vec<u8>>)>,
}

impl Layout {
    pub fn add_text(&mut self, markdown: &str, choices: Vec<String>) {
        if !markdown.is_empty() || !choices.is_empty() {
            self.sections.0.push(Section::Text {
                text: markdown.into(),
                syntax: Syntax::Markdown,
                choices,
            });
        }
    }

    pub fn add_file(&mut self, name: &str, in_words: String, bytes: Vec<u8>) {
        let upload = Upload {
            key: Nonce::random(),
            name: name.into(),
            is_picture: image::guess_format(&bytes).is_ok_and(|format| format.reading_enabled()),
            in_words,
        };
        self.files.push((upload.key.clone(), bytes.into()));
        self.sections.0.push(Section::Upload(upload));
    }

    pub fn store_files(&self, tx: &Tx, id: ConversationId) -> Result<()> {
        self.files.iter().try_for_each(|(key, bytes)| uploads::add(tx, id, key, bytes))
    }
}

/// Fits sections to one platform, for one reader.
pub struct Arranger<'a> {
    pub platform: &'a Capabilities,
    pub book: &'a Phrasebook<'a>,
    /// Whether a text's first line is repeated in each of its messages.
    pub is_headed: bool,
}

impl Arranger<'_> {
    /// `remarks` are the bot's own lines. They go below the last text.
    pub fn parts(&self, sections: &[Section], mut remarks: Vec<String>) -> Vec<Body> {
        let left_out = unsendable(self.platform, sections);
        remarks.extend(
            left_out.map(|upload| self.book.fill(Phrase::FileNotSent, "name", &upload.name)),
        );
        let last_text =
            sections.iter().rposition(|section| matches!(section, Section::Text { .. }));
        let mut messages = Vec::new();
        for (at, section) in sections.iter().enumerate() {
            match section {
                Section::Upload(upload) if can_send(self.platform, upload) => {
                    messages.push(Body::Upload(upload.clone()))
                }
                Section::Upload(_) => {}
                Section::Text { text, syntax, choices } => {
                    let remarks = if Some(at) == last_text {
                        std::mem::take(&mut remarks)
                    } else {
                        Vec::new()
                    };
                    messages
                        .extend(self.with_choices(self.pieces(text, *syntax, &remarks), choices));
                }
            }
        }
        if !remarks.is_empty() {
            messages.extend(self.pieces("", Syntax::Plain, &remarks).into_iter().map(Body::Text));
        }
        self.bundle(messages)
    }

    fn pieces(&self, text: &str, syntax: Syntax, remarks: &[String]) -> Vec<Piece> {
        let dialect = self.platform.dialect;
        match syntax {
            _ if text.is_empty() => render::plain(dialect, &remarks.join("\n")),
            _ if self.is_headed => render::headed(dialect, text),
            Syntax::Plain => render::plain(dialect, text),
            Syntax::Markdown => render::answer(dialect, text, remarks),
        }
    }

    /// The buttons go on the last piece. If they cannot, or cannot show their labels whole, a numbered list follows it.
    fn with_choices(&self, mut pieces: Vec<Piece>, labels: &[String]) -> Vec<Body> {
        let limits = self.platform.buttons;
        let has_room = |piece: &Piece| {
            utf16_len(piece.markup.as_ref().unwrap_or(&piece.plain)) <= limits.longest_text
        };
        let is_listed = labels.len() > limits.most
            || labels.iter().any(|label| utf16_len(label) > limits.longest_label)
            || (!labels.is_empty() && !pieces.last().is_some_and(has_room));
        if is_listed {
            let list = Vec::from_iter(
                (1..).zip(labels).map(|(number, label)| format!("{number}. {label}")),
            );
            for list in render::plain(self.platform.dialect, &list.join("\n")) {
                // One message costs less than two.
                let joined = pieces
                    .last()
                    .and_then(|last| self.joined(last, &list))
                    .filter(|both| labels.len() > limits.most || has_room(both));
                pieces.pop_if(|_| joined.is_some());
                pieces.push(joined.unwrap_or(list));
            }
        }
        let last = pieces.pop_if(|_| !labels.is_empty());
        let last = last.map(|piece| Body::Choices {
            piece,
            choices: Choices { labels: labels.into(), is_listed },
        });
        pieces.into_iter().map(Body::Text).chain(last).collect()
    }

    fn joined(&self, first: &Piece, second: &Piece) -> Option<Piece> {
        let (dialect, plain) =
            (self.platform.dialect, format!("{}\n\n{}", first.plain, second.plain));
        let markup = match (&first.markup, &second.markup) {
            (Some(first), Some(second)) => Some(format!("{first}\n\n{second}")),
            (None, None) => None,
            _ => return None,
        };
        (utf16_len(&plain) <= dialect.limit()
            && markup.iter().all(|markup| dialect.accepts(markup)))
        .then_some(Piece { markup, plain })
    }

    fn bundle(&self, messages: Vec<Body>) -> Vec<Body> {
        if messages.len() < 2 || self.platform.messages_per_send < 2 {
            return messages;
        }
        let bundle = |bodies: &[Body]| Body::Bundle {
            text: Vec::from_iter(bodies.iter().map(Body::text)).join("\n\n"),
            bodies: bodies.into(),
        };
        messages.chunks(self.platform.messages_per_send).map(bundle).collect()
    }
}

fn can_send(platform: &Capabilities, upload: &Upload) -> bool {
    platform.takes_uploads || upload.is_picture
}

fn unsendable<'a>(
    platform: &'a Capabilities,
    sections: &'a [Section],
) -> impl Iterator<Item = &'a Upload> {
    sections.iter().filter_map(|section| match section {
        Section::Upload(upload) if !can_send(platform, upload) => Some(upload),
        _ => None,
    })
}

/// Puts on record the files that [`Arranger::parts`] has left out.
pub fn log_unsendable(
    tx: &Tx,
    platform: &Capabilities,
    id: ConversationId,
    sections: &Sections,
) -> Result<()> {
    let log = |_| {
        Conflict::new(ConflictKind::Undeliverable, id, "a file: this platform takes only pictures")
            .log(tx)
    };
    unsendable(platform, &sections.0).try_for_each(log)
}
