//! The log. Only our own events reach it, because libraries log addresses that hold tokens.

use std::io::{self, IsTerminal, Write};

use tracing::Level;
use tracing_subscriber::{filter::Targets, fmt, prelude::*};

use crate::settings::{Log, LogFormat, LogLevel};

pub fn start(log: &Log) {
    let level = match log.level {
        LogLevel::Error => Level::ERROR,
        LogLevel::Warn => Level::WARN,
        LogLevel::Info => Level::INFO,
        LogLevel::Debug => Level::DEBUG,
    };
    let layer = fmt::layer().with_writer(io::stderr).with_target(false).log_internal_errors(false);
    let layer = match log.format {
        LogFormat::Json => layer.json().flatten_event(true).boxed(),
        LogFormat::Text => layer.with_ansi(io::stderr().is_terminal()).boxed(),
    };
    // The claim code is shown at any level.
    let ours = Targets::new()
        .with_target("lullbot", level)
        .with_target("lullbot::worker::opening", Level::WARN);
    tracing_subscriber::registry().with(layer).with(ours).init();
    // A panic's message may quote somebody's text.
    std::panic::set_hook(Box::new(|panic| {
        tracing::error!(
            at = panic.location().map(tracing::field::display),
            "a panic; please report it"
        );
    }));
}

/// In a form that suits a terminal in raw mode. The usual level would bury the chat, and so shows
/// only trouble.
pub fn start_for_chat(log: &Log) {
    let level = match log.level {
        LogLevel::Error => Level::ERROR,
        LogLevel::Warn | LogLevel::Info => Level::WARN,
        LogLevel::Debug => Level::DEBUG,
    };
    struct Raw;
    impl Write for Raw {
        fn write(&mut self, line: &[u8]) -> io::Result<usize> {
            let ends = if io::stderr().is_terminal() { "\r" } else { "" };
            write!(io::stderr(), "{ends}{}{ends}", String::from_utf8_lossy(line))
                .map(|()| line.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let layer = fmt::layer().with_writer(|| Raw).with_target(false).with_ansi(false).without_time();
    // The inbox says when another chat has the database, and this one must wait.
    let ours = Targets::new()
        .with_target("lullbot", level)
        .with_target("lullbot::platform::inbox", Level::INFO);
    tracing_subscriber::registry().with(layer.log_internal_errors(false)).with(ours).init();
}
