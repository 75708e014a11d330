//! A transaction on either engine.

use anyhow::{Context, Result};
use futures_util::{StreamExt, TryStreamExt, stream::BoxStream};
use sqlx::{
    Arguments, AssertSqlSafe, Postgres, Sqlite, Transaction, postgres::PgArguments, query::Query,
    sqlite::SqliteArguments,
};
use tokio::sync::watch;

use super::{
    turn::{Place, answered},
    value::{FromRow, Row, Value},
};

pub struct Tx {
    connection: Connection,
    _place: Option<Place>,
    commits: watch::Sender<()>,
}

pub(super) enum Connection {
    Sqlite(Transaction<'static, Sqlite>),
    Postgres(Transaction<'static, Postgres>),
}

/// Rows in one SQLite statement. Smaller batches are powers of two, so that few statements are prepared.
const SQLITE_BATCH_ROWS: usize = 256;
const POSTGRES_BATCH_ROWS: usize = 20_000;

impl Tx {
    pub(super) fn new(connection: Connection, place: Option<Place>, commits: watch::Sender<()>) -> Self {
        Self { connection, _place: place, commits }
    }

    /// After an error the changes may have been made all the same, so a caller reads again before it repeats them.
    pub async fn commit(self) -> Result<()> {
        match self.connection {
            Connection::Sqlite(tx) => tx.commit().await,
            Connection::Postgres(tx) => answered(tx.commit()).await,
        }
        .inspect_err(count_failed_write)?;
        self.commits.send_replace(());
        Ok(())
    }

    /// Returns how many rows it changed. A list parameter is written `= ANY($n)`.
    pub(super) async fn execute(&mut self, sql: &str, params: Vec<Value>) -> Result<u64> {
        let changed = match &mut self.connection {
            Connection::Sqlite(tx) => on_sqlite(sql, params)?.execute(&mut **tx).await.map(|it| it.rows_affected()),
            Connection::Postgres(tx) => {
                answered(on_postgres(sql, params)?.execute(&mut **tx)).await.map(|it| it.rows_affected())
            }
        };
        Ok(changed.inspect_err(count_failed_write)?)
    }

    pub(super) async fn all<T: FromRow>(&mut self, sql: &str, params: Vec<Value>) -> Result<Vec<T>> {
        self.rows(sql, params).await?.iter_mut().map(T::from_row).collect()
    }

    pub(super) async fn first<T: FromRow>(&mut self, sql: &str, params: Vec<Value>) -> Result<Option<T>> {
        self.rows(sql, params).await?.first_mut().map(T::from_row).transpose()
    }

    pub(super) async fn one<T: FromRow>(&mut self, sql: &str, params: Vec<Value>) -> Result<T> {
        self.first(sql, params).await?.with_context(|| format!("the database has no row for: {sql}"))
    }

    /// For more rows than should be in memory at once.
    pub(super) fn stream(&mut self, sql: String) -> BoxStream<'_, sqlx::Result<Row>> {
        match &mut self.connection {
            Connection::Sqlite(tx) => sqlx::query(AssertSqlSafe(sql)).fetch(&mut **tx).map_ok(Row::sqlite).boxed(),
            Connection::Postgres(tx) => sqlx::query(AssertSqlSafe(sql)).fetch(&mut **tx).map_ok(Row::postgres).boxed(),
        }
    }

    /// Inserts rows in order and in batches. `into` is `table (columns)`; `on_conflict` may be empty.
    pub(super) async fn insert(&mut self, into: &str, rows: Vec<Vec<Value>>, on_conflict: &str) -> Result<()> {
        let Some(width) = rows.first().map(Vec::len) else { return Ok(()) };
        let mut rows = rows.into_iter();
        while rows.len() > 0 {
            if let Connection::Postgres(tx) = &mut self.connection {
                let arrays = postgres_arrays(rows.by_ref().take(POSTGRES_BATCH_ROWS), width)?;
                let names: Vec<_> = (1..=width).map(|n| format!("${n}")).collect();
                let sql = format!("INSERT INTO {into} SELECT * FROM unnest({}) {on_conflict}", names.join(", "));
                answered(sqlx::query_with(AssertSqlSafe(sql), arrays).execute(&mut **tx))
                    .await
                    .inspect_err(count_failed_write)?;
            } else {
                let count = SQLITE_BATCH_ROWS.min(1 << rows.len().ilog2());
                let row = format!("({})", vec!["?"; width].join(","));
                // An error ends the whole transaction, so SQLite need not copy each page to undo this statement alone.
                let sql = format!("INSERT OR FAIL INTO {into} VALUES {} {on_conflict}", vec![row; count].join(","));
                self.execute(&sql, rows.by_ref().take(count).flatten().collect()).await?;
            }
        }
        Ok(())
    }

    /// Runs several statements that take no parameters.
    pub(super) async fn script(&mut self, sql: String) -> Result<()> {
        let script = sqlx::raw_sql(AssertSqlSafe(sql));
        match &mut self.connection {
            Connection::Sqlite(tx) => _ = script.execute(&mut **tx).await?,
            Connection::Postgres(tx) => _ = script.execute(&mut **tx).await?,
        }
        Ok(())
    }

    /// Lifts the limit on a writer's pauses, for a database that nobody else uses yet.
    pub async fn allow_idling(&mut self) -> Result<()> {
        if self.is_sqlite() {
            return Ok(());
        }
        self.script("SET LOCAL idle_in_transaction_session_timeout = 0; SET LOCAL tcp_user_timeout = 0".into()).await
    }

    pub(super) fn is_sqlite(&self) -> bool {
        matches!(self.connection, Connection::Sqlite(_))
    }

    async fn rows(&mut self, sql: &str, params: Vec<Value>) -> Result<Vec<Row>> {
        Ok(match &mut self.connection {
            Connection::Sqlite(tx) => {
                on_sqlite(sql, params)?.fetch_all(&mut **tx).await?.into_iter().map(Row::sqlite).collect()
            }
            Connection::Postgres(tx) => {
                answered(on_postgres(sql, params)?.fetch_all(&mut **tx)).await?.into_iter().map(Row::postgres).collect()
            }
        })
    }
}

/// On a full disk reads go on, so this is all that tells of it.
fn count_failed_write(_: &sqlx::Error) {
    metrics::counter!("chaintally_database_write_errors_total").increment(1);
}

/// `column = excluded.column` for each of these, as an upsert's `SET` wants them.
pub(super) fn take_excluded(columns: &str) -> String {
    let assign = |column: &str| format!("{0} = excluded.{0}", column.trim());
    columns.split(',').map(assign).collect::<Vec<_>>().join(", ")
}

fn on_sqlite(sql: &str, params: Vec<Value>) -> Result<Query<'static, Sqlite, SqliteArguments>> {
    let (mut sql, mut arguments) = (sql.to_owned(), SqliteArguments::default());
    for (value, n) in params.into_iter().zip(1..) {
        match value {
            Value::Integer(integer) => arguments.add(integer),
            Value::Text(text) => arguments.add(text),
            Value::List(list) => {
                sql = sql.replace(&format!("= ANY(${n})"), &format!("IN (SELECT value FROM json_each(${n}))"));
                arguments.add(serde_json::to_string(&list)?)
            }
        }
        .map_err(anyhow::Error::from_boxed)?;
    }
    Ok(sqlx::query_with(AssertSqlSafe(sql), arguments))
}

