//! Remembers the message that each thread was opened on.

use std::collections::HashMap;

use parking_lot::Mutex;

use crate::platform::Quote;

const MOST_KEPT: usize = 1000;

/// By the thread's id, which is its opening's too.
#[derive(Default)]
pub struct Openings(Mutex<HashMap<String, Option<Quote>>>);

impl Openings {
    pub fn keep(&self, thread: &str, opening: Option<Quote>) {
        let mut openings = self.0.lock();
        if openings.len() >= MOST_KEPT {
            openings.clear();
        }
        openings.insert(thread.into(), opening);
    }

    /// `Some(None)` if the thread is known to have no opening.
    pub fn of(&self, thread: &str) -> Option<Option<Quote>> {
        self.0.lock().get(thread).cloned()
    }

    /// For a message that has changed or gone.
    pub fn forget(&self, message: &str) {
        self.0.lock().remove(message);
    }
}
