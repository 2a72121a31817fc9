//! The search by meaning: a server gives each passage and question a vector.

mod filling;
mod vectors;

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use parking_lot::RwLock;
use tokio::{sync::Notify, time::timeout};

pub use self::vectors::{Vector, Vectors};
use crate::{
    bot::{alerts, budget},
    ids::{ConversationId, WorkerId},
    model::{Embedder, Usage, openai::OpenAi},
    records::{Alert, CallPurpose, GenerationOutcome},
    settings::Settings,
    store::{Store, Tx},
    text::tokens,
};

/// After this a turn goes on by spelling alone.
const LONGEST_WAIT: Duration = Duration::from_millis(1500);

pub struct Meaning {
    embedder: Arc<dyn Embedder>,
    store: Store,
    settings: Arc<Settings>,
    /// Names this process in the lease on embedding.
    holder: WorkerId,
    pub(super) vectors: RwLock<Vectors>,
    /// The server's vectors no longer have the length of the stored ones: its model has changed.
    is_outdated: AtomicBool,
    has_work: Notify,
    /// Held while vectors are added.
    filling: tokio::sync::Mutex<()>,
}

impl Meaning {
    pub fn new(embedder: Arc<dyn Embedder>, store: Store, settings: Arc<Settings>) -> Self {
        let (vectors, is_outdated, has_work, filling) = Default::default();
        Self {
            embedder,
            store,
            settings,
            holder: WorkerId::random(),
            vectors,
            is_outdated,
            has_work,
            filling,
        }
    }

    /// Nothing if the search by meaning is off.
    pub fn from_settings(settings: &Arc<Settings>, store: &Store) -> Option<Self> {
        let server = OpenAi::new(settings.embedder()?, settings);
        Some(Self::new(Arc::new(server), store.clone(), settings.clone()))
    }

    /// The vectors of a person's texts, or why there are none. Their tokens are booked, and any
    /// alert is raised, in the background.
    pub async fn of_questions(
        &self,
        texts: &[String],
        payer: ConversationId,
    ) -> Result<Vec<Vector>, String> {
        let (outcome, usage) = match timeout(LONGEST_WAIT, self.embedder.embed(texts)).await {
            Ok(Ok(embedded)) => (
                Ok(Vec::from_iter(embedded.vectors.iter().map(|values| Vector::new(values)))),
                embedded.usage,
            ),
            Ok(Err(error)) => (Err(error.cause), Usage::default()),
            Err(_) => {
                let prompt_tokens = texts.iter().map(|text| tokens::estimate(text)).sum();
                (
                    Err("the embeddings server took over 1.5 s".into()),
                    Usage { prompt_tokens, estimated: true, ..Usage::default() },
                )
            }
        };
        let (settings, name, has_failed) =
            (self.settings.clone(), self.embedder.name().to_owned(), outcome.is_err());
        let book = move |tx: &Tx| {
            if usage.prompt_tokens > 0 {
                budget::book_aside(
                    tx,
                    &settings,
                    payer,
                    CallPurpose::Search,
                    &name,
                    &usage,
                    GenerationOutcome::Used,
                )?;
            }
            if has_failed { alerts::raise(tx, Alert::Embeddings) } else { Ok(()) }
        };
        self.store.write_in_background(book);
        let vectors = outcome.inspect_err(|cause| {
            tracing::warn!("knowledge: a search went by spelling alone: {cause}")
        })?;
        if !vectors.iter().all(|vector| self.vectors.read().fits(vector)) {
            self.is_outdated.store(true, Ordering::Relaxed);
            self.has_work.notify_one();
            return Err(
                "the embeddings model has changed, so the passages are embedded anew".into()
            );
        }
        Ok(vectors)
    }
}
