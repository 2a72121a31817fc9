//! The text of a PDF.

use std::{
    io::{Read, Write},
    process::Stdio,
    time::Duration,
};

use anyhow::{Context, ensure};
use tokio::{io::AsyncWriteExt, process::Command, time::timeout};

use crate::tokens;

const PDF_TIME: Duration = Duration::from_secs(15);
const PDF_MEMORY: u64 = 1 << 30;
const LONGEST_PDF_TEXT: i64 = 1_000_000;

/// A crafted PDF can loop, overflow the stack or fill the memory, so it gets a process of its own.
pub async fn text(pdf: Vec<u8>) -> anyhow::Result<String> {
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

/// The other end of [`text`].
pub fn extract_pdf() -> anyhow::Result<()> {
    #[cfg(target_os = "linux")]
    rlimit::Resource::AS.set(PDF_MEMORY, PDF_MEMORY)?;
    let mut pdf = Vec::new();
    std::io::stdin().read_to_end(&mut pdf)?;
    let text = pdf_extract::extract_text_from_mem(&pdf)?;
    Ok(std::io::stdout().write_all(tokens::head(&text, LONGEST_PDF_TEXT).as_bytes())?)
}
