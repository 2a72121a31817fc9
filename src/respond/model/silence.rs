//! How a model says nothing to words that were not addressed to it.

pub const OFFER: &str = "\n[This was not addressed to you. If it is not meant for you, or you have nothing of use to add, write only NO_REPLY]";

const WORD: &str = "NO_REPLY";

/// Models dress the word up, or put their reason before or after it, with or without a space.
pub fn is_chosen(answer: &str) -> bool {
    let is_the_word = |line: &str| {
        let word = line.trim_matches(|c: char| !c.is_alphanumeric());
        word.replace([' ', '-'], "_").replace('\\', "").eq_ignore_ascii_case(WORD)
    };
    // In code, an address or a longer name, it is what the answer is about.
    let stands_alone = |(at, _)| {
        let (before, after) = (answer.split_at(at).0, answer.split_at(at + WORD.len()).1);
        let is_in_code = before.matches('`').count() % 2 == 1;
        !is_in_code
            && !before.ends_with(|c: char| c == '_' || c.is_ascii_uppercase())
            && !after.starts_with(['_', '@', '='])
    };
    answer.trim().is_empty()
        || answer.lines().any(is_the_word)
        || answer.match_indices(WORD).any(stands_alone)
}

/// Whether the model chose silence though it was addressed.
pub fn is_misplaced(answer: &str, question: &str) -> bool {
    answer.contains(WORD) && is_chosen(answer) && !question.contains(WORD)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_word_counts_unless_it_is_what_the_answer_is_about() {
        for answer in [
            "",
            "**NO REPLY**",
            "NO_REPLY\n\n(not for me)",
            "NO_REPLYThat is for Ann.",
            "Not for me, so NO_REPLY.",
        ] {
            assert!(super::is_chosen(answer), "{answer}");
        }
        for answer in [
            "Set it to MAIL_NO_REPLY.",
            "Use `NO_REPLY` there.",
            "Write to NO_REPLY@a.test",
            "No reply came?",
        ] {
            assert!(!super::is_chosen(answer), "{answer}");
        }
    }
}
