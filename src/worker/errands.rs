//! Runs the owners' commands that need a download or a model: `/teach` with a file, and `/try`.
//! They run one at a time, so that of two files with one name the later is kept.

use std::{convert::Infallible, pin::pin};

use tokio::{
    task::spawn_blocking,
    time::{sleep, timeout},
};

use crate::{
    bot::{Bot, FilledPhrase, Phrase},
    document::{self, Cause, Document, Format, Unreadable},
    knowledge,
    media::{self, image},
    notices,
    platform::DownloadError,
    records::{
        Body, Errand, FileReference, LessonKind, Purpose, Task, conversations, errands,
        lessons::{self, NewLesson},
    },
    store::{Lock, Result, Tx},
    support::time::{MINUTE, SECOND},
    text::tokens,
    turn::{Context, Responder, Trial},
};

/// An errand that has crashed so often is given up, since it may be the cause.
const ATTEMPTS: u32 = 3;
const MOST_TOKENS: i64 = 5_000_000;

/// What an errand has come to, before it is stored.
enum Outcome {
    File { name: String, blocks: String, remarks: Vec<FilledPhrase> },
    Picture { words: String, image: Vec<u8> },
    Tried(Trial),
    Refused(FilledPhrase),
}

pub async fn run(context: Context<'_>, responder: &dyn Responder) -> Infallible {
    let store = context.store;
    loop {
        let added = pin!(store.shared.signals.errands.notified());
        let Ok(Some(errand)) = store.peek(|tx, bot| errands::first(tx, bot.id())).await else {
            let _ = timeout(MINUTE, added).await;
            continue;
        };
        let id = errand.id;
        if store.commit(move |tx, bot| errands::start(tx, id, bot.settings.lease.ttl)).await.ok()
            != Some(true)
        {
            sleep(SECOND).await;
            continue;
        }
        let renew = async {
            loop {
                sleep(store.bot.settings.lease.ttl / 3).await;
                let _ = store.commit(move |tx, _| errands::renew(tx, id)).await;
            }
        };
        let outcome = tokio::select! {
            biased;
            outcome = carry_out(context, responder, &errand) => outcome,
            never = renew => never,
        };
        let _ = store.commit(move |tx, bot| finish(tx, bot, &errand, &outcome)).await;
    }
}

async fn carry_out(context: Context<'_>, responder: &dyn Responder, errand: &Errand) -> Outcome {
    match &errand.task {
        _ if errand.attempts >= ATTEMPTS => {
            Outcome::Refused(Phrase::TrialFailed.with("cause", "it crashed again and again"))
        }
        Task::Try { question } => {
            Outcome::Tried(responder.try_out(question, errand.conversation).await)
        }
        Task::Teach { file, words } => read(context, file, words)
            .await
            .unwrap_or_else(|phrase| Outcome::Refused(phrase.with("name", &file.name))),
    }
}

async fn read(context: Context<'_>, file: &FileReference, words: &str) -> Result<Outcome, Phrase> {
    let limit = context.store.bot.settings.limits.file_bytes();
    let bytes = media::download(context.adapter, &file.reference, limit).await.map_err(
        |error| match error {
            DownloadError::TooLarge => Phrase::FileTooLarge,
            _ => Phrase::FileBroken,
        },
    )?;
    if infer::is_image(&bytes) {
        let image =
            image::prepare(bytes).await.ok().and_then(Result::ok).ok_or(Phrase::FileBroken)?;
        return if words.is_empty() {
            Err(Phrase::PictureNeedsWords)
        } else {
            Ok(Outcome::Picture { words: words.into(), image })
        };
    }
    let format = Format::of_content(&bytes)
        .or(Format::of_name(&file.name))
        .ok_or(Phrase::FileUnsupported)?;
    let read = spawn_blocking(move || document::read(&bytes, format, MOST_TOKENS))
        .await
        .map_err(|_| Phrase::FileBroken)?;
    let document = read.map_err(|cause| match cause {
        Unreadable::Unsupported => Phrase::FileUnsupported,
        Unreadable::NotText => Phrase::FileNotUnicode,
        Unreadable::Locked => Phrase::FileLocked,
        Unreadable::Draft => Phrase::FileDraft,
        Unreadable::Empty | Unreadable::Textless(_) => Phrase::FileTextless,
        Unreadable::TooCostly => Phrase::FileTooLarge,
        Unreadable::Damaged(_) | Unreadable::NoReader(_) => Phrase::FileBroken,
    })?;
    let mut remarks = remarks_on(&document).ok_or(Phrase::FileTooLarge)?;
    let (folder, name) = (context.store.bot.settings.knowledge.folder.clone(), file.name.clone());
    if let Ok(true) =
        spawn_blocking(move || folder.is_some_and(|folder| knowledge::has_file(&folder, &name)))
            .await
    {
        remarks.insert(0, Phrase::TaughtOverFolder.into());
    }
    remarks.extend((!words.is_empty()).then(|| Phrase::TaughtWithoutWords.into()));
    Ok(Outcome::File {
        name: file.name.clone(),
        blocks: serde_json::json!(document.blocks).to_string(),
        remarks,
    })
}

