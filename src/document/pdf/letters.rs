//! What a glyph spells.

use hayro_interpret::{font::Glyph, hayro_cmap::BfString};
use unicode_normalization::UnicodeNormalization;

use crate::document::symbols;

/// Stands for a glyph whose font does not say what it is.
pub const UNKNOWN: &str = "\u{fffd}";
/// Thai fonts keep shifted forms of these from U+F700.
const THAI_FORMS: &str = "ฐ\u{e34}\u{e35}\u{e36}\u{e37}\u{e48}\u{e49}\u{e4a}\u{e4b}\u{e4c}\u{e48}\u{e49}\u{e4a}\u{e4b}\u{e4c}ญ\
    \u{e31}\u{e4d}\u{e47}\u{e48}\u{e49}\u{e4a}\u{e4b}\u{e4c}\u{e38}\u{e39}\u{e3a}";

pub fn text(glyph: &Glyph) -> String {
    let font = || match glyph {
        Glyph::Outline(outline) => outline.font_data()?.postscript_name,
        Glyph::Type3(_) => None,
    };
    match glyph.as_unicode() {
        Some(BfString::Char(sign @ '\u{f020}'..='\u{f0ff}')) => {
            let font = font().filter(|font| symbols::is_symbolic(font));
            let guess =
                || symbols::shown(if sign == '\u{f0b7}' { "Symbol" } else { "Wingdings" }, sign);
            font.map_or_else(guess, |font| symbols::shown(&font, sign))
                .map_or(UNKNOWN.into(), String::from)
        }
        Some(BfString::Char(letter)) => tidy(letter.encode_utf8(&mut [0; 4])),
        Some(BfString::String(letters)) => tidy(&letters),
        None if matches!(glyph, Glyph::Outline(outline) if outline.outline().is_empty()) => {
            " ".into()
        }
        None => UNKNOWN.into(),
    }
}

/// Gives ligatures, shaped forms and radicals as the letters that people type.
pub fn tidy(text: &str) -> String {
    let mut tidy = String::new();
    for letter in text.chars() {
        match letter {
            '\u{fb00}'..='\u{fdff}' | '\u{fe70}'..='\u{fefc}' | '\u{2e80}'..='\u{2fdf}' => {
                tidy.extend(letter.nfkc())
            }
            '\u{f700}'..='\u{f71a}' => {
                tidy.extend(THAI_FORMS.chars().nth(letter as usize - 0xf700))
            }
            '\u{200b}' | '\u{feff}' => {}
            '\u{ad}' => tidy.push('-'),
            _ if letter.is_whitespace() => tidy.push(' '),
            '\0'..' ' | '\u{e000}'..='\u{f8ff}' => tidy += UNKNOWN,
            _ => tidy.push(letter),
        }
    }
    tidy
}

/// In the glyph's own units.
pub fn advance(glyph: &Glyph) -> f64 {
    let advance = match glyph {
        Glyph::Outline(outline) => outline.advance_width(),
        Glyph::Type3(drawn) => drawn.advance_width(),
    };
    advance.unwrap_or(500.0).into()
}

/// A Type 3 font has no em, so a size that its width contradicts is guessed from that.
pub fn size(glyph: &Glyph, by_its_em: f64, width: f64) -> f64 {
    match glyph {
        Glyph::Type3(_) if width > by_its_em * 2.5 => width * 2.0,
        _ => by_its_em,
    }
}

/// Thai's vowel ำ is drawn as a ring and า, with any tone mark between them.
pub fn with_thai_vowels(text: String) -> String {
    if !text.contains(['\u{e4d}', 'ำ']) {
        return text;
    }
    let with_tone = |text: String, tone| {
        text.replace(&format!("\u{e4d}{tone}า"), &format!("{tone}ำ"))
            .replace(&format!("ำ{tone}า"), &format!("{tone}ำ"))
    };
    ('\u{e48}'..='\u{e4b}').fold(text, with_tone).replace("\u{e4d}า", "ำ").replace("ำา", "ำ")
}
