//! Turns a file into something that a model can take: text, or an image.

use std::time::Duration;

use tokio::{sync::Semaphore, time::timeout};

use super::{document, image, transcriber::Transcriber};
use crate::{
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
    let sniffed = infer::get(&bytes);
    let text = match (file.kind, sniffed.map_or("", |kind| kind.extension())) {
        (MediaKind::Audio, extension) => {
            let transcript = transcriber?.transcribe(extension, &bytes).await?;
            return Some(transcript.map_or_else(broken, |text| speech(text.trim())));
        }
        (_, "png" | "jpg" | "gif" | "webp" | "bmp") => return Some(picture(bytes).await),
        (_, "pdf" | "docx" | "xlsx" | "xls" | "ods" | "zip") => document::text(bytes, most).await,
        (MediaKind::Image | MediaKind::Pdf, "") => {
            Err(anyhow::anyhow!("it is not what its type says"))
        }
        _ => match files::text(&bytes) {
            Ok(text) => Ok(text.into()),
            Err(_) if sniffed.is_some() => {
                return Some(FileContent::Nothing(FileState::Unsupported));
            }
            Err(_) => return Some(FileContent::Nothing(FileState::NotUnicode)),
        },
    };
    Some(text.map_or_else(broken, |text| FileContent::Text(tokens::ends(&text, most).into())))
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

/// Makes two tries.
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
