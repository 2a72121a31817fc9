//! Finds the pictures that an answer names, as in `![](cakes/lemon.jpg)`.

use std::ops::Range;

use pulldown_cmark::{Event, Options, Parser, Tag};

const EXTENSIONS: [&str; 6] = ["jpg", "jpeg", "png", "gif", "webp", "bmp"];

#[derive(Debug, PartialEq)]
pub enum Stretch {
    Markdown(String),
    /// A path, as the model wrote it.
    Picture(String),
}

pub fn is_picture(path: &str) -> bool {
    path.rsplit_once('.')
        .is_some_and(|(_, own)| EXTENSIONS.iter().any(|known| own.eq_ignore_ascii_case(known)))
}

/// Cuts the answer at each picture. One inside a list or a table follows that, and leaves its description in its place.
/// A web address stays in the text, as a link.
pub fn split(markdown: &str) -> Vec<Stretch> {
    let (mut stretches, mut text, mut owed, mut done) = (Vec::new(), String::new(), Vec::new(), 0);
    let source = |span: Range<usize>| markdown.get(span).unwrap_or_default();
    let mut flush = |text: &mut String, owed: &mut Vec<String>| {
        let words = std::mem::take(text);
        stretches.extend(
            (!words.trim().is_empty()).then(|| Stretch::Markdown(words.trim_matches('\n').into())),
        );
        stretches.extend(owed.drain(..).map(Stretch::Picture));
    };
    let Outline { blocks, code } = Outline::of(markdown);
    for (block, is_paragraph) in blocks {
        for (at, _) in source(block.clone()).match_indices("![") {
            let at = block.start + at;
            let is_free = at >= done && !code.iter().any(|code| code.contains(&at));
            let Some(found) = read(source(at..block.end)).filter(|_| is_free) else { continue };
            text += source(done..at);
            done = at + found.length;
            owed.push(found.path.into());
            if is_paragraph { flush(&mut text, &mut owed) } else { text += found.description }
        }
        if !owed.is_empty() {
            text += source(done..block.end);
            done = block.end;
            flush(&mut text, &mut owed);
        }
    }
    text += source(done..markdown.len());
    flush(&mut text, &mut owed);
    stretches
}

#[derive(Default)]
struct Outline {
    /// The outermost ones, and whether each is a paragraph.
    blocks: Vec<(Range<usize>, bool)>,
    code: Vec<Range<usize>>,
}

impl Outline {
    fn of(markdown: &str) -> Self {
        let mut outline = Self::default();
        for (event, span) in Parser::new_ext(markdown, Options::ENABLE_TABLES).into_offset_iter() {
            if matches!(event, Event::Code(_) | Event::Start(Tag::CodeBlock(_))) {
                outline.code.push(span.clone());
            }
            if let Event::Start(tag) = event
                && outline.blocks.last().is_none_or(|(last, _)| last.end <= span.start)
            {
                outline.blocks.push((span, tag == Tag::Paragraph));
            }
        }
        outline
    }
}

struct Found<'a> {
    description: &'a str,
    path: &'a str,
    length: usize,
}

/// Unlike Markdown, it takes the spaces and brackets of a file's name as they are.
fn read(text: &str) -> Option<Found<'_>> {
    let line = text.get(..text.floor_char_boundary(1000))?.lines().next()?;
    let (description, rest) =
        line.strip_prefix("![")?.split_once("](").filter(|(words, _)| !words.contains("!["))?;
    let found = rest.match_indices(')').find_map(|(end, _)| {
        let inside = rest.get(..end).filter(|inside| !inside.contains("]("))?;
        let path = inside.split(" \"").next()?.trim().trim_matches(['<', '>']);
        is_picture(path).then_some(Found {
            description,
            path,
            length: description.len() + end + "![]()".len(),
        })
    });
    found.filter(|found| !found.path.starts_with("http://") && !found.path.starts_with("https://"))
}

#[cfg(test)]
mod tests {
    use super::{Stretch::*, *};

    #[test]
    fn pictures_keep_their_places_and_code_and_addresses_stay_text() {
        assert_eq!(
            split("Here: ![](cake (1).PNG) and\n\n- ![Lemon](<a b.jpg> \"x\") 180\n- rye\n\nBye"),
            [
                Markdown("Here: ".into()),
                Picture("cake (1).PNG".into()),
                Markdown(" and\n\n- Lemon 180\n- rye".into()),
                Picture("a b.jpg".into()),
                Markdown("Bye".into())
            ]
        );
        let text = "`![](a.png)` vec![1](2) ![](https://example.org/a.png)\n\n```\n![](a.png)\n```";
        assert_eq!(split(text), [Markdown(text.into())]);
    }
}
