//! Gets each passage its vector: from the database if any process has paid for it, and otherwise
//! from the server. One process at a time asks the server.

use std::{
    collections::HashSet,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use anyhow::Context;
use tokio::{
    sync::watch,
    task::spawn_blocking,
    time::{Instant, sleep},
};

use super::{Meaning, Vector, Vectors};
use crate::{
    bot::{alerts, budget},
    ids::{BotId, PassageKey},
    knowledge::Shelf,
    model::{Embedded, ModelError},
    records::{Alert, intake, vectors},
    store::{Result, Tx},
    support::time::{DAY, SECOND, back_off},
    text::tokens,
};

const LARGEST_BATCH: usize = 64;
/// A batch that was halved after a refusal is doubled again after so many successes.
const SUCCESSES_TO_GROW: u32 = 16;
const READ_AT_ONCE: usize = 256;
const LONGEST_PAUSE: Duration = Duration::from_secs(40);
/// A passage that the server refuses is cut by halves, down to so many tokens.
const SHORTEST_INPUT: i64 = 32;
/// A vector whose passage is gone is kept this long after it was made, in case an edit is undone.
const KEPT_UNUSED: Duration = DAY.saturating_mul(7);

impl Meaning {
    /// Keeps the vectors up with the documents, until those are closed.
    pub async fn follow(self: Arc<Self>, mut shelves: watch::Receiver<Shelf>) {
        let mut failures = 0_u32;
        loop {
            let shelf = shelves.borrow_and_update().clone();
            let pause = match self.fill(&shelf).await {
                Ok(0) => {
                    failures = 0;
                    DAY
                }
                Ok(_) => SECOND * 2,
                Err(error) => {
                    failures += 1;
                    if failures.is_power_of_two() {
                        tracing::warn!(
                            "knowledge: some passages have no vector, and are found by spelling alone: {error:#}"
                        );
                    }
                    if failures == 3 {
                        let _ = self.store.write(|tx| alerts::raise(tx, Alert::Embeddings)).await;
                    }
                    back_off(failures, LONGEST_PAUSE)
                }
            };
            drop(shelf);
            tokio::select! {
                changed = shelves.changed() => if changed.is_err() { return },
                () = self.has_work.notified() => {}
                () = sleep(pause) => {}
            }
        }
    }

    /// Returns how many passages are left to another process, which has the lease.
    pub async fn fill(&self, shelf: &Shelf) -> anyhow::Result<usize> {
        if !shelf.is_complete
            || shelf.fits_whole(self.settings.passage_tokens(self.settings.prompt_limit()))?
        {
            return Ok(0);
        }
        let _alone = self.filling.lock().await;
        let (model, own) = (self.embedder.name().to_owned(), shelf.clone());
        if self.is_outdated.swap(false, Ordering::Relaxed) {
            *self.vectors.write() = Vectors::default();
            self.store.write(move |tx| vectors::delete_all(tx, &model)).await?;
        }
        let all = spawn_blocking(move || own.keys()).await??;
        let live = HashSet::from_iter(all.iter().copied());
        self.vectors.write().retain(&live);
        let mut seen: HashSet<_> = self.vectors.read().keys().iter().copied().collect();
        let wanted = Vec::from_iter(all.into_iter().filter(|key| seen.insert(*key)));
        drop(seen);
        let missing = self.load(&wanted, live.len()).await?;
        if missing.is_empty() {
            return self.prune(live).await.map(|()| 0);
        }
        if !self.take_lease().await? {
            return Ok(missing.len());
        }
        let renew = async {
            while let (_, Ok(true)) =
                (sleep(self.settings.lease.ttl / 3).await, self.take_lease().await)
            {}
        };
        let outcome = tokio::select! {
            done = self.embed_all(shelf, &missing, live.len()) => done.map(|()| 0),
            () = renew => Ok(missing.len()),
        };
        let holder = self.holder.clone();
        self.store.write(move |tx| intake::release(tx, &holder)).await?;
        outcome
    }

    async fn take_lease(&self) -> Result<bool> {
        let (holder, ttl) = (self.holder.clone(), self.settings.lease.ttl);
        self.store
            .write(move |tx| intake::take_lease(tx, &BotId("embeddings".into()), &holder, ttl))
            .await
    }

    /// Returns the keys that the database has no vector for.
    async fn load(&self, keys: &[PassageKey], expected: usize) -> Result<Vec<PassageKey>> {
        let mut missing = Vec::new();
        for some in keys.chunks(READ_AT_ONCE) {
            let (model, own) = (self.embedder.name().to_owned(), some.to_vec());
            let stored = self.store.report(move |tx| vectors::get(tx, &model, &own)).await?;
            let mut held = self.vectors.write();
            for (key, bytes) in some.iter().zip(stored) {
                match bytes {
                    Some(bytes) => held.add(*key, &Vector::from_bytes(&bytes), expected),
                    None => missing.push(*key),
                }
            }
        }
        Ok(missing)
    }

    async fn embed_all(
        &self,
        shelf: &Shelf,
        keys: &[PassageKey],
        expected: usize,
    ) -> anyhow::Result<()> {
        // The last holder of the lease may have stored more since we looked.
        let keys = self.load(keys, expected).await?;
        tracing::info!(
            "knowledge: embedding {} passages with {}",
            keys.len(),
            self.embedder.name()
        );
        let (mut rest, mut size, mut successes) = (&keys[..], LARGEST_BATCH, 0);
        let (mut logged_at, mut refusal) = (Instant::now(), None);
        while !rest.is_empty() {
            let batch = &rest[..size.min(rest.len())];
            let texts: Vec<_> =
                batch.iter().map(|key| shelf.meaning_of(*key)).collect::<anyhow::Result<_>>()?;
            let embedded = match self.embedder.embed(&texts).await {
                Ok(embedded) => Ok(embedded),
                Err(error) => {
                    sleep(error.retry_after.unwrap_or_default().min(LONGEST_PAUSE)).await;
                    // A server that takes one word is up, and the batch was too much for it.
                    let probe = self.embedder.embed(&["hello".into()]).await?;
                    self.save(&[], probe, expected).await?;
                    if batch.len() > 1 {
                        (size, successes) = (batch.len() / 2, 0);
                        continue;
                    }
                    self.embed_start_of(&texts[0], error).await
                }
            };
            match embedded {
                Ok(embedded) => self.save(batch, embedded, expected).await?,
                Err(error) => refusal = Some(error),
            }
            (rest, successes) = (&rest[batch.len()..], successes + 1);
            size =
                if successes % SUCCESSES_TO_GROW == 0 { LARGEST_BATCH.min(size * 2) } else { size };
            if rest.is_empty() || logged_at.elapsed() > SECOND * 10 {
                tracing::info!(
                    "knowledge: embedded {} of {} passages",
                    keys.len() - rest.len(),
                    keys.len()
                );
                logged_at = Instant::now();
            }
        }
        refusal.map_or(Ok(()), Err).context("the embeddings server refuses them")
    }

    async fn embed_start_of(
        &self,
        text: &str,
        mut error: ModelError,
    ) -> Result<Embedded, ModelError> {
        let halves = std::iter::successors(Some(tokens::estimate(text) / 2), |most| Some(most / 2));
        for most in halves.take_while(|most| *most >= SHORTEST_INPUT) {
            match self.embedder.embed(&[tokens::head(text, most).into()]).await {
                Ok(embedded) => {
                    tracing::warn!(
                        "knowledge: a passage is too long for the embeddings server, and is found by the meaning of its first {most} tokens"
                    );
                    return Ok(embedded);
                }
                Err(again) => error = again,
            }
        }
        Err(error)
    }

    async fn save(&self, keys: &[PassageKey], embedded: Embedded, expected: usize) -> Result<()> {
        let Embedded { vectors: values, usage } = embedded;
        let new = Vec::from_iter(
            keys.iter().copied().zip(values.iter().map(|values| Vector::new(values))),
        );
        let (settings, model, stored) =
            (self.settings.clone(), self.embedder.name().to_owned(), new.clone());
        let save = move |tx: &Tx| {
            stored.iter().try_for_each(|(key, vector)| {
                vectors::insert(tx, &model, *key, &vector.to_bytes())
            })?;
            budget::book_documents(tx, &settings, &model, &usage)
        };
        self.store.write(save).await?;
        let mut held = self.vectors.write();
        new.iter().for_each(|(key, vector)| held.add(*key, vector, expected));
        Ok(())
    }

    async fn prune(&self, live: HashSet<PassageKey>) -> anyhow::Result<()> {
        let own = self.embedder.name().to_owned();
        let unused = self.store.report(move |tx| {
            let mut old = vectors::made_before(tx, tx.now - KEPT_UNUSED)?;
            old.retain(|(model, key)| *model != own || !live.contains(key));
            Ok(old)
        });
        for some in unused.await?.chunks(READ_AT_ONCE).map(<[_]>::to_vec) {
            self.store
                .write(move |tx| {
                    some.iter().try_for_each(|(model, key)| vectors::delete(tx, model, *key))
                })
                .await?;
        }
        Ok(())
    }
}
