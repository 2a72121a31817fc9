//! `lullbot knowledge`.

use anyhow::Context;

use super::output::{remark, say, tame};
use crate::{
    knowledge::{self, Query},
    settings::Settings,
};

#[derive(clap::Subcommand)]
pub enum Action {
    /// Show the passages that the model would get for a question
    Search {
        #[arg(required = true, allow_negative_numbers = true)]
        words: Vec<String>,
    },
}

pub async fn knowledge(
    settings: &Settings,
    Action::Search { words }: Action,
) -> anyhow::Result<()> {
    let folder = settings.knowledge.folder.as_ref();
    let folder =
        folder.context("there are no documents; under [knowledge], set folder = \"knowledge\"")?;
    let (shelf, problems) = knowledge::read(folder).await?;
    problems.iter().for_each(|problem| remark(tame(problem)));
    anyhow::ensure!(shelf.files > 0, "{} has no file that can be read", folder.display());
    let tokens = knowledge::share_of(settings.prompt_limit());
    let found = shelf.excerpts(&Query::new(&words.join(" ")), tokens)?;
    match found.count() {
        0 => remark("Nothing matches."),
        _ if found.is_whole => remark("The folder is small, so the model gets all of it."),
        _ => {}
    }
    Ok(found.to_string().lines().try_for_each(|line| say!("{}", tame(line)))?)
}
