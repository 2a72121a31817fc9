//! What owners have taught. Rows are only added and marked as removed, so no write can undo another.

use strum::{EnumString, IntoStaticStr};

use crate::{
    ids::{LessonId, Subject},
    store::{Result, Signal, Tx, from_row, params, text_column},
    support::time::Time,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum LessonKind {
    Fact,
    File,
    Picture,
}
text_column!(LessonKind);

#[derive(Clone)]
pub struct Lesson {
    pub id: LessonId,
    pub kind: LessonKind,
    /// A fact, a file's name, or the words that find a picture.
    pub words: String,
    pub author: Subject,
    pub at: Time,
}
from_row!(Lesson: id, kind, words, author, at);

pub enum NewLesson<'a> {
    Fact(&'a str),
    /// `blocks` are JSON.
    File {
        name: &'a str,
        blocks: &'a str,
    },
    Picture {
        words: &'a str,
        image: &'a Vec<u8>,
    },
}

pub fn add(tx: &Tx, new: &NewLesson, author: &Subject) -> Result<LessonId> {
    let (kind, name, text, image) = match *new {
        NewLesson::Fact(text) => (LessonKind::Fact, "", text, None),
        NewLesson::File { name, blocks } => (LessonKind::File, name, blocks, None),
        NewLesson::Picture { words, image } => (LessonKind::Picture, "", words, Some(image)),
    };
    tx.signal(Signal::Lessons);
    let add =
        "INSERT INTO lessons (kind, name, text, image, author, at) VALUES (?1, ?2, ?3, ?4, ?5, ?6)";
    tx.insert(add, params![kind, name, text, image, author, tx.now])
}

/// A fact's text stays on record. A file's and a picture's content goes.
pub fn remove(tx: &Tx, id: LessonId) -> Result<()> {
    tx.signal(Signal::Lessons);
    tx.write(
        "UPDATE lessons SET removed_at = ?2, image = NULL, text = CASE kind WHEN 'file' THEN '' ELSE text END WHERE id = ?1",
        params![id, tx.now],
    )
}

/// Rises with each addition and each removal.
pub fn revision(tx: &Tx) -> Result<i64> {
    tx.one("SELECT COUNT(*) + COUNT(removed_at) FROM lessons", params![])
}

/// Newest first.
pub fn in_use(tx: &Tx) -> Result<Vec<Lesson>> {
    tx.all(
        "SELECT id, kind, CASE kind WHEN 'file' THEN name ELSE text END, author, at FROM lessons
         WHERE removed_at IS NULL ORDER BY id DESC",
        params![],
    )
}

pub fn blocks_of(tx: &Tx, file: LessonId) -> Result<String> {
    tx.one("SELECT text FROM lessons WHERE id = ?1", params![file])
}

pub fn image_of(tx: &Tx, picture: LessonId) -> Result<Option<Vec<u8>>> {
    tx.optional("SELECT image FROM lessons WHERE id = ?1 AND image IS NOT NULL", params![picture])
}
