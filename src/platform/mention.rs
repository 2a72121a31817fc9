//! A mention of the bot is either a call, which says nothing, or a word of the sentence.

/// Joins the pieces of a text that lie between its mentions of the bot, for the model.
pub fn resolve(pieces: &[&str], name: &str) -> String {
    join(pieces, &format!("@{name} (you)"))
}

/// Leaves out each mention that is a call, and writes the others as `mention`.
pub fn join(pieces: &[&str], mention: &str) -> String {
    let Some((first, later)) = pieces.split_first() else { return String::new() };
    let mut text = (*first).to_owned();
    for (at, after) in later.iter().enumerate() {
        let before = text.trim_end_matches(' ');
        let is_command =
            before.strip_prefix('/').is_some_and(|name| name.chars().all(char::is_alphanumeric));
        let is_last = at + 1 == later.len() && after.trim().is_empty();
        text = if before.trim().is_empty() && !after.starts_with(['\'', '’']) {
            after.trim_start_matches([',', ':', '，', ' ']).into()
        } else if is_command || (is_last && before.ends_with(['.', '?', '!', '？', '。', '\n'])) {
            format!("{before}{after}")
        } else {
            format!("{text}{mention}{after}")
        };
    }
    if later.is_empty() { text } else { text.trim().into() }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_call_is_taken_out() {
        for (text, expected) in [
            ("@, hello", "hello"),
            ("what is it? @", "what is it?"),
            ("/new@ now", "/new now"),
            ("@ /new", "/new"),
            ("is @ any good?", "is @bot (you) any good?"),
            ("@ who made @", "who made @bot (you)"),
            ("@'s answer was wrong", "@bot (you)'s answer was wrong"),
            ("  code", "  code"),
        ] {
            assert_eq!(super::resolve(&text.split('@').collect::<Vec<_>>(), "bot"), expected);
        }
    }
}
