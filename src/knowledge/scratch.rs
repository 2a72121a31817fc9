//! Where tantivy keeps its files. The large ones go to temporary files without names, so that they
//! take none of the process's memory, and not even a crash leaves them behind.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, BufWriter, Write},
    mem,
    ops::Range,
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use parking_lot::Mutex;
use tantivy::{
    Directory, HasLen,
    directory::{
        AntiCallToken, FileHandle, OwnedBytes, TerminatingWrite, WatchCallback, WatchHandle,
        WritePtr,
        error::{DeleteError, OpenReadError, OpenWriteError},
    },
};

/// The postings and the stored passages, of which a search reads only pieces. It needs the rest whole.
const SPILLED_KINDS: [&str; 2] = ["idx", "store"];
/// A small folder stays in memory, and a large one takes few file descriptors.
const FEWEST_BYTES_SPILLED: usize = 500_000;

#[derive(Clone, Debug)]
pub struct Scratch {
    files: Arc<Mutex<BTreeMap<PathBuf, Arc<dyn FileHandle>>>>,
    spill_to: PathBuf,
    /// Why a file first had to stay in memory.
    trouble: Arc<OnceLock<String>>,
}

impl Scratch {
    pub fn new(spill_to: PathBuf) -> Self {
        Self { files: Arc::default(), spill_to, trouble: Arc::default() }
    }

    pub fn trouble(&self) -> Option<&str> {
        self.trouble.get().map(String::as_str)
    }

    fn keep(&self, path: &Path, mut bytes: Vec<u8>) {
        let is_spilled = bytes.len() >= FEWEST_BYTES_SPILLED
            && SPILLED_KINDS.iter().any(|kind| path.extension().is_some_and(|own| own == *kind));
        let file = is_spilled.then(|| self.spill(&bytes)).flatten().unwrap_or_else(|| {
            bytes.shrink_to_fit();
            Arc::new(OwnedBytes::new(bytes))
        });
        self.files.lock().insert(path.into(), file);
    }

    fn spill(&self, bytes: &[u8]) -> Option<Arc<dyn FileHandle>> {
        let write = |mut file: File| file.write_all(bytes).map(|()| file);
        match tempfile::tempfile_in(&self.spill_to).and_then(write) {
            Ok(file) => Some(Arc::new(Spilled { file, len: bytes.len() })),
            Err(error) => {
                let _ = self.trouble.set(format!(
                    "the index stays in memory, since it cannot be written in {}; set TMPDIR to a folder with room: {error}",
                    self.spill_to.display()
                ));
                None
            }
        }
    }
}

impl Directory for Scratch {
    fn get_file_handle(&self, path: &Path) -> Result<Arc<dyn FileHandle>, OpenReadError> {
        let file = self.files.lock().get(path).cloned();
        file.ok_or_else(|| OpenReadError::FileDoesNotExist(path.into()))
    }

    fn delete(&self, path: &Path) -> Result<(), DeleteError> {
        let file = self.files.lock().remove(path);
        file.map(drop).ok_or_else(|| DeleteError::FileDoesNotExist(path.into()))
    }

    fn exists(&self, path: &Path) -> Result<bool, OpenReadError> {
        Ok(self.files.lock().contains_key(path))
    }

    /// The file exists from now on, since tantivy's locks are files.
    fn open_write(&self, path: &Path) -> Result<WritePtr, OpenWriteError> {
        let mut files = self.files.lock();
        if files.contains_key(path) {
            return Err(OpenWriteError::FileAlreadyExists(path.into()));
        }
        files.insert(path.into(), Arc::new(OwnedBytes::empty()));
        let draft = Draft { scratch: self.clone(), path: path.into(), bytes: Vec::new() };
        Ok(BufWriter::new(Box::new(draft)))
    }

    fn atomic_read(&self, path: &Path) -> Result<Vec<u8>, OpenReadError> {
        let bytes = self.open_read(path)?.read_bytes();
        Ok(bytes.map_err(|error| OpenReadError::wrap_io_error(error, path.into()))?.to_vec())
    }

    fn atomic_write(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        self.keep(path, bytes.into());
        Ok(())
    }

    fn sync_directory(&self) -> io::Result<()> {
        Ok(())
    }

    /// The index reloads by hand.
    fn watch(&self, _: WatchCallback) -> tantivy::Result<WatchHandle> {
        Ok(WatchHandle::empty())
    }
}

/// A file while it is being written.
struct Draft {
    scratch: Scratch,
    path: PathBuf,
    bytes: Vec<u8>,
}

impl Write for Draft {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.bytes.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl TerminatingWrite for Draft {
    fn terminate_ref(&mut self, _: AntiCallToken) -> io::Result<()> {
        self.scratch.keep(&self.path, mem::take(&mut self.bytes));
        Ok(())
    }
}

#[derive(Debug)]
struct Spilled {
    file: File,
    len: usize,
}

impl HasLen for Spilled {
    fn len(&self) -> usize {
        self.len
    }
}

impl FileHandle for Spilled {
    fn read_bytes(&self, range: Range<usize>) -> io::Result<OwnedBytes> {
        let mut bytes = vec![0; range.len()];
        self.file.read_exact_at(&mut bytes, range.start as u64)?;
        Ok(OwnedBytes::new(bytes))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_file_leaves_memory_if_there_is_a_place_and_reads_the_same_if_not() {
        let (folder, path) = (tempfile::tempdir().unwrap(), Path::new("a.store"));
        let bytes = Vec::from_iter((0..=250).cycle().take(FEWEST_BYTES_SPILLED));
        for (place, has_room) in [(folder.path().into(), true), (folder.path().join("no"), false)] {
            let scratch = Scratch::new(place);
            let mut writer = scratch.open_write(path).unwrap();
            assert!(scratch.open_write(path).is_err());
            writer.write_all(&bytes).unwrap();
            writer.terminate().unwrap();
            let file = scratch.get_file_handle(path).unwrap();
            scratch.delete(path).unwrap();

            assert_eq!(*file.read_bytes(700..9000).unwrap(), bytes[700..9000]);
            assert_eq!(format!("{file:?}").starts_with("Spilled"), has_room);
            assert_eq!(scratch.trouble().is_none(), has_room);
            assert_eq!(folder.path().read_dir().unwrap().count(), 0);
        }
    }
}
