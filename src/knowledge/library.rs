//! One process's documents, as they were last read.

use std::{
    convert::Infallible,
    pin::pin,
    sync::{Arc, OnceLock},
    thread,
    time::Duration,
};

use tokio::{
    sync::{Mutex, watch},
    task::spawn_blocking,
    time::{Instant, timeout, timeout_at},
};

use super::{
    excerpts::Excerpts,
    folder::Folder,
    index::Shelf,
    meaning::{Meaning, Vector},
    open_questions::NewQuestion,
    query::{Query, Reading},
    taught::{Taught, Update},
};
use crate::{
    ids::{ConversationId, PassageKey},
    records::lessons,
    settings::{Knowledge, Settings},
    store::{self, Store, TxKind},
};

const LOOK_AGAIN: Duration = Duration::from_secs(2);
/// Enough short rows to fill the prompt's share.
const MOST_BY_MEANING: usize = 200;

/// Reads the folder once, with what is taught. Also returns what was left out, a line each.
pub async fn read(settings: &Knowledge, taught: Update) -> anyhow::Result<(Shelf, Vec<String>)> {
    let mut folder = Folder::new(settings)?;
    let read = move || {
        folder.learn(taught)?;
        let problems = folder.catch_up(&|_| {})?;
        Ok((folder.shelf(), problems))
    };
    spawn_blocking(read).await?
}

pub struct Library {
    settings: Arc<Settings>,
    store: Store,
    meaning: Option<Arc<Meaning>>,
    /// Set once there is anything to search. Until then nothing runs.
    indexer: OnceLock<Indexer>,
    taught: Mutex<Arc<Taught>>,
}

/// The thread that keeps the index up with the folder and the lessons.
struct Indexer {
    shelf: watch::Receiver<Shelf>,
    updates: flume::Sender<Update>,
    began_at: Instant,
}

impl Indexer {
    fn start(settings: &Knowledge) -> anyhow::Result<Self> {
        let mut folder = Folder::new(settings)?;
        let ((sender, shelf), (updates, received)) =
            (watch::channel(folder.shelf()), flume::unbounded());
        thread::Builder::new().name("knowledge".into()).spawn(move || {
            let mut update = None;
            while !sender.is_closed() {
                let learned = update
                    .into_iter()
                    .chain(received.try_iter())
                    .try_for_each(|update| folder.learn(update));
                let problems = learned
                    .and_then(|()| folder.catch_up(&|shelf| drop(sender.send_replace(shelf))));
                for problem in problems.unwrap_or_else(|error| vec![format!("{error:#}")]) {
                    tracing::warn!("knowledge: {problem}");
                }
                update = received.recv_timeout(LOOK_AGAIN).ok();
            }
        })?;
        Ok(Self { shelf, updates, began_at: Instant::now() })
    }
}

impl Library {
    pub fn new(settings: Arc<Settings>, store: Store, meaning: Option<Meaning>) -> Self {
        Self {
            settings,
            store,
            meaning: meaning.map(Arc::new),
            indexer: OnceLock::new(),
            taught: Mutex::default(),
        }
    }

    /// One that never changes.
    pub fn with_shelf(self, shelf: Shelf) -> Self {
        let indexer = Indexer {
            shelf: watch::channel(shelf).1,
            updates: flume::unbounded().0,
            began_at: Instant::now(),
        };
        Self { indexer: indexer.into(), ..self }
    }

    /// Begins to read the folder, and to embed its passages.
    pub fn open(&self) -> anyhow::Result<()> {
        if self.indexer.get().is_none() {
            let indexer = Indexer::start(&self.settings.knowledge)?;
            self.meaning.clone().map(|meaning| tokio::spawn(meaning.follow(indexer.shelf.clone())));
            self.indexer.get_or_init(|| indexer);
        }
        Ok(())
    }

    /// What is taught as of this revision or later. It waits a moment for the index to take it in.
    pub async fn taught(&self, revision: i64) -> store::Result<Arc<Taught>> {
        let mut taught = self.taught.lock().await;
        if taught.revision >= revision {
            return Ok(taught.clone());
        }
        let (known, zone) = (taught.clone(), self.settings.time_zone());
        let (now, update) = self
            .store
            .run_with_retries(TxKind::Report, move |tx| known.read_again(tx, &zone))
            .await?;
        *taught = now.into();
        if update.added.is_empty() && update.removed.is_empty() {
            return Ok(taught.clone());
        }
        let _ = self.open().inspect_err(|error| tracing::error!("knowledge: {error:#}"));
        if let Some(Indexer { shelf, updates, .. }) = self.indexer.get() {
            let (revision, mut shelf) = (update.revision, shelf.clone());
            let _ = updates.send(update);
            let _ = timeout(LOOK_AGAIN, shelf.wait_for(|shelf| shelf.revision >= revision)).await;
        }
        Ok(taught.clone())
    }

    /// Takes in each lesson as it is taught, so that no turn has to wait for that.
    pub async fn follow_lessons(&self) -> Infallible {
        loop {
            let changed = pin!(self.store.signals.lessons.notified());
            if let Ok(revision) = self.store.run_with_retries(TxKind::Read, lessons::revision).await
            {
                let _ = self.taught(revision).await;
            }
            changed.await;
        }
    }

    /// Returns once the documents have first been read, or `within` of when that began.
    pub async fn until_read(&self, within: Duration) {
        let Some(Indexer { shelf, began_at, .. }) = self.indexer.get() else { return };
        let _ =
            timeout_at(*began_at + within, shelf.clone().wait_for(|shelf| shelf.is_complete)).await;
    }

    /// Embeds the passages that have no vector. Returns how many are left to another process.
    pub async fn embed_the_rest(&self) -> anyhow::Result<usize> {
        let Some((meaning, indexer)) = self.meaning.as_ref().zip(self.indexer.get()) else {
            return Ok(0);
        };
        let shelf = indexer.shelf.borrow().clone();
        meaning.fill(&shelf).await
    }

    /// With its vector, if there is one to be had.
    pub async fn open_question(&self, text: &str, payer: ConversationId) -> NewQuestion {
        let mut question = NewQuestion::new(text);
        if let Some(meaning) = &self.meaning {
            let vectors =
                meaning.of_questions(&[question.text.clone()], payer).await.unwrap_or_default();
            question.vector = vectors.first().map(Vector::to_bytes);
        }
        question
    }

    /// All the documents if they fit in so many tokens, and otherwise their best passages. A search
    /// that fails is logged, and finds nothing. `payer` is charged for the question's vector.
    /// Returns nothing if there are no documents.
    pub async fn search(
        &self,
        query: Query,
        tokens: i64,
        payer: ConversationId,
    ) -> Option<Excerpts> {
        let shelf = self.indexer.get()?.shelf.borrow().clone();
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
        Some(search.await.unwrap_or_else(|error: anyhow::Error| {
            tracing::error!("knowledge: a search failed: {error:#}");
            Excerpts::default()
        }))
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
