//! A PDF says only what is drawn where. `canvas` records that, `sight` keeps what can be seen, and
//! `page` finds the lines, columns and tables in it.

mod aligned;
mod canvas;
mod columns;
mod letters;
mod lines;
mod page;
mod ruled;
mod sight;

use std::collections::BTreeMap;

use hayro_interpret::{
    Context, InterpreterCache, InterpreterSettings, TransformExt,
    hayro_syntax::{LoadPdfError, Pdf},
    interpret_page,
    kurbo::Rect,
};

use self::{
    canvas::Canvas,
    lines::Piece,
    page::{Page, Part},
};
use super::{
    Block, Cause, Document, Result, Row, Unreadable,
    blocks::is_number,
    damaged,
    tables::{self, Line},
};
use crate::support::commonest;

/// A header or footer lies within this share of the page's height from its edge.
const MARGIN: f64 = 0.09;
const LONGEST_HEADING: usize = 120;

pub fn read(file: &[u8]) -> Result<Document> {
    let pdf = Pdf::new(file.to_vec()).map_err(|error| match error {
        LoadPdfError::Decryption(_) => Unreadable::Locked,
        LoadPdfError::Invalid => damaged("it is cut short, or is no PDF"),
    })?;
    let (cache, mut document, mut pages) =
        (InterpreterCache::new(), Document::default(), Vec::new());
    let mut sizes = Vec::new();
    for (number, page) in (1..).zip(pdf.pages().iter()) {
        let (width, height) = page.render_dimensions();
        let bounds = Rect::new(0.0, 0.0, width.into(), height.into());
        let transform = page.initial_transform(true).to_kurbo();
        let mut context =
            Context::new(transform, bounds, &cache, pdf.xref(), InterpreterSettings::default());
        let mut canvas = Canvas::new(bounds);
        interpret_page(page, &mut context, &mut canvas);
        let sight = sight::look_at(canvas, bounds);
        for cause in sight.lacks {
            document.omit(
                cause,
                format!("{}page {number}", if cause == Cause::Hidden { "text on " } else { "" }),
            );
        }
        sizes.extend(sight.glyphs.iter().map(|glyph| (glyph.size * 2.0).round() as u16));
        pages.push(Page::new(sight.glyphs, &sight.rules, bounds));
    }
    document.blocks.extend(Block::paragraph(&take_running_text(&mut pages)));
    let pages = Vec::from_iter(pages.into_iter().map(Page::parts));
    let body_size =
        commonest(sizes.into_iter()).map_or(f64::MAX, |half_points| f64::from(half_points) / 2.0);
    for parts in pages {
        let mut blocks =
            Vec::from_iter(parts.into_iter().flat_map(|part| blocks_of(part, body_size)));
        continue_table(&mut document.blocks, &mut blocks);
        document.blocks.extend(blocks);
    }
    Ok(document)
}

/// Takes out the headers and footers that most pages repeat, and returns one copy, without those
/// that hold the page's number.
fn take_running_text(pages: &mut [Page]) -> String {
    let key = |piece: &Piece, bounds: Rect, number: usize| {
        let is_in_margin =
            (piece.baseline - bounds.y0).min(bounds.y1 - piece.baseline) < bounds.height() * MARGIN;
        let text = piece.text.replace(&number.to_string(), "\0");
        (is_in_margin && !text.is_empty())
            .then_some([piece.text.clone(), text].map(|text| (piece.baseline as i32, text)))
    };
    let mut counts = BTreeMap::new();
    for (number, page) in (1..).zip(&*pages) {
        let keys = page.pieces.iter().filter_map(|piece| key(piece, page.bounds, number)).flatten();
        std::collections::BTreeSet::from_iter(keys)
            .into_iter()
            .for_each(|key| *counts.entry(key).or_insert(0) += 1);
    }
    counts.retain(|_, count| *count > (pages.len() / 2).max(1));
    for (number, page) in (1..).zip(pages) {
        let is_running = |piece: &Piece| {
            key(piece, page.bounds, number)
                .is_some_and(|keys| keys.iter().any(|key| counts.contains_key(key)))
        };
        // A table's header or a row of it may stand in the margin too.
        let lines = lines::lines(std::mem::take(&mut page.pieces));
        page.pieces = lines
            .into_iter()
            .filter(|line| line.len() > 3 || !line.iter().all(is_running))
            .flatten()
            .collect();
    }
    Vec::from_iter(counts.into_keys().map(|(_, text)| text).filter(|text| !text.contains('\0')))
        .join("\n")
}

fn blocks_of(part: Part, body_size: f64) -> Vec<Block> {
    match part {
        Part::Text { text, size } => Vec::from_iter(match size / body_size {
            _ if text.chars().count() > LONGEST_HEADING
                || text.lines().count() > 2
                || is_number(&text) =>
            {
                Block::paragraph(&text)
            }
            1.6.. => Block::heading(1, &text),
            1.15.. => Block::heading(2, &text),
            _ => Block::paragraph(&text),
        }),
        Part::Table(mut rows) => {
            if lines::runs_leftward(&rows.concat().concat()) {
                rows.iter_mut().for_each(|row| row.reverse());
            }
            tables::part(
                rows.iter().map(|row| Line { row: Row::new(row), is_bold: false }).collect(),
            )
        }
    }
}

/// A table at the top of a page goes on from the last page's, if it has that one's header or none.
fn continue_table(before: &mut [Block], page: &mut Vec<Block>) {
    let (Some(Block::Table(above)), Some(Block::Table(below))) =
        (before.last_mut(), page.first_mut())
    else {
        return;
    };
    let width = |rows: &[Row]| rows.iter().map(Row::width).max();
    let repeated =
        below.rows.iter().zip(&above.rows).take_while(|(again, first)| again == first).count();
    if width(&above.rows) == width(&below.rows) && (repeated > 0 || below.rows[0].has_number()) {
        above.rows.extend(below.rows.drain(repeated..));
        page.remove(0);
    }
}
