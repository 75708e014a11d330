//! Tells a restored copy from the database that it was made of, so that it cannot serve before `restored` has run.
//!
//! `original.mark` must equal the view `expected_mark`. On PostgreSQL that comes of the server's identifier and the
//! table's oid, which a replica keeps and a dump does not. On SQLite it is a constant, which
//! `database backup` changes in the copy.

use anyhow::{Result, ensure};

use super::Tx;

pub(super) const MARK_AS_COPY: &str = "UPDATE original SET mark = -1";

pub(super) async fn check(tx: &mut Tx) -> Result<()> {
    let matching: u64 = tx.one("SELECT COUNT(*) FROM original JOIN expected_mark USING (mark)", params![]).await?;
    ensure!(
        matching == 1,
        "this database is a backup, which may lack addresses and payouts: run `chaintally restored --reason …` first"
    );
    Ok(())
}

pub async fn adopt(tx: &mut Tx) -> Result<()> {
    tx.execute("UPDATE original SET mark = (SELECT mark FROM expected_mark)", params![]).await.map(drop)
}
