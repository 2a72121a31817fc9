//! `lullbot transcript`.

use std::io;

use anyhow::ensure;

use super::{
    output::{say, tame},
    period::{self, Period},
};
use crate::{
    records::reports::Filter,
    report::{
        View,
        transcript::{self, Line},
    },
    settings::Settings,
    store::{IfMissing, Store},
};

#[derive(clap::Args)]
pub struct Options {
    /// A person, a conversation or a group, by id or by name
    #[arg(allow_negative_numbers = true)]
    who: String,
    #[command(flatten)]
    period: Period,
    /// Print JSON Lines
    #[arg(long)]
    json: bool,
}

pub async fn transcript(settings: &Settings, options: Options) -> anyhow::Result<()> {
    ensure!(settings.admin.show_text, transcript::NEEDS_SHOW_TEXT);
    let store = Store::open(&settings.database, IfMissing::Fail).await?;
    let known = period::find(&store, settings, &options.who).await?;
    let filter = Filter { who: Some(known.who.clone()), ..options.period.filter(settings)? };
    let whole = store.report(move |tx| transcript::read(tx, &filter, u32::MAX)).await?;
    let mut lines = whole.lines.iter();
    if options.json {
        return lines.try_for_each(|line| Ok(say!("{}", serde_json::to_string(line)?)?));
    }
    say!("{} {}", known.who, tame(&known.name))?;
    let (view, mut room) = (View::of(settings), "");
    for line in lines {
        if std::mem::replace(&mut room, &line.room) != line.room {
            say!("\n— {} —", tame(room))?;
        }
        print(line, &view)?;
    }
    Ok(if room.is_empty() { say!("Nothing in this period.") } else { Ok(()) }?)
}

/// Text is indented, so that none can pass for a line of its own.
fn print(line: &Line, view: &View) -> io::Result<()> {
    let remark = if line.remark.is_empty() { String::new() } else { format!(" ({})", line.remark) };
    say!("{}  {}", view.second(line.at), tame(&(line.name.clone() + &remark)))?;
    for file in &line.files {
        say!("    [{}] {}", tame(&file.name), tame(file.spoken.as_deref().unwrap_or_default()))?;
    }
    line.text.lines().try_for_each(|text| say!("    {}", tame(text)))
}
