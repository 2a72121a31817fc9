//! Migrates a SQLite file, but never under another process.

use std::{fs, os::unix::fs::MetadataExt, path::Path};

use rusqlite::{Connection, TransactionBehavior};

use super::{connect, format_of};
use crate::store::{Result, StoreError, migrations};

/// In WAL mode every open connection holds a shared lock on the file, even while it is idle. So an
/// exclusive lock can be had only when no other process has the database open.
pub fn connect_upgraded(path: &Path) -> Result<Connection> {
    let mut connection = connect(path)?;
    match format_of(&connection)? {
        migrations::FORMAT => Ok(connection),
        0 => migrate(&mut connection).map(|()| connection),
        _ => {
            connection.execute_batch("PRAGMA locking_mode = EXCLUSIVE")?;
            migrate(&mut connection).map_err(|error| match error {
                StoreError::Locked => StoreError::InUse(users_of(path)),
                error => error,
            })?;
            // That gives the lock up.
            drop(connection);
            connect(path)
        }
    }
}

pub fn migrate(connection: &mut Connection) -> Result<()> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    match format_of(&transaction)? {
        0 => transaction.execute_batch(migrations::SQLITE_SCHEMA)?,
        format => {
            for migration in migrations::after(format)? {
                transaction.execute_batch(migration.sqlite)?;
            }
        }
    }
    transaction.pragma_update(None, "user_version", migrations::FORMAT)?;
    Ok(transaction.commit()?)
}

/// Linux lists each lock as `1: POSIX ADVISORY READ pid major:minor:inode start end`.
fn users_of(path: &Path) -> String {
    let inode = format!(":{}", fs::metadata(path).map_or(0, |file| file.ino()));
    let own = std::process::id().to_string();
    let locks = fs::read_to_string("/proc/locks").unwrap_or_default();
    let mut users: Vec<_> = (locks.lines())
        .filter_map(|lock| match lock.split_whitespace().collect::<Vec<_>>()[..] {
            [.., pid, file, _, _] if file.ends_with(&inode) && pid != own => {
                Some(format!("process {pid}"))
            }
            _ => None,
        })
        .collect();
    users.dedup();
    if users.is_empty() {
        format!("whatever has {} open", path.display())
    } else {
        users.join(", ")
    }
}
