//! A PDF says only where each glyph is drawn. This puts them in the order in which they are read.

use pdf_extract::{Document, MediaBox, OutputDev, OutputError, Transform};
use unicode_bidi::{BidiClass, BidiInfo, Level, bidi_class};

type Drawn = Result<(), OutputError>;

pub fn text(file: &[u8]) -> anyhow::Result<String> {
    let (mut document, mut pages) = (Document::load_mem(file)?, Pages::default());
    if document.is_encrypted() {
        document.decrypt("")?;
    }
    pdf_extract::output_doc(&document, &mut pages)?;
    Ok(with_headings(pages.lines))
}

/// A line in larger type than most of the text is marked as a heading, as in Markdown.
fn with_headings(lines: Vec<(f64, String)>) -> String {
    let mut sizes: Vec<_> = lines.iter().map(|(size, line)| (*size, line.len())).collect();
    sizes.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut half = sizes.iter().map(|(_, length)| *length as i64).sum::<i64>() / 2;
    let usual = sizes.into_iter().find(|(_, length)| {
        half -= *length as i64;
        half < 0
    });
    let mark = |size: f64| match size / usual.map_or(size, |(usual, _)| usual) {
        1.6.. => "# ",
        1.15.. => "## ",
        _ => "",
    };
    lines.iter().map(|(size, line)| format!("{}{line}\n", mark(*size))).collect()
}

#[derive(Default)]
struct Pages {
    /// Each with the size of its smallest type.
    lines: Vec<(f64, String)>,
    line: Vec<Glyph>,
}

/// `along` and `across` are measured from the direction of its line, which may be turned.
struct Glyph {
    text: String,
    along: f64,
    across: f64,
    width: f64,
    size: f64,
}

impl OutputDev for Pages {
    fn output_character(
        &mut self,
        at: &Transform,
        width: f64,
        _: f64,
        size: f64,
        text: &str,
    ) -> Drawn {
        let scale = at.m11.hypot(at.m12).max(f64::MIN_POSITIVE);
        let along = (at.m31 * at.m11 + at.m32 * at.m12) / scale;
        let across = (at.m32 * at.m11 - at.m31 * at.m12) / scale;
        let size = (size * scale).abs();
        if self
            .line
            .last()
            .is_some_and(|last| (last.across - across).abs() > last.size.max(size) / 2.0)
        {
            self.end_page()?;
        }
        self.line.push(Glyph { text: text.into(), along, across, width: width * size, size });
        Ok(())
    }

    fn end_page(&mut self) -> Drawn {
        let visible = self.line.iter().filter(|glyph| !glyph.text.trim().is_empty());
        let size = visible.map(|glyph| glyph.size).reduce(f64::min).unwrap_or(0.0);
        self.lines.push((size, read_line(std::mem::take(&mut self.line))));
        Ok(())
    }

    fn begin_page(&mut self, _: u32, _: &MediaBox, _: Option<(f64, f64, f64, f64)>) -> Drawn {
        Ok(())
    }

    fn begin_word(&mut self) -> Drawn {
        Ok(())
    }

    fn end_word(&mut self) -> Drawn {
        Ok(())
    }

    /// It is called at every move, and not only at a line's end.
    fn end_line(&mut self) -> Drawn {
        Ok(())
    }
}

fn read_line(mut glyphs: Vec<Glyph>) -> String {
    let count = |classes: &[BidiClass]| {
        let characters = glyphs.iter().flat_map(|glyph| glyph.text.chars());
        characters.filter(|c| classes.contains(&bidi_class(*c))).count()
    };
    let (leftward, rightward) = (count(&[BidiClass::R, BidiClass::AL]), count(&[BidiClass::L]));
    if leftward == 0 {
        return with_spaces(&glyphs).concat();
    }
    // Programs draw such text in either order, but it lies on the page in only one.
    glyphs.sort_by(|a, b| a.along.total_cmp(&b.along));
    let seen = with_spaces(&glyphs);
    let initials: String = seen.iter().filter_map(|glyph| glyph.chars().next()).collect();
    let direction = if leftward * 2 >= rightward { Level::rtl() } else { Level::ltr() };
    let levels = BidiInfo::new(&initials, Some(direction)).levels;
    let levels: Vec<_> = initials.char_indices().map(|(at, _)| levels[at]).collect();
    let line: String = BidiInfo::reorder_visual(&levels).into_iter().map(|at| seen[at]).collect();
    with_brackets_facing_in(line)
}

fn with_spaces(glyphs: &[Glyph]) -> Vec<&str> {
    let (mut texts, mut end) = (Vec::new(), None);
    for Glyph { text, along, width, size, .. } in
        glyphs.iter().filter(|glyph| !glyph.text.is_empty())
    {
        let is_apart =
            end.is_some_and(|end| *along > end + size / 7.0 || *along < end - size * 2.0);
        if is_apart && text != " " && texts.last() != Some(&" ") {
            texts.push(" ");
        }
        texts.push(text);
        // A vowel mark has no width, and lies over the letter before it.
        end = Some(along + width).filter(|_| *width > 0.0).or(end);
    }
    texts
}

/// Some programs name a mirrored bracket by its shape, and others by its meaning.
fn with_brackets_facing_in(line: String) -> String {
    let mirror = |c| match c {
        '(' => ')',
        ')' => '(',
        other => other,
    };
    match (line.find(')'), line.find('(')) {
        (Some(close), Some(open)) if close < open => line.chars().map(mirror).collect(),
        _ => line,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_read_in_its_own_direction_however_it_was_drawn() {
        for (left_to_right, read) in [
            ("Total: 120", "Total: 120"),
            ("120.5 :ריחמ", "מחיר: 120.5"),
            ("(שדח) USB לבכ", "כבל USB (חדש)"),
        ] {
            let glyph = |(at, c): (usize, char)| Glyph {
                text: c.into(),
                along: at as f64,
                across: 0.0,
                width: 1.0,
                size: 2.0,
            };
            let glyphs = || left_to_right.chars().enumerate().map(glyph).collect::<Vec<_>>();
            assert_eq!(read_line(glyphs()), read);
            if !read.is_ascii() {
                assert_eq!(read_line(glyphs().into_iter().rev().collect()), read);
            }
        }
    }
}
