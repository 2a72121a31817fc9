//! The text of a PDF, a Word document or a spreadsheet.

mod pdf;
pub mod spreadsheet;
mod word;

use std::{
    io::{Cursor, Read, Write},
    process::Stdio,
    time::Duration,
};

use anyhow::{Context, ensure};
use tokio::{io::AsyncWriteExt, process::Command, time::timeout};
use zip::ZipArchive;

use crate::text::tokens;

const MOST_TIME: Duration = Duration::from_secs(15);
const MOST_MEMORY: u64 = 1 << 30;

/// A crafted file can loop, overflow the stack or fill the memory, so it gets a process of its own.
pub async fn text(file: Vec<u8>, most_tokens: i64) -> anyhow::Result<String> {
    // After an upgrade has replaced the binary, this link still leads to the one that is running.
    let program =
        if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
    let mut child = Command::new(program)
        .args(["extract-text", &most_tokens.to_string()])
        .env_clear()
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .kill_on_drop(true)
        .spawn()?;
    let extract = async {
        child.stdin.take().context("no pipe")?.write_all(&file).await?;
        anyhow::Ok(child.wait_with_output().await?)
    };
    let output = timeout(MOST_TIME, extract).await.context("the document took too long")??;
    let text = String::from_utf8_lossy(&output.stdout).trim().to_owned();
    ensure!(output.status.success(), "the document is damaged, or locked with a password");
    ensure!(!text.is_empty(), "the document has no text, as a scan has none");
    Ok(text)
}

/// The other end of [`text`].
pub fn extract_text(most_tokens: i64) -> anyhow::Result<()> {
    #[cfg(target_os = "linux")]
    rlimit::Resource::AS.set(MOST_MEMORY, MOST_MEMORY)?;
    let mut file = Vec::new();
    std::io::stdin().read_to_end(&mut file)?;
    let text = match ZipArchive::new(Cursor::new(&file)) {
        _ if infer::archive::is_pdf(&file) => pdf::text(&file)?,
        Ok(archive) if archive.index_for_name(word::BODY).is_some() => word::text(archive)?,
        _ => spreadsheet::text(&file)?,
    };
    Ok(std::io::stdout().write_all(tokens::ends(&text, most_tokens).as_bytes())?)
}
