//! `lullbot replay` and `lullbot fit`.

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
    debounce::{
        self,
        gaps::Weights,
        replay::{self, ChatLine, Score},
    },
    records::messages,
    report::{count, ratio},
    settings::{Debounce, Settings, Window, values::parse_duration},
    store::{IfMissing, Store},
    support::{files, time::Time},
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
    /// Try weights that `lullbot fit` has made, in place of the built-in ones
    #[arg(long, value_name = "FILE")]
    weights: Option<PathBuf>,
}

pub fn fit(files: &[PathBuf]) -> anyhow::Result<()> {
    let read = |file: &PathBuf| read_log(file).with_context(|| file.display().to_string());
    let logs = files.iter().map(read).collect::<anyhow::Result<Vec<_>>>()?;
    let enough = replay::ENOUGH_MESSAGES;
    ensure!(
        logs.iter().map(Vec::len).sum::<usize>() >= enough,
        "a fit takes {enough} messages or more"
    );
    Ok(write!(io::stdout(), "{}", debounce::fit::fit(&logs))?)
}

fn read_weights(file: &Path) -> anyhow::Result<Weights> {
    let read = || files::text(&fs::read(file)?)?.parse().map_err(anyhow::Error::msg);
    read().with_context(|| file.display().to_string())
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
    let own = options.weights.as_deref().map(read_weights).transpose()?;
    let weights = own.as_ref().unwrap_or(Weights::built_in());
    if options.windows {
        let mut out = io::BufWriter::new(io::stdout().lock());
        let auto = settings.debounce.with_window(Window::Auto);
        for window in replay::windows(&traffic, auto, weights, options.model_time) {
            writeln!(out, "{{\"window_ms\": {}}}", window.as_millis())?;
        }
        return Ok(out.flush()?);
    }
    let candidates = replay::candidates(settings.debounce);
    let progress = output::progress(candidates.len() as u64).with_message("replaying");
    let score = |settings| replay::score(&traffic, settings, weights, options.model_time);
    let scores: Vec<_> = progress.wrap_iter(candidates.into_iter()).map(score).collect();
    progress.finish_and_clear();
    Ok(print_scores(&scores, traffic.len())?)
}

fn print_scores(scores: &[Score], messages: usize) -> io::Result<()> {
    let row = |score: &Score| {
        let cost = format!("{:.1}%", ratio(score.generations(), messages as i64) * 100.0);
        let wait = format!("{} ms", score.wait.as_millis());
        vec![
            match score.settings.window {
                Window::Auto => format!("auto, {}", score.settings.patience),
                fixed => fixed.to_string(),
            },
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
    for score in scores.iter().filter(|score| score.settings.window == Window::Auto) {
        say!(
            "With patience = \"{}\": {} split answers, {:.1} seconds waited for each answer, and {} \
             tokens of people's words dropped, in {} prompts.",
            score.settings.patience,
            count(score.split),
            score.wait.as_secs_f64(),
            count(score.dropped_tokens),
            count(score.drops)
        )?;
    }
    let patience = |Debounce { window, patience, .. }| match window {
        Window::Auto => format!("patience = \"{patience}\"\n"),
        Window::Fixed(_) => String::new(),
    };
    match replay::advise(scores, messages) {
        Some(best) => say!(
            "\nThis waits least while catching about as many follow-ups as {}, at about its cost. Under [debounce]:\n\n{}window = \"{}\"",
            replay::USUAL,
            patience(best.settings),
            best.settings.window
        ),
        None => say!(
            "\nThere is too little data to advise: that takes {} messages and {} follow-ups.",
            replay::ENOUGH_MESSAGES,
            replay::ENOUGH_FOLLOW_UPS
        ),
    }
}

fn read_log(file: &Path) -> anyhow::Result<Vec<ChatLine>> {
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

fn read_line(line: &str) -> anyhow::Result<ChatLine> {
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
    Ok(ChatLine {
        at: Time((seconds * 1000.0).round() as i64),
        chat: plain("chat", chat)?,
        sender: plain("sender", sender)?,
        // A message with no text is a file with no caption.
        has_file: text.trim().is_empty(),
        is_forward: false,
        text,
    })
}
