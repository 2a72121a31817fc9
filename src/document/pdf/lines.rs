//! Joins upright glyphs into pieces of text, and those into lines. Lengths are in ems unless named.

use unicode_bidi::{BidiClass, BidiInfo, Level, bidi_class};

use super::{canvas::Glyph, letters};
use crate::document::blocks::{push_struck, single_spaced};

/// A wider gap parts two pieces, which may be in different cells or columns.
const PIECE_GAP: f64 = 0.8;
const WORD_GAP: f64 = 0.14;

/// Words that stand close together on one baseline.
#[derive(Clone)]
pub struct Piece {
    pub text: String,
    pub left: f64,
    pub right: f64,
    pub baseline: f64,
    pub size: f64,
    /// When the page drew it.
    pub order: usize,
}

/// From the top down, each with its pieces from the left.
pub type Lines = Vec<Vec<Piece>>;

/// `has_spaces` is whether the page draws its spaces as glyphs. Some programs only leave gaps.
pub fn pieces(glyphs: &[Glyph], has_spaces: bool) -> Vec<Piece> {
    // Glyphs that are drawn one after another stay together, even if they are raised or askew.
    let runs = glyphs.chunk_by(|a, b| {
        let size = a.size.max(b.size);
        (a.origin.y - b.origin.y).abs() < size * 0.55 && gap(a, b).max(gap(b, a)) < size * PIECE_GAP
    });
    let place =
        |run: &&[Glyph]| typical(run).map_or((0.0, 0.0), |glyph| (glyph.origin.y, glyph.size));
    let mut pieces = Vec::new();
    for line in by_baseline(runs.collect(), place) {
        let mut line = line.concat();
        line.sort_by(|a, b| a.origin.x.total_cmp(&b.origin.x));
        let line = without_repeats(line);
        let parts = line.chunk_by(|a, b| gap(a, b) < a.size.max(b.size) * PIECE_GAP);
        pieces.extend(parts.filter_map(|glyphs| piece(glyphs, has_spaces)));
    }
    pieces
}

pub fn lines(pieces: Vec<Piece>) -> Lines {
    let mut lines = by_baseline(pieces, |piece| (piece.baseline, piece.size));
    lines.iter_mut().for_each(|line| line.sort_by(|a, b| a.left.total_cmp(&b.left)));
    lines
}

/// `place` gives an item's baseline and size.
fn by_baseline<T>(mut items: Vec<T>, place: impl Fn(&T) -> (f64, f64)) -> Vec<Vec<T>> {
    items.sort_by(|a, b| place(a).0.total_cmp(&place(b).0));
    let (mut lines, mut last) = (Vec::<Vec<T>>::new(), (f64::MIN, 0.0));
    for item in items {
        let (baseline, size) = place(&item);
        let is_beside = baseline - last.0 < size.max(last.1).min(size.min(last.1) * 1.6) * 0.45;
        if !is_beside || size > last.1 {
            last = (baseline, size);
        }
        match lines.last_mut().filter(|_| is_beside) {
            Some(line) => line.push(item),
            None => lines.push(vec![item]),
        }
    }
    lines
}

/// Bold and shadows are often the same text drawn again. Of several spaces, one stays.
fn without_repeats(line: Vec<Glyph>) -> Vec<Glyph> {
    let mut kept = Vec::<Glyph>::with_capacity(line.len());
    for glyph in line {
        let near = (glyph.width * 0.5).min(glyph.size * 0.2);
        let is_repeat = kept
            .iter()
            .rev()
            .take(3)
            .any(|other| other.text == glyph.text && glyph.origin.x - other.origin.x <= near);
        let is_idle_space = glyph.text == " "
            && kept.last().is_none_or(|last| {
                last.text == " "
                    || gap(last, &glyph) < -glyph.width.max(0.1) * 0.7
                    || gap(last, &glyph) > glyph.size * PIECE_GAP
            });
        if !is_repeat && !is_idle_space {
            kept.push(glyph);
        }
    }
    kept
}

fn piece(glyphs: &[Glyph], has_spaces: bool) -> Option<Piece> {
    let is_ink = |glyph: &Glyph| !glyph.text.trim().is_empty();
    let glyphs = &glyphs[glyphs.iter().position(is_ink)?..=glyphs.iter().rposition(is_ink)?];
    let (main, last) = (typical(glyphs)?, glyphs.last()?);
    let spaced = with_spaces(glyphs, has_spaces);
    let (mut text, mut base, mut was_raised) = (String::new(), None::<&Glyph>, false);
    for glyph in in_reading_order(spaced) {
        let Some(glyph) = glyph.filter(|glyph| is_ink(glyph)) else {
            text.push(' ');
            continue;
        };
        let beside = base.unwrap_or(main);
        let are_cents = base.is_some()
            && [beside, glyph].iter().all(|digit| digit.text.starts_with(char::is_numeric));
        let is_raised = glyph.size < beside.size * 0.9
            && (beside.origin.y - glyph.origin.y > beside.size * 0.18 || are_cents);
        match (was_raised, is_raised) {
            (false, true) if base.is_some() && glyph.text.starts_with(char::is_alphanumeric) => {
                text.push('^')
            }
            (true, false)
                if glyph.text.starts_with(char::is_alphanumeric)
                    && text.ends_with(char::is_alphanumeric) =>
            {
                text.push(' ')
            }
            _ => {}
        }
        (was_raised, base) = (is_raised, if is_raised { base } else { Some(glyph) });
        match glyph.is_struck {
            true => push_struck(&mut text, &glyph.text),
            false => text += &glyph.text,
        }
    }
    let text = single_spaced(&with_brackets_facing_in(letters::with_thai_vowels(text)))
        .replace("~~ ~~", " ");
    Some(Piece {
        text,
        left: glyphs[0].origin.x,
        right: last.origin.x + last.width,
        baseline: main.origin.y,
        size: main.size,
        order: main.order,
    })
}

