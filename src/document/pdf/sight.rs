//! Which of a page's glyphs a person sees, and which of those are struck.

use hayro_interpret::kurbo::{Line, Point, Rect, Shape};
use unicode_normalization::char::is_combining_mark;

use super::{
    canvas::{Canvas, Glyph, Ink, Patch, Rule},
    letters::UNKNOWN,
};
use crate::document::{
    Cause,
    blocks::{WHITE, is_same_shade},
};

/// Smaller type, in points, is a speck.
const SMALLEST: f64 = 1.5;

pub struct Sight {
    pub glyphs: Vec<Glyph>,
    pub rules: Vec<Line>,
    pub lacks: Vec<Cause>,
}

pub fn look_at(mut canvas: Canvas, page: Rect) -> Sight {
    let (glyphs, patches) =
        (with_marks_joined(std::mem::take(&mut canvas.glyphs)), &canvas.patches);
    let (mut seen, mut unseen): (Vec<_>, Vec<_>) =
        glyphs.into_iter().partition(|glyph| is_seen(glyph, patches));
    let pictures = Vec::from_iter(patches.iter().filter(|patch| patch.outline.is_none()));
    let count_on = |glyphs: &[Glyph], picture: &Patch| {
        glyphs.iter().filter(|glyph| picture.bounds.contains(glyph.centre())).count()
    };

    // A scan's text layer lies unseen over or under its picture, which has few other words on it.
    for picture in &pictures {
        let is_page = picture.bounds.area() > page.area() / 2.0;
        if count_on(&unseen, picture) > count_on(&seen, picture) {
            seen.extend(unseen.extract_if(.., |glyph| {
                let is_layer = glyph.ink == Ink::Invisible
                    || (is_page && glyph.order < picture.order && glyph.ink != Ink::Clipped);
                let is_blacked_out = patches.iter().any(|patch| {
                    patch.order > picture.order
                        && patch.outline.is_some()
                        && patch.is_opaque
                        && patch.holds(glyph.centre())
                });
                is_layer && picture.bounds.contains(glyph.centre()) && !is_blacked_out
            }));
        }
    }
    seen.sort_by_key(|glyph| glyph.order);
    strike(&mut seen, &canvas.rules, patches);

    let has_words = |glyphs: &[Glyph]| glyphs.iter().any(|glyph| !glyph.text.trim().is_empty());
    let bare_area: f64 = pictures
        .iter()
        .filter(|picture| count_on(&seen, picture) < 40)
        .map(|picture| picture.bounds.area())
        .sum();
    let is_only_drawn = !has_words(&seen) && (!pictures.is_empty() || canvas.curves > 20);
    let lacks = [
        (Cause::Hidden, has_words(&unseen)),
        (
            Cause::Picture,
            is_only_drawn || bare_area > page.area() / 8.0 || canvas.curves > seen.len() * 5 + 1000,
        ),
        (Cause::UnknownLetters, seen.iter().any(|glyph| glyph.text.contains(UNKNOWN))),
    ];
    if seen.iter().filter(|glyph| glyph.text.contains(UNKNOWN)).count() * 2 > seen.len() {
        seen.retain(|glyph| !glyph.text.contains(UNKNOWN));
    }
    let rules = canvas.rules.iter().map(|rule| rule.line).collect();
    Sight {
        glyphs: seen,
        rules,
        lacks: lacks.into_iter().filter_map(|(cause, is_so)| is_so.then_some(cause)).collect(),
    }
}

/// A vowel or tone mark belongs to the letter that was drawn before it, wherever it is placed.
fn with_marks_joined(glyphs: Vec<Glyph>) -> Vec<Glyph> {
    let mut joined = Vec::<Glyph>::with_capacity(glyphs.len());
    for glyph in glyphs.into_iter().filter(|glyph| !glyph.text.is_empty()) {
        let is_mark = glyph.text.starts_with(is_combining_mark)
            || (glyph.width == 0.0 && glyph.text.starts_with('ำ'));
        match joined.last_mut() {
            Some(letter)
                if is_mark
                    && letter.origin.distance(glyph.origin) < letter.width + letter.size * 1.5 =>
            {
                letter.text += &glyph.text;
                if glyph.width > glyph.size / 10.0 {
                    letter.width = letter
                        .width
                        .max(letter.along().dot(glyph.origin - letter.origin) + glyph.width);
                }
            }
            _ => joined.push(glyph),
        }
    }
    joined
}

fn is_seen(glyph: &Glyph, patches: &[Patch]) -> bool {
    let centre = glyph.centre();
    let (under, over) =
        patches.split_at(patches.partition_point(|patch| patch.order < glyph.order));
    let paper = || {
        under.iter().rfind(|patch| patch.holds(centre)).map_or(Ink::Colour(WHITE), |patch| {
            if patch.is_opaque { patch.ink } else { Ink::Pattern }
        })
    };
    let has_contrast = match glyph.ink {
        Ink::Invisible | Ink::Clipped => false,
        Ink::Colour(ink) => !matches!(paper(), Ink::Colour(paper) if is_same_shade(ink, paper)),
        Ink::Pattern => true,
    };
    let up = glyph.along().turn_90() * glyph.size * 0.25;
    let covers =
        |patch: &Patch| patch.is_opaque && patch.holds(centre - up) && patch.holds(centre + up);
    has_contrast && glyph.size >= SMALLEST && !over.iter().any(covers)
}

/// A line strikes the glyphs whose middle it crosses, level or aslant, unless a patch hides it there.
fn strike(glyphs: &mut [Glyph], rules: &[Rule], patches: &[Patch]) {
    for glyph in glyphs {
        let (centre, along, size) = (glyph.centre(), glyph.along(), glyph.size);
        let crosses = |rule: &&Rule| {
            let [from, to] = [rule.line.p0, rule.line.p1].map(|end| end - centre);
            let (start, end, rise) =
                (along.dot(from), along.dot(to), [from, to].map(|end| along.cross(end)));
            let is_level = rise.iter().all(|rise| rise.abs() < size * 0.2);
            let is_aslant = rise[0] * rise[1] < 0.0
                && (rise[0] - rise[1]).abs() < (size * 1.5).min((start - end).abs());
            start * end < 0.0
                && (is_level || is_aslant)
                && (rule.ink != Ink::Colour(WHITE) || rule.ink == glyph.ink)
        };
        let is_covered = |rule: &Rule| {
            patches
                .iter()
                .any(|patch| patch.order > rule.order && patch.is_opaque && patch.holds(centre))
        };
        glyph.is_struck = rules.iter().filter(crosses).any(|rule| !is_covered(rule));
    }
}

impl Patch {
    fn holds(&self, point: Point) -> bool {
        self.bounds.contains(point)
            && self.outline.as_ref().is_none_or(|outline| outline.contains(point))
    }
}
