//! The files that come with messages. A message is stored with references only; the fetcher then
//! reads the files while the window runs.

pub mod document;
pub mod fetcher;
pub mod image;
mod read;
pub mod transcriber;

pub use self::read::download;
use crate::{
    ids::StoredId,
    platform::{Attachment, MediaKind, Quote},
    records::{media, media::State, messages::New},
    settings::Settings,
    store::{Result, Tx},
};

/// `state` is for the files that can be read.
pub fn attach(tx: &Tx, settings: &Settings, row: StoredId, new: &New, state: State) -> Result<()> {
    attach_all(tx, settings, row, new, &new.message.attachments, state)
}

/// The same for the files of the messages that this one points at.
pub fn attach_quoted(
    tx: &Tx,
    settings: &Settings,
    row: StoredId,
    new: &New,
    quote: &Quote,
    state: State,
) -> Result<()> {
    let quoted = |file: &Attachment| Attachment { is_quoted: true, ..file.clone() };
    let files: Vec<_> = quote.attachments.iter().map(quoted).collect();
    attach_all(tx, settings, row, new, &files, state)
}

fn attach_all(
    tx: &Tx,
    settings: &Settings,
    row: StoredId,
    new: &New,
    files: &[Attachment],
    state: State,
) -> Result<()> {
    for file in files {
        let state = match file.kind {
            MediaKind::Unsupported => State::Unsupported,
            MediaKind::Audio if settings.transcription.is_none() => State::Unsupported,
            _ if file.size.is_some_and(|size| size > settings.limits.file_bytes() as u64) => {
                State::TooLarge
            }
            _ => state,
        };
        media::insert(tx, row, new.conversation, file, state)?;
    }
    Ok(())
}

/// Follows an edit that has changed a message's files, and returns whether it has.
pub fn replace(tx: &Tx, settings: &Settings, row: StoredId, new: &New) -> Result<bool> {
    if new.message.attachments.iter().map(media::Identity::from).eq(media::identities(tx, row)?) {
        return Ok(false);
    }
    media::delete(tx, row)?;
    attach(tx, settings, row, new, State::Unwanted).map(|()| true)
}
