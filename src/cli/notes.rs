//! `lullbot notes`. Every change is a compare-and-set, like the model's and the agents'.

use std::{
    fs,
    io::{self, Read, Write as _},
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, bail, ensure};

use super::output::{self, remark, say};
use crate::{
    adapters,
    ids::{NoteId, NoteVersion, Scope},
    notes::{
        Change, LARGEST_NOTE, Write,
        compare_and_set::{self, Author, WriteRefusal},
    },
    records::{Note, notes},
    report::View,
    settings::Settings,
    store::{IfMissing, Store},
    support::files,
};

/// A NOTE is `scope/name`, or just the name of a shared one.
#[derive(clap::Subcommand)]
pub enum Action {
    /// List the notes of one scope, or of all
    List {
        #[arg(value_parser = scope)]
        scope: Option<Scope>,
    },
    /// Print a note
    Show {
        /// `scope/name`, or just the name of a shared note
        #[arg(value_parser = note)]
        note: NoteId,
        /// Print this earlier version
        #[arg(long = "version", value_name = "N")]
        at: Option<i64>,
    },
    /// Change a note in $VISUAL or $EDITOR
    Edit {
        #[arg(value_parser = note)]
        note: NoteId,
    },
    /// Write a note from a file, or from standard input
    Put {
        #[arg(value_parser = note)]
        note: NoteId,
        file: Option<PathBuf>,
        /// The version that you read. Without it, the note must be new
        #[arg(long, value_name = "N", conflicts_with = "append")]
        if_version: Option<i64>,
        /// Add to the note's end
        #[arg(long)]
        append: bool,
    },
    /// Delete a note. Its versions are kept, so `restore` can bring it back
    Delete {
        #[arg(value_parser = note)]
        note: NoteId,
        /// Delete it only if it is still at this version
        #[arg(long, value_name = "N")]
        if_version: Option<i64>,
    },
    /// List a note's versions, and who wrote them
    History {
        #[arg(value_parser = note)]
        note: NoteId,
    },
    /// Make an earlier version's text the newest
    Restore {
        #[arg(value_parser = note)]
        note: NoteId,
        version: i64,
    },
}

fn scope(written: &str) -> Result<Scope, String> {
    Scope::parse(written, &adapters::id_forms())
}

fn note(written: &str) -> Result<NoteId, String> {
    NoteId::parse(written, &adapters::id_forms())
}

pub async fn notes(settings: &Settings, action: Action) -> anyhow::Result<()> {
    let may_create = matches!(action, Action::Put { .. } | Action::Edit { .. });
    let store = &Store::open(
        &settings.database,
        if may_create { IfMissing::Create } else { IfMissing::Fail },
    )
    .await?;
    let view = View::of(settings);
    match action {
        Action::List { scope } => {
            let notes = store.report(move |tx| notes::list(tx, scope.as_ref(), u32::MAX)).await?;
            let row = |note: notes::NoteSummary| {
                vec![
                    note.id.to_string(),
                    note.version.to_string(),
                    note.characters.to_string(),
                    view.minute(note.at),
                    note.author,
                ]
            };
            say!(
                "{}",
                output::table(
                    &["note", "version", "characters", "changed", "by"],
                    notes.into_iter().map(row)
                )
            )?;
        }
        Action::Show { note, at: Some(version) } => {
            print_text(&text_at(store, &note, version).await?)?
        }
        Action::Show { note, at: None } => {
            let found = read(store, &note).await?.with_context(|| missing(&note))?;
            remark(format_args!("{note}, version {}", found.version));
            print_text(&found.text)?;
        }
        Action::History { note } => {
            let id = note.clone();
            let versions = store.report(move |tx| notes::history(tx, &id, 0, u32::MAX)).await?;
            ensure!(!versions.is_empty(), missing(&note));
            let row = |past: notes::Past| {
                vec![
                    past.version.to_string(),
                    view.minute(past.at),
                    past.how,
                    past.author,
                    past.tokens.to_string(),
                ]
            };
            say!(
                "{}",
                output::table(
                    &["version", "when", "how", "by", "tokens"],
                    versions.into_iter().rev().map(row)
                )
            )?;
        }
        Action::Edit { note } => edit(store, note).await?,
        Action::Put { note, file, if_version, append } => {
            let text = read_input(file.as_deref())?;
            let base = if_version.map(NoteVersion);
            let change = if append {
                Change::Append(text)
            } else {
                Change::Replace { base, text, may_merge: true }
            };
            commit(store, Write { note, change }).await?;
        }
        Action::Delete { note, if_version } => {
            let current = read(store, &note).await?.with_context(|| missing(&note))?.version;
            commit(
                store,
                Write {
                    note,
                    change: Change::Delete { base: if_version.map_or(current, NoteVersion) },
                },
            )
            .await?;
        }
        Action::Restore { note, version } => {
            let base = read(store, &note).await?.map(|current| current.version);
            let text = text_at(store, &note, version).await?;
            commit(store, Write { note, change: Change::Replace { base, text, may_merge: false } })
                .await?;
        }
    }
    Ok(())
}