fn on_postgres(sql: &str, params: Vec<Value>) -> Result<Query<'static, Postgres, PgArguments>> {
    let mut arguments = PgArguments::default();
    for value in params {
        match value {
            Value::Integer(integer) => arguments.add(integer),
            Value::Text(text) => arguments.add(text),
            Value::List(list) => arguments.add(list),
        }
        .map_err(anyhow::Error::from_boxed)?;
    }
    Ok(sqlx::query_with(AssertSqlSafe(sql.to_owned()), arguments))
}

/// Turns rows into one array for each column.
fn postgres_arrays(rows: impl Iterator<Item = Vec<Value>>, width: usize) -> Result<PgArguments> {
    let mut columns = vec![(Vec::new(), Vec::new()); width];
    for row in rows {
        for (value, (integers, texts)) in row.into_iter().zip(&mut columns) {
            match value {
                Value::Integer(integer) => integers.push(integer),
                Value::Text(text) => texts.push(text),
                Value::List(_) => anyhow::bail!("a list cannot be stored in a column"),
            }
        }
    }
    let mut arguments = PgArguments::default();
    for (integers, texts) in columns {
        if texts.is_empty() { arguments.add(integers) } else { arguments.add(texts) }
            .map_err(anyhow::Error::from_boxed)?;
    }
    Ok(arguments)
}
