//! Turns a file into something that a model can take: text, or an image.

use std::time::Duration;

use tokio::{sync::Semaphore, task::spawn_blocking, time::timeout};

use super::{image, transcriber::Transcriber};
use crate::{
    document::{self, Cause, Format, Unreadable},
    platform::{Adapter, DownloadError, MediaKind},
    records::{FileContent, FileState, PendingFile},
    settings::Settings,
    support::{files, time::back_off},
    text::tokens,
};

const DOWNLOAD_TIME: Duration = Duration::from_secs(20);
/// The megabytes of large files that a process holds at once, from their download until they are
/// read. A file of under a megabyte takes none, and so never waits.
const MOST_MEGABYTES: u32 = 64;
static MEGABYTES_IN_FLIGHT: Semaphore = Semaphore::const_new(MOST_MEGABYTES as usize);

/// Returns nothing while the transcriber is down.
pub async fn read(
    file: &PendingFile,
    settings: &Settings,
    adapter: &dyn Adapter,
    transcriber: Option<&Transcriber>,
) -> Option<FileContent> {
    match (file.kind, transcriber) {
        (MediaKind::Audio, None) => return Some(FileContent::Nothing(FileState::Unsupported)),
        (MediaKind::Audio, Some(transcriber)) if transcriber.is_down().await => return None,
        _ => {}
    }
    let size = file.size.unwrap_or(settings.limits.file_bytes() as i64);
    let _share =
        MEGABYTES_IN_FLIGHT.acquire_many((size >> 20).clamp(0, MOST_MEGABYTES.into()) as u32).await;
    let limit = settings.limits.file_bytes();
    let bytes = match download(adapter, &file.reference, limit).await {
        Ok(bytes) => bytes,
        Err(DownloadError::TooLarge) => return Some(FileContent::Nothing(FileState::TooLarge)),
        Err(error) => return Some(broken(error)),
    };
    let most = settings.model.endpoint().context_tokens.into();
    let sniffed = infer::get(&bytes).map(|kind| kind.extension());
    let by_name = Format::of_name(&file.name).filter(|by_name| *by_name != Format::Plain);
    Some(match (file.kind, sniffed, Format::of_content(&bytes).or(by_name)) {
        (MediaKind::Audio, extension, _) => {
            let transcript = transcriber?.transcribe(extension.unwrap_or_default(), &bytes).await?;
            transcript.map_or_else(broken, |text| speech(text.trim()))
        }
        (_, Some("png" | "jpg" | "gif" | "webp" | "bmp"), _) => picture(bytes).await,
        (.., Some(format @ (Format::Pdf | Format::Office | Format::Html))) => {
            spawn_blocking(move || read_document(&bytes, format, most)).await.unwrap_or_else(broken)
        }
        (MediaKind::Image | MediaKind::Pdf, None, _) => broken("it is not what its type says"),
        // A person sees a text file's source, and may be asking about just that.
        _ => match files::text(&bytes) {
            Ok(text) => FileContent::Text(tokens::ends(&text, most).into()),
            Err(_) if sniffed.is_some() => FileContent::Nothing(FileState::Unsupported),
            Err(_) => FileContent::Nothing(FileState::NotUnicode),
        },
    })
}

/// The model is told what was left out, but not the names of hidden parts.
fn read_document(file: &[u8], format: Format, most_tokens: i64) -> FileContent {
    let document = match document::read(file, format, most_tokens) {
        Ok(document) => document,
        Err(Unreadable::Unsupported) => return FileContent::Nothing(FileState::Unsupported),
        Err(Unreadable::NotText) => return FileContent::Nothing(FileState::NotUnicode),
        Err(Unreadable::Locked) => return FileContent::Nothing(FileState::Locked),
        Err(Unreadable::TooCostly) => return FileContent::Nothing(FileState::TooLarge),
        Err(Unreadable::Empty | Unreadable::Textless(_)) => {
            return FileContent::Nothing(FileState::Textless);
        }
        Err(other) => return broken(other),
    };
    let marks = document.omissions.iter().map(|omission| match omission.cause {
        Cause::Hidden => "\n[Its hidden parts are left out]".into(),
        _ => format!("\n[{omission}]"),
    });
    let text = format!("{document}{}", String::from_iter(marks));
    match document.omissions.iter().any(|omission| omission.cause != Cause::Hidden) {
        true => FileContent::PartOfText(text),
        false => FileContent::Text(text),
    }
}

/// For silence, transcribers give nothing, punctuation, or a mark such as `[BLANK_AUDIO]`.
fn speech(transcript: &str) -> FileContent {
    let is_mark = transcript.starts_with('[') && transcript.find(']') == Some(transcript.len() - 1);
    match transcript.contains(char::is_alphanumeric) && !is_mark {
        true => FileContent::Text(transcript.into()),
        false => FileContent::Nothing(FileState::Wordless),
    }
}

async fn picture(file: Vec<u8>) -> FileContent {
    match image::prepare(file).await {
        Ok(Ok(image)) => FileContent::Image(image),
        Ok(Err(::image::ImageError::Limits(_))) => FileContent::Nothing(FileState::TooLarge),
        Ok(Err(error)) => broken(error),
        Err(error) => broken(error),
    }
}

/// Tries again once after a failure, all within `DOWNLOAD_TIME`.
pub async fn download(
    adapter: &dyn Adapter,
    reference: &str,
    limit: usize,
) -> Result<Vec<u8>, DownloadError> {
    let tries = async {
        match adapter.download(reference, limit).await {
            Err(DownloadError::Failed(_)) => tokio::time::sleep(back_off(1, DOWNLOAD_TIME)).await,
            outcome => return outcome,
        }
        adapter.download(reference, limit).await
    };
    timeout(DOWNLOAD_TIME, tries)
        .await
        .unwrap_or(Err(DownloadError::Failed("the download was too slow".into())))
}

fn broken(cause: impl std::fmt::Display) -> FileContent {
    tracing::warn!("a file could not be read: {cause}");
    FileContent::Nothing(FileState::Broken)
}
