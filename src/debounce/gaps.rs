//! A fitted model of the gap to a person's next message: for each of a few lengths, a logistic model
//! of the chance that the gap is no longer. It reads no words, and so needs no language.

use std::{fmt, str::FromStr, sync::LazyLock};

use super::{Cues, Rhythm};
use crate::text::tokens;

/// In seconds.
pub const HORIZONS: [f64; 10] = [2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 10.0, 12.0, 15.0];
pub const FEATURES: usize = 25;
pub type Features = [f64; FEATURES];

const NAMES: &str = "bias length over_2 over_3 over_4 ends_question ends_stop ends_exclamation ends_pause \
    ends_letter capital has_question has_lines has_code names_someone place_in_burst after_4s after_8s \
    after_15s after_1m after_10m rate_4s rate_8s rate_15s typing_speed";

/// `rhythm` has already seen this message, which came `gap` seconds after the person's last.
pub fn features(cues: &Cues, rhythm: &Rhythm, gap: f64) -> Features {
    let text = cues.trimmed();
    // As many characters of English would say as much.
    let characters = tokens::hundredths(text) as f64 / 23.0;
    let length = characters.ln_1p();
    let is = |holds: bool| f64::from(u8::from(holds));
    let rate = |at: usize| (rhythm.rates[at] as f64 / 1e6 + 0.005).ln();
    [
        1.0,
        length,
        (length - 2.0).max(0.0),
        (length - 3.0).max(0.0),
        (length - 4.0).max(0.0),
        is(cues.ends_in_question()),
        is(text.ends_with(['.', '。', '।'])),
        is(text.ends_with(['!', '！'])),
        is(cues.ends_in_pause()),
        is(text.ends_with(char::is_alphanumeric)),
        is(text.starts_with(char::is_uppercase)),
        is(text.contains(['?', '？', '؟'])),
        is(text.contains('\n')),
        is(text.contains('`')),
        is(text.starts_with('@')),
        rhythm.place_in_burst.min(4).into(),
        is(gap <= 4.0),
        is(gap <= 8.0),
        is(gap <= 15.0),
        is(gap <= 60.0),
        is(gap <= 600.0),
        rate(0),
        rate(1),
        rate(2),
        is(gap <= 120.0) * (characters / gap.max(1.0)).ln_1p().min(4.0),
    ]
}

/// A row for each horizon. Its text has a line for each feature.
pub struct Weights(pub [Features; HORIZONS.len()]);

/// The chance of a follow-up within each horizon.
pub struct Chances([f64; HORIZONS.len()]);

impl Weights {
    pub fn built_in() -> &'static Self {
        static BUILT_IN: LazyLock<Weights> = LazyLock::new(|| {
            include_str!("../../data/gaps.txt").parse().unwrap_or(Weights(Default::default()))
        });
        &BUILT_IN
    }

    pub fn chances(&self, features: &Features) -> Chances {
        // A longer horizon can hold no fewer.
        let mut most: f64 = 0.0;
        Chances(self.0.map(|weights| {
            most = most.max(chance(&weights, features));
            most
        }))
    }
}

pub fn chance(weights: &Features, features: &Features) -> f64 {
    let score: f64 = weights.iter().zip(features).map(|(weight, feature)| weight * feature).sum();
    1.0 / (1.0 + (-score).exp())
}

impl Chances {
    pub fn within(&self, seconds: f64) -> f64 {
        let (mut from, mut below) = (0.0, 0.0);
        for (to, above) in HORIZONS.into_iter().zip(self.0) {
            if seconds < to {
                return below + (above - below) * (seconds - from) / (to - from);
            }
            (from, below) = (to, above);
        }
        below
    }
}

impl fmt::Display for Weights {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(
            f,
            "# Made by `lullbot fit`. A column for a gap of at most {HORIZONS:?} seconds."
        )?;
        NAMES.split(' ').enumerate().try_for_each(|(at, name)| {
            let weights: String = self.0.iter().map(|row| format!(" {:7.3}", row[at])).collect();
            writeln!(f, "{name:16}{weights}")
        })
    }
}

impl FromStr for Weights {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut weights = Self(Default::default());
        for (at, name) in NAMES.split(' ').enumerate() {
            let line = text.lines().find(|line| line.split_whitespace().next() == Some(name));
            let mut numbers = line.unwrap_or_default().split_whitespace().skip(1);
            for row in &mut weights.0 {
                let number = numbers.next().and_then(|number| number.parse().ok());
                row[at] = number.ok_or(format!(
                    "`{name}` needs {} numbers; `lullbot fit` makes this file",
                    HORIZONS.len()
                ))?;
            }
        }
        Ok(weights)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_built_in_weights_are_what_fit_would_print() {
        assert_eq!(Weights::built_in().to_string(), include_str!("../../data/gaps.txt"));
    }
}
