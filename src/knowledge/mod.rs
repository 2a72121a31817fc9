//! The owner's documents: cut into passages, indexed by spelling and by meaning, and kept up with
//! their folder and with what owners teach.

mod excerpts;
mod folder;
mod grams;
mod index;
mod library;
mod links;
mod meaning;
pub mod open_questions;
mod passages;
pub mod pictures;
mod query;
mod rows;
mod scorer;
mod search;
pub mod taught;

pub use self::{
    excerpts::Excerpts,
    folder::{LARGEST_FILE, has_file},
    index::Shelf,
    library::{Library, read},
    meaning::Meaning,
    query::Query,
};

#[cfg(test)]
mod tests;
