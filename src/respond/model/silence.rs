//! How a model says nothing to words that were not addressed to it.

pub const OFFER: &str = "\n[This was not addressed to you. If it is not meant for you, or you have nothing of use to add, write only NO_REPLY]";

/// Models dress the word up, or explain themselves on another line.
pub fn is_chosen(answer: &str) -> bool {
    let is_the_word = |line: &str| {
        let word = line.trim_matches(|c: char| !c.is_alphanumeric());
        word.replace(' ', "_").eq_ignore_ascii_case("NO_REPLY")
    };
    let mut lines = answer.trim().lines();
    lines.next().is_none_or(is_the_word) || lines.next_back().is_some_and(is_the_word)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_word_counts_on_a_line_of_its_own() {
        let answers =
            ["", "**NO REPLY**", "NO_REPLY\n\n(not for me)", "Set it to `MAIL_NO_REPLY`."];
        assert_eq!(answers.map(super::is_chosen), [true, true, true, false]);
    }
}
