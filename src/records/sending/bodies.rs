//! What a part holds, and how that is spread over the outbox's columns.

use serde::{Deserialize, Serialize};
use strum::{EnumString, IntoStaticStr};

use crate::{
    ids::Nonce,
    platform::Pinged,
    render::Piece,
    store::{FromRow, Result, Row, json_column, text_column},
};

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Body {
    /// A whole notice. Whoever sends it cuts it into parts first, outside any transaction.
    Unrendered {
        text: String,
        syntax: Syntax,
    },
    /// The same for one that has more than text. `text` tells it all in words.
    Unarranged {
        text: String,
        sections: Sections,
    },
    Text(Piece),
    Choices {
        piece: Piece,
        choices: Choices,
    },
    Upload(Upload),
    /// It is fetched from its platform when it is sent.
    File {
        file: FileReference,
        caption: String,
    },
    Ping {
        text: String,
        whom: Vec<Pinged>,
    },
    /// Several messages that leave in one call.
    Bundle {
        text: String,
        bodies: Vec<Body>,
    },
}
json_column!(Body);

#[derive(Clone, Copy, Default, EnumString, IntoStaticStr, Serialize, Deserialize)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum Syntax {
    #[default]
    Plain,
    Markdown,
}
text_column!(Syntax);

/// An answer in the order in which it is shown, before it is fitted to a platform.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Sections(pub Vec<Section>);
json_column!(Sections);

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Section {
    Text { text: String, syntax: Syntax, choices: Vec<String> },
    Upload(Upload),
}

/// A file of the bot's own. Its bytes are in `uploads`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Upload {
    pub key: Nonce,
    pub name: String,
    pub is_picture: bool,
    /// How the history shows it.
    pub in_words: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Choices {
    pub labels: Vec<String>,
    /// They are shown as a numbered list, so a typed number chooses too.
    pub is_listed: bool,
}
json_column!(Choices);

/// A file that somebody sent, to be passed on.
#[derive(Clone, Serialize, Deserialize)]
pub struct FileReference {
    pub platform: String,
    pub reference: String,
    pub name: String,
}
json_column!(FileReference);

/// Those besides `plain`.
#[derive(Default)]
pub(super) struct Columns<'a> {
    pub markup: Option<&'a String>,
    pub syntax: Option<Syntax>,
    pub file: Option<&'a FileReference>,
    /// The whole body, if the other columns cannot hold it.
    pub extra: Option<&'a Body>,
}

impl Section {
    pub fn text(text: &str, syntax: Syntax) -> Self {
        Self::Text { text: text.into(), syntax, choices: Vec::new() }
    }
}

impl Body {
    pub fn plain(text: &str) -> Self {
        Self::Unrendered { text: text.into(), syntax: Syntax::Plain }
    }

    pub fn answer(markdown: String, sections: Option<Sections>) -> Self {
        match sections {
            Some(sections) => Self::Unarranged { text: markdown, sections },
            None => Self::Unrendered { text: markdown, syntax: Syntax::Markdown },
        }
    }

    /// Without markup.
    pub fn text(&self) -> &str {
        match self {
            Self::Text(piece) | Self::Choices { piece, .. } => &piece.plain,
            Self::Upload(upload) => &upload.in_words,
            Self::Unrendered { text, .. }
            | Self::Unarranged { text, .. }
            | Self::File { caption: text, .. }
            | Self::Ping { text, .. }
            | Self::Bundle { text, .. } => text,
        }
    }

    /// What people see as a message each.
    pub fn messages(&self) -> &[Self] {
        if let Self::Bundle { bodies, .. } = self { bodies } else { std::slice::from_ref(self) }
    }

    pub fn is_rendered(&self) -> bool {
        !matches!(self, Self::Unrendered { .. } | Self::Unarranged { .. })
    }

    pub fn markup(&self) -> Option<&String> {
        let (Self::Text(piece) | Self::Choices { piece, .. }) = self else { return None };
        piece.markup.as_ref()
    }

    pub(super) fn columns(&self) -> Columns<'_> {
        let columns = Columns { markup: self.markup(), ..Columns::default() };
        match self {
            Self::Text(_) => columns,
            Self::Unrendered { syntax, .. } => Columns { syntax: Some(*syntax), ..columns },
            Self::File { file, .. } => Columns { file: Some(file), ..columns },
            _ => Columns { extra: Some(self), ..columns },
        }
    }
}

/// The body in the outbox's columns `markup`, `plain`, `unrendered`, `file` and `extra`.
pub(super) fn read(row: &mut Row) -> Result<Body> {
    let (markup, text) = FromRow::from_row(row)?;
    Ok(match FromRow::from_row(row)? {
        // Its markup may have been refused since.
        (_, _, Some(Body::Choices { choices, .. })) => {
            Body::Choices { piece: Piece { markup, plain: text }, choices }
        }
        (_, _, Some(body)) => body,
        (_, Some(file), None) => Body::File { file, caption: text },
        (Some(syntax), None, None) => Body::Unrendered { text, syntax },
        (None, None, None) => Body::Text(Piece { markup, plain: text }),
    })
}
