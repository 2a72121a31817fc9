//! Other people's words, made safe to set among our own.

pub mod fold;
pub mod tokens;

/// A name that cannot pass for a line of somebody else's.
pub fn one_line(name: &str) -> String {
    name.chars().map(|c| if c.is_control() { ' ' } else { c }).take(80).collect()
}
