//! The owner's documents: cut into passages, indexed by spelling and by meaning, and kept up with
//! their folder.

mod excerpts;
mod folder;
mod grams;
mod index;
mod library;
mod links;
mod meaning;
mod passages;
mod query;
mod rows;
mod scorer;
mod search;

pub use self::{
    excerpts::Excerpts,
    index::Shelf,
    library::{Library, read},
    meaning::Meaning,
    query::Query,
};

#[cfg(test)]
mod tests;
