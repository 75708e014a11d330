//! Moves a SQLite database to PostgreSQL, so that at no moment both can be used.
//!
//! The file is locked against all other processes, copied and verified in one PostgreSQL transaction, and retired
//! before that transaction commits. A failure before the retirement changes nothing. After it, the move is run again.

use std::{collections::BTreeMap, path::Path, pin::pin};

use anyhow::{Context, Result, bail, ensure};
use futures_util::{Stream, StreamExt, TryStreamExt};

use super::{
    Store, Tx, connect, original,
    schema::{self, moved_to},
    value::{Row, Value},
};
use crate::{config::Secret, progress::Progress};

const ROWS_AT_ONCE: usize = 10_000;

struct Table {
    name: String,
    /// Each column's name, and whether it holds integers. If not, it holds text.
    columns: Vec<(String, bool)>,
}

/// Tells one multiset of rows from another.
#[derive(Debug, Default, PartialEq, Eq)]
struct Digest {
    rows: u64,
    sum_of_hashes: u128,
}

/// Returns how many rows each table has.
pub async fn move_to_postgres(path: &Path, url: &Secret) -> Result<BTreeMap<String, u64>> {
    let source = Store::open_alone(path).await?;
    let outcome = relocate(&source, url).await;
    source.close().await;
    outcome
}

async fn relocate(source: &Store, url: &Secret) -> Result<BTreeMap<String, u64>> {
    let (mut from, place) = (source.write().await?, connect::place_of(url)?);
    let moved_to = moved_to(&mut from).await?;
    if let Some(earlier) = moved_to.as_ref().filter(|earlier| **earlier != place) {
        bail!("this database has moved to {earlier}, and a second copy of it would be out of date");
    }
    let mut to = Store::without_schema(url).await?.write().await?;
    if schema::version(&mut to).await? > 0 {
        ensure!(moved_to.is_none(), "this database has moved to {place} already: set `database` to that");
        bail!("{place} has chaintally's tables already: name a new or empty database, and do not run `init` on it");
    }
    // Reading a large file takes its time.
    to.allow_idling().await?;
    schema::apply(&mut to).await?;

    let (tables, mut copied) = (tables(&mut from).await?, Vec::new());
    for table in &tables {
        let digest = table.copy(&mut from, &mut to).await;
        copied.push(digest.with_context(|| format!("nothing was moved: cannot copy the table {}", table.name))?);
    }
    for (table, copied) in tables.iter().zip(&copied) {
        ensure!(table.digest(&mut to).await? == *copied, "nothing was moved: the copy of {} differs", table.name);
    }
    continue_sequences(&mut from, &mut to).await?;
    original::adopt(&mut to).await?;
    to.script("ANALYZE".into()).await?;

    if moved_to.is_none() {
        retire(&mut from, &tables, &place).await?;
    }
    from.commit().await?;
    to.commit().await.context("the file is retired, but the copy may not be stored: run this command again")?;
    Ok(tables.into_iter().zip(copied).map(|(table, digest)| (table.name, digest.rows)).collect())
}

async fn tables(from: &mut Tx) -> Result<Vec<Table>> {
    let sql = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT GLOB 'sqlite_*' AND name <> 'moved_to'";
    let mut tables = Vec::new();
    for name in from.all::<String>(sql, params![]).await? {
        let columns = from.all("SELECT name, type LIKE '%INT%' FROM pragma_table_info($1)", params![name]).await?;
        tables.push(Table { name, columns });
    }
    Ok(tables)
}

/// From the last number given out, which is above the last row's if rows were pruned.
async fn continue_sequences(from: &mut Tx, to: &mut Tx) -> Result<()> {
    let sql =
        "SELECT s.name, c.name, s.seq FROM sqlite_sequence s, pragma_table_info(s.name) c WHERE c.pk AND s.seq > 0";
    for (table, column, last) in from.all::<(String, String, u64)>(sql, params![]).await? {
        to.one::<u64>("SELECT setval(pg_get_serial_sequence($1, $2), $3)", params![table, column, last]).await?;
    }
    Ok(())
}

/// The triggers stop even a program that does not look for `moved_to`.
async fn retire(from: &mut Tx, tables: &[Table], place: &str) -> Result<()> {
    let mut script = "CREATE TABLE moved_to (place TEXT NOT NULL);".to_owned();
    for Table { name, .. } in tables {
        for change in ["insert", "update", "delete"] {
            script += &format!(
                "CREATE TRIGGER {name}_moved_{change} BEFORE {change} ON {name}
                 BEGIN SELECT RAISE(ABORT, 'this database has moved to PostgreSQL'); END;"
            );
        }
    }
    from.script(script).await?;
    from.insert("moved_to (place)", vec![params![place]], "").await
}

impl Table {
    async fn copy(&self, from: &mut Tx, to: &mut Tx) -> Result<Digest> {
        let (name, count) = (&self.name, format!("SELECT COUNT(*) FROM {}", self.name));
        // Migrations seed some tables. Others refuse even a DELETE that finds nothing.
        if to.one::<u64>(&count, params![]).await? > 0 {
            to.script(format!("DELETE FROM {name}")).await?;
        }
        let progress = Progress::new(name, "rows", from.one(&count, params![]).await?);
        let (into, mut digest) = (format!("{name} ({})", self.column_list()), Digest::default());
        let mut batches = pin!(self.rows(from).chunks(ROWS_AT_ONCE));
        while let Some(batch) = batches.next().await {
            let rows = batch.into_iter().collect::<Result<Vec<_>>>()?;
            digest = rows.iter().fold(digest, |digest, row| digest.with(row));
            progress.add(rows.len() as u64);
            to.insert(&into, rows, "").await?;
        }
        Ok(digest)
    }

    async fn digest(&self, tx: &mut Tx) -> Result<Digest> {
        self.rows(tx).try_fold(Digest::default(), async |digest, row| Ok(digest.with(&row))).await
    }

    fn rows(&self, tx: &mut Tx) -> impl Stream<Item = Result<Vec<Value>>> {
        tx.stream(format!("SELECT {} FROM {}", self.column_list(), self.name)).map(|row| self.values(row?))
    }

    fn values(&self, mut row: Row) -> Result<Vec<Value>> {
        let value = |(_, is_integer): &(String, bool)| {
            Ok(if *is_integer { Value::Integer(row.integer()?) } else { Value::Text(row.text()?.map(Into::into)) })
        };
        self.columns.iter().map(value).collect()
    }

    fn column_list(&self) -> String {
        self.columns.iter().map(|(name, _)| format!("\"{name}\"")).collect::<Vec<_>>().join(", ")
    }
}

impl Digest {
    fn with(self, row: &[Value]) -> Self {
        let hash = blake3::hash(format!("{row:?}").as_bytes());
        let half = u128::from_le_bytes(*hash.as_bytes().first_chunk().expect("a hash has 32 bytes"));
        Self { rows: self.rows + 1, sum_of_hashes: self.sum_of_hashes.wrapping_add(half) }
    }
}
