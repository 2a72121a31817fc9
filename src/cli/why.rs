//! `lullbot why`.

use anyhow::bail;

use super::{
    conflicts::Period,
    output::{remark, say, tame},
};
use crate::{
    ids::Subject,
    records::{
        messages::Outcome,
        reports::{Filter, timeline::Message},
    },
    report::story::{self, Event},
    settings::Settings,
    store::{IfMissing, Store},
    time::MINUTE,
    tokens,
};

#[derive(clap::Args)]
pub struct Options {
    /// Their id, with or without its platform, or their name [default period: 7d]
    person: String,
    #[command(flatten)]
    period: Period,
}

pub async fn why(settings: &Settings, options: Options) -> anyhow::Result<()> {
    let store = Store::open(&settings.database, IfMissing::Fail).await?;
    let (written, platforms) = (options.person.trim().to_owned(), settings.platforms().to_vec());
    let people = store.report(move |tx| story::find_people(tx, &platforms, &written)).await?;
    let (person, name) = match (&people[..], Subject::parse(&options.person, settings.platforms()))
    {
        ([one], _) => one.clone(),
        // Nothing of theirs has ever arrived, and downtime may be why.
        ([], Ok(id)) => (id, String::new()),
        ([], Err(_)) => bail!(
            "nobody called `{}` is on record; try their id, which /id shows them",
            options.person
        ),
        (several, _) => {
            let ids: Vec<_> = several.iter().map(|(id, _)| id.as_str()).collect();
            bail!("`{}` could be any of {}; give one of these ids", options.person, ids.join(", "))
        }
    };
    let filter = Filter { conversation: Some(person.to_string()), ..options.period.filter() };
    let events = store.report(move |tx| story::tell(tx, &filter)).await?;

    say!("{person} {}", tame(&name))?;
    for event in &events {
        let (what, words) = match event {
            Event::Message(message) => ("message", describe(message, settings.admin.show_text)),
            Event::Generation(generation) => ("  model", generation.in_words()),
            Event::Conflict(entry) => ("  conflict", format!("{}: {}", entry.kind, entry.detail)),
            Event::Downtime { until, .. } => ("down", story::downtime_in_words(*until)),
        };
        say!("{}  {what:10}  {}", event.at().local("%a %Y-%m-%d %H:%M:%S"), tame(&words))?;
    }
    match events.iter().filter(|event| matches!(event, Event::Message(_))).count() {
        0 => say!(
            "No message of theirs reached the bot in this period. In a group without access, only mentions are recorded."
        )?,
        shown if shown >= story::MOST as usize => {
            remark("These are the latest messages. --until shows earlier ones.")
        }
        _ => {}
    }
    Ok(())
}

fn describe(message: &Message, shows_text: bool) -> String {
    let mut words = message.outcome.in_words().to_owned();
    if (shows_text || message.outcome == Outcome::Command) && !message.text.is_empty() {
        words += &format!(": \"{}\"", tokens::head(&message.text, 20));
    }
    if let Some((_, room)) = message.conversation.split_once('@') {
        words += &format!(" (in {room})");
    }
    if message.at.since(message.sent_at) > MINUTE {
        words += &format!(" (sent {})", message.sent_at.local("%a %H:%M:%S"));
    }
    words
}
