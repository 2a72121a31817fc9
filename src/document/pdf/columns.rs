//! Parts a page into regions that are each read from the top down.

use super::{
    aligned::pitch,
    lines::{self, Lines, Piece},
};
use crate::document::blocks::is_number;

/// Columns end where the page is empty for so many ems.
const WIDEST_PITCH: f64 = 3.0;
const FEWEST_LINES: usize = 2;

/// In reading order.
pub fn regions(pieces: Vec<Piece>) -> Vec<Lines> {
    let mut lines = lines::lines(pieces);
    let mut gutters = Vec::from_iter(
        lines
            .iter()
            .flatten()
            .flat_map(|piece| [piece.left - 2.0, piece.right + 2.0])
            .map(|x| x.round() as i32),
    );
    gutters.sort_unstable();
    // Columns have a straight edge, and so two pieces at least begin or end at their gutter.
    let gutters = gutters
        .chunk_by(|a, b| a == b)
        .filter(|same| same.len() >= FEWEST_LINES)
        .map(|same| f64::from(same[0]));
    let found = gutters
        .flat_map(|x| clear_stretches(&lines, x).into_iter().map(move |stretch| (x, stretch)));
    let best = found
        .filter(|(x, stretch)| are_columns(&lines[stretch.clone()], *x))
        .max_by_key(|(_, stretch)| stretch.len());
    let Some((x, stretch)) = best else { return vec![lines] };
    let (below, beside) = (lines.split_off(stretch.end), lines.split_off(stretch.start).concat());
    let is_leftward =
        lines::runs_leftward(&String::from_iter(beside.iter().map(|piece| &*piece.text)));
    let (first, second) = beside.into_iter().partition(|piece| (piece.left < x) != is_leftward);
    [lines.concat(), first, second, below.concat()]
        .into_iter()
        .filter(|part| !part.is_empty())
        .flat_map(regions)
        .collect()
}

/// The runs of lines that nothing crosses at `x`.
fn clear_stretches(lines: &Lines, x: f64) -> Vec<std::ops::Range<usize>> {
    let is_clear = |line: &[Piece]| line.iter().all(|piece| piece.right <= x || x <= piece.left);
    let runs = lines.chunk_by(|a, b| is_clear(a) && is_clear(b) && pitch(a, b) < WIDEST_PITCH);
    let ranges =
        runs.scan(0, |start, run| Some(std::mem::replace(start, *start + run.len())..*start));
    ranges.filter(|range| range.len() >= FEWEST_LINES).collect()
}

/// Tells columns from a table's two halves. Programs draw a table row by row, and columns one
/// after the other. Long lines on both sides are columns however they were drawn.
fn are_columns(lines: &[Vec<Piece>], x: f64) -> bool {
    let side = |is_left: bool| {
        let own = lines
            .iter()
            .map(|line| Vec::from_iter(line.iter().filter(|piece| (piece.left < x) == is_left)));
        Vec::from_iter(own.filter(|line| !line.is_empty()))
    };
    let sides = [side(true), side(false)];
    let has_words = |side: &Vec<Vec<&Piece>>| {
        side.iter()
            .filter(|line| {
                line.iter().any(|piece| {
                    piece.text.matches(char::is_alphabetic).count() > 2 && !is_number(&piece.text)
                })
            })
            .count()
            >= (side.len() / 2).max(FEWEST_LINES)
    };
    if !sides.iter().all(has_words) {
        return false;
    }
    let mut drawn =
        Vec::from_iter(lines.iter().flatten().map(|piece| (piece.order, piece.left < x)));
    drawn.sort_unstable();
    let crossings = drawn.windows(2).filter(|two| two[0].1 != two[1].1).count();
    let shared_lines = sides[0].len() + sides[1].len() - lines.len();
    let is_a_list = |side: &Vec<Vec<&Piece>>| {
        side.iter()
            .filter(|line| {
                line.iter()
                    .any(|piece| piece.text.ends_with(char::is_numeric) || is_number(&piece.text))
            })
            .count()
            * 3
            >= side.len()
    };
    let is_drawn_apart = crossings <= 1 + usize::from(lines.len() > 4) + lines.len() / 12;
    match sides.each_ref().map(|side| is_prose(side)) {
        [true, true] => is_drawn_apart || lines.len() > 3,
        [true, _] | [_, true] => is_drawn_apart && (lines.len() > 3 || shared_lines == 0),
        _ => is_drawn_apart && (sides.iter().all(is_a_list) || shared_lines * 3 < lines.len()),
    }
}

/// Half of its lines are long, fill its width, and end within a sentence.
fn is_prose(side: &[Vec<&Piece>]) -> bool {
    let (left, right) = side.iter().flatten().fold((f64::MAX, f64::MIN), |(left, right), piece| {
        (left.min(piece.left), right.max(piece.right))
    });
    let is_full = |piece: &&Piece| {
        let width = piece.right - piece.left;
        width > (right - left) * 0.78
            && width > piece.size * 10.0
            && !piece.text.ends_with(['.', '?', '!'])
    };
    side.iter().filter(|line| line.iter().any(is_full)).count() * 2 >= side.len()
}
