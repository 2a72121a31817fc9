//! Lays one page out as paragraphs and tables, in reading order.

use std::collections::BTreeMap;

use hayro_interpret::kurbo::{Affine, Line, Rect};

use super::{
    aligned::{self, pitch},
    canvas::Glyph,
    columns,
    lines::{self, Lines, Piece},
    ruled::{self, Grid},
};
use crate::support::commonest;

pub enum Part {
    Text {
        text: String,
        size: f64,
    },
    /// Its rows, from the left.
    Table(Vec<Vec<String>>),
}

pub struct Page {
    /// Those in the page's main direction, turned upright.
    pub pieces: Vec<Piece>,
    /// The ruled ones. Among the pieces, one with no text holds the place of each.
    tables: BTreeMap<usize, Vec<Vec<String>>>,
    /// Text that runs another way, as in a margin or a watermark.
    turned: Vec<Vec<Piece>>,
    pub bounds: Rect,
}

impl Page {
    pub fn new(mut glyphs: Vec<Glyph>, rules: &[Line], bounds: Rect) -> Self {
        let main = commonest(glyphs.iter().map(|glyph| glyph.direction)).unwrap_or(0);
        let has_spaces = glyphs.iter().any(|glyph| glyph.text == " ");
        let rules = Vec::from_iter(rules.iter().map(|rule| upright(main) * *rule));
        let (mut tables, mut pieces) = (BTreeMap::new(), Vec::new());
        for grid in ruled::grids(&rules) {
            let cell_of = |glyph: &Glyph| {
                grid.cell_at(upright(main) * glyph.centre())
                    .filter(|_| (glyph.direction - main) % 90 == 0)
            };
            let Some(first) = glyphs.iter().find(|glyph| cell_of(glyph).is_some()) else {
                continue;
            };
            if let Some(rows) = read_grid(&grid, &glyphs, cell_of, has_spaces) {
                let Rect { x0, y0, x1, .. } = grid.bounds;
                pieces.push(Piece {
                    text: String::new(),
                    left: x0,
                    right: x1,
                    baseline: y0,
                    size: first.size,
                    order: first.order,
                });
                tables.insert(first.order, rows);
                glyphs.retain(|glyph| cell_of(glyph).is_none());
            }
        }
        let mut by_direction = pieces_by_direction(&glyphs, has_spaces);
        pieces.extend(by_direction.remove(&main).unwrap_or_default());
        let bounds = upright(main).transform_rect_bbox(bounds);
        Self { pieces, tables, turned: by_direction.into_values().collect(), bounds }
    }

    pub fn parts(mut self) -> Vec<Part> {
        let mut parts = Vec::new();
        for mut lines in [self.pieces].into_iter().chain(self.turned).flat_map(columns::regions) {
            while let Some(at) =
                lines.iter().position(|line| line.iter().any(|piece| piece.text.is_empty()))
            {
                let places =
                    Vec::from_iter(lines[at].extract_if(.., |piece| piece.text.is_empty()));
                read_region(
                    lines.drain(..=at).filter(|line| !line.is_empty()).collect(),
                    &mut parts,
                );
                parts.extend(
                    places
                        .iter()
                        .filter_map(|place| self.tables.remove(&place.order))
                        .map(Part::Table),
                );
            }
            read_region(lines, &mut parts);
        }
        parts
    }
}

fn upright(direction: i32) -> Affine {
    Affine::rotate(-f64::from(direction).to_radians())
}

fn pieces_by_direction<'a>(
    glyphs: impl IntoIterator<Item = &'a Glyph>,
    has_spaces: bool,
) -> BTreeMap<i32, Vec<Piece>> {
    let mut turned = BTreeMap::<_, Vec<_>>::new();
    for glyph in glyphs {
        turned
            .entry(glyph.direction)
            .or_default()
            .push(Glyph { origin: upright(glyph.direction) * glyph.origin, ..glyph.clone() });
    }
    turned
        .into_iter()
        .map(|(direction, glyphs)| (direction, lines::pieces(&glyphs, has_spaces)))
        .collect()
}

fn read_grid(
    grid: &Grid,
    glyphs: &[Glyph],
    cell_of: impl Fn(&Glyph) -> Option<usize>,
    has_spaces: bool,
) -> Option<Vec<Vec<String>>> {
    let mut cells = vec![Vec::new(); grid.cell_count()];
    for glyph in glyphs {
        cell_of(glyph).into_iter().for_each(|cell| cells[cell].push(glyph));
    }
    let lines_of = |glyphs| {
        pieces_by_direction(glyphs, has_spaces).into_values().flat_map(lines::lines).collect()
    };
    grid.rows(&Vec::from_iter(cells.into_iter().map(lines_of)))
}

fn read_region(mut lines: Lines, parts: &mut Vec<Part>) {
    lines.iter_mut().for_each(join_list_marker);
    let (left, right) =
        lines.iter().flatten().fold((f64::MAX, f64::MIN), |(left, right), piece| {
            (left.min(piece.left), right.max(piece.right))
        });
    let (mut rest, mut above) = (&lines[..], None::<&Vec<Piece>>);
    while let Some(line) = rest.first() {
        if let Some(count) = aligned::extent(rest) {
            parts.push(Part::Table(aligned::rows(&rest[..count])));
            (rest, above) = (&rest[count..], None);
            continue;
        }
        let (next, next_size) = (lines::text_of(line), line[0].size);
        match (above, parts.last_mut()) {
            (Some(above), Some(Part::Text { text, size }))
                if pitch(above, line) < 1.7 && (*size / next_size - 1.0).abs() < 0.1 =>
            {
                let width = above[above.len() - 1].right - above[0].left;
                let is_wrapped = width > (right - left) * 0.8
                    && width > *size * 10.0
                    && !is_marker(next.split(' ').next().unwrap_or_default());
                // A line that ends with a figure may be an item with its price.
                match is_wrapped
                    && (next.starts_with(char::is_lowercase) || !text.ends_with(char::is_numeric))
                {
                    true => lines::wrap_onto(text, &next),
                    false => text.extend(["\n", &next]),
                }
            }
            _ => parts.push(Part::Text { text: next, size: next_size }),
        }
        (rest, above) = (&rest[1..], Some(line));
    }
}

/// The gap after a bullet or a number makes no column.
fn join_list_marker(line: &mut Vec<Piece>) {
    let text = lines::text_of(line);
    if let [first, second] = &line[..]
        && is_marker(if lines::runs_leftward(&text) { &second.text } else { &first.text })
    {
        *line = vec![Piece { text, left: first.left, ..second.clone() }];
    }
}

fn is_marker(word: &str) -> bool {
    let is_count = |count: &str| {
        count.chars().count() == 1 || count.split('.').all(|part| part.parse::<u8>().is_ok())
    };
    match word.strip_suffix(['.', ')']) {
        Some(count) => is_count(count.trim_start_matches('(')),
        None => word.chars().count() == 1 && !word.starts_with(char::is_alphanumeric),
    }
}
