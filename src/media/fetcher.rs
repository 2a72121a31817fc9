//! Fetches the files of waiting messages, once each, while their windows run.

use std::{convert::Infallible, pin::pin};

use tokio::time::{sleep, timeout};

use super::{read::read, transcriber::Transcriber};
use crate::{
    bot::{Bot, BotStore, access, budget},
    ids::{ConversationId, MediaId},
    model::Usage,
    notices::outage,
    platform::{Adapter, HearingMonitor, MediaKind},
    records::{
        CallPurpose, Conversation, FileContent, FileState, GenerationOutcome, PendingFile,
        conversations, media,
    },
    store::{Lock, Result, Signal, Tx},
    support::{jobs::Jobs, time::SECOND},
    text::tokens,
};

/// Downloads at once: in all, before a conversation's second must wait, and for one conversation.
/// The lower two keep one person's slow files from holding up another's.
const AT_ONCE: usize = 48;
const AT_ONCE_BEYOND_FIRSTS: usize = 16;
const AT_ONCE_FOR_ONE: usize = 2;
/// A file whose fetch has crashed so often is given up, since it may be the cause.
const ATTEMPTS: u32 = 3;

pub struct Fetcher<'a> {
    pub store: &'a BotStore,
    pub adapter: &'a dyn Adapter,
    pub hearing: &'a HearingMonitor,
    pub transcriber: Option<&'a Transcriber>,
}

pub async fn run(fetcher: &Fetcher<'_>) -> (Infallible, Infallible) {
    let jobs = Jobs::default();
    let fetch = async |_, file| {
        let _ = fetch(fetcher, file).await;
        fetcher.store.shared.signals.publish([Signal::Media]);
    };
    futures_util::join!(find_files(fetcher, &jobs), jobs.work(fetch))
}

async fn find_files(
    fetcher: &Fetcher<'_>,
    jobs: &Jobs<(ConversationId, MediaId), PendingFile>,
) -> Infallible {
    loop {
        let changed = pin!(fetcher.store.shared.signals.media.notified());
        let mut is_idle = false;
        if fetcher.hearing.is_caught_up() {
            let files = fetcher
                .store
                .peek(|tx, bot| media::unfetched(tx, bot.id(), bot.settings.lease.ttl))
                .await;
            is_idle = files.as_ref().is_ok_and(Vec::is_empty);
            for file in files.unwrap_or_default() {
                let busy = jobs.keys();
                let for_this_one = busy.iter().filter(|(id, _)| *id == file.conversation).count();
                let most = if for_this_one == 0 { AT_ONCE } else { AT_ONCE_BEYOND_FIRSTS };
                if busy.len() < most && for_this_one < AT_ONCE_FOR_ONE {
                    jobs.offer((file.conversation, file.id), file);
                }
            }
        }
        let _ = timeout(fetcher.store.shared.signals.patience(SECOND, is_idle), changed).await;
    }
}

async fn fetch(fetcher: &Fetcher<'_>, file: PendingFile) -> Result<()> {
    let (id, conversation, wanted) = (file.id, file.conversation, file.clone());
    let started = fetcher.store.commit(move |tx, bot| {
        let Conversation { person, is_with_people, .. } = conversations::get(tx, conversation)?;
        let is_owner = access::is_owner(tx, bot, &person)?;
        if is_with_people
            || budget::exhausted(tx, &bot.settings.budget, &person, is_owner)?.is_some()
        {
            // No model will be asked, so a transcript would be paid for in vain.
            return media::unwant(tx, conversation).map(|()| false);
        }
        media::start_fetch(tx, &wanted)
    });
    if !started.await? {
        return Ok(());
    }
    let keep_fetching = async {
        loop {
            sleep(fetcher.store.bot.settings.lease.ttl / 3).await;
            let _ = fetcher.store.commit(move |tx, _| media::renew_fetch(tx, id)).await;
        }
    };
    let content = match file.attempts {
        ATTEMPTS.. => Some(FileContent::Nothing(FileState::Broken)),
        _ => tokio::select! {
            biased;
            read = read(&file, &fetcher.store.bot.settings, fetcher.adapter, fetcher.transcriber) => read,
            never = keep_fetching => never,
        },
    };
    let speech_model = fetcher
        .transcriber
        .filter(|_| file.kind == MediaKind::Audio)
        .map(|by| by.model().to_owned());
    let save = fetcher.store.commit(move |tx, bot| match &content {
        Some(content) => save(tx, bot, &file, content, speech_model.as_deref()),
        None => wait_out(tx, bot, &file),
    });
    save.await
}

/// A transcript is booked as its text's tokens.
fn save(
    tx: &Tx,
    bot: &Bot,
    file: &PendingFile,
    content: &FileContent,
    speech_model: Option<&str>,
) -> Result<()> {
    match (media::save(tx, file.id, content)?, content, speech_model) {
        (true, FileContent::Text(text), Some(model)) => {
            let usage = Usage {
                completion_tokens: tokens::estimate(text),
                estimated: true,
                ..Usage::default()
            };
            budget::book_aside(
                tx,
                &bot.settings,
                file.conversation,
                CallPurpose::Transcript,
                model,
                &usage,
                GenerationOutcome::Used,
            )
        }
        _ => Ok(()),
    }
}

/// The transcriber is down. The file gets its attempt back, and looks abandoned in a few seconds.
fn wait_out(tx: &Tx, bot: &Bot, file: &PendingFile) -> Result<()> {
    tx.lock(Lock::Conversation(file.conversation))?;
    match outage::note(tx, bot, file.conversation)? {
        true => media::undo_fetch(
            tx,
            file,
            tx.now - bot.settings.lease.ttl + outage::LOOK_AGAIN.min(bot.settings.lease.ttl),
        ),
        false => media::save(tx, file.id, &FileContent::Nothing(FileState::Broken)).map(drop),
    }
}
