//! The options with which commands name a period, and whom they are about.

use anyhow::anyhow;
use jiff::tz::TimeZone;

use super::output::{remark, tame};
use crate::{
    records::reports::{Filter, directory::Known},
    report::{
        period,
        who::{self, Found},
    },
    settings::Settings,
    store::Store,
};

#[derive(clap::Args)]
pub struct Period {
    /// From this age, day or time: 2h, tuesday, 2026-03-01T14:30
    #[arg(long, value_name = "WHEN", value_parser = time)]
    since: Option<String>,
    /// Up to this age, day or time
    #[arg(long, value_name = "WHEN", value_parser = time)]
    until: Option<String>,
    /// On this day: tuesday, yesterday, 2026-03-01
    #[arg(long, value_name = "DAY", value_parser = day, conflicts_with_all = ["since", "until"])]
    on: Option<String>,
}

impl Period {
    pub fn filter(&self, settings: &Settings) -> anyhow::Result<Filter> {
        let [since, until] =
            [&self.since, &self.until].map(|end| end.as_deref().unwrap_or_default());
        match &self.on {
            Some(day) => period::on(day, &settings.time_zone()),
            None => period::between(since, until, &settings.time_zone()),
        }
        .map_err(anyhow::Error::msg)
    }
}

// These only check the words. What they mean depends on the settings' time zone.
fn time(written: &str) -> Result<String, String> {
    let checked = period::between(written, "", &TimeZone::UTC);
    checked.map(|_| written.into()).map_err(|fix| fix.replace("since: ", ""))
}

fn day(written: &str) -> Result<String, String> {
    period::on(written, &TimeZone::UTC).map(|_| written.into())
}

pub async fn find(store: &Store, settings: &Settings, written: &str) -> anyhow::Result<Known> {
    let (own, platforms) = (written.to_owned(), settings.platforms().to_vec());
    let found = store.report(move |tx| who::find(tx, &platforms, &own)).await?;
    if matches!(found, Found::Unseen(_)) {
        remark(who::nobody(written));
    }
    found.one(written).map_err(|fix| anyhow!(tame(&fix)))
}
