//! One process's documents, as they were last read.

use std::{sync::Arc, thread, time::Duration};

use tokio::{
    sync::watch,
    task::spawn_blocking,
    time::{Instant, timeout_at},
};

use super::{
    excerpts::Excerpts,
    folder::Folder,
    index::Shelf,
    meaning::Meaning,
    query::{Query, Reading},
};
use crate::{
    ids::{ConversationId, PassageKey},
    settings::Knowledge,
};

const LOOK_AGAIN: Duration = Duration::from_secs(2);
/// Enough short rows to fill the prompt's share.
const MOST_BY_MEANING: usize = 200;

/// Reads the folder once. Also returns what was left out, a line each.
pub async fn read(settings: &Knowledge) -> anyhow::Result<(Shelf, Vec<String>)> {
    let mut folder = Folder::new(settings)?;
    let read = move || {
        let problems = folder.catch_up(&|_| {})?;
        Ok((folder.shelf(), problems))
    };
    spawn_blocking(read).await?
}

#[derive(Clone)]
pub struct Library {
    shelf: watch::Receiver<Shelf>,
    meaning: Option<Arc<Meaning>>,
    opened_at: Instant,
}

impl Library {
    /// Reads the folder, and then follows it, on a thread of its own.
    pub fn open(settings: &Knowledge, meaning: Option<Meaning>) -> anyhow::Result<Self> {
        let mut folder = Folder::new(settings)?;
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
        let meaning = meaning.map(Arc::new);
        meaning.clone().map(|meaning| tokio::spawn(meaning.follow(shelf.clone())));
        Ok(Self { shelf, meaning, opened_at: Instant::now() })
    }

    /// One that never changes.
    pub fn of(shelf: Shelf, meaning: Option<Meaning>) -> Self {
        Self {
            shelf: watch::channel(shelf).1,
            meaning: meaning.map(Arc::new),
            opened_at: Instant::now(),
        }
    }

    /// Returns once the folder has first been read, or `within` of when that began.
    pub async fn until_read(&self, within: Duration) {
        let mut shelf = self.shelf.clone();
        let _ =
            timeout_at(self.opened_at + within, shelf.wait_for(|shelf| shelf.is_complete)).await;
    }

    /// All the documents if they fit in so many tokens, and otherwise their best passages. A search
    /// that fails is logged, and finds nothing. `payer` is charged for the question's vector.
    pub async fn search(&self, query: Query, tokens: i64, payer: ConversationId) -> Excerpts {
        let shelf = self.shelf.borrow().clone();
        let search = async {
            if let Some(whole) = shelf.whole(tokens)? {
                return Ok(whole);
            }
            let (nearest, lack_of_meaning) = match self.nearest(&query, payer).await {
                Ok(nearest) => (nearest, None),
                Err(cause) => (Vec::new(), Some(cause)),
            };
            let found = spawn_blocking(move || shelf.search(&query, &nearest, tokens)).await??;
            Ok(Excerpts { lack_of_meaning, ..found })
        };
        search.await.unwrap_or_else(|error: anyhow::Error| {
            tracing::error!("knowledge: a search failed: {error:#}");
            Excerpts::default()
        })
    }

    async fn nearest(
        &self,
        query: &Query,
        payer: ConversationId,
    ) -> Result<Vec<Reading<Vec<PassageKey>>>, String> {
        let readings = query.by_meaning();
        let Some(meaning) = self.meaning.clone().filter(|_| !readings.is_empty()) else {
            return Ok(Vec::new());
        };
        if meaning.vectors.read().keys().is_empty() {
            return Err("no passage has its vector yet".into());
        }
        let vectors = meaning
            .of_questions(
                &Vec::from_iter(readings.iter().map(|reading| reading.asked.clone())),
                payer,
            )
            .await?;
        let scan = move || {
            let held = meaning.vectors.read();
            let nearest = |(reading, vector): (&Reading<_>, _)| Reading {
                asked: held.nearest(vector, MOST_BY_MEANING),
                claim: reading.claim,
            };
            readings.iter().zip(&vectors).map(nearest).collect()
        };
        spawn_blocking(scan).await.map_err(|error| error.to_string())
    }
}
