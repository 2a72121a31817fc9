//! `lullbot backup` and `lullbot copy`.

use std::path::Path;

use anyhow::{bail, ensure};

use super::output::{self, say};
use crate::{
    records::{backups, intake},
    report::count,
    settings::{Database, Settings},
    store::{self, IfMissing, Store, StoreError, Tx},
};

pub fn backup(settings: &Settings, to: &Path) -> anyhow::Result<()> {
    let Database::File(database) = &settings.database else {
        bail!("the database is on PostgreSQL; back it up with pg_dump, as docs/operating.md shows");
    };
    ensure!(
        database.is_file(),
        "{} is missing; point --config at the bot's settings",
        database.display()
    );
    store::backup::back_up(database, to, backups::mark)?;
    Ok(say!("Saved {}.", to.display())?)
}

pub async fn copy(settings: &Settings, from: &Path) -> anyhow::Result<()> {
    ensure!(
        matches!(settings.database, Database::Server(_)),
        "set `database` to the postgres:// address to copy into, then run this again"
    );
    ensure!(from.is_file(), "{} is missing", from.display());
    let (target, progress) =
        (Store::open(&settings.database, IfMissing::Create).await?, output::progress(0));
    let require_idle = |tx: &Tx| match intake::is_leased(tx)? {
        true => Err(StoreError::Unusable("a bot is running on the source; stop it first".into())),
        false => Ok(()),
    };
    let counts = store::copy::copy(from, &target, require_idle, progress.clone()).await;
    progress.finish_and_clear();
    let rows = counts?.into_iter().map(|(table, rows)| vec![table, count(rows)]);
    Ok(say!(
        "{}\n\nEvery table has the same number of rows on both sides.",
        output::table(&["table", "rows"], rows)
    )?)
}