/// What was read, and what was left out. Nothing if it was cut.
fn remarks_on(document: &Document) -> Option<Vec<FilledPhrase>> {
    let text = document.to_string();
    let omissions = document.omissions.iter().map(|omission| {
        let phrase = match omission.cause {
            Cause::Hidden => Phrase::LeftOutHidden,
            Cause::Picture | Cause::Embedded | Cause::UnknownLetters => Phrase::LeftOutUnread,
            Cause::Uncalculated => Phrase::LeftOutUncalculated,
            Cause::UnknownFormatting => Phrase::LeftOutDoubtful,
        };
        phrase.with("places", omission.where_it_is())
    });
    let read = [
        Phrase::TaughtLines.with("count", text.lines().filter(|line| !line.is_empty()).count()),
        Phrase::TaughtStart.with("text", tokens::whole_lines(&text, 60).trim()),
    ];
    (!text.contains(tokens::CUT)).then(|| read.into_iter().chain(omissions).collect())
}

/// Stores the lesson, if there is one, and responds.
fn finish(tx: &Tx, bot: &Bot, errand: &Errand, outcome: &Outcome) -> Result<()> {
    tx.lock(Lock::Conversation(errand.conversation))?;
    if !errands::finish(tx, errand.id)? {
        return Ok(());
    }
    let owner = conversations::get(tx, errand.conversation)?;
    let lines = match outcome {
        Outcome::Refused(words) => vec![words.clone()],
        Outcome::Tried(Trial { answer, layout, remarks }) => {
            if !answer.is_empty() {
                layout.iter().try_for_each(|layout| layout.store_files(tx, owner.id))?;
                let body = Body::answer(
                    answer.clone(),
                    layout.as_ref().map(|layout| layout.sections.clone()),
                );
                notices::push(tx, bot, owner.id, &Purpose::Notice, &body, errand.reply_to)?;
            }
            remarks.clone()
        }
        Outcome::Picture { words, image } => {
            let number = lessons::add(tx, &NewLesson::Picture { words, image }, &owner.person)?;
            vec![Phrase::Taught.with("fact", format!("#{number} 🖼 {words}"))]
        }
        Outcome::File { name, blocks, remarks } => {
            tx.lock(Lock::Teaching)?;
            let mut replaced = lessons::in_use(tx)?;
            replaced.retain(|old| {
                old.kind == LessonKind::File && old.words.to_lowercase() == name.to_lowercase()
            });
            replaced.iter().try_for_each(|old| lessons::remove(tx, old.id))?;
            let number = lessons::add(tx, &NewLesson::File { name, blocks }, &owner.person)?;
            let replaced = replaced.iter().map(|old| Phrase::TaughtInPlace.with("number", old.id));
            [Phrase::Taught.with("fact", format!("#{number} 📎 {name}"))]
                .into_iter()
                .chain(replaced)
                .chain(remarks.clone())
                .collect()
        }
    };
    let text = bot.phrases.book(owner.language.as_deref()).lines(&lines).join("\n");
    notices::tell(tx, bot, owner.id, &text, errand.reply_to)
}
