//! `lullbot why`.

use super::{
    output::{remark, say, tame},
    period::{self, Period},
};
use crate::{
    records::{
        Outcome,
        reports::{Filter, Who, timeline::MessageRow},
    },
    report::{
        View,
        story::{self, StoryEvent},
    },
    settings::Settings,
    store::{IfMissing, Store},
    support::time::{DAY, MINUTE, Time},
    text::tokens,
};

#[derive(clap::Args)]
pub struct Options {
    /// A person or a group, by id or by name, or the id of a forum or a server [default period: 7d]
    #[arg(allow_negative_numbers = true)]
    person: String,
    #[command(flatten)]
    period: Period,
}

pub async fn why(settings: &Settings, options: Options) -> anyhow::Result<()> {
    let (store, view) =
        (Store::open(&settings.database, IfMissing::Fail).await?, &View::of(settings));
    let known = period::find(&store, settings, &options.person).await?;
    let mut filter = Filter { who: Some(known.who.clone()), ..options.period.filter(settings)? };
    if filter.since.is_none() {
        let since = *filter.since.insert(filter.until.unwrap_or_else(Time::now) - DAY * 7);
        remark(format_args!(
            "These are seven days, from {}. --since shows earlier ones.",
            view.minute(since)
        ));
    }
    let story = store.report(move |tx| story::tell(tx, &filter)).await?;

    say!("{} {}", known.who, tame(&known.name))?;
    for event in &story.events {
        let (what, mut words) = match event {
            StoryEvent::Message(message) => ("message", describe(message, view)),
            StoryEvent::Remark(remark) => (remark.kind.into(), remark.in_words()),
            StoryEvent::Generation(generation) => ("  model", generation.in_words()),
            StoryEvent::Conflict(entry) => {
                ("  conflict", format!("{}: {}", entry.kind, entry.detail))
            }
            StoryEvent::Downtime { until, .. } => ("down", story::downtime_in_words(*until, view)),
        };
        match (event, event.conversation().and_then(|id| story.places.get(&id))) {
            (_, Some(place)) if matches!(known.who, Who::Group(_)) => {
                words += &format!(" ({})", place.person())
            }
            (StoryEvent::Message(_), Some(place)) if place.label.contains('@') => {
                words += &format!(" ({})", place.room())
            }
            _ => {}
        }
        say!("{}  {what:10}  {}", view.second(event.at()), tame(&words))?;
    }
    if !story.events.iter().any(|event| matches!(event, StoryEvent::Message(_))) {
        say!(
            "No message of theirs reached the bot in this period. In a group without access, only mentions are recorded."
        )?;
    } else if view.shows_text {
        remark(format_args!("`lullbot transcript {}` shows the answers.", known.who));
    }
    if let Some(cut_at) = story.cut_at {
        remark(format_args!("These are the latest messages. --until {cut_at} shows earlier ones."));
    }
    Ok(())
}

fn describe(message: &MessageRow, view: &View) -> String {
    let mut words = message.outcome.in_words().to_owned();
    if (view.shows_text || message.outcome == Outcome::Command) && !message.text.is_empty() {
        words += &format!(": \"{}\"", tokens::ends(&message.text, 40));
    }
    if message.is_erased_later() {
        words += &format!(" ({})", crate::report::ERASED_LATER);
    }
    if message.at.since(message.sent_at) > MINUTE {
        words += &format!(" (sent {})", view.second(message.sent_at));
    }
    words
}
