//! Turns a file into something that a model can take: text, or an image.

use std::time::Duration;

use tokio::{sync::Semaphore, time::timeout};

use super::{fetcher::Fetcher, image, pdf};
use crate::{
    files,
    model::Usage,
    platform::{DownloadError, MediaKind},
    records::media::{Content, State, Wanted},
    time::back_off,
    tokens,
};

const DOWNLOAD_TIME: Duration = Duration::from_secs(20);
/// The megabytes of large files that a process holds at once, from their download until they are
/// read. A file of under a megabyte takes none, and so never waits.
const MOST_MEGABYTES: u32 = 64;
static MEGABYTES_IN_FLIGHT: Semaphore = Semaphore::const_new(MOST_MEGABYTES as usize);

/// Returns the file's content, and the model and usage of its transcript if it needed one.
pub async fn read(fetcher: &Fetcher<'_>, file: &Wanted) -> (Content, Option<(String, Usage)>) {
    let size = file.size.unwrap_or(fetcher.store.bot.settings.limits.file_bytes() as i64);
    let _share =
        MEGABYTES_IN_FLIGHT.acquire_many((size >> 20).clamp(0, MOST_MEGABYTES.into()) as u32).await;
    let download = timeout(DOWNLOAD_TIME, download(fetcher, &file.reference)).await;
    let bytes =
        match download.unwrap_or(Err(DownloadError::Failed("the download was too slow".into()))) {
            Ok(bytes) => bytes,
            Err(DownloadError::TooLarge) => return (Content::Nothing(State::TooLarge), None),
            Err(error) => return (broken(error), None),
        };
    let sniffed = infer::get(&bytes);
    let text = match (file.kind, sniffed.map_or("", |kind| kind.extension())) {
        (MediaKind::Audio, extension) => return transcribe(fetcher, extension, bytes).await,
        (_, "png" | "jpg" | "gif" | "webp" | "bmp") => return (picture(bytes).await, None),
        (_, "pdf") => pdf::text(bytes).await,
        (MediaKind::Image | MediaKind::Pdf, "") => {
            Err(anyhow::anyhow!("it is not what its type says"))
        }
        _ => match files::text(&bytes) {
            Ok(text) => Ok(text),
            Err(_) => return (Content::Nothing(State::Unsupported), None),
        },
    };
    let most = fetcher.store.bot.settings.model.endpoint().context_tokens.into();
    (text.map_or_else(broken, |text| Content::Text(tokens::head(&text, most).into())), None)
}

async fn picture(file: Vec<u8>) -> Content {
    match image::prepare(file).await {
        Ok(Ok(image)) => Content::Image(image),
        Ok(Err(::image::ImageError::Limits(_))) => Content::Nothing(State::TooLarge),
        Ok(Err(error)) => broken(error),
        Err(error) => broken(error),
    }
}

async fn download(fetcher: &Fetcher<'_>, reference: &str) -> Result<Vec<u8>, DownloadError> {
    let limit = fetcher.store.bot.settings.limits.file_bytes();
    match fetcher.adapter.download(reference, limit).await {
        Err(DownloadError::Failed(_)) => tokio::time::sleep(back_off(1, DOWNLOAD_TIME)).await,
        outcome => return outcome,
    }
    fetcher.adapter.download(reference, limit).await
}

async fn transcribe(
    fetcher: &Fetcher<'_>,
    extension: &str,
    audio: Vec<u8>,
) -> (Content, Option<(String, Usage)>) {
    let Some(transcriber) = fetcher.transcriber else {
        return (Content::Nothing(State::Unsupported), None);
    };
    // Servers go by the name's ending, and know Opus only as Ogg.
    let name =
        format!("voice.{}", if ["", "opus"].contains(&extension) { "ogg" } else { extension });
    let mut failures = 0;
    let text = loop {
        failures += 1;
        match transcriber.transcribe(&name, audio.clone()).await {
            Err(error) if error.failure.is_transient() && failures < 2 => {
                tokio::time::sleep(back_off(failures, DOWNLOAD_TIME)).await;
            }
            Err(error) => return (broken(error), None),
            Ok(text) => break text,
        }
    };
    let usage =
        Usage { completion_tokens: tokens::estimate(&text), estimated: true, ..Usage::default() };
    (Content::Text(text.trim().into()), Some((transcriber.endpoint.name.clone(), usage)))
}

fn broken(cause: impl std::fmt::Display) -> Content {
    tracing::warn!("a file could not be read: {cause}");
    Content::Nothing(State::Broken)
}
