//! What is indexed and searched for: runs of a few characters. They need no dictionary, and so work
//! with any language's endings, with typing mistakes, and in scripts without spaces.

use std::{ops::Range, vec};

use tantivy::tokenizer::{Token, TokenStream, Tokenizer};

use crate::text::fold::{bare, letters};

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

/// The more that a character says, the fewer it takes.
fn length_in_script_of(letter: char) -> usize {
    match letter {
        '\u{590}'..'\u{1e00}' => 3, // From Hebrew and Arabic to Thai and Khmer
        '\u{2e80}'.. => 2,          // Chinese, Japanese and Korean, where one alone counts too
        _ => 4,
    }
}
