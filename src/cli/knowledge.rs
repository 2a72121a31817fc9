//! `lullbot knowledge`.

use std::sync::Arc;

use anyhow::Context;

use super::output::{remark, say, tame};
use crate::{
    ids::ConversationId,
    knowledge::{self, Library, Meaning, Query, Shelf},
    settings::Settings,
    store::{IfMissing, Store},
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
    settings: Arc<Settings>,
    Action::Search { words }: Action,
) -> anyhow::Result<()> {
    let folder = settings.knowledge.folder.as_ref();
    let folder =
        folder.context("there are no documents; under [knowledge], set folder = \"knowledge\"")?;
    let (shelf, problems) = knowledge::read(&settings.knowledge).await?;
    problems.iter().for_each(|problem| remark(tame(problem)));
    anyhow::ensure!(shelf.files > 0, "{} has no file that can be read", folder.display());
    let tokens = settings.passage_tokens(settings.prompt_limit());
    let meaning =
        if shelf.fits_whole(tokens)? { None } else { with_vectors(&settings, &shelf).await? };
    let found = Library::of(shelf, meaning)
        .search(Query::new(&words.join(" ")), tokens, ConversationId(0))
        .await;
    found
        .lack_of_meaning
        .iter()
        .for_each(|cause| remark(format_args!("By spelling alone: {}", tame(cause))));
    match found.count() {
        0 => remark("Nothing matches."),
        _ if found.is_whole => remark("The folder is small, so the model gets all of it."),
        _ => {}
    }
    Ok(format!("{found:#}").lines().try_for_each(|line| say!("{}", tame(line)))?)
}

/// Embeds the passages that have no vector yet, and stores them for the bot.
async fn with_vectors(settings: &Arc<Settings>, shelf: &Shelf) -> anyhow::Result<Option<Meaning>> {
    if settings.embedder().is_none() {
        return Ok(None);
    }
    super::logging::start(&settings.log);
    let store = Store::open(&settings.database, IfMissing::Create).await?;
    let Some(meaning) = Meaning::from_settings(settings, &store) else { return Ok(None) };
    match meaning.fill(shelf).await {
        Ok(0) => {}
        Ok(left) => remark(format_args!("The running bot has yet to embed {left} passages.")),
        Err(error) => {
            remark(format_args!("Some passages have no vector: {}", tame(&format!("{error:#}"))))
        }
    }
    Ok(Some(meaning))
}
