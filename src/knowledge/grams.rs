//! What is indexed and searched for: runs of a few characters. They need no dictionary, and so work
//! with any language's endings, with typing mistakes, and in scripts without spaces.

use std::{ops::Range, vec};

use tantivy::tokenizer::{Token, TokenStream, Tokenizer};
use unicode_normalization::{
    UnicodeNormalization,
    char::{decompose_canonical, is_combining_mark},
};

/// A longer run of digits is no number that anybody would type.
const LONGEST_NUMBER: usize = 24;

#[derive(Clone)]
pub struct Grams;

impl Tokenizer for Grams {
    type TokenStream<'a> = Stream;

    fn token_stream<'a>(&'a mut self, text: &'a str) -> Stream {
        Stream::of(text)
    }
}

pub fn of(text: &str) -> Vec<String> {
    let mut stream = Stream::of(text);
    std::iter::from_fn(|| Some(stream.next()?.text.clone())).collect()
}

pub struct Stream {
    /// The text without its accents, since people leave them out, and then with them.
    letters: Vec<char>,
    grams: vec::IntoIter<Range<usize>>,
    token: Token,
}

impl Stream {
    fn of(text: &str) -> Self {
        let written = letters(text);
        let (mut letters, count) =
            (Vec::from_iter(written.iter().copied().map(bare)), written.len());
        letters.extend(written);
        let mut grams = Vec::with_capacity(count);
        for at in 0..count - 1 {
            let first = if letters[at] == ' ' { at + 1 } else { at };
            let digits = letters[first..count]
                .iter()
                .take(LONGEST_NUMBER)
                .take_while(|c| c.is_numeric())
                .count();
            let length = length_in_script_of(letters[first]);
            let gram = match digits {
                0 => at..count.min(at + length),
                // A number counts only as a whole, with the spaces around it.
                _ if first > at => at..first + digits + 1,
                _ => continue,
            };
            let accented = gram.start + count..gram.end + count;
            grams.extend((letters[gram.clone()] != letters[accented.clone()]).then_some(accented));
            grams.extend((length == 2 && first == at).then_some(at..at + 1));
            grams.extend((gram.len() >= length || digits > 0 || at == 0).then_some(gram));
        }
        Self { letters, grams: grams.into_iter(), token: Token::default() }
    }
}

impl TokenStream for Stream {
    fn advance(&mut self) -> bool {
        let Some(gram) = self.grams.next() else { return false };
        self.token.position = self.token.position.wrapping_add(1);
        self.token.text.clear();
        self.token.text.extend(&self.letters[gram]);
        true
    }

    fn token(&self) -> &Token {
        &self.token
    }

    fn token_mut(&mut self) -> &mut Token {
        &mut self.token
    }
}

/// In lower case, with one space around each word and number, so that "A-17" is the same as "a17".
fn letters(text: &str) -> Vec<char> {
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
fn bare(letter: char) -> char {
    let (mut first, code) = (None, u32::from(letter));
    let digit = |value| char::from_digit(value, 10).unwrap_or(letter);
    match letter {
        'đ' => 'd',
        'ı' => 'i',
        'ł' => 'l',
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

/// The more that a character says, the fewer it takes.
fn length_in_script_of(letter: char) -> usize {
    match letter {
        '\u{590}'..'\u{1e00}' => 3, // From Hebrew and Arabic to Thai and Khmer
        '\u{2e80}'.. => 2,          // Chinese, Japanese and Korean, where one alone counts too
        _ => 4,
    }
}
