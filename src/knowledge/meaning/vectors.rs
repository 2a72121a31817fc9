//! Passages' vectors in memory, and the scan for those nearest to a question's.

use std::collections::HashSet;

use tantivy::collector::{TopNComputer, sort_key::NaturalComparator};

use crate::ids::PassageKey;

/// Up to this size each vector is also kept whole, a byte for each dimension. Its signs take an eighth of that.
const MOST_BYTES_IN_FULL: usize = 48 << 20;
/// So many of the best by signs alone are scored again, against the question's whole vector.
const SHORTLIST: usize = 1500;

/// Scaled so that its largest value is 127.
#[derive(Clone)]
pub struct Vector(pub Vec<i8>);

/// Each list has one vector after another, in the order of the keys.
#[derive(Default)]
pub struct Vectors {
    keys: Vec<PassageKey>,
    dimensions: usize,
    signs: Vec<u64>,
    /// Empty once they would take too much memory.
    whole: Vec<i8>,
}

impl Vector {
    pub fn new(values: &[f32]) -> Self {
        let largest =
            values.iter().fold(f32::MIN_POSITIVE, |largest, value| value.abs().max(largest));
        Self(values.iter().map(|value| (value / largest * 127.0).round() as i8).collect())
    }

    pub fn from_bytes(bytes: &[u8]) -> Self {
        Self(bytes.iter().map(|byte| byte.cast_signed()).collect())
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        self.0.iter().map(|value| value.cast_unsigned()).collect()
    }

    /// The cosine: 1 for the same meaning.
    pub fn likeness(&self, other: &Self) -> f32 {
        dot(&self.0, &other.0) / length(&self.0) / length(&other.0)
    }
}

impl Vectors {
    pub fn keys(&self) -> &[PassageKey] {
        &self.keys
    }

    pub fn fits(&self, vector: &Vector) -> bool {
        self.keys.is_empty() || vector.0.len() == self.dimensions
    }

    /// `expected` is how many there will be in all.
    pub fn add(&mut self, key: PassageKey, vector: &Vector, expected: usize) {
        if vector.0.is_empty() || !self.fits(vector) {
            return;
        }
        self.dimensions = vector.0.len();
        let to_come = expected.saturating_sub(self.keys.len());
        if expected * self.dimensions > MOST_BYTES_IN_FULL
            || self.whole.len() < self.keys.len() * self.dimensions
        {
            self.whole = Vec::new();
        } else {
            self.whole.reserve_exact(to_come * self.dimensions);
            self.whole.extend(&vector.0);
        }
        self.signs.reserve_exact(to_come * self.dimensions.div_ceil(64));
        self.signs.extend(signs(&vector.0));
        self.keys.push(key);
    }

    pub fn retain(&mut self, live: &HashSet<PassageKey>) {
        fn swap_remove<T: Copy>(all: &mut Vec<T>, at: usize, width: usize) {
            let last = all.len() - width;
            all.copy_within(last.., at * width);
            all.truncate(last);
        }
        for at in (0..self.keys.len()).rev() {
            if !live.contains(&self.keys[at]) {
                self.keys.swap_remove(at);
                swap_remove(&mut self.signs, at, self.dimensions.div_ceil(64));
                if !self.whole.is_empty() {
                    swap_remove(&mut self.whole, at, self.dimensions);
                }
            }
        }
    }

    /// The nearest first.
    pub fn nearest(&self, question: &Vector, most: usize) -> Vec<PassageKey> {
        if self.keys.is_empty() || !self.fits(question) {
            return Vec::new();
        }
        let own = Vec::from_iter(signs(&question.0));
        let differing =
            |other: &[u64]| own.iter().zip(other).map(|(a, b)| (a ^ b).count_ones()).sum::<u32>();
        let rough =
            self.signs.chunks(own.len()).map(|other| -(differing(other) as f32)).enumerate();
        let scores = best(rough, SHORTLIST).map(|at| (at, self.score(at, question)));
        best(scores, most).map(|at| self.keys[at]).collect()
    }

    /// As exactly as what is kept of that vector allows.
    fn score(&self, at: usize, Vector(question): &Vector) -> f32 {
        if let Some(whole) = self.whole.chunks(self.dimensions).nth(at) {
            return dot(whole, question) / length(whole);
        }
        let signs = &self.signs[at * self.dimensions.div_ceil(64)..];
        let is_positive = |dimension: usize| (signs[dimension / 64] >> (dimension % 64) & 1) as i32;
        question
            .iter()
            .enumerate()
            .map(|(dimension, value)| i32::from(*value) * is_positive(dimension))
            .sum::<i32>() as f32
    }
}

/// The places of the highest scores, the highest first.
fn best(scores: impl Iterator<Item = (usize, f32)>, most: usize) -> impl Iterator<Item = usize> {
    let mut best = TopNComputer::new_with_comparator(most, NaturalComparator);
    scores.for_each(|(at, score)| best.push(score, at));
    best.into_sorted_vec().into_iter().map(|found| found.doc)
}

fn dot(a: &[i8], b: &[i8]) -> f32 {
    a.iter().zip(b).map(|(a, b)| i32::from(*a) * i32::from(*b)).sum::<i32>() as f32
}

fn length(vector: &[i8]) -> f32 {
    dot(vector, vector).sqrt().max(1.0)
}

fn signs(vector: &[i8]) -> impl Iterator<Item = u64> {
    vector
        .chunks(64)
        .map(|values| values.iter().rev().fold(0, |word, value| word << 1 | u64::from(*value > 0)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_nearest_is_found_in_full_and_by_signs_also_after_a_removal() {
        let mut random = fastrand::Rng::with_seed(1);
        let all =
            Vec::from_iter((0..3000).map(|_| Vec::from_iter((0..200).map(|_| random.f32() - 0.5))));
        let near_700 =
            Vector::new(&Vec::from_iter(all[700].iter().map(|value| value + random.f32() - 0.5)));
        for expected in [all.len(), MOST_BYTES_IN_FULL / 150] {
            let mut vectors = Vectors::default();
            for (key, values) in (0..).zip(&all) {
                vectors.add(
                    PassageKey(key),
                    &Vector::new(values),
                    if key < 800 { all.len() } else { expected },
                );
            }
            assert_eq!(vectors.whole.is_empty(), expected > all.len());
            vectors.retain(&(100..2900).map(PassageKey).collect());
            assert_eq!(vectors.nearest(&near_700, 3)[0], PassageKey(700));
            assert_eq!(vectors.nearest(&Vector::new(&[1.0]), 3), []);
        }
    }
}
