//! Opening a database. Only `create` makes one, so a mistyped path never starts empty books.

use std::{path::Path, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use sqlx::{
    AssertSqlSafe, ConnectOptions, Database as Engine, Pool,
    pool::PoolOptions,
    postgres::PgConnectOptions,
    sqlite::{SqliteConnectOptions, SqliteJournalMode, SqliteLockingMode, SqliteSynchronous},
};
use tokio::sync::watch;

use super::{
    Pools, Store, original, schema,
    turn::{WAIT_FOR_TURN, Writer},
};
use crate::config::{Database, Secret};

const READERS: u32 = 8;
const WAIT_FOR_READER: Duration = Duration::from_secs(30);
const WAIT_FOR_SERVER: Duration = Duration::from_secs(10);
const WAIT_TO_BE_ALONE: Duration = Duration::from_secs(1);
const SQLITE_BUSY: &str = "5";
const UNKNOWN_DATABASE: &str = "3D000";

impl Store {
    /// Opens an existing database and brings its schema up to date.
    pub async fn open(database: &Database) -> Result<Self> {
        Self::connect(database, false).await?.unless_a_copy().await
    }

    /// Like `open`, but also takes a restored backup.
    pub async fn open_copy(database: &Database) -> Result<Self> {
        Self::connect(database, false).await
    }

    /// Like `open`, but makes what is missing.
    pub async fn create(database: &Database) -> Result<Self> {
        Self::connect(database, true).await?.unless_a_copy().await
    }

    async fn unless_a_copy(self) -> Result<Self> {
        original::check(&mut self.read().await?).await?;
        Ok(self)
    }

    async fn connect(database: &Database, may_create: bool) -> Result<Self> {
        let pools = match database {
            Database::Sqlite(path) => sqlite(path, may_create).await?,
            Database::Postgres(url) => postgres(url, may_create).await?,
        };
        let store = Self::on(pools);
        if let Some(place) = schema::moved_to(&mut store.read().await?).await? {
            bail!("this database has moved to PostgreSQL at {place}: set `database` to that");
        }
        schema::migrate(&store, may_create).await?;
        Ok(store)
    }

    /// Fails if another process has the file open, and keeps all others out. It serves one transaction at a time.
    pub(super) async fn open_alone(path: &Path) -> Result<Self> {
        let options = sqlite_options(path, false)?.locking_mode(SqliteLockingMode::Exclusive);
        let only = pool(1, WAIT_FOR_TURN, options.busy_timeout(WAIT_TO_BE_ALONE));
        let store = Self::on(Pools::Sqlite { readers: only.clone(), writer: only });
        match store.write().await.map(drop) {
            Err(error) if error.downcast_ref().is_some_and(|error| has_code(error, SQLITE_BUSY)) => {
                bail!("another process has {} open: stop the service and the sweeper first", path.display())
            }
            outcome => outcome?,
        }
        schema::migrate(&store, false).await?;
        store.unless_a_copy().await
    }

    /// A PostgreSQL database, made if it is missing, and otherwise left as it is.
    pub(super) async fn without_schema(url: &Secret) -> Result<Self> {
        postgres(url, true).await.map(Self::on)
    }

    fn on(pools: Pools) -> Self {
        Self { pools, commits: watch::Sender::new(()) }
    }
}

/// The URL without its secrets.
pub(super) fn place_of(url: &Secret) -> Result<String> {
    let options = postgres_options(url)?;
    let name = options.get_database().unwrap_or(options.get_username());
    Ok(format!("{}:{}/{name}", options.get_host(), options.get_port()))
}

fn sqlite_options(path: &Path, may_create: bool) -> Result<SqliteConnectOptions> {
    let shown = path.display();
    ensure!(may_create || path.exists(), "there is no database at {shown}: correct the path, or run `chaintally init`");
    Ok(SqliteConnectOptions::new()
        .filename(path)
        .create_if_missing(may_create)
        .page_size(8192)
        .journal_mode(SqliteJournalMode::Wal)
        .synchronous(SqliteSynchronous::Full)
        .busy_timeout(WAIT_FOR_TURN)
        .statement_cache_capacity(400)
        .row_buffer_size(4096)
        .pragma("temp_store", "MEMORY")
        .disable_statement_logging())
}

async fn sqlite(path: &Path, may_create: bool) -> Result<Pools> {
    let options = sqlite_options(path, may_create)?;
    // Room for the index pages that a catch-up keeps returning to, and fewer copies of them out of the log.
    let writing = options.clone().pragma("cache_size", "-49152").pragma("wal_autocheckpoint", "4096");
    let writer = pool(1, WAIT_FOR_TURN, writing);
    writer.acquire().await.with_context(|| format!("cannot open the database at {}", path.display()))?;
    Ok(Pools::Sqlite { readers: pool(READERS, WAIT_FOR_READER, options.pragma("query_only", "ON")), writer })
}

fn postgres_options(url: &Secret) -> Result<PgConnectOptions> {
    Ok(url.expose().parse::<PgConnectOptions>().context("the database URL is malformed")?.disable_statement_logging())
}

async fn postgres(url: &Secret, may_create: bool) -> Result<Pools> {
    let options = postgres_options(url)?;
    // A pool would retry until its time-out, and hide the cause.
    if let Err(error) = options.connect().await {
        let unknown = has_code(&error, UNKNOWN_DATABASE);
        let Some(name) = options.get_database().filter(|_| unknown && may_create) else {
            let advice = if unknown { "run `chaintally init`" } else { "check that it runs" };
            let server = format!("{}:{}", options.get_host(), options.get_port());
            bail!("cannot connect to PostgreSQL at {server} ({error}): {advice}, or correct `database`");
        };
        let mut admin = options.clone().database("postgres").connect().await?;
        let create = format!("CREATE DATABASE \"{}\"", name.replace('"', "\"\""));
        sqlx::raw_sql(AssertSqlSafe(create)).execute(&mut admin).await.context("cannot create the database")?;
    }
    let readers = pool(READERS, WAIT_FOR_READER, options.clone());
    // The second connection serves while the first is rolled back, or checked on its way back to the pool.
    Ok(Pools::Postgres { readers, writer: Writer::new(pool(2, WAIT_FOR_SERVER, options)) })
}

fn has_code(error: &sqlx::Error, code: &str) -> bool {
    error.as_database_error().and_then(|error| error.code()).is_some_and(|found| found == code)
}

fn pool<E: Engine>(size: u32, wait: Duration, options: <E::Connection as sqlx::Connection>::Options) -> Pool<E> {
    PoolOptions::new()
        .max_connections(size)
        .acquire_timeout(wait)
        .acquire_slow_threshold(wait)
        .connect_lazy_with(options)
}
