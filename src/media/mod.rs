//! Turns a file into something that a model can take: text, or an image.

pub mod image;

use std::{
    io::{Read, Write},
    process::Stdio,
    time::Duration,
};

use anyhow::{Context, ensure};
use tokio::{io::AsyncWriteExt, process::Command, sync::Semaphore, time::timeout};

use crate::{
    files,
    model::Usage,
    platform::{DownloadError, MediaKind},
    records::media::{Content, State, Wanted},
    time::back_off,
    tokens,
    worker::Worker,
};

const DOWNLOAD_TIME: Duration = Duration::from_secs(20);
const PDF_TIME: Duration = Duration::from_secs(15);
const PDF_MEMORY: u64 = 1 << 30;
const LONGEST_PDF_TEXT: i64 = 1_000_000;

/// The megabytes of large files that a process holds at once, from their download until they are
/// read. A file of under a megabyte takes none, and so never waits.
const MOST_MEGABYTES: u32 = 64;
static MEGABYTES_IN_FLIGHT: Semaphore = Semaphore::const_new(MOST_MEGABYTES as usize);

/// Returns the file's content, and the model and usage of its transcript if it needed one.
pub async fn read(worker: &Worker, file: &Wanted) -> (Content, Option<(String, Usage)>) {
    let size = file.size.unwrap_or(worker.bot.settings.limits.file_bytes() as i64);
    let _share =
        MEGABYTES_IN_FLIGHT.acquire_many((size >> 20).clamp(0, MOST_MEGABYTES.into()) as u32).await;
    let download = timeout(DOWNLOAD_TIME, download(worker, &file.reference)).await;
    let bytes =
        match download.unwrap_or(Err(DownloadError::Failed("the download was too slow".into()))) {
            Ok(bytes) => bytes,
            Err(DownloadError::TooLarge) => return (Content::Nothing(State::TooLarge), None),
            Err(error) => return (broken(error), None),
        };
    let sniffed = infer::get(&bytes);
    let text = match (file.kind, sniffed.map_or("", |kind| kind.extension())) {
        (MediaKind::Audio, extension) => return transcribe(worker, extension, bytes).await,
        (_, "png" | "jpg" | "gif" | "webp" | "bmp") => return (picture(bytes).await, None),
        (_, "pdf") => pdf_text(bytes).await,
        (MediaKind::Image | MediaKind::Pdf, "") => {
            Err(anyhow::anyhow!("it is not what its type says"))
        }
        _ => match files::text(&bytes) {
            Ok(text) => Ok(text),
            Err(_) => return (Content::Nothing(State::Unsupported), None),
        },
    };
    let most = worker.models.first.endpoint.context_tokens.into();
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

async fn download(worker: &Worker, reference: &str) -> Result<Vec<u8>, DownloadError> {
    let limit = worker.bot.settings.limits.file_bytes();
    match worker.adapter.download(reference, limit).await {
        Err(DownloadError::Failed(_)) => tokio::time::sleep(back_off(1, DOWNLOAD_TIME)).await,
        outcome => return outcome,
    }
    worker.adapter.download(reference, limit).await
}

async fn transcribe(
    worker: &Worker,
    extension: &str,
    audio: Vec<u8>,
) -> (Content, Option<(String, Usage)>) {
    let Some(transcriber) = &worker.models.transcriber else {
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

/// A crafted PDF can loop, overflow the stack or fill the memory, so it gets a process of its own.
async fn pdf_text(pdf: Vec<u8>) -> anyhow::Result<String> {
    let mut child = Command::new(std::env::current_exe()?)
        .arg("extract-pdf")
        .env_clear()
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .kill_on_drop(true)
        .spawn()?;
    let extract = async {
        child.stdin.take().context("no pipe")?.write_all(&pdf).await?;
        anyhow::Ok(child.wait_with_output().await?)
    };
    let output = timeout(PDF_TIME, extract).await.context("the PDF took too long")??;
    let text = String::from_utf8_lossy(&output.stdout).trim().to_owned();
    ensure!(
        output.status.success() && !text.is_empty(),
        "the PDF is damaged, locked or has no text"
    );
    Ok(text)
}

/// The other end of [`pdf_text`].
pub fn extract_pdf() -> anyhow::Result<()> {
    #[cfg(target_os = "linux")]
    rlimit::Resource::AS.set(PDF_MEMORY, PDF_MEMORY)?;
    let mut pdf = Vec::new();
    std::io::stdin().read_to_end(&mut pdf)?;
    let text = pdf_extract::extract_text_from_mem(&pdf)?;
    Ok(std::io::stdout().write_all(tokens::head(&text, LONGEST_PDF_TEXT).as_bytes())?)
}
