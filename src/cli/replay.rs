//! `lullbot replay`.

use std::{
    fs,
    io::{self, Read, Write},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, anyhow, ensure};
use serde::Deserialize;
use serde_json::Value;

use super::output::{self, say};
use crate::{
    debounce::replay::{self, Said, Score},
    files,
    records::messages,
    report::{count, ratio},
    settings::{Debounce, Settings, Window, values::parse_duration},
    store::{IfMissing, Store},
    time::Time,
};

#[derive(clap::Args)]
pub struct Options {
    /// JSON Lines with `at` in Unix seconds, `chat`, `sender` and `text`, or - for standard input
    /// [default: the stored traffic]
    file: Option<PathBuf>,
    /// Print the window that "auto" would have chosen for each line
    #[arg(long)]
    windows: bool,
    /// How long the model takes to answer
    #[arg(long, default_value = "2s", value_name = "TIME", value_parser = parse_duration)]
    model_time: Duration,
}

pub async fn replay(settings: &Settings, options: Options) -> anyhow::Result<()> {
    let traffic = match &options.file {
        Some(file) => read_log(file).with_context(|| file.display().to_string())?,
        None => {
            Store::open(&settings.database, IfMissing::Fail)
                .await?
                .report(messages::traffic)
                .await?
        }
    };
    let with = |window| Debounce { window, ..settings.debounce };
    if options.windows {
        let mut out = io::BufWriter::new(io::stdout().lock());
        for window in replay::windows(&traffic, with(Window::Auto)) {
            writeln!(out, "{{\"window_ms\": {}}}", window.as_millis())?;
        }
        return Ok(out.flush()?);
    }
    let candidates = replay::candidates(settings.debounce);
    let progress = output::progress(candidates.len() as u64).with_message("replaying");
    let score = |window| replay::score(&traffic, with(window), options.model_time);
    let scores: Vec<_> = progress.wrap_iter(candidates.into_iter()).map(score).collect();
    progress.finish_and_clear();
    Ok(print_scores(&scores, traffic.len())?)
}

fn print_scores(scores: &[Score], messages: usize) -> io::Result<()> {
    let row = |score: &Score| {
        let cost = format!("{:.1}%", ratio(score.generations(), messages as i64) * 100.0);
        let wait = format!("{} ms", score.wait.as_millis());
        vec![
            score.window.to_string(),
            wait,
            count(score.caught),
            count(score.split),
            count(score.drops),
            cost,
        ]
    };
    let header = ["window", "wait", "follow-ups caught", "split answers", "drops", "cost"];
    say!(
        "{} messages\n\n{}\n",
        count(messages as i64),
        output::table(&header, scores.iter().map(row))
    )?;
    say!(
        "Wait is the mean window of a last message. Cost is generations, against one for each message.\n"
    )?;
    match replay::advise(scores, messages) {
        Some(best) => say!(
            "This waits least while catching about as many follow-ups as {}, at about its cost. Under [debounce]:\n\nwindow = \"{}\"",
            replay::USUAL,
            best.window
        ),
        None => say!(
            "There is too little data to advise: that takes {} messages and {} follow-ups.",
            replay::ENOUGH_MESSAGES,
            replay::ENOUGH_FOLLOW_UPS
        ),
    }
}

fn read_log(file: &Path) -> anyhow::Result<Vec<Said>> {
    let mut bytes = Vec::new();
    match file == Path::new("-") {
        true => io::stdin().read_to_end(&mut bytes)?,
        false => fs::File::open(file)?.read_to_end(&mut bytes)?,
    };
    let text = files::text(&bytes)?;
    let progress = output::progress(text.len() as u64).with_message("reading");
    // Logs joined end to end have a byte-order mark at each seam.
    let lines = text
        .lines()
        .inspect(|line| progress.inc(line.len() as u64))
        .map(|line| line.trim_start_matches('\u{feff}'));
    let filled = lines.enumerate().filter(|(_, line)| !line.trim().is_empty());
    let traffic = filled
        .map(|(at, line)| read_line(line).with_context(|| format!("line {}", at + 1)))
        .collect();
    progress.finish_and_clear();
    traffic
}

fn read_line(line: &str) -> anyhow::Result<Said> {
    #[derive(Deserialize)]
    #[serde(expecting = "one object on each line")]
    struct Line {
        at: Value,
        chat: Value,
        sender: Value,
        text: Value,
    }
    let Line { at, chat, sender, text } = serde_json::from_str(line).map_err(|error| {
        anyhow!("{}", error.to_string().replace(" at line 1 column", " at column"))
    })?;
    // Exports write ids and times as numbers or as text.
    let plain = |name: &str, value: Value| match value {
        Value::String(text) => Ok(text),
        Value::Number(number) => Ok(number.to_string()),
        Value::Null if name == "text" => Ok(String::new()),
        _ => Err(anyhow!("`{name}` must be text or a number")),
    };
    let seconds: f64 =
        plain("at", at)?.trim().parse().ok().context("`at` must be a number of Unix seconds")?;
    ensure!(
        (0.0..1e11).contains(&seconds),
        "`at` must be in Unix seconds; {seconds} is out of range, and may be milliseconds"
    );
    let text = plain("text", text)?;
    Ok(Said {
        at: Time((seconds * 1000.0).round() as i64),
        chat: plain("chat", chat)?,
        sender: plain("sender", sender)?,
        // A message with no text is a file with no caption.
        has_file: text.trim().is_empty(),
        is_forward: false,
        text,
    })
}