/// Adds `None` for each gap that is a space. Gaps of one width in a row are letter-spacing instead.
fn with_spaces(glyphs: &[Glyph], has_spaces: bool) -> Vec<Option<&Glyph>> {
    let gaps = Vec::from_iter(
        glyphs.windows(2).map(|two| gap(&two[0], &two[1]) / two[0].size.max(two[1].size)),
    );
    let in_a_row = if has_spaces { 2 } else { 4 };
    let even = gaps
        .windows(in_a_row)
        .filter(|row| row.iter().all(|gap| *gap > WORD_GAP / 2.0 && (gap - row[0]).abs() < 0.05));
    let spacings = Vec::from_iter(even.map(|row| row[0]));
    let is_all_spaced = gaps.iter().all(|gap| *gap > WORD_GAP / 2.0);
    let mut spaced = vec![glyphs.first()];
    for (two, gap) in glyphs.windows(2).zip(&gaps) {
        let is_spacing = |spacing: &f64| {
            if is_all_spaced {
                *gap < spacing + WORD_GAP
            } else {
                (gap - spacing).abs() < 0.05 && has_spaces
            }
        };
        let are_digits = two.iter().all(|glyph| glyph.text.starts_with(char::is_numeric));
        let least = if are_digits && has_spaces && two[1].order == two[0].order + 1 {
            0.4
        } else {
            WORD_GAP
        };
        spaced.extend((*gap > least && !spacings.iter().any(is_spacing)).then_some(None));
        spaced.push(Some(&two[1]));
    }
    spaced
}

/// Programs draw right-to-left text in either order, but it lies on the page in only one.
fn in_reading_order(seen: Vec<Option<&Glyph>>) -> Vec<Option<&Glyph>> {
    let initial =
        |glyph: &Option<&Glyph>| glyph.and_then(|glyph| glyph.text.chars().next()).unwrap_or(' ');
    let initials = String::from_iter(seen.iter().map(initial));
    if !initials.contains(is_leftward) {
        return seen;
    }
    let direction = if runs_leftward(&initials) { Level::rtl() } else { Level::ltr() };
    let levels = BidiInfo::new(&initials, Some(direction)).levels;
    let levels = Vec::from_iter(initials.char_indices().map(|(at, _)| levels[at]));
    BidiInfo::reorder_visual(&levels).into_iter().map(|at| seen[at]).collect()
}

fn is_leftward(letter: char) -> bool {
    matches!(bidi_class(letter), BidiClass::R | BidiClass::AL)
}

pub fn runs_leftward(text: &str) -> bool {
    let leftward = text.matches(is_leftward).count();
    leftward > 0
        && leftward * 2 >= text.matches(|letter| bidi_class(letter) == BidiClass::L).count()
}

/// Some programs name a mirrored bracket by its shape, and others by its meaning.
fn with_brackets_facing_in(line: String) -> String {
    let mirror = |c| match c {
        '(' => ')',
        ')' => '(',
        other => other,
    };
    match (line.find(')'), line.find('(')) {
        (Some(close), Some(open)) if close < open && line.contains(is_leftward) => {
            line.chars().map(mirror).collect()
        }
        _ => line,
    }
}

/// A line's pieces as one text, in its own direction.
pub fn text_of(line: &[Piece]) -> String {
    let mut texts = Vec::from_iter(line.iter().map(|piece| &*piece.text));
    if runs_leftward(&texts.concat()) {
        texts.reverse();
    }
    texts.join(" ")
}

/// Goes on with the next line of a wrapped text. Thai and Chinese wrap with no space.
pub fn wrap_onto(text: &mut String, next: &str) {
    let has_no_spaces = |letter| matches!(letter, '\u{e00}'..'\u{f00}' | '\u{2e80}'..'\u{a000}' | '\u{ff00}'..='\u{ffef}');
    match text.strip_suffix('-') {
        Some(start)
            if start.ends_with(char::is_lowercase) && next.starts_with(char::is_lowercase) =>
        {
            text.truncate(text.len() - 1)
        }
        Some(start) if start.ends_with(char::is_alphanumeric) => {}
        _ if text.is_empty()
            || next.is_empty()
            || (text.ends_with(has_no_spaces) && next.starts_with(has_no_spaces)) => {}
        _ => text.push(' '),
    }
    *text += next;
}

/// In points, from the end of one to the start of the other.
fn gap(a: &Glyph, b: &Glyph) -> f64 {
    b.origin.x - a.origin.x - a.width
}

/// One that gives the baseline and size of them all: no raised mark, and no large initial.
fn typical(glyphs: &[Glyph]) -> Option<&Glyph> {
    let mut sizes = Vec::from_iter(glyphs.iter().map(|glyph| glyph.size));
    sizes.sort_by(f64::total_cmp);
    let usual = *sizes.get(sizes.len() * 3 / 4)?;
    glyphs.iter().find(|glyph| glyph.size == usual)
}
