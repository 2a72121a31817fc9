//! WhatsApp's marks. They count only at the edge of a word and within a line, and nothing escapes one.

use crate::render::{Dialect, Run, unformatted, utf16_len};

const LIMIT: usize = 4096;
const MARKS: [char; 3] = ['*', '_', '~'];
/// Makes an edge where a style begins or ends inside a word, as it does in scripts without spaces.
const EDGE: &str = "\u{200b}";

pub struct Marks;

impl Dialect for Marks {
    fn limit(&self) -> usize {
        LIMIT
    }

    fn markup(&self, runs: &[Run]) -> String {
        let passage = |runs: &[Run]| {
            if runs[0].style.quote {
                format!("> {}", marked(runs).replace('\n', "\n> "))
            } else {
                marked(runs)
            }
        };
        runs.chunk_by(|a, b| a.style.quote == b.style.quote).map(passage).collect()
    }

    fn accepts(&self, markup: &str) -> bool {
        utf16_len(markup) <= LIMIT
    }
}

fn marked(runs: &[Run]) -> String {
    let (mut markup, mut ends_in_mark) = (String::new(), false);
    for (at, Run { text, style }) in runs.iter().enumerate() {
        let marks = String::from_iter(
            [(style.bold, '*'), (style.italic, '_'), (style.strike, '~')]
                .iter()
                .filter(|(is_on, _)| *is_on)
                .map(|(_, mark)| mark),
        );
        let own = match (&style.block, style.code) {
            (Some(_), _) => format!("```{text}```"),
            (None, true) => as_code(text),
            (None, false) => {
                Vec::from_iter(text.split('\n').map(|line| styled(line, &marks))).join("\n")
            }
        };
        let touches = |edge: Option<char>| {
            edge.is_some_and(|c| {
                !c.is_whitespace() && (!c.is_ascii_punctuation() || MARKS.contains(&c))
            })
        };
        if (ends_in_mark || !marks.is_empty())
            && touches(markup.chars().last())
            && touches(own.chars().next())
        {
            markup += EDGE;
        }
        (markup, ends_in_mark) = (markup + &own, !marks.is_empty());
        // A link's address follows its last run.
        if let Some(url) = style
            .link
            .as_ref()
            .filter(|url| runs.get(at + 1).is_none_or(|next| next.style.link.as_ref() != Some(url)))
        {
            let label = unformatted(&runs[at..=at]);
            markup += &if *label == **url { String::new() } else { format!(" ({url})") };
        }
    }
    markup
}

/// The marks go inside the line's spaces.
fn styled(line: &str, marks: &str) -> String {
    let (words, indent) = (line.trim(), line.len() - line.trim_start().len());
    if marks.is_empty() || words.is_empty() {
        return literal(line);
    }
    let (before, after) = (line.split_at(indent).0, line.split_at(indent + words.len()).1);
    format!("{before}{marks}{}{}{after}", literal(words), String::from_iter(marks.chars().rev()))
}

/// Shows a word as code if it has a sign that would otherwise begin a style, and so vanish.
fn literal(line: &str) -> String {
    let mut start = 0;
    let word = |word: &str| {
        let opens_a_style = |(at, mark): (usize, &str)| {
            let (before, after) = (word.split_at(at).0, line.split_at(start + at + 1).1);
            let is_at_edge = mark == "`"
                || !(before.ends_with(char::is_alphanumeric)
                    || after.starts_with(char::is_whitespace));
            is_at_edge && after.trim_start_matches(mark).contains(mark)
        };
        let is_at_risk =
            !word.contains("://") && word.match_indices(['*', '_', '~', '`']).any(opens_a_style);
        start += word.len() + 1;
        if is_at_risk { as_code(word) } else { word.into() }
    };
    Vec::from_iter(line.split(' ').map(word)).join(" ")
}

fn as_code(text: &str) -> String {
    if text.contains(['`', '\n']) { format!("```{text}```") } else { format!("`{text}`") }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::render;

    #[test]
    fn styles_become_marks_and_signs_that_are_content_stay() {
        for (markdown, marks) in [
            (
                "# Hours\n\n**Monday** is *closed*, see [the map](https://a.example/_b_).",
                "*Hours*\n\n*Monday* is _closed_, see the map (https://a.example/_b_).",
            ),
            ("~~49~~ 39 for 20*30*15", "~49~ 39 for 20*30*15"),
            ("Edit __init__.py", "Edit `__init__.py`"),
            ("ราคา**180**บาท", "ราคา\u{200b}*180*\u{200b}บาท"),
            ("> one\n> two", "> one\n> two"),
        ] {
            assert_eq!(render::answer(&Marks, markdown, &[])[0].markup.as_deref(), Some(marks));
        }
    }
}
