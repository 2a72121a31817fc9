//! Makes the different ways of typing one word equal, for searching.

use unicode_normalization::{
    UnicodeNormalization,
    char::{decompose_canonical, is_combining_mark},
};

/// In lower case, with one space around each word and number, so that "A-17" is the same as "a17".
pub fn letters(text: &str) -> Vec<char> {
    let mut letters = vec![' '];
    // Hebrew's and Arabic's vowels are optional, and so are invisible joiners. India's and Thailand's are not.
    let is_optional = |c: &char| {
        (*c < '\u{900}' && is_combining_mark(*c))
            || "\u{ad}\u{640}\u{200b}\u{200c}\u{200d}".contains(*c)
    };
    let mut add = |c: char| {
        let c =
            if c.is_alphanumeric() || (!c.is_ascii() && is_combining_mark(c)) { c } else { ' ' };
        let last = letters[letters.len() - 1];
        if last != ' ' && (c == ' ' || c.is_numeric() != last.is_numeric()) {
            letters.push(' ');
        }
        letters.extend((c != ' ').then_some(c));
    };
    match text.is_ascii() {
        true => text.chars().map(|c| c.to_ascii_lowercase()).for_each(&mut add),
        false => {
            text.nfkc().flat_map(char::to_lowercase).filter(|c| !is_optional(c)).for_each(&mut add)
        }
    }
    add(' ');
    letters
}

/// Without its accent, and one way for each letter or digit that keyboards write in several.
pub fn bare(letter: char) -> char {
    let (mut first, code) = (None, u32::from(letter));
    let digit = |value| char::from_digit(value, 10).unwrap_or(letter);
    match letter {
        'đ' => 'd',
        'ı' => 'i',
        'ł' => 'l',
        'ø' => 'o',
        'ς' => 'σ',
        'ك' => 'ک',
        'ي' | 'ى' => 'ی',
        'ァ'..='ヶ' => char::from_u32(code - 0x60).unwrap_or(letter),
        // India's scripts have their digits six places further into a row of the code chart.
        '\u{900}'..'\u{e00}' if letter.is_numeric() => digit((code % 0x80).wrapping_sub(0x66)),
        '\u{600}'..'\u{1800}' if letter.is_numeric() => digit(code % 0x10),
        '\u{80}'..'\u{900}' | '\u{1e00}'..'\u{2000}' => {
            decompose_canonical(letter, |part| first = first.or(Some(part)));
            first.unwrap_or(letter)
        }
        _ => letter,
    }
}
