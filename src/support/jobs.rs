//! Runs jobs side by side within one future, at most one for each key. A job that panics is lost
//! alone.

use std::{collections::BTreeSet, convert::Infallible, panic::AssertUnwindSafe, pin::pin};

use futures_util::{FutureExt, StreamExt, stream::FuturesUnordered};
use parking_lot::Mutex;
use tokio::sync::Notify;

pub struct Jobs<K, J> {
    busy: Mutex<BTreeSet<K>>,
    offered: Mutex<Vec<(K, J)>>,
    has_offers: Notify,
    has_finished: Notify,
}

impl<K, J> Default for Jobs<K, J> {
    fn default() -> Self {
        let (busy, offered, has_offers, has_finished) = Default::default();
        Self { busy, offered, has_offers, has_finished }
    }
}

impl<K: Ord + Clone, J> Jobs<K, J> {
    /// Drops the job if its key is busy.
    pub fn offer(&self, key: K, job: J) {
        if self.busy.lock().insert(key.clone()) {
            self.offered.lock().push((key, job));
            self.has_offers.notify_one();
        }
    }

    pub fn is_busy(&self, key: &K) -> bool {
        self.busy.lock().contains(key)
    }

    pub fn keys(&self) -> BTreeSet<K> {
        self.busy.lock().clone()
    }

    pub async fn until_idle(&self) {
        loop {
            let finished = pin!(self.has_finished.notified());
            if self.busy.lock().is_empty() {
                return;
            }
            finished.await;
        }
    }

    pub async fn work<F: Future<Output = ()>>(&self, run: impl Fn(K, J) -> F) -> Infallible {
        let mut running = FuturesUnordered::new();
        loop {
            tokio::select! {
                biased;
                Some(key) = running.next() => {
                    self.busy.lock().remove(&key);
                    self.has_finished.notify_waiters();
                }
                () = self.has_offers.notified() => {
                    for (key, job) in std::mem::take(&mut *self.offered.lock()) {
                        running.push(AssertUnwindSafe(run(key.clone(), job)).catch_unwind().map(|_| key));
                    }
                }
            }
        }
    }
}
