//! Reads a file in a child process, with limits on its time and memory.

use std::{
    io::{self, Read, Write},
    process::{Command, Stdio},
    sync::mpsc,
    thread,
    time::Duration,
};

use super::{Block, Document, Format, Result, Unreadable, damaged, parse};
use crate::text::tokens;

const MOST_TIME: Duration = Duration::from_secs(15);
const MOST_MEMORY: u64 = 1 << 30;
/// How Rust exits after a panic. Running out of memory or stack kills it with a signal.
const PANICKED: i32 = 101;

pub(super) fn read(file: &[u8], format: Format, most_tokens: i64) -> Result<Document> {
    ask_child(file, format, most_tokens).map_err(|error| Unreadable::NoReader(error.to_string()))?
}

fn ask_child(file: &[u8], format: Format, most_tokens: i64) -> io::Result<Result<Document>> {
    // After an upgrade has replaced the binary, this link still leads to the one that is running.
    let program =
        if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
    let mut child = Command::new(program)
        .args(["read-document", &format.to_string(), &most_tokens.to_string()])
        .env_clear()
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()?;
    let (mut input, output) =
        child.stdin.take().zip(child.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
    let (done, answer) = mpsc::channel();
    thread::scope(|scope| {
        scope.spawn(move || {
            let _ = input.write_all(file);
            drop(input);
            done.send(serde_json::from_reader(io::BufReader::new(output)))
        });
        let answer = answer.recv_timeout(MOST_TIME);
        if answer.is_err() {
            child.kill()?;
        }
        Ok(match (answer, child.wait()?.code()) {
            (Ok(Ok(answer)), _) => answer,
            (_, Some(PANICKED)) => Err(damaged("its reader could not make sense of it")),
            _ => Err(Unreadable::TooCostly),
        })
    })
}

/// The child's side: a file comes on standard input, and JSON goes to standard output.
pub fn serve(format: Format, most_tokens: i64) -> anyhow::Result<()> {
    #[cfg(target_os = "linux")]
    rlimit::Resource::AS.set(MOST_MEMORY, MOST_MEMORY)?;
    // This ends a loop even if the parent is gone.
    #[cfg(unix)]
    rlimit::Resource::CPU.set(MOST_TIME.as_secs() + 1, MOST_TIME.as_secs() + 1)?;
    let mut file = Vec::new();
    io::stdin().read_to_end(&mut file)?;
    let answer = parse(&file, format).map(|document| cut(document, most_tokens));
    Ok(io::stdout().write_all(&serde_json::to_vec(&answer)?)?)
}

fn cut(document: Document, most_tokens: i64) -> Document {
    let text = document.to_string();
    match tokens::ends(&text, most_tokens) {
        ends if ends == text => document,
        ends => Document { blocks: vec![Block::Paragraph(ends.into())], ..document },
    }
}
