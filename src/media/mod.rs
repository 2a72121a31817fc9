//! The files that come with messages. A message is stored with references only; the fetcher then
//! reads the files while the window runs.

pub mod fetcher;
pub mod image;
pub mod pdf;
mod read;
pub mod transcriber;

use crate::{
    ids::StoredId,
    platform::{Attachment, MediaKind},
    records::{
        media::{self, State},
        messages::New,
    },
    settings::Settings,
    store::{Result, Tx},
    text::one_line,
};

/// `state` is for the files that can be read.
pub fn attach(tx: &Tx, settings: &Settings, row: StoredId, new: &New, state: State) -> Result<()> {
    for file in &new.message.attachments {
        let state = match file.kind {
            MediaKind::Unsupported => State::Unsupported,
            MediaKind::Audio if settings.transcription.is_none() => State::Unsupported,
            _ if file.size.is_some_and(|size| size > settings.limits.file_bytes() as u64) => {
                State::TooLarge
            }
            _ => state,
        };
        media::insert(tx, (row, new.conversation), file, identity(file), state)?;
    }
    Ok(())
}

/// Follows an edit that has changed a message's files, and returns whether it has.
pub fn replace(tx: &Tx, settings: &Settings, row: StoredId, new: &New) -> Result<bool> {
    if new.message.attachments.iter().map(identity).eq(media::names_and_sizes(tx, row)?) {
        return Ok(false);
    }
    media::delete(tx, row)?;
    attach(tx, settings, row, new, State::Unwanted).map(|()| true)
}

/// A reference may change from one delivery to the next, so it cannot tell files apart.
fn identity(file: &Attachment) -> (String, Option<i64>) {
    (one_line(&file.name), file.size.and_then(|size| size.try_into().ok()))
}
