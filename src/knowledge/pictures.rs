//! The pictures that the model may send: those in the folder, and those that were taught.

use std::{
    fs,
    path::{Component, Path, PathBuf},
};

use percent_encoding::percent_decode_str;

use crate::{
    document::{Block, Document},
    ids::LessonId,
    render::pictures::is_picture,
};

/// The one passage by which a picture is found.
pub(super) fn as_document(path: &str, words: &str) -> Document {
    let passage = format!("A picture of {words}. To send it, write ![]({path})");
    Document { blocks: vec![Block::Paragraph(passage)], ..Document::default() }
}

/// The words of a path, as in `cakes/lemon-tart.jpg`.
pub(super) fn words_of(path: &str) -> String {
    path.rsplit_once('.').map_or(path, |(bare, _)| bare).replace(['/', '-', '_'], " ")
}

pub(super) fn path_of_taught(id: LessonId) -> String {
    format!("taught-{id}.jpg")
}

pub fn taught(path: &str) -> Option<LessonId> {
    path.strip_prefix("taught-")?.strip_suffix(".jpg")?.parse().ok().map(LessonId)
}

/// Reads the picture that the model has named, as it is or with the escapes of an address.
pub fn read(folder: &Path, written: &str, largest: u64) -> Option<Vec<u8>> {
    let file = within(folder, written)
        .or_else(|| within(folder, &percent_decode_str(written).decode_utf8().ok()?))?;
    fs::metadata(&file).ok().filter(|facts| facts.is_file() && facts.len() <= largest)?;
    fs::read(file).ok()
}

/// Nothing for a path that is hidden, or leaves the folder by any way, a link included.
pub(super) fn within(folder: &Path, path: &str) -> Option<PathBuf> {
    let is_plain = |part| match part {
        Component::Normal(name) => !name.as_encoded_bytes().starts_with(b"."),
        other => other == Component::CurDir,
    };
    let folder = folder
        .canonicalize()
        .ok()
        .filter(|_| is_picture(path) && Path::new(path).components().all(is_plain))?;
    folder.join(path).canonicalize().ok().filter(|file| file.starts_with(&folder))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_picture_inside_the_folder_is_opened() {
        let outside = tempfile::tempdir().unwrap();
        let (folder, secret) = (outside.path().join("folder"), outside.path().join("secret.png"));
        fs::create_dir(&folder).unwrap();
        for file in [
            &secret,
            &folder.join("a b.png"),
            &folder.join(".hidden.png"),
            &folder.join("costs.txt"),
        ] {
            fs::write(file, "x").unwrap();
        }
        std::os::unix::fs::symlink(&secret, folder.join("link.png")).unwrap();
        assert!(["a b.png", "./a%20b.png"].iter().all(|path| read(&folder, path, 9).is_some()));
        for path in [
            "../secret.png",
            "%2e%2e/secret.png",
            secret.to_str().unwrap(),
            "link.png",
            ".hidden.png",
            "costs.txt",
        ] {
            assert_eq!(read(&folder, path, 9), None, "{path}");
        }
    }
}
