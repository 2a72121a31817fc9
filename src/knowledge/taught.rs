//! What owners have taught, as the prompt and the index take it.

use std::collections::BTreeSet;

use jiff::tz::TimeZone;

use super::pictures;
use crate::{
    document::{Block, Document},
    ids::LessonId,
    records::{Lesson, LessonKind, lessons},
    store::{Result, Tx},
    text::tokens,
};

/// The newest facts are in every prompt, up to this size. Older ones are searched.
const FACT_TOKENS: i64 = 1000;
pub const LONGEST_FACT: usize = 2000;

#[derive(Clone, Default)]
pub struct Taught {
    /// That of the lessons' table when this was read.
    pub revision: i64,
    /// Those for every prompt, a line each, oldest first.
    pub facts: Vec<String>,
    /// The lessons that are searched.
    pub(super) searched: BTreeSet<LessonId>,
}

/// A change of the lessons that are searched.
#[derive(Default)]
pub struct Update {
    pub(super) revision: i64,
    pub(super) removed: Vec<LessonId>,
    pub(super) added: Vec<TaughtDocument>,
}

pub(super) struct TaughtDocument {
    pub id: LessonId,
    pub name: String,
    pub document: Document,
}

impl Taught {
    /// Reads what is taught now, and how the searched part differs from ours.
    pub fn read_again(&self, tx: &Tx, zone: &TimeZone) -> Result<(Self, Update)> {
        let mut now = Self { revision: lessons::revision(tx)?, ..Self::default() };
        let (mut added, mut left) = (Vec::new(), FACT_TOKENS);
        for lesson in lessons::in_use(tx)? {
            let Lesson { id, kind, words, at, .. } = &lesson;
            let dated = format!("#{id}, {}: {words}", at.in_zone(zone, "%Y-%m-%d"));
            if *kind == LessonKind::Fact {
                left -= tokens::estimate(&dated) + 1;
                if left >= 0 {
                    now.facts.insert(0, dated);
                    continue;
                }
            }
            now.searched.insert(*id);
            if self.searched.contains(id) {
                continue;
            }
            let paragraph = |text| vec![Block::Paragraph(text)];
            let (name, blocks) = match kind {
                LessonKind::Fact => ("older facts".into(), paragraph(format!("Fact {dated}"))),
                LessonKind::Picture => {
                    let path = pictures::path_of_taught(*id);
                    (path.clone(), pictures::as_document(&path, words).blocks)
                }
                LessonKind::File => (
                    words.clone(),
                    serde_json::from_str(&lessons::blocks_of(tx, *id)?).unwrap_or_default(),
                ),
            };
            added.push(TaughtDocument {
                id: *id,
                name,
                document: Document { blocks, ..Document::default() },
            });
        }
        let removed = self.searched.difference(&now.searched).copied().collect();
        let update = Update { revision: now.revision, removed, added };
        Ok((now, update))
    }
}
