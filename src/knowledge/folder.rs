//! Finds the files that have changed, and reads them into the index.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::Instant,
};

use anyhow::{anyhow, ensure};
use walkdir::{DirEntry, WalkDir};

use super::{
    index::{Index, Shelf},
    passages::{self, Passage},
    pictures,
    taught::{TaughtDocument, Update},
};
use crate::{
    document::{self, Block, Document, Format, Omission, Unreadable},
    ids::LessonId,
    render::pictures::is_picture,
    settings::Knowledge,
    support::time::SECOND,
};

pub const LARGEST_FILE: u64 = 50 << 20;
/// Of all files together. It is also the most that is taken out of one compressed file.
const MOST_TOKENS: i64 = 50_000_000;

pub struct Folder {
    path: Option<PathBuf>,
    /// The name of each taught document. It stands in place of any file of that name.
    taught: BTreeMap<LessonId, String>,
    revision: i64,
    link: Option<String>,
    index: Index,
    /// By their names within the folder.
    files: BTreeMap<String, FolderFile>,
    /// What could not be listed at the last look.
    unlisted: BTreeSet<String>,
    is_complete: bool,
}

#[derive(Clone, PartialEq, Eq)]
struct FolderFile {
    path: PathBuf,
    format: Option<Format>,
    size: u64,
    /// Unlike the time of modification, a copy or a rename cannot keep these.
    inode_and_change: (u64, i64, i64),
}

impl Folder {
    pub fn new(settings: &Knowledge) -> anyhow::Result<Self> {
        let (files, unlisted, is_complete) = Default::default();
        Ok(Self {
            path: settings.folder.clone(),
            taught: BTreeMap::new(),
            revision: 0,
            link: settings.link.clone(),
            index: Index::new()?,
            files,
            unlisted,
            is_complete,
        })
    }

    pub fn shelf(&self) -> Shelf {
        Shelf { revision: self.revision, ..self.index.shelf(self.is_complete) }
    }

    /// The next [`catch_up`](Self::catch_up) publishes this.
    pub fn learn(&mut self, update: Update) -> anyhow::Result<()> {
        let key = |id| format!("\0{id:020}");
        for id in update.removed {
            self.index.remove(&key(id.0))?;
            self.taught.remove(&id);
        }
        for TaughtDocument { id, name, document } in update.added {
            self.add(&key(id.0), &name, None, &document)?;
            self.taught.insert(id, name);
        }
        (self.revision, self.is_complete) = (update.revision, false);
        Ok(())
    }

    /// Returns the problems that are new. `publish` is called as the work goes on, so that a slow
    /// file does not hold back the rest.
    pub fn catch_up(&mut self, publish: &dyn Fn(Shelf)) -> anyhow::Result<Vec<String>> {
        let (files, unlisted) = self.list();
        let mut problems: Vec<_> = unlisted.difference(&self.unlisted).cloned().collect();
        self.unlisted = unlisted;
        if files == self.files && self.is_complete {
            return Ok(problems);
        }
        let mut changed: Vec<_> =
            files.iter().filter(|(name, file)| self.files.get(*name) != Some(file)).collect();
        changed.sort_by_key(|(_, file)| (file.format, file.size));
        // A file that has only moved stays in use under its old name until it is read under the new.
        let arrived: BTreeSet<_> = changed.iter().map(|(_, file)| file.identity()).collect();
        let mut moved = BTreeMap::new();
        for (name, gone) in self.files.iter().filter(|(name, _)| !files.contains_key(*name)) {
            if !arrived.contains(&gone.identity()) || moved.contains_key(&gone.identity()) {
                self.index.remove(name)?;
            } else {
                moved.insert(gone.identity(), name.clone());
            }
        }
        let (mut published_at, mut last_format) = (Instant::now(), Some(Format::Pdf));
        for (name, file) in changed {
            if published_at.elapsed() > SECOND
                || (file.format > last_format && file.format >= Some(Format::Office))
            {
                self.index.commit()?;
                publish(self.index.shelf(false));
                published_at = Instant::now();
            }
            last_format = file.format;
            // Old prices would be worse than none, so they go even if the new ones cannot be read.
            self.index.remove(name)?;
            if let Some(old_name) = moved.remove(&file.identity()) {
                self.index.remove(&old_name)?;
            }
            let left_out = self
                .take_in(name, file)
                .unwrap_or_else(|cause| vec![format!("left out: {cause:#}")]);
            problems.extend(
                left_out
                    .iter()
                    .map(|what| format!("{}: {what}", name.replace(char::is_control, " "))),
            );
        }
        self.index.finish()?;
        (self.files, self.is_complete) = (files, true);
        let shelf = self.shelf();
        tracing::info!("knowledge: {}", shelf.size_in_words());
        publish(shelf);
        Ok(problems)
    }

