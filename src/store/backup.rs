//! A consistent copy of a SQLite database that is in use.

use std::path::Path;

use anyhow::{Context, bail};

use super::{Transition, sqlite};

/// `mark` runs on the copy, which keeps the format that the database has.
pub fn back_up(database: &Path, to: &Path, mark: impl Transition<()>) -> anyhow::Result<()> {
    if to.exists() {
        bail!("{} exists already; choose a new name", to.display());
    }
    // Written beside its place and then renamed, so that no half-made backup is ever seen there.
    let partial = tempfile::NamedTempFile::new_in(crate::support::files::folder_of(to))
        .with_context(|| format!("cannot write {}", to.display()))?;
    let source = sqlite::connect(database)?;
    source.execute("VACUUM INTO ?1", [partial.path().to_string_lossy()])?;

    let copy = rusqlite::Connection::open(partial.path())?;
    sqlite::run_in_any_format(&copy, mark)?;
    let verdict: String = copy.query_row("PRAGMA quick_check", [], |row| row.get(0))?;
    if verdict != "ok" {
        bail!("the copy is damaged: {verdict}");
    }
    drop(copy);
    partial.as_file().sync_all()?;
    partial.persist_noclobber(to)?;
    Ok(())
}
