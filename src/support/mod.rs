//! Small tools that know nothing of the bot.

pub mod defences;
pub mod files;
pub mod jobs;
pub mod memory;
pub mod metrics;
pub mod secret;
pub mod time;

/// The greatest of them, if several are as common.
pub fn commonest<T: Ord>(items: impl Iterator<Item = T>) -> Option<T> {
    let mut counts = std::collections::BTreeMap::new();
    items.for_each(|item| *counts.entry(item).or_insert(0) += 1);
    counts.into_iter().max_by_key(|(_, count)| *count).map(|(item, _)| item)
}