    fn list(&self) -> (BTreeMap<String, FolderFile>, BTreeSet<String>) {
        let (mut files, mut unlisted) = (BTreeMap::new(), BTreeSet::new());
        let Some(folder) = &self.path else { return (files, unlisted) };
        if !folder.is_dir() {
            unlisted.insert(format!(
                "{} is not a folder; make it, or mend knowledge.folder",
                folder.display()
            ));
            return (files, unlisted);
        }
        let entries = WalkDir::new(folder).min_depth(1).follow_links(true).into_iter();
        for entry in entries.filter_entry(|entry| !is_clutter(entry)) {
            match entry.map_err(anyhow::Error::from).and_then(with_facts) {
                Ok((_, path)) if let Some(id) = self.taught_in_place_of(&path) => {
                    unlisted.insert(format!("{}: left out: the taught file #{id} has its name; /unteach {id} brings it back", path.display()));
                }
                Ok((facts, path)) if facts.is_file() => {
                    let name = path.strip_prefix(folder).unwrap_or(&path).to_string_lossy().into();
                    let inode_and_change = (facts.ino(), facts.ctime(), facts.ctime_nsec());
                    files.insert(
                        name,
                        FolderFile {
                            format: Format::of_name(&path.to_string_lossy()),
                            path,
                            size: facts.len(),
                            inode_and_change,
                        },
                    );
                }
                Ok(_) => {}
                Err(error) => drop(unlisted.insert(error.to_string())),
            }
        }
        (files, unlisted)
    }

    fn taught_in_place_of(&self, path: &Path) -> Option<LessonId> {
        let own = path.file_name()?.to_string_lossy().to_lowercase();
        self.taught.iter().find(|(_, name)| name.to_lowercase() == own).map(|(id, _)| *id)
    }

    /// Returns the parts of the file that are left out.
    fn take_in(&mut self, name: &str, file: &FolderFile) -> anyhow::Result<Vec<String>> {
        ensure!(file.size <= LARGEST_FILE, "it is over {} MB; split it", LARGEST_FILE >> 20);
        if is_picture(name) {
            let is_inside =
                self.path.as_ref().and_then(|folder| pictures::within(folder, name)).is_some();
            ensure!(is_inside, "it is a link to a picture outside the folder; copy it in");
            return self
                .add(name, name, None, &pictures::as_document(name, &pictures::words_of(name)))
                .map(|()| Vec::new());
        }
        let format = file.format.ok_or(Unreadable::Unsupported)?;
        let document = document::read(&fs::read(&file.path)?, format, MOST_TOKENS)?;
        self.add(name, name, self.link.clone().as_deref(), &document)?;
        Ok(document.omissions.iter().map(Omission::to_string).collect())
    }

    /// The index knows the document by `key`, and the model by `name`.
    fn add(
        &mut self,
        key: &str,
        name: &str,
        link: Option<&str>,
        document: &Document,
    ) -> anyhow::Result<()> {
        let size: i64 = document.blocks.iter().map(Block::tokens).sum();
        ensure!(
            self.index.tokens() + size < MOST_TOKENS,
            "the folder is past {} million tokens",
            MOST_TOKENS / 1_000_000
        );
        let mut added = Ok(());
        passages::split(
            &name.replace(char::is_control, " "),
            link,
            &document.blocks,
            &mut |passage: Passage| {
                if added.is_ok() {
                    added = self.index.add(key, &passage);
                }
            },
        );
        added
    }
}

impl FolderFile {
    /// What a rename keeps.
    fn identity(&self) -> (u64, u64) {
        (self.inode_and_change.0, self.size)
    }
}

/// Whether a taught file of this name would take the place of one in the folder.
pub fn has_file(folder: &Path, name: &str) -> bool {
    let mut entries = WalkDir::new(folder).follow_links(true).into_iter().flatten();
    entries.any(|entry| entry.file_name().to_string_lossy().to_lowercase() == name.to_lowercase())
}

fn with_facts(entry: DirEntry) -> anyhow::Result<(fs::Metadata, PathBuf)> {
    let path = entry.into_path();
    let facts = fs::metadata(&path).map_err(|error| anyhow!("{}: {error}", path.display()))?;
    Ok((facts, path))
}

/// Hidden files, and what editors and Windows leave beside a document.
fn is_clutter(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy().to_lowercase();
    name.starts_with('.')
        || name.starts_with("~$")
        || name.ends_with('~')
        || ["thumbs.db", "desktop.ini", "__macosx"].contains(&&*name)
}
