//! The numbered migrations. A database's format is the number of those it has had.

use super::{Result, StoreError};

pub struct Migration {
    pub sqlite: &'static str,
    pub postgres: &'static str,
}

/// Append to this list; never change a released entry. One file may serve both databases.
const MIGRATIONS: &[Migration] = &[
    Migration {
        sqlite: include_str!("../../data/migrations/0001_initial.sql"),
        postgres: include_str!("../../data/migrations/0001_initial.postgres.sql"),
    },
    Migration {
        sqlite: include_str!("../../data/migrations/0002_entries.sql"),
        postgres: include_str!("../../data/migrations/0002_entries.postgres.sql"),
    },
    Migration {
        sqlite: include_str!("../../data/migrations/0003_identity.sql"),
        postgres: include_str!("../../data/migrations/0003_identity.postgres.sql"),
    },
];

/// What all of them together make of an empty SQLite database.
pub const SQLITE_SCHEMA: &str = include_str!("../../data/schema.sql");

pub const FORMAT: i64 = MIGRATIONS.len() as i64;

/// The migrations that a database of the given format still needs.
pub fn after(format: i64) -> Result<&'static [Migration]> {
    let pending = usize::try_from(format).ok().and_then(|done| MIGRATIONS.get(done..));
    pending.ok_or(StoreError::Newer { found: format, known: FORMAT })
}

/// Whether a database of this format can be opened as it is. Fails if it is too new.
pub fn is_current(format: i64) -> Result<bool> {
    after(format).map(<[_]>::is_empty)
}

/// Every transaction begins with this check, so that a process never writes to tables that have
/// changed under it.
pub fn require_current(format: i64) -> Result<()> {
    match after(format)? {
        [] => Ok(()),
        _ => Err(StoreError::Unusable(format!("it has gone back to format {format}; restart"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each table's and index's SQL, without comments, spaces or quotes.
    fn made_by(scripts: impl IntoIterator<Item = &'static str>) -> Vec<String> {
        let connection = rusqlite::Connection::open_in_memory().unwrap();
        scripts.into_iter().for_each(|script| connection.execute_batch(script).unwrap());
        let list = "SELECT sql FROM sqlite_schema WHERE sql IS NOT NULL ORDER BY name";
        let bare = |sql: String| {
            let code = sql.lines().filter_map(|line| line.split("--").next());
            code.collect::<String>().replace([' ', '"'], "")
        };
        let mut list = connection.prepare(list).unwrap();
        list.query_map([], |row| row.get(0).map(bare)).unwrap().map(Result::unwrap).collect()
    }

    #[test]
    fn the_schema_is_what_the_migrations_make() {
        let migrated = made_by(MIGRATIONS.iter().map(|migration| migration.sqlite));
        assert_eq!(made_by([SQLITE_SCHEMA]), migrated);
    }
}
