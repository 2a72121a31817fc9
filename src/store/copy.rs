//! Moves a SQLite database into an empty PostgreSQL one, in one transaction on each side.

use std::path::Path;

use indicatif::ProgressBar;
use parking_lot::Mutex;
use rusqlite::Connection;

use super::{
    Result, Store, StoreError, Transition, Tx, Value, migrations, params, sqlite, tx::Sql,
};
use crate::support::files;

const ROWS_A_STATEMENT: usize = 500;

/// Returns each table's name and its number of rows, which is the same on both sides.
/// `require_idle` runs on the source first. A source of an older format is left as it is.
pub async fn copy(
    from: &Path,
    to: &Store,
    require_idle: impl Transition<()>,
    progress: ProgressBar,
) -> Result<Vec<(String, i64)>> {
    let original = sqlite::connect(from)?;
    // Keeps writers out, so that nothing is stored behind the copy's back.
    original.execute_batch("BEGIN IMMEDIATE")?;
    sqlite::run_in_any_format(&original, require_idle)?;
    let mut source = sqlite::connect(from)?;
    let scratch = tempfile::tempdir_in(files::folder_of(from)).or_else(|_| tempfile::tempdir());
    let scratch = scratch.map_err(|error| StoreError::Disk(error.to_string()))?;
    if sqlite::format_of(&source)? < migrations::FORMAT {
        let migrated = scratch.path().join("migrated.db");
        source.execute("VACUUM INTO ?1", [migrated.to_string_lossy()])?;
        source = sqlite::connect(&migrated)?;
        sqlite::upgrade::migrate(&mut source)?;
    }
    let source = Mutex::new(source);
    to.write(move |tx| copy_tables(&source.lock(), tx, &progress)).await
}

fn copy_tables(source: &Connection, tx: &Tx, progress: &ProgressBar) -> Result<Vec<(String, i64)>> {
    let number = |sql: &str| source.query_row(sql, [], |row| row.get::<_, i64>(0));

    tx.execute("SET LOCAL idle_in_transaction_session_timeout = 0", &[])?;
    let mut counts = Vec::new();
    let tables = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%'";
    for table in source.prepare(tables)?.query_map([], |row| row.get::<_, String>(0))? {
        let table = table?;
        tx.execute(&format!("LOCK TABLE {table}"), &[])?;
        let count = format!("SELECT COUNT(*) FROM {table}");
        if tx.one::<i64>(&count, &[])? > 0 {
            return Err(StoreError::Unusable(format!("the target is not empty: it has {table}")));
        }
        counts.push((table, number(&count)?));
    }
    progress.set_length(counts.iter().map(|(_, rows)| rows.unsigned_abs()).sum());
    for (table, rows) in &counts {
        progress.set_message(table.clone());
        copy_table(source, tx, table, progress)?;
        let copied: i64 = tx.one(&format!("SELECT COUNT(*) FROM {table}"), &[])?;
        if copied != *rows {
            return Err(StoreError::Fault(format!("{table}: {copied} of {rows} rows arrived")));
        }
    }
    Ok(counts)
}

fn copy_table(mut source: &Connection, tx: &Tx, table: &str, progress: &ProgressBar) -> Result<()> {
    let columns: Vec<(String, String)> = source
        .prepare("SELECT name, type FROM pragma_table_info(?1)")?
        .query_map([table], |row| Ok((row.get(0)?, row.get(1)?)))?
        .collect::<Result<_, _>>()?;
    let width = columns.len();
    let names = columns.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(", ");
    let insert = |values: &mut Vec<Value<'static>>| {
        let rows: Vec<_> = (0..values.len() / columns.len())
            .map(|row| (1..=width).map(move |at| format!("?{}", row * width + at)))
            .map(|places| format!("({})", places.collect::<Vec<_>>().join(",")))
            .collect();
        if !rows.is_empty() {
            tx.execute(
                &format!("INSERT INTO {table} ({names}) VALUES {}", rows.join(",")),
                values,
            )?;
        }
        progress.inc(rows.len() as u64);
        values.clear();
        Ok(())
    };
    let mut values = Vec::new();
    Sql::query(&mut source, &format!("SELECT * FROM {table}"), &[], &mut |row| {
        values.extend(columns.iter().zip(&mut row.0).map(|((_, kind), value)| {
            match (kind.as_str(), value) {
                ("TEXT", Value::Integer(None)) => Value::Text(None),
                ("BLOB", Value::Integer(None)) => Value::Blob(None),
                (_, value) => value,
            }
        }));
        if values.len() >= ROWS_A_STATEMENT * columns.len() { insert(&mut values) } else { Ok(()) }
    })?;
    insert(&mut values)?;

    if columns.iter().any(|(name, kind)| name == "id" && kind == "INTEGER") {
        let highest = format!(
            "SELECT MAX(COALESCE((SELECT MAX(id) FROM {table}), 0),
                        COALESCE((SELECT seq FROM sqlite_sequence WHERE name = ?1), 0))"
        );
        let next = source.query_row(&highest, [table], |row| row.get::<_, i64>(0))? + 1;
        let restart = "SELECT setval(pg_get_serial_sequence(?1, 'id'), ?2, false)";
        tx.one::<i64>(restart, params![table, next])?;
    }
    Ok(())
}
