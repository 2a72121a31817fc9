//! Reading text files, and writing those that hold secrets or people's messages.

use std::{borrow::Cow, fs::OpenOptions, path::Path};

/// Options for writing a file that, if new, only its owner can read.
pub fn private() -> OpenOptions {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true);
    options
}

pub fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

#[derive(Debug, thiserror::Error)]
#[error("it is not Unicode text; save it as UTF-8")]
pub struct NotText;

/// UTF-8, unless a byte-order mark says otherwise.
pub fn text(bytes: &[u8]) -> Result<Cow<'_, str>, NotText> {
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) if !text.contains('\0') => Ok(text),
        _ => Err(NotText),
    }
}
