//! Some servers write the model's reasoning into its answer. People never see it.

const FINAL: &str = "<|channel|>final<|message|>";
const TAGS: [(&str, &str); 8] = [
    ("<think>", "</think>"),
    ("<thinking>", "</thinking>"),
    ("<reasoning>", "</reasoning>"),
    ("[THINK]", "[/THINK]"),
    ("<thought>", "</thought>"),
    ("<|channel>", "<channel|>"),
    ("<|start|>assistant", FINAL),
    ("<|channel|>", "final<|message|>"),
];

/// Reasoning comes first. Tags further on, as in an answer about such tags, are left alone.
pub fn strip(mut text: &str) -> &str {
    loop {
        text = text.trim_start_matches(['\n', '\r']);
        let opened = TAGS
            .iter()
            .find_map(|(open, close)| Some((text.trim_start().strip_prefix(open)?, close)));
        text = match opened {
            Some((inside, close)) => {
                inside.split_once(close).map_or("", |(_, after)| after.trim_start_matches(' '))
            }
            None if TAGS.iter().any(|(open, _)| text.len() > 1 && open.starts_with(text)) => "",
            None => {
                return after_unopened(text)
                    .trim_end()
                    .trim_end_matches("<|return|>")
                    .trim_end_matches("<|end|>");
            }
        };
        if text.is_empty() {
            return text;
        }
    }
}

/// For an agent's text, which may join several of its model's turns. Tags inside code stay.
pub fn strip_throughout(text: &str) -> String {
    let (mut kept, mut rest) = (String::new(), strip(text));
    let first_tag =
        |text: &str| TAGS[..5].iter().filter_map(|tag| Some((text.find(tag.0)?, tag))).min();
    while let Some((at, (open, close))) = first_tag(rest) {
        kept += rest.split_at(at).0;
        let inside = rest.split_at(at + open.len()).1;
        match inside.split_once(close) {
            _ if super::written_calls::is_in_code(&kept, inside) => {
                (kept, rest) = (kept + open, inside)
            }
            Some((_, after)) => rest = after,
            // As in "the <think> tag".
            None if inside.starts_with([' ', '.', ',', '"']) => {
                (kept, rest) = (kept + open, inside)
            }
            None => rest = "",
        }
    }
    (kept + rest).trim().into()
}

/// Some chat templates put the opening tag in the prompt, so that only its end is seen.
fn after_unopened(text: &str) -> &str {
    let (open, close) = TAGS[0];
    match text.split_once(close) {
        Some((before, after))
            if !before.contains(open) && !before.ends_with('`') && !before.contains("```") =>
        {
            after.trim_start()
        }
        _ => text,
    }
}

#[cfg(test)]
mod tests {
    use super::strip;

    #[test]
    fn reasoning_is_removed_and_nothing_else() {
        for (written, shown) in [
            ("<think>hm</think>\n\nParis", "Paris"),
            (" <think>a</think><think>b</think> Paris", "Paris"),
            ("hm, France\n</think>\nParis", "Paris"),
            ("<think>never finished", ""),
            ("<thi", ""),
            ("<|channel>thought\nhm<channel|>Paris", "Paris"),
            (
                "<|channel|>analysis<|message|>hm<|end|><|start|>assistant<|channel|>final<|message|>Paris<|return|>",
                "Paris",
            ),
            ("<|channel|>final<|message|>Paris", "Paris"),
            ("Write `<think>x</think>` there", "Write `<think>x</think>` there"),
            ("It ends with `</think>`.", "It ends with `</think>`."),
        ] {
            assert_eq!(strip(written), shown, "{written:?}");
        }
    }
}
