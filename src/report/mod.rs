//! Answers to an admin's questions, for the commands and the admin page alike.

mod filter;
pub mod log;
pub mod story;
pub mod summary;

pub use self::{
    filter::{Filter, parse_day, parse_kind, parse_time},
    summary::is_rising_sharply,
};

/// With commas between thousands.
pub fn count(number: i64) -> String {
    let digits = number.unsigned_abs().to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    format!("{}{}", if number < 0 { "-" } else { "" }, groups.join(","))
}

pub fn range<T: PartialEq>(least: T, most: T, show: impl Fn(T) -> String) -> String {
    if least == most { show(least) } else { format!("{}–{}", show(least), show(most)) }
}

pub fn ratio(part: i64, whole: i64) -> f64 {
    if whole == 0 { 0.0 } else { part as f64 / whole as f64 }
}

pub fn seconds(millis: i64) -> String {
    format!("{:.1} s", millis as f64 / 1000.0)
}

impl crate::records::conflicts::Waste {
    /// A tilde marks an estimate.
    pub fn tokens_in_words(&self) -> String {
        format!(
            "{}{}",
            if self.estimated { "~" } else { "" },
            range(self.tokens, self.tokens_max, count)
        )
    }

    pub fn cost_in_words(&self) -> String {
        range(self.cost, self.cost_max, |cost| cost.to_string())
    }
}
