//! A map that forgets everything when it is full, for what is only nice to have.

use std::collections::HashMap;

use parking_lot::Mutex;

const MOST_KEPT: usize = 5000;

pub struct Memory<T>(Mutex<HashMap<String, T>>);

impl<T> Default for Memory<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Clone> Memory<T> {
    pub fn keep(&self, key: &str, value: T) {
        let mut kept = self.0.lock();
        if kept.len() >= MOST_KEPT {
            kept.clear();
        }
        kept.insert(key.into(), value);
    }

    pub fn get(&self, key: &str) -> Option<T> {
        self.0.lock().get(key).cloned()
    }

    pub fn forget(&self, key: &str) {
        self.0.lock().remove(key);
    }
}
