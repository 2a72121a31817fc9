//! The files that come with messages. A message is stored with references only; the fetcher then
//! reads the files while the window runs.

pub mod fetcher;
pub mod image;
mod read;
pub mod transcriber;

pub use self::read::download;
use crate::{
    ids::MessageId,
    platform::{Attachment, MediaKind, Quote},
    records::{FileState, NewMessage, media},
    settings::Settings,
    store::{Result, Tx},
};

/// `state` is for the files that can be read.
pub fn attach(
    tx: &Tx,
    settings: &Settings,
    row: MessageId,
    new: &NewMessage,
    state: FileState,
) -> Result<()> {
    attach_all(tx, settings, row, new, &new.message.attachments, state)
}

/// The same for the files of the messages that this one points at.
pub fn attach_quoted(
    tx: &Tx,
    settings: &Settings,
    row: MessageId,
    new: &NewMessage,
    quote: &Quote,
    state: FileState,
) -> Result<()> {
    let quoted = |file: &Attachment| Attachment { is_quoted: true, ..file.clone() };
    let files: Vec<_> = quote.attachments.iter().map(quoted).collect();
    attach_all(tx, settings, row, new, &files, state)
}

fn attach_all(
    tx: &Tx,
    settings: &Settings,
    row: MessageId,
    new: &NewMessage,
    files: &[Attachment],
    state: FileState,
) -> Result<()> {
    for file in files {
        let state = match file.kind {
            MediaKind::Unsupported => FileState::Unsupported,
            MediaKind::Audio if settings.transcription.is_none() => FileState::Unsupported,
            _ if file.size.is_some_and(|size| size > settings.limits.file_bytes() as u64) => {
                FileState::TooLarge
            }
            _ => state,
        };
        media::insert(tx, row, new.conversation, file, state)?;
    }
    Ok(())
}

/// Follows an edit that has changed a message's files, and returns whether it has.
pub fn replace(tx: &Tx, settings: &Settings, row: MessageId, new: &NewMessage) -> Result<bool> {
    if new.message.attachments.iter().map(media::FileIdentity::from).eq(media::identities(tx, row)?)
    {
        return Ok(false);
    }
    media::delete(tx, row)?;
    attach(tx, settings, row, new, FileState::Unwanted).map(|()| true)
}
