//! Tables whose cells are ruled.

use hayro_interpret::kurbo::{Line, Point, Rect, Shape};

use super::lines::{self, Lines, Piece};
use crate::document::blocks::is_number;

/// Rules that come within so many points of each other meet.
const SLACK: f64 = 2.5;
/// A page with more is a drawing.
const MOST_RULES: usize = 20_000;
/// A cell with more lines is a frame around a part of the page.
const MOST_LINES: usize = 12;

pub struct Grid {
    pub bounds: Rect,
    /// Where its columns and its rows begin, and where the last ones end.
    xs: Vec<f64>,
    ys: Vec<f64>,
    /// For each cell, row by row, the first of those that it is merged with.
    firsts: Vec<usize>,
}

/// The smaller ones first, so that a table is found before a frame around it.
pub fn grids(rules: &[Line]) -> Vec<Grid> {
    let straight = rules
        .iter()
        .map(Line::bounding_box)
        .filter(|rule| rule.size().min_side() < 1.0 && rule.size().max_side() > SLACK);
    let mut left = Vec::from_iter(straight);
    let mut grids = Vec::new();
    while let Some(first) = left.pop().filter(|_| left.len() < MOST_RULES) {
        let (mut joined, mut next) = (vec![first], 0);
        while let Some(reach) = joined.get(next).map(|rule| rule.inflate(SLACK, SLACK)) {
            joined.extend(left.extract_if(.., |rule| rule.overlaps(reach)));
            next += 1;
        }
        grids.extend(Grid::of(&joined));
    }
    grids.sort_by(|a, b| a.bounds.area().total_cmp(&b.bounds.area()));
    grids
}

impl Grid {
    fn of(rules: &[Rect]) -> Option<Self> {
        let bounds = rules.iter().copied().reduce(|a, b| a.union(b))?;
        let (level, upright): (Vec<Rect>, Vec<Rect>) =
            rules.iter().partition(|rule| rule.width() > rule.height());
        let xs = distinct(upright.iter().map(|rule| rule.x0).chain([bounds.x0, bounds.x1]));
        let ys = distinct(level.iter().map(|rule| rule.y0).chain([bounds.y0, bounds.y1]));
        if xs.len() < 3 || ys.len() < 3 {
            return None;
        }
        let is_ruled = |rules: &[Rect], x, y| {
            rules.iter().any(|rule| rule.inflate(SLACK * 1.5, SLACK * 1.5).contains((x, y)))
        };
        let (mut firsts, columns) = (Vec::new(), xs.len() - 1);
        // A merged cell is a rectangle, so it grows down only into a cell of its own width.
        let has_sides_of = |above: usize, firsts: &[usize], y: &[f64]| {
            let width = firsts[above..]
                .iter()
                .take(columns - above % columns)
                .take_while(|first| **first == above)
                .count();
            let mut inner = xs[above % columns + 1..].iter().take(width - 1);
            above % columns == firsts.len() % columns
                && !inner.any(|x| is_ruled(&upright, *x, y[0].midpoint(y[1])))
        };
        for (row, y) in ys.windows(2).enumerate() {
            for (column, x) in xs.windows(2).enumerate() {
                let at = firsts.len();
                firsts.push(if column > 0 && !is_ruled(&upright, x[0], y[0].midpoint(y[1])) {
                    firsts[at - 1]
                } else if row > 0
                    && !is_ruled(&level, x[0].midpoint(x[1]), y[0])
                    && has_sides_of(firsts[at - columns], &firsts, y)
                {
                    firsts[at - columns]
                } else {
                    at
                });
            }
        }
        Some(Self { bounds, xs, ys, firsts })
    }

    pub fn cell_count(&self) -> usize {
        self.firsts.len()
    }

    pub fn cell_at(&self, point: Point) -> Option<usize> {
        let index = |edges: &[f64], at| {
            edges
                .partition_point(|edge| *edge <= at)
                .checked_sub(1)
                .filter(|index| index + 1 < edges.len())
        };
        Some(
            self.firsts
                [index(&self.ys, point.y)? * (self.xs.len() - 1) + index(&self.xs, point.x)?],
        )
    }

