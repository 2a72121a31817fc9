//! How a model says nothing to words that were not addressed to it.

pub const OFFER: &str = "\n[This was not addressed to you. If it is not meant for you, or you have nothing of use to add, write only NO_REPLY]";

/// Models dress the word up.
pub fn is_chosen(answer: &str) -> bool {
    let word = answer.trim_matches(|c: char| c.is_whitespace() || c.is_ascii_punctuation());
    answer.trim().is_empty() || word.eq_ignore_ascii_case("NO_REPLY") || word.ends_with("NO_REPLY")
}
