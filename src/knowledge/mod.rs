//! The owner's documents: cut into passages, indexed, and kept up with their folder.

mod excerpts;
mod folder;
mod grams;
mod index;
mod passages;
mod ranking;
mod rows;
mod search;

use std::{path::Path, thread, time::Duration};

use tokio::{
    sync::watch,
    task::spawn_blocking,
    time::{Instant, timeout_at},
};

use self::folder::Folder;
pub use self::{excerpts::Excerpts, index::Shelf, search::Query};

const MOST_TOKENS: i64 = 2000;
const LOOK_AGAIN: Duration = Duration::from_secs(2);

/// The tokens that passages may take of a prompt of this size.
pub fn share_of(prompt_limit: i64) -> i64 {
    MOST_TOKENS.min(prompt_limit * 2 / 5)
}

/// Reads the folder once. Also returns what was left out, a line each.
pub async fn read(path: &Path) -> anyhow::Result<(Shelf, Vec<String>)> {
    let mut folder = Folder::new(path)?;
    let read = move || {
        let problems = folder.catch_up(&|_| {})?;
        Ok((folder.shelf(), problems))
    };
    spawn_blocking(read).await?
}

/// The documents as they were last read.
#[derive(Clone)]
pub struct Library {
    shelf: watch::Receiver<Shelf>,
    opened_at: Instant,
}

impl Library {
    /// Reads the folder, and then follows it, on a thread of its own.
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        let mut folder = Folder::new(path)?;
        let (sender, shelf) = watch::channel(folder.shelf());
        thread::Builder::new().name("knowledge".into()).spawn(move || {
            while !sender.is_closed() {
                let problems = folder.catch_up(&|shelf| drop(sender.send_replace(shelf)));
                for problem in problems.unwrap_or_else(|error| vec![format!("{error:#}")]) {
                    tracing::warn!("knowledge: {problem}");
                }
                thread::sleep(LOOK_AGAIN);
            }
        })?;
        Ok(Self { shelf, opened_at: Instant::now() })
    }

    /// Returns once the folder has first been read, or `within` of when that began.
    pub async fn until_read(&self, within: Duration) {
        let mut shelf = self.shelf.clone();
        let _ =
            timeout_at(self.opened_at + within, shelf.wait_for(|shelf| shelf.is_complete)).await;
    }

    pub fn shelf(&self) -> Shelf {
        self.shelf.borrow().clone()
    }

    /// A search that fails is logged, and finds nothing.
    pub async fn search(&self, query: Query, tokens: i64) -> Excerpts {
        let shelf = self.shelf();
        let search = async { spawn_blocking(move || shelf.excerpts(&query, tokens)).await? };
        search.await.unwrap_or_else(|error: anyhow::Error| {
            tracing::error!("knowledge: a search failed: {error:#}");
            Excerpts::default()
        })
    }
}

#[cfg(test)]
mod tests;
