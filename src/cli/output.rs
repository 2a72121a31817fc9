//! Printing. Results go to standard output, and everything else to standard error.

use std::io::{self, Write};

use comfy_table::{Table, presets::NOTHING};
use indicatif::{ProgressBar, ProgressStyle};

/// As `println!`, but a closed pipe is an error rather than a panic.
macro_rules! say {
    ($($format:tt)*) => { std::io::Write::write_fmt(&mut std::io::stdout(), format_args!("{}\n", format_args!($($format)*))) };
}

pub(super) use say;

pub fn remark(words: impl std::fmt::Display) {
    let _ = writeln!(io::stderr(), "{words}");
}

pub fn table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_style(NOTHING).set_header(header.to_vec());
    table.add_rows(
        rows.into_iter().map(|row| row.iter().map(|cell| tame(cell)).collect::<Vec<_>>()),
    );
    table.column_iter_mut().for_each(|column| {
        column.set_padding((0, 2));
    });
    table.trim_fmt()
}

/// Other people's text must not be able to steer the terminal.
pub fn tame(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// Drawn only on a terminal.
pub fn progress(length: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg:16} {wide_bar} {percent}%");
    ProgressBar::new(length).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
}

pub fn is_broken_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}
