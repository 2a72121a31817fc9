//! Fits the model of the gap to recorded traffic, by Newton's method.

use std::collections::HashMap;

use super::{
    Rhythm,
    gaps::{self, FEATURES, Features, HORIZONS, Weights},
    replay::{self, ChatLine},
};

const ROUNDS: usize = 8;

struct Example {
    features: Features,
    /// In seconds, to its follow-up.
    gap: f64,
    weight: f64,
}

/// A log counts by the square root of its size, so that a large one does not drown the others.
pub fn fit(logs: &[Vec<ChatLine>]) -> Weights {
    let sizes = || logs.iter().map(|log| log.len() as f64);
    let scale = sizes().sum::<f64>() / sizes().map(f64::sqrt).sum::<f64>();
    let mut examples = Vec::new();
    for log in logs {
        let (mut rhythms, gaps) = (HashMap::<&str, Rhythm>::new(), replay::gaps(log));
        for at in replay::in_order_of_time(log) {
            let (said, rhythm) = (&log[at], rhythms.entry(&log[at].sender).or_default());
            let since_last = rhythm.observe(said.at);
            examples.push(Example {
                features: gaps::features(&said.cues(), rhythm, since_last),
                gap: gaps[at].map_or(f64::MAX, |gap| gap.as_secs_f64()),
                weight: scale / (log.len() as f64).sqrt(),
            });
        }
    }
    Weights(HORIZONS.map(|horizon| {
        (0..ROUNDS).fold([0.0; FEATURES], |weights, _| improve(weights, &examples, horizon))
    }))
}

/// One step. Each weight is also drawn towards zero, which keeps the step defined on any log.
fn improve(mut weights: Features, examples: &[Example], horizon: f64) -> Features {
    let mut slope = weights.map(|weight| -weight);
    let mut curve: [Features; FEATURES] =
        std::array::from_fn(|row| std::array::from_fn(|column| f64::from(row == column)));
    for Example { features, gap, weight } in examples {
        let chance = gaps::chance(&weights, features);
        for (row, feature) in features.iter().enumerate().filter(|(_, feature)| **feature != 0.0) {
            slope[row] += weight * (f64::from(*gap <= horizon) - chance) * feature;
            add(&mut curve[row], features, weight * chance * (1.0 - chance) * feature);
        }
    }
    // Elimination needs no pivots, since the matrix is positive definite.
    for pivot in 0..FEATURES {
        let own = curve[pivot];
        for row in (0..FEATURES).filter(|row| *row != pivot) {
            let times = -curve[row][pivot] / own[pivot];
            add(&mut curve[row], &own, times);
            slope[row] += times * slope[pivot];
        }
    }
    add(&mut weights, &std::array::from_fn(|at| slope[at] / curve[at][at]), 1.0);
    weights
}

fn add(sum: &mut Features, term: &Features, times: f64) {
    sum.iter_mut().zip(term).for_each(|(sum, term)| *sum += times * term);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::time::Time;

    #[test]
    fn it_learns_which_messages_are_followed_and_how_soon() {
        let said = |n: i64| ChatLine {
            at: Time::from_seconds(n / 2 * 1000 + n % 2 * 5),
            chat: "room".into(),
            sender: (n / 2).to_string(),
            text: ["so,", "why?"][n as usize % 2].into(),
            has_file: false,
            is_forward: false,
        };
        let weights = fit(&[(0..100).map(said).collect()]);
        let chances =
            weights.chances(&gaps::features(&said(0).cues(), &Rhythm::default(), f64::MAX));
        assert!(chances.within(4.0) < 0.1 && chances.within(5.0) > 0.9);
    }
}