async fn edit(store: &Store, note: NoteId) -> anyhow::Result<()> {
    let (base, before) = read(store, &note).await?.map(|note| (note.version, note.text)).unzip();
    let before = before.unwrap_or_default();
    let mut draft = tempfile::Builder::new().prefix("lullbot-note-").suffix(".md").tempfile()?;
    draft.write_all(before.as_bytes())?;
    let editor = ["VISUAL", "EDITOR"]
        .iter()
        .find_map(|name| std::env::var(name).ok().filter(|editor| !editor.trim().is_empty()));
    // The editor's name may carry arguments. The path is one of its own, and is never parsed.
    let script = format!("{} \"$1\"", editor.as_deref().unwrap_or("vi"));
    let status = Command::new("sh").args(["-c", &script, "sh"]).arg(draft.path()).status()?;
    let save = async {
        ensure!(status.success(), "the editor failed ({status}); set $EDITOR to another");
        match read_input(Some(draft.path()))? {
            text if text == before => Ok(say!("Nothing changed.")?),
            text => {
                commit(
                    store,
                    Write { note, change: Change::Replace { base, text, may_merge: true } },
                )
                .await
            }
        }
    };
    let Err(error) = save.await else { return Ok(()) };
    bail!("{error:#}\nYour text is kept in {}", draft.keep()?.1.display())
}

async fn commit(store: &Store, write: Write) -> anyhow::Result<()> {
    let (note, is_blind) =
        (write.note.clone(), matches!(write.change, Change::Replace { base: None, .. }));
    let is_deletion = write.change.text().is_none();
    let author = Author { name: "the command line".into(), ..Author::default() };
    match store.write(move |tx| compare_and_set::write(tx, &write, &author)).await? {
        Ok(_) if is_deletion => Ok(say!("{note} is deleted.")?),
        Err(WriteRefusal::Mismatch(Some(Note { version, .. }))) if is_deletion => {
            bail!("{note} is at version {version} now, so it was not deleted")
        }
        Ok(written) if written.is_merged => Ok(say!(
            "{note} is now version {}, merged with changes made meanwhile.",
            written.version
        )?),
        Ok(written) => Ok(say!("{note} is now version {}.", written.version)?),
        Err(WriteRefusal::Mismatch(Some(Note { version, .. }))) => {
            let cause = if is_blind {
                "exists already"
            } else {
                "was changed by someone else, in the same place"
            };
            bail!(
                "{note} {cause}, so nothing was written. Read version {version}; to replace it, use `put --if-version {version}`"
            )
        }
        Err(WriteRefusal::Mismatch(None)) => {
            bail!("{note} does not exist any more, so nothing was written; `put` creates it")
        }
        Err(refusal) => bail!("{refusal}, so nothing was written"),
    }
}

async fn read(store: &Store, note: &NoteId) -> anyhow::Result<Option<Note>> {
    let note = note.clone();
    Ok(store.report(move |tx| notes::read(tx, &note)).await?)
}

async fn text_at(store: &Store, note: &NoteId, version: i64) -> anyhow::Result<String> {
    let id = note.clone();
    let text = store.report(move |tx| notes::text_at(tx, &id, NoteVersion(version))).await?;
    text.with_context(|| {
        format!("{note} has no text at version {version}; `notes history` lists its versions")
    })
}

fn read_input(file: Option<&Path>) -> anyhow::Result<String> {
    let source: Box<dyn Read> = match file.filter(|file| *file != Path::new("-")) {
        Some(file) => Box::new(
            fs::File::open(file).with_context(|| format!("cannot read {}", file.display()))?,
        ),
        None => Box::new(io::stdin()),
    };
    // UTF-16 takes up to twice the bytes.
    let (mut bytes, most) = (Vec::new(), LARGEST_NOTE * 2 + 4);
    source.take(most as u64).read_to_end(&mut bytes)?;
    ensure!(bytes.len() < most, WriteRefusal::TooLarge);
    Ok(files::text(&bytes).context("cannot read the note")?.replace("\r\n", "\n"))
}

/// Exactly as stored for a pipe, and tamed for a terminal.
fn print_text(text: &str) -> io::Result<()> {
    if io::IsTerminal::is_terminal(&io::stdout()) {
        return text.lines().try_for_each(|line| say!("{}", output::tame(line)));
    }
    io::stdout().write_all(text.as_bytes())
}

fn missing(note: &NoteId) -> String {
    format!("there is no note {note}; `lullbot notes list` shows those there are")
}
