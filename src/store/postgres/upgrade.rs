//! Migrates a PostgreSQL database, but never under an older process.

use postgres::Client;

use crate::{
    store::{IfMissing, Result, StoreError, migrations},
    support::time::SECOND,
};

/// What our connections tell the server. Format 1's said only `lullbot`.
pub(super) fn application_name() -> String {
    format!("lullbot, format {}", migrations::FORMAT)
}

pub(super) fn upgrade(client: &mut Client, if_missing: IfMissing) -> Result<()> {
    client.batch_execute(
        "BEGIN; SET LOCAL idle_in_transaction_session_timeout = 0; SET LOCAL lock_timeout = 0;
         SELECT pg_advisory_xact_lock(hashtextextended('named migrations', 0))",
    )?;
    let format = format_of(client)?;
    match (format, migrations::after(format)?) {
        (0, _) if if_missing == IfMissing::Fail => return Err(StoreError::Empty),
        (0, _) => client.batch_execute("CREATE TABLE format (version BIGINT NOT NULL)")?,
        (_, []) => {}
        _ => {
            // A process that has lost the server connects again within a second.
            require_no_older(client)?;
            std::thread::sleep(SECOND * 3 / 2);
            require_no_older(client)?;
        }
    }
    for (migration, version) in migrations::after(format)?.iter().zip(format + 1..) {
        client.batch_execute(migration.postgres)?;
        client.execute("INSERT INTO format VALUES ($1)", &[&version])?;
    }
    Ok(client.batch_execute("COMMIT")?)
}

/// Zero for a database without tables.
pub(super) fn format_of(client: &mut Client) -> Result<i64> {
    if client.query_one("SELECT to_regclass('format') IS NULL", &[])?.try_get(0)? {
        return Ok(0);
    }
    Ok(client.query_one("SELECT COALESCE(MAX(version), 0) FROM format", &[])?.try_get(0)?)
}

/// A standby has no row in any table, but every running process keeps a connection open.
fn require_no_older(client: &mut Client) -> Result<()> {
    // Otherwise the server repeats its first answer for the rest of the transaction.
    client.batch_execute("SELECT pg_stat_clear_snapshot()")?;
    let hosts = client.query_one(
        "SELECT string_agg(DISTINCT COALESCE(host(client_addr), 'an unnamed host'), ', ')
         FROM pg_stat_activity
         WHERE datname = current_database() AND application_name LIKE 'lullbot%'
             AND application_name <> $1",
        &[&application_name()],
    )?;
    match hosts.try_get::<_, Option<String>>(0)? {
        Some(hosts) => Err(StoreError::InUse(format!("connected from {hosts}"))),
        None => Ok(()),
    }
}
