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

/// Cuts the answer at each picture. One inside a list, a table, a link or a style follows its block, and leaves its description in its place.
/// A web address stays in the text, as a link.
pub fn split(markdown: &str) -> Vec<Stretch> {
    let (mut stretches, mut text, mut owed, mut done) = (Vec::new(), String::new(), Vec::new(), 0);
    let source = |span: Range<usize>| markdown.get(span).unwrap_or_default();
    let mut flush = |text: &mut String, owed: &mut Vec<String>| {
        let words = std::mem::take(text);
        stretches.extend(
            words
                .contains(|c: char| !c.is_whitespace() && !".,;:!".contains(c))
                .then(|| Stretch::Markdown(words.trim_matches('\n').into())),
        );
        stretches.extend(owed.drain(..).map(Stretch::Picture));
    };
    let Outline { blocks, code, spans } = Outline::of(markdown);
    for (block, is_paragraph) in blocks {
        for (at, _) in source(block.clone()).match_indices("![") {
            let at = block.start + at;
            let is_free = at >= done && !code.iter().any(|code| code.contains(&at));
            // `vec![1](2)` names no picture.
            let is_meant = |found: &Found| {
                is_picture(found.path) || !source(0..at).ends_with(char::is_alphanumeric)
            };
            let Some(found) =
                read(source(at..block.end)).filter(|found| is_free && is_meant(found))
            else {
                continue;
            };
            let is_in_span = spans.iter().any(|span| span.contains(&at))
                || source(block.start..at).matches("||").count() % 2 == 1;
            text += source(done..at);
            done = at + found.length;
            owed.push(found.path.into());
            if is_paragraph && !is_in_span {
                flush(&mut text, &mut owed)
            } else if is_in_span && found.description.is_empty() {
                text += "🖼"
            } else {
                text += found.description
            }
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
    /// Links and styles.
    spans: Vec<Range<usize>>,
}

impl Outline {
    fn of(markdown: &str) -> Self {
        let mut outline = Self::default();
        for (event, span) in
            Parser::new_ext(markdown, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH)
                .into_offset_iter()
        {
            if matches!(event, Event::Code(_) | Event::Start(Tag::CodeBlock(_))) {
                outline.code.push(span.clone());
            }
            if let Event::Start(
                Tag::Emphasis | Tag::Strong | Tag::Strikethrough | Tag::Link { .. },
            ) = event
            {
                outline.spans.push(span.clone());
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
    let endings = rest.match_indices(')').filter_map(|(end, _)| {
        let inside = rest.get(..end).filter(|inside| !inside.contains("]("))?;
        let path = inside.split(" \"").next()?.trim().trim_matches(['<', '>']);
        Some(Found { description, path, length: description.len() + end + "![]()".len() })
    });
    let found =
        endings.clone().find(|found| is_picture(found.path)).or_else(|| endings.into_iter().next());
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
    #[test]
    fn a_picture_breaks_no_style_and_leaves_no_lone_full_stop() {
        let picture = || Picture("a.png".into());
        assert_eq!(
            split("**Look ![](a.png) here**"),
            [Markdown("**Look 🖼 here**".into()), picture()]
        );
        assert_eq!(
            split("[![x](a.png)](https://a.example/)"),
            [Markdown("[x](https://a.example/)".into()), picture()]
        );
        assert_eq!(split("![](a.png)."), [picture()]);
        assert_eq!(split("![Menu](menu.pdf)"), [Picture("menu.pdf".into())]);
    }
}
