//! How finished a message looks. Length is in estimated tokens, which compare across scripts.

use super::Reason;
use crate::{support::time::Time, text::tokens};

const QUESTION_MARKS: [char; 3] = ['?', '？', '؟'];
const FULL_STOPS: [char; 5] = ['.', '!', '。', '！', '।'];
const PAUSES: [char; 10] = [',', ':', ';', '…', '-', '，', '、', '：', '；', '،'];
const LINKING_WORDS: [&str; 30] = [
    "and", "but", "or", "so", "because", "the", "a", "an", "to", "of", "if", "then", "also",
    "well", "with", "um", "hmm", "hm", "oh", "wait", "btw", "actually", "אז", "אבל", "או", "כי",
    "של", "עם", "וגם", "רגע",
];
// Thai and Chinese have no spaces between words, and often no punctuation, so these are endings.
const LINKING_ENDINGS: [&str; 12] =
    ["และ", "แต่", "คือ", "ว่า", "เพราะ", "แล้วก็", "然后", "但是", "因为", "所以", "还有", "就是"];
const QUESTION_ENDINGS: [&str; 10] =
    ["ไหม", "มั้ย", "หรือเปล่า", "อะไร", "ที่ไหน", "ยังไง", "เท่าไหร่", "吗", "嗎", "呢"];
const POLITE_ENDINGS: [&str; 4] = ["ครับ", "ค่ะ", "คะ", "คับ"];
/// Clients cut a long paste into messages of a little under 4,096 characters.
const SPLIT_PASTE: usize = 3500;

pub struct Cues<'a> {
    pub at: Time,
    pub text: &'a str,
    pub has_file: bool,
    pub is_forward: bool,
    pub is_choice: bool,
}

impl<'a> Cues<'a> {
    #[cfg(test)]
    pub fn of_text(at: Time, text: &'a str) -> Self {
        Self { at, text, has_file: false, is_forward: false, is_choice: false }
    }

    pub(super) fn trimmed(&self) -> &str {
        self.text
            .trim_matches(|c: char| c.is_whitespace() || ('\u{200b}'..='\u{200f}').contains(&c))
    }

    /// The logs have only scripts that do.
    pub(super) fn has_letter_case(&self) -> bool {
        !self.text.contains(|c: char| c.is_alphabetic() && !c.is_lowercase() && !c.is_uppercase())
    }

    pub(super) fn ends_in_question(&self) -> bool {
        self.trimmed().ends_with(QUESTION_MARKS) || self.ends_in(&QUESTION_ENDINGS)
    }

    pub(super) fn ends_in_pause(&self) -> bool {
        let text = self.trimmed();
        text.ends_with(PAUSES) || text.ends_with("..") || text.ends_with("。。")
    }

    fn without_politeness(&self) -> Option<&str> {
        POLITE_ENDINGS.iter().find_map(|ending| self.trimmed().strip_suffix(ending))
    }

    fn ends_in(&self, endings: &[&str]) -> bool {
        let text = self.without_politeness().unwrap_or(self.trimmed());
        endings.iter().any(|ending| text.ends_with(ending))
    }

    pub(super) fn looks(&self) -> Reason {
        let text = self.trimmed();
        let last_word = text.split_whitespace().next_back().unwrap_or_default().to_lowercase();
        let tokens = tokens::estimate(text);
        match () {
            () if self.is_choice => Reason::Choice,
            () if self.is_forward => Reason::Forward,
            () if self.has_file && text.is_empty() => Reason::FileWithoutCaption,
            () if self.has_file => Reason::File,
            () if text.chars().count() >= SPLIT_PASTE => Reason::SplitPaste,
            () if self.ends_in_question() => Reason::Question,
            () if self.ends_in_pause() => Reason::TrailsOff,
            () if LINKING_WORDS.contains(&last_word.as_str()) || self.ends_in(&LINKING_ENDINGS) => {
                Reason::TrailsOff
            }
            () if tokens > 25 => Reason::Paragraph,
            () if text.ends_with(FULL_STOPS) => Reason::Sentence,
            () if tokens <= 5 && text.split_whitespace().count() <= 3 => Reason::Fragment,
            () if self.without_politeness().is_some() => Reason::Sentence,
            () if tokens <= 10 => Reason::Short,
            () => Reason::Unpunctuated,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_signals_work_across_scripts() {
        for (reason, texts) in [
            (
                Reason::Question,
                [
                    "Where is my order?",
                    "ของถึงหรือยังใช่ไหมครับ",
                    "איפה ההזמנה שלי?\u{200f}",
                    "我的订单到了吗",
                ],
            ),
            (Reason::TrailsOff, ["I tried that and", "ลองแล้วแต่", "ניסיתי את זה אבל", "我试过了，"]),
            (Reason::Fragment, ["hi", "สวัสดีครับ", "היי", "你好"]),
        ] {
            for text in texts {
                assert_eq!(Cues::of_text(Time(0), text).looks(), reason, "{text}");
            }
        }
    }
}
