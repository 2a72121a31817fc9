//! LINE has no markup, so what a style means is kept in the letters themselves.

use unicode_segmentation::UnicodeSegmentation;

use crate::render::{Dialect, Run, unformatted, utf16_len};

const LIMIT: usize = 5000;

pub struct Plain;

impl Dialect for Plain {
    fn limit(&self) -> usize {
        LIMIT
    }

    fn markup(&self, runs: &[Run]) -> String {
        // Without its stroke, an old price would read as a second one.
        let struck = |run: &Run| match run.style.strike {
            true => Run {
                text: run.text.graphemes(true).map(|letter| format!("{letter}\u{336}")).collect(),
                ..run.clone()
            },
            false => run.clone(),
        };
        let passage = |runs: &[Run]| {
            let text = unformatted(&Vec::from_iter(runs.iter().map(struck)));
            if runs[0].style.quote { format!("> {}", text.replace('\n', "\n> ")) } else { text }
        };
        runs.chunk_by(|a, b| a.style.quote == b.style.quote).map(passage).collect()
    }

    fn accepts(&self, markup: &str) -> bool {
        utf16_len(markup) <= LIMIT
    }
}
