//! `lullbot knowledge`.

use std::sync::Arc;

use anyhow::bail;

use super::output::{remark, say, tame};
use crate::{
    ids::ConversationId,
    knowledge::{self, Library, Meaning, Query, taught::Taught},
    settings::{Database, Settings},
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
    let if_missing =
        if settings.embedder().is_some() { IfMissing::Create } else { IfMissing::Fail };
    let store = match (&settings.database, if_missing) {
        (Database::File(path), IfMissing::Fail) if !path.exists() => None,
        (database, _) => Some(Store::open(database, if_missing).await?),
    };
    let (zone, mut taught) = (settings.time_zone(), Default::default());
    if let Some(store) = &store {
        taught = store.report(move |tx| Taught::default().read_again(tx, &zone)).await?;
    }
    let (shelf, problems) = knowledge::read(&settings.knowledge, taught.1).await?;
    problems.iter().for_each(|problem| remark(tame(problem)));
    taught.0.facts.iter().try_for_each(|fact| say!("{}", tame(fact)))?;
    match &settings.knowledge.folder {
        _ if shelf.files > 0 || !taught.0.facts.is_empty() => {}
        Some(folder) => bail!("{} has no file that can be read", folder.display()),
        None => bail!("there are no documents; under [knowledge], set folder = \"knowledge\""),
    }
    let (query, tokens) =
        (Query::new(&words.join(" ")), settings.passage_tokens(settings.prompt_limit()));
    let found = match (shelf.whole(tokens)?, store) {
        (Some(whole), _) => whole,
        (None, None) => shelf.search(&query, &[], tokens)?,
        (None, Some(store)) => {
            let meaning = Meaning::from_settings(&settings, &store);
            let library = Library::new(settings.clone(), store, meaning).with_shelf(shelf);
            super::logging::start(&settings.log);
            embed_the_rest(&library).await;
            library.search(query, tokens, ConversationId(0)).await.unwrap_or_default()
        }
    };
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

pub async fn embed_the_rest(library: &Library) {
    match library.embed_the_rest().await {
        Ok(0) => {}
        Ok(left) => remark(format_args!("The running bot has yet to embed {left} passages.")),
        Err(error) => {
            remark(format_args!("Some passages have no vector: {}", tame(&format!("{error:#}"))))
        }
    }
}
