//! A copy of a SQLite database, taken while it is in use.

use std::{fs::File, path::Path};

use anyhow::{Context, Result, bail, ensure};
use sqlx::{ConnectOptions, Connection, sqlite::SqliteConnectOptions};
use tempfile::NamedTempFile;

use super::{Pools, Store, original};

impl Store {
    /// One consistent snapshot, which holds up no other process. The file appears only once it is complete.
    pub async fn back_up(&self, path: &Path) -> Result<()> {
        let Pools::Sqlite { writer, .. } = &self.pools else {
            bail!("PostgreSQL has its own tools for this: use `pg_dump --format=custom`, or archive its WAL");
        };
        ensure!(!path.exists(), "{} exists: name a new file", path.display());
        let write = async {
            let path = std::path::absolute(path)?;
            let folder = path.parent().context("it is not a file")?;
            let partial = NamedTempFile::new_in(folder)?;
            let name = partial.path().to_str().context("its name is not UTF-8")?;
            sqlx::query("VACUUM INTO $1").bind(name).execute(writer).await?;
            let mut copy = SqliteConnectOptions::new().filename(name).connect().await?;
            sqlx::query(original::MARK_AS_COPY).execute(&mut copy).await?;
            copy.close().await?;
            partial.persist_noclobber(&path)?.sync_all()?;
            anyhow::Ok(File::open(folder)?.sync_all()?)
        };
        write.await.with_context(|| format!("cannot write {}", path.display()))
    }
}
