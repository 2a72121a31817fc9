//! The text of one run: a stretch of a paragraph with one format.

use roxmltree::Node;

use super::styles::{Properties, Styles};
use crate::document::{
    blocks::{WHITE, colour, is_same_shade},
    package::Element,
    symbols,
};

/// Stands for a sign that its font does not name.
pub const UNKNOWN: char = char::REPLACEMENT_CHARACTER;

/// What one child of a run shows.
pub fn text(part: Node, format: &Properties) -> String {
    let in_font = |font, sign| symbols::shown(font, sign).unwrap_or(UNKNOWN);
    match part.name() {
        "t" => {
            let text = part.text().unwrap_or_default();
            match format
                .each("rFonts")
                .find_map(|fonts| fonts.get("ascii"))
                .filter(|font| symbols::is_symbolic(font))
            {
                Some(font) => text
                    .chars()
                    .map(|sign| {
                        if matches!(sign, '\u{100}'..'\u{f000}') {
                            sign
                        } else {
                            in_font(font, sign)
                        }
                    })
                    .collect(),
                None => text.into(),
            }
        }
        "sym" => {
            let code = part
                .get("char")
                .and_then(|code| char::from_u32(u32::from_str_radix(code, 16).ok()?));
            match (part.get("font").unwrap_or_default(), code.unwrap_or(UNKNOWN)) {
                (font, sign) if symbols::is_symbolic(font) => in_font(font, sign).into(),
                (_, sign) => sign.into(),
            }
        }
        "tab" | "ptab" => "\t".into(),
        "br" | "cr" => "\n".into(),
        "noBreakHyphen" => "-".into(),
        "fldChar" => form_field(part).unwrap_or_default().into(),
        _ => String::new(),
    }
}

/// An old form's check box or list keeps its state in the field's start.
fn form_field<'a>(start: Node<'a, 'a>) -> Option<&'a str> {
    let data = start.child("ffData")?;
    if let Some(check_box) = data.child("checkBox") {
        let is_checked = check_box.switch("checked").or(check_box.switch("default"));
        return Some(if is_checked == Some(true) { "☒" } else { "☐" });
    }
    let list = data.child("ddList")?;
    list.each("listEntry")
        .nth(list.value("result").and_then(|at| at.parse().ok()).unwrap_or(0))?
        .get("val")
}

/// Hidden by Word's own switch, by a size of one point, or by having its background's colour.
pub fn is_hidden<'a>(run: Node<'a, 'a>, format: &Properties<'a>, styles: &Styles<'a>) -> bool {
    let ink = format.value("color").and_then(colour);
    format.is_on("vanish")
        || format.value("sz").is_some_and(|half_points| matches!(half_points, "1" | "2"))
        || ink.is_some_and(|ink| {
            paper(run, format, styles).is_some_and(|paper| is_same_shade(ink, paper))
        })
}

/// Nothing if it cannot be known, as in a shape or under a table's style.
fn paper<'a>(run: Node<'a, 'a>, format: &Properties<'a>, styles: &Styles<'a>) -> Option<[u8; 3]> {
    let fill = |shading: Node| colour(shading.get("fill")?);
    match format.value("highlight") {
        Some("black") => return Some([0; 3]),
        None | Some("none" | "white") => {}
        Some(_) => return None,
    }
    if let Some(own) = format.each("shd").find_map(fill) {
        return Some(own);
    }
    for outer in run.ancestors() {
        let found = match outer.name() {
            "p" => styles.paragraph_properties(outer).each("shd").find_map(fill),
            "tc" => outer.each("tcPr").flat_map(|it| it.each("shd")).find_map(fill),
            "tbl" => {
                let own = outer.child("tblPr");
                let mut sources = own
                    .into_iter()
                    .chain(styles.lineage(own.and_then(|own| own.value("tblStyle"))));
                if sources.any(|source| source.each_within("shd").next().is_some()) {
                    return None;
                }
                None
            }
            "txbxContent" | "hdr" | "ftr" => return None,
            "document" => outer.child("background").and_then(|page| colour(page.get("color")?)),
            _ => None,
        };
        if found.is_some() {
            return found;
        }
    }
    Some(WHITE)
}
