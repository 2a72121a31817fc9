//! Token counts for when the provider reports none. A character's weight depends on its script,
//! because a quarter of a token each is right for English and far too low for most of the world.

use std::borrow::Cow;

/// Stands where [`ends`] has left something out.
pub const CUT: &str = "\n[… cut …]\n";
/// What a chat template adds to each message.
pub const PER_MESSAGE: i64 = 4;

/// A photo as platforms compress it.
pub const PER_IMAGE: i64 = 800;

pub fn estimate(text: &str) -> i64 {
    from_hundredths(hundredths(text))
}

/// For adding up a stream without rounding each piece.
pub fn hundredths(text: &str) -> i64 {
    text.chars().map(weight).sum()
}

pub fn from_hundredths(hundredths: i64) -> i64 {
    (hundredths + 99) / 100
}

/// The longest beginning of `text` within so many tokens.
pub fn head(text: &str, tokens: i64) -> &str {
    let end = text.char_indices().find(past(tokens)).map_or(text.len(), |(at, _)| at);
    text.split_at(end).0
}

/// The same, but ending with a whole line, unless that would lose half of it.
pub fn whole_lines(text: &str, tokens: i64) -> &str {
    let start = head(text, tokens);
    match start.rfind('\n') {
        Some(at) if start.len() < text.len() && at > start.len() / 2 => start.split_at(at + 1).0,
        _ => start,
    }
}

/// The longest end of `text` within so many tokens.
pub fn tail(text: &str, tokens: i64) -> &str {
    let start = text.char_indices().rev().find(past(tokens)).map_or(0, |(at, c)| at + c.len_utf8());
    text.split_at(start).1
}

/// The start and the end of `text` within so many tokens, with a mark between them.
pub fn ends(text: &str, tokens: i64) -> Cow<'_, str> {
    if head(text, tokens).len() == text.len() {
        return text.into();
    }
    let half = (tokens - estimate(CUT)) / 2;
    let (start, end) = (head(text, half), tail(text, half));
    // A number that is cut in two would read as another.
    let start = start
        .rsplit_once(char::is_whitespace)
        .filter(|(_, torn)| torn.len() < 40)
        .map_or(start, |(whole, _)| whole);
    let end = end
        .split_once(char::is_whitespace)
        .filter(|(torn, _)| torn.len() < 40)
        .map_or(end, |(_, whole)| whole);
    format!("{start}{CUT}{end}").into()
}

fn past(tokens: i64) -> impl FnMut(&(usize, char)) -> bool {
    let mut left = tokens.saturating_mul(100);
    move |(_, c)| {
        left -= weight(*c);
        left < 0
    }
}

fn weight(c: char) -> i64 {
    match c {
        'a'..='z' | ' ' => 21,
        'A'..='Z' => 35,
        '\0'..='\x7f' => 60,
        '\u{400}'..='\u{52f}' => 33,   // Cyrillic
        '\u{80}'..='\u{7ff}' => 50,    // Accents, Greek, Hebrew and Arabic
        '\u{900}'..='\u{eff}' => 45,   // Indic scripts and Thai
        '\u{2e80}'..='\u{ffff}' => 80, // Chinese, Japanese and Korean
        '\u{10000}'.. => 180,          // Mostly emoji
        _ => 100,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The counts are those of OpenAI's o200k_base tokenizer.
    #[test]
    fn estimates_are_within_a_fifth_in_four_scripts() {
        for (counted, text) in [
            (
                24,
                "I ordered a bicycle last week and it has not arrived. Could you check where it is and when it will come?",
            ),
            (
                43,
                "ฉันสั่งจักรยานไปเมื่อสัปดาห์ที่แล้วแต่ยังไม่ได้รับ ช่วยตรวจสอบให้หน่อยได้ไหมว่าตอนนี้อยู่ที่ไหนและจะมาถึงเมื่อไร",
            ),
            (
                32,
                "הזמנתי אופניים בשבוע שעבר והם עדיין לא הגיעו. אפשר לבדוק איפה הם נמצאים ומתי יגיעו?",
            ),
            (
                29,
                "我上周订了一辆自行车，到现在还没有收到。你能帮我查一下它在哪里，什么时候能送到吗？",
            ),
        ] {
            assert!((estimate(text) - counted).abs() * 5 <= counted, "{text}");
        }
    }

    #[test]
    fn a_long_text_keeps_both_ends_and_whole_words() {
        let text = format!("first {}last", "12345 ".repeat(100));
        assert_eq!(ends(&text, 20), format!("first 12345{CUT}12345 last"));
        assert_eq!(ends(&text, 1000), text);
    }

    #[test]
    fn cuts_fall_between_characters_and_within_the_limit() {
        let text = "สวัสดี שלום 你好 hello 😀".repeat(5);
        for limit in 0..estimate(&text) {
            assert!(estimate(head(&text, limit)) <= limit && estimate(tail(&text, limit)) <= limit);
        }
        assert_eq!((head(&text, 1000), tail(&text, 1000)), (&*text, &*text));
    }
}