    /// `cells` has each cell's lines. Returns nothing if the rules make no table of the text.
    pub fn rows(&self, cells: &[Lines]) -> Option<Vec<Vec<String>>> {
        let mut rows = Vec::new();
        for (band, firsts) in self.firsts.chunks(self.xs.len() - 1).enumerate() {
            let is_own = |first: usize| {
                first / firsts.len() == band
                    && self.firsts.get(first + firsts.len()) != Some(&first)
            };
            let starts = row_starts(
                firsts.iter().filter(|first| is_own(**first)).map(|first| &cells[*first]),
            );
            for (at, start) in starts.iter().enumerate() {
                let end = starts.get(at + 1).unwrap_or(&f64::MAX);
                let text = |&first: &usize| {
                    let is_whole = !is_own(first)
                        || (cells[first].len() == 1
                            && first % firsts.len() == 0
                            && !is_number(&cells[first][0][0].text));
                    let lines = Vec::from_iter(
                        cells[first]
                            .iter()
                            .filter(|line| is_whole || (start..end).contains(&&line[0].baseline)),
                    );
                    let is_table = lines
                        .iter()
                        .filter(|line| {
                            line.len() > 1
                                && line.iter().skip(1).any(|piece| is_number(&piece.text))
                        })
                        .count()
                        > 1;
                    let mut text = String::new();
                    lines
                        .iter()
                        .for_each(|line| lines::wrap_onto(&mut text, &lines::text_of(line)));
                    (lines.len() <= MOST_LINES && !is_table).then_some(text)
                };
                let mut row: Vec<_> = firsts.iter().map(text).collect::<Option<_>>()?;
                if firsts.iter().all(|first| *first == firsts[0]) {
                    row[1..].fill(String::new());
                }
                rows.push(row);
            }
        }
        let is_filled = |row: &&Vec<String>| row.iter().filter(|cell| !cell.is_empty()).count() > 1;
        rows.iter().any(|row| is_filled(&row)).then_some(rows)
    }
}

/// Some tables rule only every few rows. Such a band has a row for each line of a cell that has
/// only figures, or for each line of all its cells if they have as many and none reads on. Rows
/// part where the lines of the band are furthest apart.
fn row_starts<'a>(cells: impl Iterator<Item = &'a Lines>) -> Vec<f64> {
    let cells = Vec::from_iter(cells.filter(|cell| !cell.is_empty()));
    let has_figures =
        |cell: &Lines| cell.len() > 1 && cell.iter().all(|line| is_number(&lines::text_of(line)));
    let has_items =
        |cell: &Lines| !cell.iter().any(|line| line[0].text.starts_with(char::is_lowercase));
    let figures = cells.iter().filter(|cell| has_figures(cell)).max_by_key(|cell| cell.len());
    let figures = figures.filter(|figures| {
        figures.len() > 2
            || cells.iter().any(|other| other.len() >= figures.len() && !has_figures(other))
    });
    let even = cells.first().filter(|first| {
        cells.len() > 1
            && first.len() > 2
            && cells.iter().all(|cell| cell.len() == first.len() && has_items(cell))
    });
    let mut baselines =
        Vec::from_iter(cells.iter().copied().flatten().map(|line| line[0].baseline));
    baselines.sort_by(f64::total_cmp);
    let part = |two: &[Vec<Piece>]| {
        let between = baselines
            .windows(2)
            .filter(|gap| two[0][0].baseline <= gap[0] && gap[1] <= two[1][0].baseline);
        between
            .max_by_key(|gap| (gap[1] - gap[0]).round() as i64)
            .map(|gap| gap[0].midpoint(gap[1]))
    };
    [f64::MIN]
        .into_iter()
        .chain(figures.or(even).into_iter().flat_map(|rows| rows.windows(2)).filter_map(part))
        .collect()
}

fn distinct(edges: impl Iterator<Item = f64>) -> Vec<f64> {
    let mut edges = Vec::from_iter(edges);
    edges.sort_by(f64::total_cmp);
    edges.dedup_by(|next, kept| *next - *kept < SLACK * 1.5);
    edges
}
